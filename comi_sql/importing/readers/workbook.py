"""A workbook's sheets, as lines of tab-separated text that are numbered like its rows."""

import datetime
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import python_calamine as calamine

from ...errors import ComiError, listed

_DAY = datetime.timedelta(days=1)


def is_workbook(path: Path) -> bool:
    """Whether a file is a workbook, by its content: instruments and web sites call text .xls."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4)
    return start == b"\xd0\xcf\x11\xe0" or (start == b"PK\3\4" and path.suffix.lower() != ".zip")


def sheet_names(path: Path, *, hidden: bool = False) -> list[str]:
    with _open(path) as book:
        return [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
            and (hidden or sheet.visible == calamine.SheetVisibleEnum.Visible)
        ]


def find_sheet(path: Path, wanted: str) -> str | None:
    """The sheet that a user means by this name. Excel ignores the letter case."""
    names = sheet_names(path, hidden=True)
    return next((name for name in names if name.strip().lower() == wanted.strip().lower()), None)


def as_lines(path: Path, wanted: str | None) -> tuple[Iterator[str], Callable[[], float]]:
    """A sheet's lines as text, and a function that gives the share of them read so far."""
    names = sheet_names(path)
    if wanted is None and len(names) != 1:
        raise unclear_sheet(path, names)
    name = names[0] if wanted is None else find_sheet(path, wanted)
    if name is None:
        raise ComiError(f"{path.name} has no sheet {wanted!r}. It has {listed(names, 40)}.")
    with _open(path) as book:
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
            merged = sheet.merged_cell_ranges or []
        except calamine.MergedCellsNotSupported:  # In an .ods file.
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            merged = []
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    _unmerge(rows, merged)
    # The used area may start some columns in.
    left = sheet.start[1] if sheet.start else 0
    rows_read = 0

    def lines() -> Iterator[str]:
        nonlocal rows_read
        for row in rows:
            rows_read += 1
            yield "\t".join(map(_text, row[left:])) + "\n"

    return lines(), lambda: rows_read / max(len(rows), 1)


def unclear_sheet(path: Path, names: list[str]) -> ComiError:
    example = f"{path.name}#{names[-1] if names else 'NAME'}"
    return ComiError(
        f"{path.name}: which of the sheets {listed(names, 40)} is meant? Name it after the file, "
        f"as in {example!r}, or in an import with --sheet."
    )


@contextmanager
def _open(path: Path) -> Iterator[calamine.CalamineWorkbook]:
    try:
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            yield book
    except calamine.CalamineError as error:
        raise ComiError(
            f"{path.name} cannot be read as a workbook ({error}). It is damaged, has a password, "
            "or is another kind of file."
        ) from error


def _unmerge(rows: list[list[Any]], merged: list[tuple[tuple[int, int], tuple[int, int]]]) -> None:
    """Give every cell of a merged range its value. A title or a footnote stays one cell."""
    ranges = [
        (rows[top][left], rows[top : bottom + 1], left, right)
        for (top, left), (bottom, right) in merged
        if top < len(rows) and left < len(rows[top])
    ]
    beside_others = [each for each in ranges if any(len(r) - r.count("") > 1 for r in each[1])]
    for value, covered, left, right in beside_others:
        for row in covered:
            row[left : right + 1] = [value] * len(row[left : right + 1])


def _text(cell: Any) -> str:
    match cell:
        case float():
            return repr(cell).removesuffix(".0")
        case str():
            cell = " ".join(cell.split())
            return '"{}"'.format(cell.replace('"', '""')) if '"' in cell else cell
        case calamine.CellError():
            return cell.value
        case datetime.timedelta():
            return f"{cell / _DAY} days"
    return str(cell).lower().removesuffix(" 00:00:00")
