"""From the words of a sample table to the states tumor, normal, recurrent and metastatic."""

import re
from collections.abc import Iterable

from ...errors import ComiError, listed
from ..readers.numbers import is_missing
from ..readers.table import Table
from .options import Options
from .report import Report

# In the order in which they stand in for a patient's tumor.
TUMOR_STATES = ("tumor", "recurrent", "metastatic")
STATES = ("tumor", "normal", "recurrent", "metastatic")
EXCLUDE = "exclude"
# Stored, but not among the tumors or normals: blood beside normal tissue, and a patient's
# second and later samples of one state.
OTHER_NORMAL = "other_normal"
REPEAT = "repeat"

_WORDS = {
    "normal": {"normal", "n", "nt", "nontumor", "healthy", "adjacent", "control"},
    "recurrent": {"recurrent", "recurrence", "relapse"},
    "metastatic": {"metastatic", "metastasis", "metastases"},
    "tumor": {"tumor", "t", "tp", "primary", "cancer"},
}
_KEYWORDS = set().union(*_WORDS.values())
_FILLERS = {
    *("solid", "tissue", "sample", "blood", "derived", "peripheral", "bone", "marrow"),
    *("additional", "new", "matched", "paired", "to"),
}
# Words that mark a column as the states even when its other words are unknown.
_TUMOR_WORDS = {"tumor", "cancer", "nontumor"}
_FLUIDS = {"blood", "marrow"}
# What came after the sample cannot be its state.
_OUTCOMES = re.compile(r"event|death|cause|outcome|relapse|progress|history|response", re.I)


def read_states(table: Table, options: Options, report: Report, *, guess: bool) -> list[str] | None:
    """Each row's state, EXCLUDE, or '' for a blank; None if no column gives states."""
    given = given_states(options)
    column = table.find("state")
    if options.state_column:
        column = table.require(options.state_column, "--state-column")
    if column is None and (guess or given) and not options.all_tumors:
        column = _guess_column(table, given)
        if column:
            report.notes.append(f"The states come from column {column!r} of {table.name}.")
    if column is None:
        return None
    states = _translate(table.columns[column], given)
    if unknown := [word for word, state in states.items() if state is None]:
        row = table.columns[column].index(unknown[0])
        raise ComiError(
            f"{table.location(row, column)}: {listed(unknown)} is not a known state. Map each such "
            f"word with --state {unknown[0] + '=STATE'!r}, where STATE is {', '.join(STATES)} "
            f"or {EXCLUDE}; or name another column with --state-column."
        )
    for cell, state in states.items():
        if state == "normal" and words_of(cell) & _FLUIDS and cell.casefold() not in given:
            states[cell] = OTHER_NORMAL
    return [states.get(cell) or "" for cell in table.columns[column]]


def given_states(options: Options) -> dict[str, str]:
    given = {word.strip().casefold(): state.lower() for word, state in options.states.items()}
    if wrong := sorted(set(given.values()) - {*STATES, EXCLUDE}):
        raise ComiError(
            f"--state maps a word to {listed([*STATES, EXCLUDE])}, not {listed(wrong)}."
        )
    return given


def possible_columns(table: Table) -> list[tuple[str, list[str]]]:
    return [(name, cells) for name, cells in table.columns.items() if not _OUTCOMES.search(name)]


def _guess_column(table: Table, given: dict[str, str]) -> str | None:
    """The column whose words look like tumor and normal states, or None."""
    complete = {}
    partial = []
    for name, cells in possible_columns(table):
        if len(set(cells)) > 20 or 4 * sum(map(is_missing, cells)) > len(cells):
            continue
        states = _translate(cells, given)
        distinct = set(states.values())
        is_named = re.search("tissue|type|state|group|condition|class|source", name.lower())
        has_tumor_word = any(
            state and ((is_named and words_of(cell) & _TUMOR_WORDS) or cell.casefold() in given)
            for cell, state in states.items()
        )
        # T and N go with each other; beside "control", a T may be a treatment.
        if len({len(cell) == 1 for cell in states}) > 1 and not is_named:
            continue
        if None not in distinct and len(distinct) > 1 and "tumor" in distinct:
            complete[name] = [states.get(cell) for cell in cells]
        elif len(distinct) > 1 and (has_tumor_word or {"normal", "tumor"} <= distinct):
            partial.append(name)
    if len({tuple(states) for states in complete.values()}) > 1:
        raise ComiError(
            f"{table.name}: the columns {listed(complete)} all look like states, and they "
            "disagree. Choose one with --state-column."
        )
    return next(iter([*complete, *partial]), None)


def _translate(cells: Iterable[str], given: dict[str, str]) -> dict[str, str | None]:
    """The state of each distinct cell that is not blank, or None where it is not known."""
    words = {cell: words_of(cell) for cell in dict.fromkeys(cells) if not is_missing(cell)}
    # In "liver tumor" and "liver non-tumor", the word that all share says nothing.
    shared = set.intersection(*words.values()) - _KEYWORDS if len(words) > 1 else set()
    return {
        cell: given.get(cell.casefold()) or _state(cell_words - shared - _FILLERS)
        for cell, cell_words in words.items()
    }


def words_of(cell: str) -> set[str]:
    text = re.sub(r"tumou?r(s|al|ous)?", "tumor", cell.casefold())
    text = re.sub(r"\b(non|para|peri)[-_ ]+(?=tumor|cancer|malignant|neoplastic)", r"\1", text)
    return set(re.findall(r"[^\W_]+", re.sub(r"non[-_ ]?(tumor|cancer(ous)?)", "nontumor", text)))


def _state(words: set[str]) -> str | None:
    if "healthy" in words and not words & {"non", "not", *_KEYWORDS - _WORDS["normal"]}:
        return "normal"
    if not words <= _KEYWORDS:
        return None
    return next((state for state, known in _WORDS.items() if words & known), None)
