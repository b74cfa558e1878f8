"""Refusing a cohort that seems to have normal samples, when nothing gives the samples' states."""

import re
from collections import Counter

from ...errors import ComiError, listed
from ..readers.numbers import is_missing, is_number
from ..readers.table import Table
from .states import possible_columns, words_of

_NORMAL = re.compile(
    r"normals?|norm|nontumor|healthy|adjacent|adj|nat|benign|uninvolved|unaffected"
    r"|non(malignant|neoplastic)|(para|peri)(tumor|cancer(ous)?)"
)
# These mean normal only beside a cancer. Beside "treated", a control is none.
_CONTROL = re.compile(r"controls?|ctrl|ctl|n|nt|nl")
_N = re.compile(r"n|nt|nl")
_T = re.compile("t")
_CANCER = re.compile(
    r"tumor|\w*(cancer|noma|homa|ioma|coma|toma|loma|leuka?emia)s?|malignant|hcc|crc|nsclc|sclc"
    r"|\w{0,3}(rcc|scc)|pdac|tnbc|dcis|idc|gbm|lgg|aml|cll|cml|hgsoc|luad|lusc|brca|prad|coad|stad"
)
# In these columns, or beside these words, "normal" is a subtype or a laboratory's result.
_RESULT_NAMES = re.compile(
    r"subtype|pam50|karyotype|cytogenetic|weight|level|function|expression"
    r"|(?<![a-z])(bmi|afp|ldh|cea|psa|crp|mmr|msi|ecg|cnv|cna)(?![a-z])",
    re.IGNORECASE,
)
_RESULTS = re.compile(
    r"basal|lum(inal)? ?[ab]?|abnormal|high|low|elevated|raised|(in|de)creased|reduced|deficient"
    r"|(over|under)weight|obese|gain|loss|amplified|deleted|mutant|mutated|[<>].*",
    re.IGNORECASE,
)
_TISSUE_NAMES = re.compile(r"tissue|sample|state|source|site|histolog|diagnosis", re.IGNORECASE)
_ADVICE = (
    "Give --samples a column state, or name one with --state-column and map its words with "
    "--state, as in --state pre=tumor --state post=recurrent. If all are tumors, add "
    "--all-tumors; if none is a tumor or its normal, add --experiment."
)


def refuse_hidden_states(names: list[str], tables: list[Table]) -> None:
    """Stop at any sign of normals in the samples' names or tables. They would count as tumors."""
    for table in tables:
        _refuse_words(table)
    # CPTAC calls a patient's tumor by their id, and adds .N for their normal.
    known = set(names)
    matches = (re.fullmatch(r"(?i)(.+?)[-._ ]?N", name) for name in names)
    suffixed = (match[0] for match in matches if match and match[1] in known)
    if name := _normal_among(names) or next(suffixed, None):
        raise ComiError(f"Sample {name!r} may be a normal, but nothing gives states. {_ADVICE}")


def refuse_repeats(patients: list[str]) -> None:
    """Refuse a patient with several samples that have no state, since one may be a normal."""
    repeated = [name for name, count in Counter(patients).items() if count > 1]
    if patient := next((name for name in repeated if not is_missing(name)), None):
        raise ComiError(f"Patient {patient!r} has several samples, and none has a state. {_ADVICE}")


def _refuse_words(table: Table) -> None:
    """Stop at a column that gives no states as it stands, but has a word that may mean normal."""
    for name, cells in possible_columns(table):
        distinct = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]
        # A free text may mention anything, and a number says nothing.
        normal = _normal_among([c for c in distinct if len(c) <= 60 and not is_number(c)])
        if normal and not _is_lab_result(name, normal, distinct):
            others = [cell for cell in distinct if not _has_word(_NORMAL, cell) and cell != normal]
            pairs = [f"{normal}=normal", *(f"{other}=tumor" for other in others[:1])]
            raise ComiError(
                f"{table.location(cells.index(normal), name)}: {normal!r} may mean normal tissue, "
                f"beside {listed(others, 5)}. Say what each word is, with --state-column {name!r} "
                f"{' '.join(f'--state {pair!r}' for pair in pairs)}. If all samples are tumors, "
                "add --all-tumors; if none is, add --experiment."
            )


def _normal_among(texts: list[str]) -> str | None:
    """The first text that may mean normal tissue, as Normal_1 does, or P1_N beside P1_T."""
    if normal := next((text for text in texts if _has_word(_NORMAL, text)), None):
        return normal
    for control, cancer in ((_CONTROL, _CANCER), (_N, _T)):
        # The T and the N of one text are a stage, as in T2 N0.
        rest = [text for text in texts if not _has_word(cancer, text)]
        if len(rest) < len(texts) and (
            controls := [text for text in rest if _has_word(control, text)]
        ):
            return controls[0]
    return None


def _is_lab_result(name: str, normal: str, cells: list[str]) -> bool:
    """Whether "normal" in this column is a subtype or a laboratory result, and not a tissue."""
    if not words_of(normal) <= {"normal", "like", "breast", "weight", "karyotype", "range"}:
        return False
    is_beside_results = any(map(_RESULTS.fullmatch, cells)) and not _TISSUE_NAMES.search(name)
    return "like" in words_of(normal) or bool(_RESULT_NAMES.search(name)) or is_beside_results


def _has_word(pattern: re.Pattern[str], text: str) -> bool:
    return any(map(pattern.fullmatch, words_of(re.sub(r"\d+", " ", text))))
