"""A cohort's expression as formats 1 and 2 stored it, written again as an assay."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ..readers.matrix import Matrix
from ..snapshot import Snapshot
from .annotation import annotate_as_human
from .assay import measure, write_assay
from .genes import Gene
from .report import Report
from .samples import Sample
from .scaling import Scale
from .store import Store
from .values import Values, Yardsticks, scaled_values


def unreadable(path: Path) -> bool:
    try:
        for _ in _row_groups(path):
            pass
    except (OSError, pa.ArrowException):
        return True
    return False


def convert_assay(old: Snapshot, draft: Snapshot, cohort: str) -> None:
    facts = pl.read_parquet(old.read("cohorts", cohort)).row(0, named=True)
    columns = ("sample", "patient", "state", "original_state", pl.col("position") - 1)
    stored = pl.read_parquet(old.read("samples", cohort)).sort("position").select(columns)
    samples = [Sample(*row) for row in stored.iter_rows()]
    described = pl.read_parquet(old.read("genes", cohort)).drop("mean")
    genes = [Gene(row, **own) for row, own in enumerate(described.iter_rows(named=True))]
    annotate_as_human(genes)

    matrix = Matrix(len(samples), draft.folder)
    for group in _row_groups(old.file("expression", cohort)):
        cells = group["values"].combine_chunks().flatten().to_numpy(zero_copy_only=False)
        matrix.append(cells.reshape(-1, len(samples)))
    values = _values(matrix, genes, samples, facts["unit"], facts["expressed_level"])
    measure(genes, values)
    store = Store(draft, cohort)
    store.write("assays", [facts | write_assay(store, genes, values)])


def _values(
    matrix: Matrix, genes: list[Gene], samples: list[Sample], unit: str, level: float
) -> Values:
    factors = np.ones(len(samples), np.float32)
    # Counts were stored on the paper's scale, and the raw ones are gone.
    if unit == "counts":
        return Values(matrix, samples, unit, False, Scale(factors, 1.0, 0.0, level))
    held = "tpm" if unit == "fpkm-uq" else unit
    values = scaled_values(matrix, genes, samples, held, Yardsticks(), Report(""))
    # A sample that an import would now leave out stays, unscaled.
    factors[[sample.column for sample in values.samples]] = values.scale.factors
    return Values(matrix, samples, unit, False, values.scale._replace(factors=factors))


def _row_groups(path: Path) -> Iterator[pa.Table]:
    with path.open("rb") as file:
        groups = pq.ParquetFile(file)
        yield from map(groups.read_row_group, range(groups.num_row_groups))
