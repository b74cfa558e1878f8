"""Sample and clinical tables."""

from collections.abc import Iterable

from ..ids import PATIENT_KEYS, SAMPLE_KEYS
from . import firehose, geo
from .frames import Source
from .sheet import Sheet, open_sheet
from .table import Table, distinct_names, extent, find_header, key, table_of, wrong_width


def read_clinical_table(source: Source, id_names: Iterable[str] = ()) -> Table:
    """A table with a row per sample or patient, whichever way the file lies."""
    with open_sheet(source) as sheet:
        if firehose.is_firehose(sheet):
            return _turned(sheet)
        if geo.is_series(sheet):
            return geo.sample_table(sheet)
        header = find_header(sheet, {*PATIENT_KEYS, *SAMPLE_KEYS, "barcode_s", *map(key, id_names)})
        return table_of(sheet, header)


def _turned(sheet: Sheet) -> Table:
    """Firehose has a column per patient."""
    header, *rows = (row for row in sheet.rows() if key(row.cells[0]) != "composite_element_ref")
    width = extent(header.cells)
    for row in rows:
        if len(row.cells) < width or extent(row.cells) > width:
            raise wrong_width(sheet, row.line, len(row.cells), header.cells[:width])
    names = distinct_names(["patient", *(row.cells[0] for row in rows)])
    columns = dict(zip(names, (row.cells[1:width] for row in (header, *rows)), strict=True))
    return Table(sheet.name, columns, [header.line] * (width - 1), sheet.separator)
