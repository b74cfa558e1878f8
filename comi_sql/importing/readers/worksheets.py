"""Which sheet of a workbook is meant: the one named, or the one that holds what is looked for."""

from collections.abc import Callable, Collection
from pathlib import Path

from ...errors import ComiError
from . import workbook
from .sheet import Sheet, open_sheet
from .source import Source, member_of, path_of

# How well a sheet suits its purpose; 0 for not at all.
SheetScorer = Callable[[Sheet], int]


def choose_sheet(source: Source, scorer: SheetScorer, named: Collection[str] = ()) -> Source:
    """The source as `book.xlsx#sheet`, if it is a workbook of several sheets. A tie is an error."""
    path = path_of(source)
    if path is None or member_of(source) or not workbook.is_workbook(path):
        return source
    if len(workbook.sheet_names(path, hidden=True)) == 1:
        return source
    names = named_sheets(source, named) or workbook.sheet_names(path)
    if len(names) > 1:
        scores = {name: sheet_score(f"{path}#{name}", scorer) for name in names}
        names = [name for name in names if scores[name] == max(scores.values())]
    if len(names) != 1:
        raise workbook.unclear_sheet(path, names)
    return Path(f"{path}#{names[0]}")


def named_sheets(source: Source, names: Collection[str]) -> list[str]:
    """Those of the names that are sheets of the source."""
    path = path_of(source)
    if path is None or not names or not workbook.is_workbook(path):
        return []
    return list(dict.fromkeys(filter(None, (workbook.find_sheet(path, name) for name in names))))


def sheet_score(source: Source, scorer: SheetScorer) -> int:
    """A sheet's score: 0 if scoring it fails, and -1 if it is empty or cannot be opened."""
    score_on_error = -1
    try:
        with open_sheet(source) as sheet:
            score_on_error = 0
            return scorer(sheet)
    except ComiError:
        return score_on_error
