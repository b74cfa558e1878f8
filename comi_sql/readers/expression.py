"""The seam between layouts and the import: any source in, one `Expression` out."""

import re
from dataclasses import replace

from .. import ids
from ..errors import ComiError, listed
from . import cbioportal, firehose, gct, gdc, geo, long, wide
from .frames import Source, path_of
from .matrix import Expression, Request
from .sheet import open_sheet
from .table import key

# Each has `recognises(sheet, request)` and `read(sheet, request)`. The first that fits is used.
_LAYOUTS = (geo, gct, firehose, long)

# Files that Xena names after their unit. It serves them as log2(x + 1).
_XENA_NAMES = {
    r"(^|[._])HiSeqV2(\.gz|\.tsv|\.txt)*$": "rsem",
    r"\.(star|htseq)_counts\.": "counts",
    r"\.(star|htseq)_fpkm\.": "fpkm",
    r"\.(star|htseq)_fpkm-uq\.": "fpkm-uq",
    r"\.star_tpm\.": "tpm",
}
_MEASURES = {
    "unstranded",
    "normalized_count",
    "raw_count",
    "numreads",
    "est_counts",
    "expected_count",
}
_COMMON_GENES = {"ACTB", "GAPDH", "TP53", "EGFR", "MYC", "A1BG", "PTEN", "KRAS", "ESR1", "BRCA1"}


def read_expression(source: Source, request: Request) -> Expression:
    path = path_of(source)
    if path and path.is_dir():
        if not cbioportal.recognises(path):
            return gdc.read(path, request)
        expression = read_expression(cbioportal.expression_file(path), request)
        return cbioportal.with_clinical(expression, path)

    with open_sheet(source) as sheet:
        layout = next((each for each in _LAYOUTS if each.recognises(sheet, request)), None)
        if layout is not None:
            found: Expression = layout.read(sheet, request)
            return found
        if request.value_column:
            raise ComiError(f"--value-column is for a long or Firehose table; {sheet.name} is not.")
        if request.samples_in_rows:
            return wide.read_samples_in_rows(sheet, request.scratch)
        if _MEASURES & {key(cell) for row in sheet.head[:3] for cell in row.cells[1:12]}:
            raise ComiError(
                f"{sheet.name} holds one sample. Give --expression the folder of all such files."
            )
        expression = wide.read_genes_in_rows(sheet, request.scratch)
    _check_orientation(expression, request)
    if path is None:
        return expression
    if units := [unit for name, unit in _XENA_NAMES.items() if re.search(name, path.name)]:
        return replace(expression, usual_unit=units[0], usually_logged=True)
    return replace(expression, usual_unit=cbioportal.unit_of(path))


def _check_orientation(expression: Expression, request: Request) -> None:
    rows, columns = expression.gene_columns["gene_id"], expression.samples

    def samples_among(names: list[str]) -> int:
        listed_samples = sum(name in request.known_ids and not name.isdigit() for name in names)
        return listed_samples + sum(bool(ids.barcode(n) or re.match(r"GSM\d", n)) for n in names)

    def genes_among(names: list[str]) -> int:
        return sum(name in _COMMON_GENES or name.startswith(("ENSG0", "AFFX-")) for name in names)

    if not samples_among(columns) and (
        2 * samples_among(rows) > len(rows) or genes_among(columns) > genes_among(rows)
    ):
        raise ComiError(
            f"{expression.name} seems to have samples in its rows ({listed(rows, 2)}) and genes "
            f"in its columns ({listed(columns, 2)}). Add --samples-in-rows."
        )
