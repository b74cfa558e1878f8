"""Firehose matrices: a row of barcodes, then a row that names each column's measure."""

from dataclasses import replace

from ...errors import ComiError, listed
from . import wide
from .layout import Layout
from .matrix import Expression, Request
from .numbers import is_missing_number, is_number
from .sheet import Sheet
from .table import filled_width, key

# In order of preference.
_UNITS = {
    "normalized_count": "rsem",
    "raw_count": "counts",
    "raw_counts": "counts",
    "read_count": "counts",
    "RPKM": "fpkm",
    "reads_per_million_miRNA_mapped": "tpm",
}


def is_firehose(sheet: Sheet) -> bool:
    return key(sheet.head[0].cells[0]) == "hybridization_ref" and len(sheet.head) > 1


def recognises(sheet: Sheet, request: Request) -> bool:
    if not is_firehose(sheet):
        return False
    return not any(is_number(cell) or is_missing_number(cell) for cell in sheet.head[1].cells[1:2])


def read(sheet: Sheet, request: Request) -> Expression:
    barcodes, measures = sheet.head[:2]
    names = barcodes.cells[: filled_width(barcodes.cells)]
    offered = list(dict.fromkeys(measures.cells[1 : len(names)]))
    known = [name for name in _UNITS if name in offered]
    in_unit = [name for name in known if request.unit in (None, _UNITS[name])]
    likely = in_unit or known or (offered if len(offered) == 1 else [])
    measure = request.value_column or next(iter(likely), None)
    if measure not in offered:
        raise ComiError(f"{sheet.name}: give --value-column, one of {listed(offered)}.")

    values = [i for i, name in enumerate(measures.cells[: len(names)]) if i and name == measure]
    layout = Layout(measures.line, names, [0], values)
    expression = wide.read_genes_in_rows(sheet, request, layout)
    if len(offered) > 1:
        expression.notes.append(f"Of each sample's columns, {measure!r} was read.")
    return replace(expression, unit=_UNITS.get(measure))
