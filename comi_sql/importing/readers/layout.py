"""Where a wide table has its header, its ids and its numbers."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...errors import ComiError, listed
from .. import ids
from .gene_ids import NAMING_KEYS, are_genes, entrez_ids_of
from .header_names import (
    ANNOTATION_KEYS,
    MeasureColumns,
    are_annotation,
    has_proteins,
    measure_columns,
    run_name,
)
from .matrix import Request
from .numbers import is_missing_number, looks_numeric, without_undetermined
from .sheet import Row, Sheet
from .table import column_names, filled_width, find_header, is_remark, key
from .two_row_header import fill_merged_cells

_CORNER_KEYS = {"", *NAMING_KEYS, *ids.SAMPLE_KEYS, *ids.PATIENT_KEYS}
_MAX_HEADER_ROWS = 20
_MEAN = re.compile(r"(?i)(?<![a-z])(mean|average|avg|median)(?![a-z])")


@dataclass
class Layout:
    """The structure of a wide table.

    `values` are the positions of the columns of numbers, and `labels` those of the others, with the
    rows' ids first. `traits` are extra header rows that describe the samples, each with its name
    and a cell for every column. `measure` is the one to read, if each sample has several.
    """

    header_line: int
    names: list[str]
    labels: list[int]
    values: list[int]
    traits: list[tuple[str, list[str]]] = field(default_factory=list)
    measure: MeasureColumns | None = None


def find_layout(sheet: Sheet, header: Row | None = None, request: Request | None = None) -> Layout:
    """Work out a wide table's header, id columns and value columns.

    With a `request`, the columns are known to be samples, which may each have several measures.
    """
    traits: list[tuple[str, list[str]]] = []
    if header is None:
        header, traits = _whole_header(sheet, _matrix_header(sheet))
    names = column_names(sheet, header, _CORNER_KEYS)
    body = [row.cells for row in sheet.below(header) if not is_remark(row.cells, len(names))]
    if not body:
        raise ComiError(f"{sheet.name} has a header and no rows.")

    measure = measure_columns(sheet.name, names, request) if request else None
    known_ids = request.known_ids if request else frozenset()
    is_annotation = are_annotation(names, may_be_genes=request is None)
    # Where nothing but means is left, as of a sample's replicates, those are the samples.
    if all(is_annotation[1:]) and len(means := [n for n in names if _MEAN.search(n)]) > 1:
        known_ids |= set(means)

    def cells(column: int) -> Iterator[str]:
        return (row[column] for row in body if column < len(row))

    @functools.cache
    def is_label(column: int) -> bool:
        if measure:
            return column not in measure.samples
        known = (cell for cell in cells(column) if not _is_blank(cell))
        first = list(itertools.islice(known, 2))
        is_text = len(first) == 2 and not any(map(looks_numeric, itertools.chain(first, known)))
        return is_text or (is_annotation[column] and names[column] not in known_ids)

    # Skip the row numbers that R and pandas write as a first column without a name.
    first = 0
    while first + 1 < len(names) and re.fullmatch(r"|x|index|unnamed_\d|\d?", key(names[first])):
        counts_rows = all(map(str.isdigit, cells(first))) and is_label(first + 1)
        if any(cells(first)) and (not counts_rows or key(names[first + 1]) == "description"):
            break
        first += 1

    labels = list(filter(is_label, range(first, len(names))))
    filled = [cell for cell in cells(first) if not _is_blank(cell)] or filter(None, cells(first))
    if key(names[first]) in _CORNER_KEYS or not all(map(looks_numeric, filled)):
        labels = [first, *(i for i in labels if i != first)]
    if not labels:
        raise ComiError(
            f"{sheet.name} has no column of ids: {names[first]!r} holds numbers. If they are ids, "
            "call it 'gene'. Else add them; in a pandas frame, give the index a name."
        )
    labels += [i for i in _entrez_columns(body, labels) if first <= i < len(names)]
    # The ids need not come first, as after a chromosome and a position.
    if key(names[labels[0]]) in ANNOTATION_KEYS - NAMING_KEYS or labels[0] != first:
        labels.sort(key=lambda column: key(names[column]) not in NAMING_KEYS)
    values = sorted(set(range(first, len(names))) - set(labels))
    if unnamed := [i + 1 for i in values if not names[i] and any(cells(i))]:
        raise ComiError(f"{sheet.name}, line {header.line}: column {unnamed[0]} has no name.")
    values = [i for i in values if names[i]]
    if not values:
        others = [names[i] for i in labels[1:] if is_annotation[i]]
        problem = f"{sheet.name} has no column of numbers beside its ids"
        if others:
            problem += f" and {listed(others, 6)}, which are no samples. Give each sample's values"
        raise ComiError(f"{problem}.")
    if request and (measure or has_proteins(names)):
        short = {i: run_name(measure.samples[i] if measure else names[i]) for i in values}
        # The sample table may have the columns' whole names.
        are_known_in_full = any(names[i] in known_ids for i in values)
        if len(set(short.values())) == len(short) and not are_known_in_full:
            names = [short.get(i, name) for i, name in enumerate(names)]
    return Layout(header.line, names, labels, values, traits, measure)


def _is_blank(cell: str) -> bool:
    """Whether a cell has no value. #DIV/0! and qPCR's Undetermined do not make a column text."""
    return is_missing_number(without_undetermined(cell)) or cell.startswith("#")


