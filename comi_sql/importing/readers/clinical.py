"""Sample and clinical tables."""

from collections.abc import Iterable

from ..ids import PATIENT_KEYS, SAMPLE_KEYS
from . import firehose, geo
from .sheet import Sheet, open_sheet
from .source import Source
from .table import Table, distinct_columns, filled_width, key, table_of, wrong_width
from .two_row_header import find_whole_header


def read_clinical_table(source: Source, id_names: Iterable[str] = ()) -> Table:
    """Read a table of samples or patients, transposing it if it has a column for each."""
    with open_sheet(source) as sheet:
        return clinical_table(sheet, id_names)


def clinical_table(sheet: Sheet, id_names: Iterable[str] = ()) -> Table:
    if firehose.is_firehose(sheet):
        return _transposed(sheet)
    if geo.is_series(sheet):
        return geo.sample_table(sheet)
    id_keys = {*PATIENT_KEYS, *SAMPLE_KEYS, "barcode_s", *map(key, id_names)}
    header = find_whole_header(sheet, id_keys)
    # With a column of ids among its names, a header cannot have lost its first cell.
    has_ids = any(key(cell) in (*id_keys, "id") for cell in header.cells)
    return table_of(sheet, header, () if has_ids else id_keys)


def _transposed(sheet: Sheet) -> Table:
    """Transpose a Firehose table, which has a column for each patient."""
    header, *rows = (row for row in sheet.rows() if key(row.cells[0]) != "composite_element_ref")
    width = filled_width(header.cells)
    for row in rows:
        if len(row.cells) < width or filled_width(row.cells) > width:
            raise wrong_width(sheet, row.line, len(row.cells), header.cells[:width])
    fields = [(row.cells[0], row.cells[1:width]) for row in rows]
    columns = distinct_columns([("patient", header.cells[1:width]), *fields])
    return Table(sheet.name, columns, [header.line] * (width - 1), sheet.separator)
