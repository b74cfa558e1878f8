"""From a column of statuses to events: 1, 0, or None where it is not known."""

import re

from ..errors import ComiError, listed
from ..readers.numbers import is_missing_number, is_number
from ..readers.table import Table, key

_EVENT_WORDS = {
    **dict.fromkeys(("1", "true", "yes", "y", "dead", "deceased", "died", "death", "event"), 1),
    **dict.fromkeys(("0", "false", "no", "n", "alive", "living", "censored", "censor"), 0),
}
# Vital status says nothing of whether these endpoints' own event took place.
_RELAPSE_WORDS = {
    **dict.fromkeys(("recurred", "progressed", "recurred/progressed", "progression"), 1),
    **dict.fromkeys(("diseasefree", "disease free", "disease-free"), 0),
}

_YES_OR_NO = {"0", "1", "true", "false", "yes", "no", "y", "n"}


def has_event_words(cells: list[str]) -> bool:
    return bool(set(map(_word, cells)) & _EVENT_WORDS.keys())


def read_events(
    table: Table, column: str, endpoint: str, event_values: list[str]
) -> list[int | None]:
    cells = table.columns[column]
    words = {cell: _word(cell) for cell in dict.fromkeys(cells) if not is_missing_number(cell)}
    vocabulary = _EVENT_WORDS if endpoint in ("OS", "DSS") else _EVENT_WORDS | _RELAPSE_WORDS
    codes = {cell: _code(word, vocabulary) for cell, word in words.items()}

    if event_values:
        wanted = set(map(_word, event_values))
        if not wanted <= set(words.values()):
            raise ComiError(
                f"--event-value {listed(event_values)} is not in column {column!r} of "
                f"{table.name}, which has {listed(words)}."
            )
        meanings = {vocabulary.get(word) for word in wanted - _YES_OR_NO} - {None}
        if alike := [c for c in words if codes[c] in meanings and words[c] not in wanted]:
            raise ComiError(
                f"Column {column!r} of {table.name} also has {listed(alike)}, which would count as "
                "censored. Give --event-value once for each spelling."
            )
        return [int(words[cell] in wanted) if cell in words else None for cell in cells]

    # In a column called "censored" or "alive", 1 or yes may mean that there was no event.
    is_reversible = re.search("cens|alive|living|survive|survivor", key(column))
    if None in codes.values() or (is_reversible and _YES_OR_NO & set(words.values())):
        odd = next((cell for cell, code in codes.items() if code is None), next(iter(words)))
        raise ComiError(
            f"{table.place(cells.index(odd), column)}: which of {listed(sorted(words))} is the "
            "event? Say with --event-value; the others then count as censored."
        )
    return [codes.get(cell) for cell in cells]


def _word(cell: str) -> str:
    return f"{float(cell.replace(',', '.')):g}" if is_number(cell) else cell.casefold()


def _code(word: str, vocabulary: dict[str, int]) -> int | None:
    """cBioPortal writes 1:DECEASED. The number counts, unless the word says the opposite."""
    if (match := re.fullmatch(r"([01]) ?: ?(.*)", word)) is None:
        return vocabulary.get(word)
    return int(match[1]) if vocabulary.get(match[2], int(match[1])) == int(match[1]) else None
