"""Which sheet of a workbook is meant: the one named, or the one that holds what is looked for."""

from collections.abc import Callable, Collection
from pathlib import Path

from ...errors import ComiError
from . import workbook
from .sheet import Sheet, open_sheet
from .source import Source, part_of, path_of

# How well a sheet suits its purpose; 0 for not at all.
Fit = Callable[[Sheet], int]


def choose_sheet(source: Source, fit: Fit, named: Collection[str] = ()) -> Source:
    """The source with its sheet after it, if it is a workbook of several. A tie is an error."""
    path = path_of(source)
    if path is None or part_of(source) or not workbook.is_workbook(path):
        return source
    if len(workbook.sheet_names(path, hidden=True)) == 1:
        return source
    names = named_sheets(source, named) or workbook.sheet_names(path)
    if len(names) > 1:
        fits = {name: fit_of(f"{path}#{name}", fit) for name in names}
        names = [name for name in names if fits[name] == max(fits.values())]
    if len(names) != 1:
        raise workbook.unclear_sheet(path, names)
    return Path(f"{path}#{names[0]}")


def named_sheets(source: Source, names: Collection[str]) -> list[str]:
    """Those of the names that are sheets of the source."""
    path = path_of(source)
    if path is None or not names or not workbook.is_workbook(path):
        return []
    return list(dict.fromkeys(filter(None, (workbook.find_sheet(path, name) for name in names))))


def fit_of(source: Source, fit: Fit) -> int:
    """An empty sheet fits worse than any other."""
    found = -1
    try:
        with open_sheet(source) as sheet:
            found = 0
            return fit(sheet)
    except ComiError:
        return found
