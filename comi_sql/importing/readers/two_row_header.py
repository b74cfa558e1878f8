"""A table's header that takes two rows: groups over the names, or units under them."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence

from .numbers import looks_numeric
from .sheet import Row, Sheet
from .table import filled_width, find_header, key

_ENDPOINT = re.compile(r"(?i)\b(os|dss|[dpre]f[si])\b|overall|specific|free|relaps|recur|progress")
_UNITS = ("days", "weeks", "months", "years")
_DEPENDENT_KEYS = {*_UNITS, "time", "in", "status", "event", "censored", "date"}


def find_whole_header(sheet: Sheet, id_keys: Collection[str]) -> Row:
    """The header, made one row where a row of groups stands over it or one of units under it."""
    header = find_header(sheet, id_keys)
    rows = {row.line: row for row in sheet.head if len(row.cells) == len(header.cells)}
    above = rows.get(header.line - 1)
    below = rows.get(header.line + 1)
    if below and _is_lower_header(header.cells, below.cells, id_keys):
        return Row(below.line, _joined(header.cells, below.cells))
    if above and not above.is_comment and _has_groups(above.cells):
        return Row(header.line, _joined(above.cells, header.cells))
    return header


def _has_groups(cells: list[str]) -> bool:
    """Whether a row looks like merged cells, which repeat their text or leave gaps, and not a
    title."""
    has_runs = any(not right or left == right for left, right in itertools.pairwise(cells))
    return has_runs and any(cells[1:]) and not cells[0].endswith(":")


def _is_lower_header(upper: list[str], lower: list[str], id_keys: Collection[str]) -> bool:
    """Whether a row is a second header row: it has no id and no number, and completes the first."""
    id_column = next((i for i, cell in enumerate(upper) if key(cell) in id_keys), None)
    if id_column is None:
        id_column = next(i for i, cell in enumerate(upper) if cell)
    if (
        lower == upper
        or lower[id_column] not in ("", upper[id_column])
        or any(map(looks_numeric, lower))
    ):
        return False
    return _has_groups(upper[: filled_width(lower)]) or any(map(_needs_group, lower))


def _needs_group(name: str) -> bool:
    """Whether a name, such as `months` or `status`, means nothing without the group above it."""
    return bool(name) and (name[0] in "([" or set(key(name).split("_")) <= _DEPENDENT_KEYS)


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    """The lower names, with their group before those that repeat or cannot stand alone."""
    groups = fill_merged_cells(upper, range(len(upper)))
    counts = Counter(lower)
    names = []
    for upper_name, group, name in zip(upper, groups, lower, strict=True):
        is_unit = name.startswith(("(", "[")) or (key(name) in _UNITS and groups.count(group) == 1)
        is_needed = counts[name] > 1 or is_unit or (_needs_group(name) and _ENDPOINT.search(group))
        is_joint = name and group != name and is_needed
        names.append(f"{group} {name}".strip() if is_joint else name or upper_name)
    return names


def fill_merged_cells(cells: list[str], columns: Sequence[int]) -> list[str]:
    """Fill the gaps that merged cells leave in a text file, where each group is named once."""
    filled = [cells[i] for i in columns if cells[i]]
    cells = cells.copy()
    if len(set(filled)) == len(filled):
        for before, column in itertools.pairwise(columns):
            cells[column] = cells[column] or cells[before]
    return cells