def _entrez_columns(body: list[list[str]], labels: list[int]) -> list[int]:
    """The columns that hold the Entrez ids of the rows' genes, whatever they are called."""
    rows = [row for row in body if len(row) > max(labels)]
    for label in labels[:3]:
        pairs = zip(rows, entrez_ids_of([row[label] for row in rows]), strict=True)
        known = [(row, {number, f"{number}.0"}) for row, number in pairs if number][:20]
        hits = Counter(
            i for row, spellings in known for i, cell in enumerate(row) if cell in spellings
        )
        if columns := [i for i, count in hits.items() if count > max(len(known) / 2, 1)]:
            return [i for i in columns if i not in labels]
    return []


def _matrix_header(sheet: Sheet) -> Row:
    """Find a matrix's header. A row of numbers is one only if its first cell names the ids."""
    header = find_header(sheet)
    corner, *rest = header.cells[: filled_width(header.cells)]
    numeric = all(looks_numeric(cell) or is_missing_number(cell) for cell in rest)
    if not (rest and numeric) or key(corner) in _CORNER_KEYS or _lacks_corner(sheet, header):
        return header
    above = [row for row in sheet.head if row.line < header.line]
    if above and above[-1].is_comment and len(above[-1].cells) == len(header.cells):
        return above[-1]
    raise ComiError(
        f"{sheet.name}, line {header.line}: expected a header of sample ids, and found numbers "
        f"after {corner!r}. If they are sample ids, call the first column 'gene'."
    )


def _lacks_corner(sheet: Sheet, header: Row) -> bool:
    below = sheet.below(header)
    return 2 * sum(filled_width(row.cells) == len(header.cells) + 1 for row in below) > len(below)


def _whole_header(sheet: Sheet, header: Row) -> tuple[Row, list[tuple[str, list[str]]]]:
    """Merge several header rows: one names the samples, and the others are returned as traits."""
    block, numeric = _header_rows(sheet, header)
    if len(block) == 1:
        return header, []

    def n_distinct(cells: list[str]) -> int:
        return len({cells[i] for i in numeric} - {""})

    naming_row = max(
        block, key=lambda r: (n_distinct(r.cells), key(r.cells[0]) in _CORNER_KEYS, r.line)
    )
    # As with replicates 1 to 3 under each group, no one row may tell the samples apart.
    is_joint = 3 * n_distinct(naming_row.cells) <= 2 * len(numeric)
    filled = [
        fill_merged_cells(r.cells, numeric) if r.line < naming_row.line or is_joint else r.cells
        for r in block
    ]
    names = []
    for i, cells in enumerate(zip(*filled, strict=True)):
        if i not in numeric:
            names.append(
                naming_row.cells[i] or next((c for c in cells if key(c) in NAMING_KEYS), "")
            )
        else:
            names.append(
                " ".join(dict.fromkeys(filter(None, cells))) if is_joint else naming_row.cells[i]
            )
    traits = [
        ("group" if key(cells[0]) in _CORNER_KEYS - {*ids.PATIENT_KEYS} else cells[0], cells)
        for row, cells in zip(block, filled, strict=True)
        if (is_joint or row is not naming_row) and n_distinct(cells) > 1
    ]
    return Row(block[-1].line, names), traits


def _header_rows(sheet: Sheet, header: Row) -> tuple[list[Row], list[int]]:
    """The header with the rows of words that adjoin it, and the columns of numbers below them."""
    below = sheet.below(header)[:_MAX_HEADER_ROWS]
    data = (r for r in below if key(r.cells[0]) not in NAMING_KEYS)
    first = next((r for r in data if any(map(looks_numeric, r.cells[1:]))), None)
    if first is None or len(first.cells) != len(header.cells):
        return [header], []
    numeric = [i for i, c in enumerate(first.cells) if i and (looks_numeric(c) or _is_blank(c))]
    numeric = [i for i in numeric if i < max(filled_width(row.cells) for row in (header, *below))]

    def words(row: Row) -> set[str]:
        fits = len(row.cells) == len(header.cells) and not row.is_comment
        return {row.cells[i] for i in numeric if not _is_blank(row.cells[i])} if fits else set()

    def is_header(row: Row) -> bool:
        if row.line >= first.line or len(row.cells) != len(header.cells) or len(numeric) < 2:
            return False
        if key(row.cells[0]) in NAMING_KEYS:
            return True
        return bool(words(row)) and not are_genes(row.cells[:1])[0]

    above = (r for r in sheet.head if r.line == header.line - 1 and not r.cells[0].endswith(":"))
    groups = [row for row in above if len(words(row)) > 1]
    return [*groups, header, *itertools.takewhile(is_header, below)], numeric
