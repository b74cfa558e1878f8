"""A GEO series matrix, with its samples' characteristics."""

from collections import defaultdict

from ..errors import ComiError
from . import wide
from .matrix import Expression, Request
from .sheet import Sheet
from .table import Table, distinct_names

_KEPT = {"!Sample_title": "title", "!Sample_source_name_ch1": "source_name"}


def recognises(sheet: Sheet, request: Request) -> bool:
    return is_series(sheet)


def is_series(sheet: Sheet) -> bool:
    return any(row.cells[0] == "!series_matrix_table_begin" for row in sheet.head)


def read(sheet: Sheet, request: Request) -> Expression:
    body = [row for row in sheet.head if not row.is_comment]
    if len(body) < 2:
        raise ComiError(
            f"{sheet.name} describes its samples and has no values, as is usual for RNA-seq. Give "
            "--expression the series' supplementary matrix, and --samples this file."
        )
    expression = wide.read_genes_in_rows(sheet, request.scratch, wide.find_layout(sheet, body[0]))
    for row in sheet.head:
        if row.cells[0] == "!Sample_data_row_count" and row.cells[1].isdigit():
            wide.check_count(
                sheet, "rows", int(row.cells[1]), expression.matrix.height, exact=False
            )
    expression.sample_table = sample_table(sheet)
    return expression


def sample_table(sheet: Sheet) -> Table:
    """A characteristic is written `name: value`, on whichever line the sample has room."""
    rows = {row.cells[0]: row for row in sheet.head}
    if "!Sample_geo_accession" not in rows:
        raise ComiError(f"{sheet.name} has no line !Sample_geo_accession.")
    accessions = rows["!Sample_geo_accession"]
    samples = [cell for cell in accessions.cells[1:] if cell]
    columns: dict[str, list[str]] = defaultdict(lambda: [""] * len(samples))
    spellings: dict[str, str] = {}
    for row in sheet.head:
        for i, cell in enumerate(row.cells[1 : len(samples) + 1]):
            if row.cells[0] in _KEPT:
                columns[_KEPT[row.cells[0]]][i] = cell
            elif row.cells[0] == "!Sample_characteristics_ch1" and cell:
                name, colon, value = cell.partition(":")
                name, value = (name.strip(), value.strip()) if colon else ("characteristics", cell)
                cells = columns[spellings.setdefault(name.lower(), name)]
                cells[i] = f"{cells[i]}; {value}" if cells[i] else value
    names = distinct_names(columns, taken=["geo_accession"])
    named = {"geo_accession": samples, **dict(zip(names, columns.values(), strict=True))}
    return Table(sheet.name, named, [accessions.line] * len(samples))
