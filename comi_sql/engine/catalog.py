"""The whole catalogue: all that the modules of `udfs/` declare, in the order of the help."""

import functools
from typing import get_args

from ..catalog import Analysis, Function, View
from ..catalog.entries import Entry, TableEntry, Topic
from ..catalog.registry import ENTRIES
from ..udfs import udfs


@functools.cache
def _declared() -> list[Entry]:
    udfs()
    return sorted(ENTRIES.values(), key=lambda entry: get_args(Topic).index(entry.topic))


@functools.cache
def analyses() -> dict[str, Analysis]:
    """All analyses by name. Those that start with _ are private."""
    return {entry.name: entry for entry in _declared() if isinstance(entry, Analysis)}


@functools.cache
def public_analyses() -> dict[str, Analysis]:
    return {name: analysis for name, analysis in analyses().items() if analysis.is_public}


@functools.cache
def views() -> dict[str, View]:
    """The public views by name: those of the data, and those that run an analysis."""
    of_data = [entry for entry in _declared() if isinstance(entry, View)]
    of_analyses = [analysis.view for analysis in analyses().values() if analysis.has_view]
    return {view.name: view for view in of_data + of_analyses}


@functools.cache
def functions() -> dict[str, Function]:
    return {entry.name: entry for entry in _declared() if isinstance(entry, Function)}


@functools.cache
def public_entries() -> list[Entry]:
    """The rows of `comi_help`, led by the analyses that most studies need."""
    leading = sorted(public_analyses().values(), key=lambda analysis: not analysis.question)
    return [*leading, *views().values(), *functions().values()]


def column_meanings(table: str) -> dict[str, str]:
    """What each column of an analysis or view means. It is empty for any other name."""
    entry: TableEntry | None = analyses().get(table) or views().get(table)
    return entry.meanings if entry else {}


def column_meaning(table: str, column: str) -> str:
    """What one column means. `samples` and `patients` also have the user's own columns."""
    meanings = column_meanings(table)
    if table in ("samples", "patients") and column not in meanings:
        return "A column of the imported table."
    return meanings[column]
