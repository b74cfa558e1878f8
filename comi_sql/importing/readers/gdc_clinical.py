"""The GDC's clinical download: `clinical.tsv`, and the visits in `follow_up.tsv` beside it."""

import math
import re
from dataclasses import replace
from pathlib import Path

from ...errors import ComiError
from . import text
from .numbers import Numbers
from .source import Source, member_of, path_of
from .table import Table

LAST_VISIT = "days_to_last_visit"

_FILES = r"(clinical|follow_up)\.tsv(\.gz)?"
_VISIT_KEYS = ("follow_ups_days_to_follow_up", "days_to_follow_up")
_CASE_KEYS = ("cases_submitter_id", "case_submitter_id", "cases_case_id", "case_id")
_STATUS_KEYS = ("demographic_vital_status", "vital_status")


def unpack(sources: list[Source]) -> list[Source]:
    """Replace a GDC archive, folder or clinical.tsv among the sources by its two tables."""
    given = {path.resolve() for path in map(path_of, sources) if path}
    return [each for source in sources for each in _tables(source, given)]


def _tables(source: Source, given: set[Path]) -> list[Source]:
    path = path_of(source)
    if path is None or member_of(source) or not path.exists():
        return [source]
    if path.is_file() and text.is_archive(path):
        names = sorted(n for n in text.members(path) if re.fullmatch(_FILES, Path(n).name))
        return [f"{path}#{name}" for name in names] or [source]
    if not (path.is_dir() or path.name.removesuffix(".gz") == "clinical.tsv"):
        return [source]
    folder = path if path.is_dir() else path.parent
    files = sorted(file for file in folder.glob("*.tsv*") if re.fullmatch(_FILES, file.name))
    if path.is_dir():
        return [*files] or [source]
    visits = (file for file in files if file.name.startswith("follow_up") and _lists_visits(file))
    return [source, *(file for file in visits if file.resolve() not in given)]


def _lists_visits(path: Path) -> bool:
    with text.open_lines(path.name, path) as (lines, _):
        return "days_to_follow_up" in next(lines)


def is_empty(source: Source) -> bool:
    """Whether this is a follow_up.tsv with only a header, as a project without visits has."""
    path = path_of(source)
    member = member_of(source)
    if path is None or not path.is_file():
        return False
    if not Path(member or path).name.startswith("follow_up.tsv"):
        return False
    with text.open_lines(path.name, path, member) as (lines, _):
        next(lines)
        return not any(line.strip() for line in lines)


def with_last_visits(tables: list[Table]) -> list[Table]:
    """Fold the tables of visits into the table of vital status, as a column of the last visit."""
    visits = [t for t in tables if t.find(*_VISIT_KEYS) and t.find(*_CASE_KEYS)]
    visits = [table for table in visits if not table.find(*_STATUS_KEYS)]
    others = [table for table in tables if not any(table is each for each in visits)]
    if not visits:
        return tables
    if not any(table.find(*_STATUS_KEYS) and table.find(*_CASE_KEYS) for table in others):
        raise ComiError(
            f"{visits[0].name} has visits and no vital status. Give --clinical the GDC's "
            "clinical.tsv too, or the whole archive."
        )
    last: dict[str, float] = {}
    for table in visits:
        for case, days in zip(_cases(table), _days(table), strict=True):
            if not math.isnan(days):
                last[case] = max(days, last.get(case, days))
    return [_with_column(table, last) if table.find(*_STATUS_KEYS) else table for table in others]


def _cases(table: Table) -> list[str]:
    column = table.find(*_CASE_KEYS)
    return table.columns[column] if column else [""] * len(table)


def _days(table: Table) -> list[float]:
    column = table.matching(_VISIT_KEYS)[0]
    numbers = Numbers(table.name, table.separator)
    days = numbers.parse_cells(table.columns[column], lambda row: table.location(row, column))
    return [float(day) for day in days]


def _with_column(table: Table, last: dict[str, float]) -> Table:
    cells = [f"{last[case]:.0f}" if case in last else "" for case in _cases(table)]
    return replace(table, columns=table.columns | {LAST_VISIT: cells})
