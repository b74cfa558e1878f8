"""From a column of statuses to events: 1, 0, or None where it is not known."""

import re

from ...errors import ComiError, listed
from ..readers.numbers import is_missing_number, is_number
from ..readers.table import Table, key
from .missing_codes import missing_codes
from .report import Report

# The endpoints whose event is a death.
DEATHS = ("OS", "DSS")

_EVENT_WORDS = {
    **dict.fromkeys(("1", "true", "yes", "y", "dead", "deceased", "died", "death", "event"), 1),
    **dict.fromkeys(("0", "false", "no", "n", "alive", "living", "censored", "censor"), 0),
}
_OF_DISEASE = ("dod", "dead of disease", "died of disease", "dead with tumor")
_OF_OTHER_CAUSES = ("doc", "dead of other causes", "died of other causes", "dead tumor free")
_ALIVE = ("ned", "awd", "no evidence of disease", "alive with disease", "lost to follow-up")
_DEATH_WORDS = _EVENT_WORDS | dict.fromkeys(_OF_DISEASE, 1) | dict.fromkeys(_ALIVE, 0)
_VOCABULARIES = {
    "OS": _DEATH_WORDS | dict.fromkeys(_OF_OTHER_CAUSES, 1),
    "DSS": _DEATH_WORDS | dict.fromkeys((*_OF_OTHER_CAUSES, "alive or dead tumor free"), 0),
}
# Vital status does not say whether a relapse or progression took place.
_RELAPSE_WORDS = {
    **_EVENT_WORDS,
    **dict.fromkeys(("recurred", "progressed", "recurred/progressed", "progression"), 1),
    **dict.fromkeys(("diseasefree", "disease free", "disease-free"), 0),
}

_YES_OR_NO = {"0", "1", "true", "false", "yes", "no", "y", "n"}
# In a column called "censored" or "alive", 1 or yes may mean that there was no event.
_REVERSIBLE = re.compile(
    r"cens|cnsr|zensi|alive|living|survive|survivor|free$|(^|_)(cen|cns|csr)(_|$)"
)


def has_event_words(cells: list[str]) -> bool:
    return bool(set(map(_word, cells)) & _EVENT_WORDS.keys())


def has_event_values(cells: list[str], event_values: list[str]) -> bool:
    return set(map(_word, event_values)) <= set(map(_word, set(cells)))


def read_events(
    table: Table, column: str, endpoint: str, values: list[str], is_chosen: bool, report: Report
) -> list[int | None]:
    """Each row's event indicator from a status column: 1, 0 for censored, or None for unknown.

    `values` are those of --event-value. `is_chosen` says that this is the endpoint of --endpoint.
    """
    cells = table.columns[column]
    given = [cell for cell in dict.fromkeys(cells) if not is_missing_number(cell)]
    unknown = missing_codes(column, given)
    # Registries write 9 or 99 for unknown, beside 0 and 1 or 1 and 2.
    if {_word(cell) for cell in given} - {"9", "99"} <= {"0", "1", "2"}:
        unknown |= {cell for cell in given if _word(cell) in ("9", "99")}
    wanted = set(map(_word, values))
    words = {cell: _word(cell) for cell in given if cell not in unknown or _word(cell) in wanted}
    vocabulary = _VOCABULARIES.get(endpoint, _RELAPSE_WORDS)
    codes = {cell: _code(word, vocabulary) for cell, word in words.items()}
    if values:
        codes = _given_codes(table, column, endpoint, codes, values, report)
    elif "cnsr" in key(column).split("_") and all(map(str.isdecimal, words.values())):
        # By the standard for trials' tables, 0 is the event, and a code above it a censored time.
        codes = {cell: int(word == "0") for cell, word in words.items()}
        report.notes.append(f"In column {column!r}, 0 is the event, as in a trial's ADaM tables.")
    elif None in codes.values() or _is_reversible(column, set(words.values())):
        unclear = next((cell for cell, code in codes.items() if code is None), next(iter(words)))
        option = "--event-value" if is_chosen else f"--endpoint {endpoint} and --event-value"
        raise ComiError(
            f"{table.location(cells.index(unclear), column)}: which of {listed(sorted(words))} is "
            f"the event? Say with {option}; the others then count as censored."
        )
    return [codes.get(cell) for cell in cells]


def _is_reversible(column: str, words: set[str]) -> bool:
    """Whether "yes" or 1 might mean no event, as in a column called "alive" or "censored"."""
    if key(column).endswith("survival") and words & _YES_OR_NO - {"0", "1"}:
        return True
    return bool(_REVERSIBLE.search(key(column)) and words & _YES_OR_NO)


def _given_codes(
    table: Table,
    column: str,
    endpoint: str,
    default_codes: dict[str, int | None],
    values: list[str],
    report: Report,
) -> dict[str, int | None]:
    """Code the cells by --event-value. In overall survival, every word for a death is an event too.

    `default_codes` has each cell's code by the built-in vocabulary.
    """
    if not has_event_values(list(default_codes), values):
        raise ComiError(
            f"--event-value {listed(values)} is not in column {column!r} of {table.name}, which "
            f"has {listed(default_codes)}."
        )
    event_cells = [cell for cell in default_codes if _word(cell) in map(_word, values)]
    worded = {cell: code for cell, code in default_codes.items() if _word(cell) not in _YES_OR_NO}
    meanings = {worded[cell] for cell in event_cells if cell in worded}
    others = {cell: code for cell, code in worded.items() if cell not in event_cells}
    if endpoint == "OS" and meanings and 0 not in meanings:
        if deaths := [cell for cell, code in others.items() if code == 1]:
            event_cells += deaths
            report.notes.append(
                f"In column {column!r}, {listed(deaths)} also count as events: OS counts every "
                "death. For deaths of the disease alone, add --endpoint DSS."
            )
    elif synonyms := [
        c
        for c, code in others.items()
        if code in meanings - {None} and (endpoint, code) != ("DSS", 1)
    ]:
        raise ComiError(
            f"Column {column!r} of {table.name} also has {listed(synonyms)}, which would count as "
            "censored. Give --event-value once for each spelling."
        )
    if len(censored := [cell for cell in default_codes if cell not in event_cells]) > 1:
        report.notes.append(f"In column {column!r}, {listed(censored)} count as censored.")
    return {cell: int(cell in event_cells) for cell in default_codes}


def _word(cell: str) -> str:
    """A status in one spelling: lower case, and 1.0 as 1."""
    return f"{float(cell.replace(',', '.')):g}" if is_number(cell) else cell.casefold()


def _code(word: str, vocabulary: dict[str, int]) -> int | None:
    """The event code of a status, or None if it is unknown.

    In cBioPortal's "1:DECEASED" the number decides, unless the word contradicts it.
    """
    if (match := re.fullmatch(r"([01]) ?: ?(.*)", word)) is None:
        return vocabulary.get(word)
    return int(match[1]) if vocabulary.get(match[2], int(match[1])) == int(match[1]) else None
