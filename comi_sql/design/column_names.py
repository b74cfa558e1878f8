"""What a column's name says of it. A name is only a first clue: `batches` and `subjects` also look
at how a column is associated with the groups and the expression."""

import re

_NUMBERED = r"(_?(id|no|nr|number|code|name|barcode))?_?\d*$"
_BATCH = re.compile(f"batch{_NUMBERED}")
_TECHNICAL = re.compile(
    r"(^|_)(plate|(seq)?run|flow_?cell|lane|chip|slide|kit|lot|instrument|sequencer|machine"
    r"|platform|operator|technician|id_source"
    r"|(seq|sequencing|library|extraction|processing|scan|run)_(date|day|prep|center|centre))"
    + _NUMBERED
)
_INDIVIDUAL = re.compile(
    r"^(patient|subject|donor|participant|individual|person|volunteer|case|mouse|animal|rat)"
    + _NUMBERED
)
_CODE = re.compile(
    r"(^|_)(site|center|centre|hospital|lab|cluster|subtype|pair|group|arm)" + _NUMBERED
)
_QUANTITY = re.compile(
    r"(^|_)(age|count|burden|dose|conc|concentration|size|weight|percent|score|n|num|hours?"
    r"|minutes?|days?|weeks?|months?|years?|time)(_|$)"
)
_TRAIT = re.compile(
    r"(^|_)(sex|gender|age|race|state|status|type|class|cluster|tissue|arm|dose|drug|burden"
    r"|condition|group|disease|purity)(_|$)"
    r"|stage|grade|subtype|histolog|patholog|diagnos|ethnic|treat|therap|respon|genotype|mutat"
)
_OUTCOME_OR_DATE = re.compile(
    r"(^|_)(os|dss|dfs|dfi|pfs|pfi|rfs|efs|event|date|dead|died|alive)(_|$)"
    r"|^(time|days?|months|year)(_|$)"
    r"|vital|death|surviv|censor|follow|outcome|progression|relapse|recurrence"
    r"|(tumor|cancer)_status"
)
_PARTS_OF_STAGE = re.compile(r"stage|ajcc|tnm|(^|_)[cp]?[tnm]$|(^|_)nodes?(_|$)")
_SYNONYMS = {"gender": "sex"}


def plain_name(name: str) -> str:
    """The name in lower case, with an underscore for any run of other characters."""
    return re.sub(r"[^a-z0-9]+", "_", name.lower())


def is_batch_name(name: str) -> bool:
    """Whether the name ends in "batch", or in that and a word for its number."""
    return bool(_BATCH.search(plain_name(name)))


def is_technical_name(name: str) -> bool:
    """Whether the name is of a batch, a plate, a sequencing run or the like."""
    return is_batch_name(name) or bool(_TECHNICAL.search(plain_name(name)))


def is_individual_name(name: str) -> bool:
    """Whether the name is of the person or the animal that a sample came from."""
    return bool(_INDIVIDUAL.search(plain_name(name)))


def is_code_name(name: str) -> bool:
    """Whether the name says that the column's numbers are labels, as those of hospitals are."""
    is_named = bool(_CODE.search(plain_name(name)))
    return is_named or is_technical_name(name) or is_individual_name(name)


def is_quantity_name(name: str) -> bool:
    """Whether the name says that the column's numbers are amounts, however few they are."""
    return bool(_QUANTITY.search(plain_name(name)))


def is_trait_name(name: str) -> bool:
    """Whether the name is of biology or of treatment, such as a stage or a subtype."""
    return bool(_TRAIT.search(plain_name(name))) and not is_technical_name(name)


def is_outcome_name(name: str) -> bool:
    """Whether the name is of an outcome or a date, which cannot explain a sample's expression."""
    return bool(_OUTCOME_OR_DATE.search(plain_name(name))) and not is_technical_name(name)


def name_one_thing(first: str, second: str) -> bool:
    """Whether two names are of one variable or of its parts, as `stage` and `ajcc_tumor_stage`."""
    names = [plain_name(first), plain_name(second)]
    if "stage" in names[0] + names[1] and all(map(_PARTS_OF_STAGE.search, names)):
        return True
    first_words, second_words = map(_words_of, names)
    return first_words <= second_words or second_words <= first_words


def _words_of(name: str) -> set[str]:
    return {_SYNONYMS.get(word, word) for word in name.split("_")}
