"""A GDC download: a file per sample, and the sample sheet that says whose each is."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import ComiError, listed
from .matrix import Expression, Matrix, Request, check_size
from .per_sample import plain, read_file, read_files
from .table import Table, read_table

FILE_KEYS = ("file_name", "filename", "file")
_SAMPLE_KEYS = ("sample_id", "sample", "barcode_s")
_STAR = "augmented_star_gene_counts.tsv"
_GENE_COLUMNS = {"id": "gene_id", "gene_name": "symbol", "gene_type": "gene_type"}


class Measure(NamedTuple):
    """One kind of value in the files with this `ending`. `column` is None if they have no
    header."""

    ending: str
    unit: str
    column: str | None


# In order of preference.
_MEASURES = (
    Measure(_STAR, "counts", "unstranded"),
    Measure(_STAR, "tpm", "tpm_unstranded"),
    Measure(_STAR, "fpkm", "fpkm_unstranded"),
    Measure(_STAR, "fpkm-uq", "fpkm_uq_unstranded"),
    Measure(_STAR, "counts", "stranded_first"),
    Measure(_STAR, "counts", "stranded_second"),
    Measure(".htseq.counts", "counts", None),
    Measure(".htseq_counts.txt", "counts", None),
    Measure(".FPKM.txt", "fpkm", None),
    Measure(".FPKM-UQ.txt", "fpkm-uq", None),
    Measure(".rsem.genes.normalized_results", "rsem", "normalized_count"),
    Measure(".rsem.genes.results", "counts", "raw_count"),
)


def read(folder: Path, paths: list[Path], request: Request) -> Expression:
    measure, files = _choose_files(folder, paths, request)
    sheet = request.sample_table if is_sample_sheet(request.sample_table) else None
    sheet = sheet or _find_sheet(folder, paths)
    file_column = sheet.find(*FILE_KEYS)
    sample_column = sheet.find(*_SAMPLE_KEYS)
    if file_column is None or sample_column is None:
        raise ComiError(f"{sheet.name} needs the columns 'File Name' and 'Sample ID'.")
    row_of = {plain(name): row for row, name in enumerate(sheet.columns[file_column])}
    known = [path for path in files if plain(path.name) in row_of]
    if not known:
        raise ComiError(
            f"{sheet.name} lists none of the files: it has {sheet.columns[file_column][0]!r}, "
            f"and the folder {files[0].name!r}."
        )
    check_size(folder.name, samples=len(known))
    file_rows = sheet.take([row_of[plain(path.name)] for path in known])

    genes, matrix = _read_files(known, measure, request.scratch)
    expression = Expression(
        folder.name, matrix, file_rows.columns[sample_column], genes, measure.unit
    )
    expression.sample_table = _sample_table(file_rows, sample_column)
    for path in sorted(set(files) - set(known)):
        expression.left_out.append(("file", path.name, "not in the sample sheet"))
    if absent := sum(name.endswith(measure.ending) for name in row_of) - len(known):
        expression.notes.append(f"{sheet.name} lists files that are not there: {absent:,}.")
    if len(projects := set(expression.sample_table.columns.get("project", ()))) > 1:
        expression.notes.append(f"The cohort mixes the projects {listed(sorted(projects))}.")
    return expression


def is_sample_sheet(table: Table | None) -> bool:
    return table is not None and table.find(*FILE_KEYS) is not None


def _choose_files(folder: Path, paths: list[Path], request: Request) -> tuple[Measure, list[Path]]:
    """The first measure that fits the options, and its files; unpacked copies count once."""
    by_name = {plain(path.name): path for path in paths}
    offered = {
        measure: files
        for measure in _MEASURES
        if (files := [path for name, path in by_name.items() if name.endswith(measure.ending)])
    }
    if not offered:
        raise ComiError(
            f"{folder} is a folder with no expression file of the GDC, cBioPortal, Salmon, "
            "kallisto, RSEM or NanoString."
        )
    for measure, files in offered.items():
        if request.unit in (None, measure.unit) and request.value_column in (None, measure.column):
            return measure, files
    raise ComiError(
        f"The files in {folder} offer --unit {listed(dict.fromkeys(m.unit for m in offered))}, "
        f"and --value-column {listed(m.column for m in offered if m.column)}."
    )


def _find_sheet(folder: Path, paths: list[Path]) -> Table:
    sheets = [p for p in paths if "sample_sheet" in p.name or "FILE_SAMPLE_MAP" in p.name]
    if len(sheets) != 1:
        raise ComiError(
            f"{folder} needs one sample sheet to say whose each file is, and has "
            f"{listed(p.name for p in sheets)}. Get it from the GDC cart and give it as --samples."
        )
    return read_table(sheets[0], FILE_KEYS)


def _read_files(
    paths: list[Path], measure: Measure, scratch: Path
) -> tuple[dict[str, list[str]], Matrix]:
    first = read_file(paths[0], measure.column)
    by_sample = Matrix(len(first), scratch)
    for table in read_files(paths, measure.column, first["id"]):
        by_sample.append(table["value"].to_numpy()[np.newaxis])
    genes = {
        role: first[name].fill_null("").to_list()
        for name, role in _GENE_COLUMNS.items()
        if name in first.columns
    }
    return genes, by_sample.transposed()


def _sample_table(sheet: Table, sample_column: str) -> Table:
    """The sample sheet without its columns about files, since one sample may have several files."""
    columns = {"sample": sheet.columns[sample_column]}
    for name, cells in sheet.columns.items():
        if name != sample_column and not name.lower().startswith(("file", "data ")):
            # A file made from pooled portions repeats the patient for each.
            once = [", ".join(dict.fromkeys(cell.split(", "))) for cell in cells]
            columns["project" if name == "Project ID" else name] = once
    # Newer sheets split the sample type in two.
    if {"Tissue Type", "Tumor Descriptor"} <= columns.keys():
        pairs = zip(columns.pop("Tissue Type"), columns.pop("Tumor Descriptor"), strict=True)
        columns["Sample Type"] = [
            descriptor if descriptor in ("Metastatic", "Recurrence") else tissue
            for tissue, descriptor in pairs
        ]
    return Table(sheet.name, columns, sheet.lines)
