"""Converting a study of format 1 or 2 into a copy in the current format.

The copy lies beside the old snapshot, which is left as it is for the release that wrote it. The
study's next change starts from the copy, and then deletes both. Converting is an import: the
genes are annotated, and the samples are scaled.
"""

import atexit
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..progress import note
from ..study import checksums
from ..study.snapshot import FORMAT, Snapshot
from ..study.tables import SCHEMAS, STUDY_SCHEMAS
from .cohort.annotation import annotate_as_human
from .cohort.assay import add_gene_statistics, write_assay
from .cohort.genes import Gene
from .cohort.normalization import Scale
from .cohort.report import Report
from .cohort.samples import Sample
from .cohort.store import Store
from .cohort.values import NormalizationInputs, Values, scaled_values
from .readers.matrix import Block, Matrix

_UNCHANGED_TABLES = ("samples", "patients", "attributes", "survival", "exclusions", "sources")
_GENE_SET_TABLES = ("gene_sets", "hierarchy")
_SEAL = "seal.txt"

# The copies that could not be kept in their study, and last as long as this process.
_temporary: dict[Path, Snapshot] = {}


class _UnreadableError(Exception):
    def __init__(self, path: Path) -> None:
        self.path = path


def upgraded(old: Snapshot) -> Snapshot:
    """The converted copy of an old snapshot. It is made on first use, and kept if possible."""
    if old.folder in _temporary:
        return _temporary[old.folder]
    copy = old.folder.with_name(f"{old.folder.name}.format-{FORMAT}")
    if not (copy / _SEAL).exists():
        shutil.rmtree(copy, ignore_errors=True)
        note(f"Converting the study from format {old.format} to format {FORMAT}.")
        draft = _convert(old, _scratch(copy))
        if draft.lost or draft.folder.parent != copy.parent:
            return _temporary.setdefault(old.folder, draft)
        with suppress(OSError):  # Another process was first.
            draft.folder.rename(copy)
    return Snapshot(copy, old.cohorts, seal=(copy / _SEAL).read_text())


def _scratch(copy: Path) -> Path:
    """A folder in which to build the copy: beside it, or temporary if the study is read-only."""
    try:
        folder = Path(tempfile.mkdtemp(prefix=f"{copy.name}.", dir=copy.parent))
        shutil.copymode(copy.parent, folder)
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="comi-sql-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _convert(old: Snapshot, folder: Path) -> Snapshot:
    """Write the copy. A cohort that cannot be read is recorded in `lost`, and the rest go on."""
    draft = Snapshot(folder, old.cohorts)
    tables_by_cohort: dict[str | None, tuple[str, ...]] = dict.fromkeys(
        old.cohorts, _UNCHANGED_TABLES
    )
    if any((old.folder / table).exists() for table in _GENE_SET_TABLES):
        tables_by_cohort[None] = _GENE_SET_TABLES
    for cohort, tables in tables_by_cohort.items():
        try:
            for table in tables:
                _copy_table(old, draft, table, cohort)
            if cohort:
                _convert_assay(old, draft, cohort)
        except _UnreadableError as error:
            problem = "cannot be read" if error.path.exists() else "is missing"
            draft.lost[cohort] = checksums.damage(error.path, problem, cohort)
    draft.close()
    (folder / _SEAL).write_text(draft.seal)
    return draft


def _copy_table(old: Snapshot, draft: Snapshot, table: str, cohort: str | None) -> None:
    """Read a table and write it again, so that DuckDB meets no file that it cannot read."""
    with _reading(old.file(table, cohort)) as file:
        rows = file.read()
        rows.validate(full=True)
        rows.select((SCHEMAS | STUDY_SCHEMAS)[table].names)
    with draft.vacate(table, cohort).open("wb") as out:
        pq.write_table(rows, out, compression="zstd", store_schema=False)


def _convert_assay(old: Snapshot, draft: Snapshot, cohort: str) -> None:
    """Write a cohort's expression, which these formats stored as lists of floats, as an assay."""
    with _reading(old.file("cohorts", cohort)) as file:
        (facts,) = file.read().to_pylist()
    with _reading(old.file("samples", cohort)) as file:
        sample_rows = file.read(list(SCHEMAS["samples"].names)).sort_by("position").to_pylist()
        samples = [
            Sample(row["sample"], row["patient"], row["state"], row["original_state"], column)
            for column, row in enumerate(sample_rows)
        ]
        _require([row["position"] for row in sample_rows] == list(range(1, facts["samples"] + 1)))
    with _reading(old.file("genes", cohort)) as file:
        genes = [Gene(row, **fields) for row, fields in enumerate(file.read().to_pylist())]
    annotate_as_human(genes)

    matrix = Matrix(len(samples), draft.folder)
    path = old.file("expression", cohort)
    for block in _blocks(path, [gene.gene for gene in genes], len(samples)):
        matrix.append(block)
    values = _values(matrix, genes, samples, facts["unit"], facts["expressed_level"])
    add_gene_statistics(genes, values)
    store = Store(draft, cohort)
    store.write("assays", [facts | write_assay(store, genes, values)])


def _values(
    matrix: Matrix, genes: list[Gene], samples: list[Sample], unit: str, level: float
) -> Values:
    factors = np.ones(len(samples), np.float32)
    # Counts were stored on the paper's scale, and the raw ones are gone.
    if unit == "counts":
        return Values(matrix, samples, unit, False, Scale(factors, 1.0, 0.0, level))
    scaling_unit = "tpm" if unit == "fpkm-uq" else unit
    values = scaled_values(matrix, genes, samples, scaling_unit, NormalizationInputs(), Report(""))
    # A sample that an import would now leave out stays, unscaled.
    factors[[sample.column for sample in values.samples]] = values.scale.factors
    return Values(matrix, samples, unit, False, values.scale._replace(factors=factors))


def _blocks(path: Path, genes: list[str], width: int) -> Iterator[Block]:
    with _reading(path) as file:
        names = []
        for group in map(file.read_row_group, range(file.num_row_groups)):
            names += group["gene"].to_pylist()
            cells = group["values"].combine_chunks().flatten().to_numpy(zero_copy_only=False)
            yield cells.reshape(len(group), width)
        _require(names == genes)


def _require(is_sound: bool) -> None:
    if not is_sound:
        raise ValueError


@contextmanager
def _reading(path: Path) -> Iterator[pq.ParquetFile]:
    """Open an old Parquet file, and turn any error in the block into `_UnreadableError`.

    These formats have no checksums, so damage shows only as a file that makes no sense.
    """
    try:
        with path.open("rb") as file:
            yield pq.ParquetFile(file)
    except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
        raise _UnreadableError(path) from error
