"""Olink's wide export: rows that describe the assays, a row for each sample, and then limits."""

from collections.abc import Iterator

from . import long
from .matrix import Expression, Request
from .sheet import Row, Sheet
from .table import key

_FOOTER = ("lod", "missing_data_freq", "normalization", "max_lod", "plate_lod", "assay_warning")


def recognises(sheet: Sheet, request: Request) -> bool:
    return {"assay", "olinkid"} <= {key(row.cells[0]) for row in sheet.head[:12]}


def read(sheet: Sheet, request: Request) -> Expression:
    return long.read(Sheet(sheet.name, _long_lines(sheet), sheet.done), request)


def _long_lines(sheet: Sheet) -> Iterator[str]:
    above = {key(row.cells[0]): row for row in sheet.head[:12]}
    assays = above["assay"]
    numbers = above["olinkid"]
    proteins = [i for i, cell in enumerate(numbers.cells) if cell.startswith("OID")]
    plates = [i for i, cell in enumerate(assays.cells) if key(cell) == "plate_id"][:1]
    yield "SampleID\tOlinkID\tAssay\tNPX" + ("\tPlateID\n" if plates else "\n")
    for row in sheet.rows(after=max(assays.line, numbers.line)):
        if row.cells[0] and key(row.cells[0]) not in (*_FOOTER, "uniprot_id"):
            for i in proteins:
                cells = [row.cells[0], numbers.cells[i], _cell(assays, i), _cell(row, i)]
                yield "\t".join([*cells, *(_cell(row, plate) for plate in plates)]) + "\n"


def _cell(row: Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""
