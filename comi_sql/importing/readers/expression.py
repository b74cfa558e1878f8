"""Reading expression from any source: this picks the reader, and each returns an `Expression`."""

import re
from dataclasses import replace
from pathlib import Path

from ...errors import ComiError, listed
from .. import ids
from . import (
    cbioportal,
    depmap,
    firehose,
    gct,
    gdc,
    geo,
    h5ad,
    long,
    nanostring,
    olink,
    quantifiers,
    r_data,
    r_objects,
    wide,
)
from .gene_ids import is_trait, share_of_genes
from .header_names import measure_columns
from .layout import find_layout
from .matrix import Expression, Request
from .numbers import is_number
from .per_sample import files_in
from .sheet import Sheet, open_sheet
from .source import Source, name_of, path_of
from .table import find_header, key
from .unsupported import refuse_other_tables, single_cell_files

# Each has `recognises(sheet, request)` and `read(sheet, request)`. The first that fits is used.
_LAYOUTS = (geo, gct, firehose, olink, long, depmap)

# Files that Xena names after their unit. It serves them as log2(x + 1).
_XENA_NAMES = {
    r"(^|[._])HiSeqV2(\.gz|\.tsv|\.txt)*$": "rsem",
    r"\.(star|htseq)_counts\.": "counts",
    r"\.(star|htseq)_fpkm\.": "fpkm",
    r"\.(star|htseq)_fpkm-uq\.": "fpkm-uq",
    r"\.star_tpm\.": "tpm",
}
_CELL_FILES = r"(?i)\.(loom|h5seurat)$|(^|_)matrix\.mtx|bc_matri(x|ces)\w*\.h5$"
_MEASURES = {
    "unstranded",
    "normalized_count",
    "raw_count",
    "numreads",
    "est_counts",
    "expected_count",
}


def read_expression(source: Source, request: Request) -> Expression:
    path = path_of(source)
    if path and path.is_dir():
        return _read_folder(path, request)
    if request.tx2gene is not None:
        raise _no_transcripts(name_of(source))
    if path and path.is_file() and re.search(_CELL_FILES, path.name):
        raise single_cell_files(path.name)
    if path and path.is_file() and h5ad.recognises(path):
        return _check_orientation(h5ad.read(path, request), request)
    if path and path.is_file() and r_data.recognises(path):
        loaded = r_objects.load(path, source, request)
        if isinstance(loaded, Expression):
            return _check_orientation(loaded, request)
        return replace(read_expression(loaded, request), name=path.name)

    with open_sheet(source) as sheet:
        refuse_other_tables(sheet)
        layout = next((each for each in _LAYOUTS if each.recognises(sheet, request)), None)
        if layout is not None:
            expression: Expression = layout.read(sheet, request)
            return expression
        expression = _read_wide(sheet, request)
    if request.is_other_assay:
        return expression
    if path and (units := [u for name, u in _XENA_NAMES.items() if re.search(name, path.name)]):
        return replace(expression, implied_unit=units[0], implied_logged=True)
    is_cbioportal = path and (path.name.startswith("data_") or cbioportal.datatype(path))
    if path and is_cbioportal and not request.samples_in_rows:
        return cbioportal.with_unit_and_normals(expression, path, request)
    return expression


def expression_score(sheet: Sheet) -> int:
    """How much a workbook's sheet looks like expression: 2 for a matrix, 1 for a single column."""
    request = Request(Path())
    if any(layout.recognises(sheet, request) for layout in _LAYOUTS):
        return 2
    layout = find_layout(sheet)
    body = [row.cells for row in sheet.head if row.line > layout.header_line]
    numeric = (i for i in layout.values if any(is_number("".join(r[i : i + 1])) for r in body))
    columns = [layout.names[i] for i in numeric]
    rows = [row.cells[layout.labels[0]] for row in sheet.head if len(row.cells) > layout.labels[0]]
    is_clinical = any(map(is_trait, columns)) or key(layout.names[0]) in ids.PATIENT_KEYS
    if is_clinical and max(share_of_genes(rows), share_of_genes(columns)) < 0.3:
        return 0
    return min(len(columns), 2)


def _read_folder(folder: Path, request: Request) -> Expression:
    if cbioportal.recognises(folder):
        expression = read_expression(cbioportal.expression_file(folder, request), request)
        return cbioportal.with_clinical(expression, folder)
    files = files_in(folder)
    if quantifiers.recognises(files):
        return quantifiers.read(folder, files, request)
    if request.tx2gene is not None:
        raise _no_transcripts(folder.name)
    if nanostring.recognises(files):
        return nanostring.read(folder, files, request)
    if any(re.search(_CELL_FILES, file.name) for file in files):
        raise single_cell_files(folder.name)
    return gdc.read(folder, files, request)


def _no_transcripts(name: str) -> ComiError:
    return ComiError(f"--tx2gene is for a folder of Salmon, kallisto or RSEM files; {name} is not.")


def _read_wide(sheet: Sheet, request: Request) -> Expression:
    if request.value_column and not measure_columns(sheet.name, find_header(sheet).cells, request):
        raise ComiError(f"--value-column is for a table of several measures; {sheet.name} is not.")
    if request.samples_in_rows:
        expression = wide.read_samples_in_rows(sheet, request)
    elif _MEASURES & {key(cell) for row in sheet.head[:3] for cell in row.cells[1:12]}:
        raise ComiError(
            f"{sheet.name} holds one sample. Give --expression the folder of all such files."
        )
    else:
        expression = wide.read_genes_in_rows(sheet, request)
    return _check_orientation(expression, request)


def _check_orientation(expression: Expression, request: Request) -> Expression:
    """Refuse a matrix whose supposed samples are genes, or whose supposed genes are samples."""
    genes = expression.gene_columns["gene_id"]
    samples = expression.samples

    def share_of_samples(names: list[str]) -> float:
        first_names = names[:1000]
        known = (n in request.known_ids and not n.isdigit() for n in first_names)
        coded = (ids.barcode(n) or re.match(r"GSM\d|[SE]RR\d|ACH-\d", n) for n in first_names)
        return sum(bool(a or b) for a, b in zip(known, coded, strict=True)) / len(first_names)

    if share_of_samples(samples):
        return expression
    named = expression.gene_columns.get("symbol", genes)
    share = share_of_genes(samples)
    # Samples may be called after genes, as sorted cells and knock-outs are.
    is_transposed = share >= 0.3 and share > 2 * max(share_of_genes(genes), share_of_genes(named))
    if share_of_samples(genes) > 0.5 and 2 * len(set(genes)) <= len(genes):
        raise ComiError(
            f"{expression.name} has several rows for each sample, such as {genes[0]!r}, and no "
            "column that names their genes. Give a table with a value for each gene and sample."
        )
    if is_transposed or share_of_samples(genes) > 0.5:
        if request.samples_in_rows:
            sample_axis = "columns"
            gene_axis = "rows"
            advice = "Leave out --samples-in-rows"
        else:
            sample_axis = "rows"
            gene_axis = "columns"
            advice = "Add --samples-in-rows"
        raise ComiError(
            f"{expression.name} seems to have samples in its {sample_axis} ({listed(genes, 2)}) "
            f"and genes in its {gene_axis} ({listed(samples, 2)}). {advice}, or if the samples "
            "really have those names, list them in --samples."
        )
    return expression
