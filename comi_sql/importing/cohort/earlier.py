"""A cohort's expression as formats 1 and 2 stored it, written again as an assay."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...study.snapshot import Snapshot
from ...study.tables import SCHEMAS, STUDY_SCHEMAS
from ..readers.matrix import Block, Matrix
from .annotation import annotate_as_human
from .assay import measure, write_assay
from .genes import Gene
from .report import Report
from .samples import Sample
from .scaling import Scale
from .store import Store
from .values import Values, Yardsticks, scaled_values


class UnreadableError(Exception):
    def __init__(self, path: Path) -> None:
        self.path = path


def copy_table(old: Snapshot, draft: Snapshot, table: str, cohort: str | None) -> None:
    """Read and written again, so that DuckDB meets no file that it cannot read."""
    with _reading(old.file(table, cohort)) as file:
        rows = file.read()
        rows.validate(full=True)
        rows.select((SCHEMAS | STUDY_SCHEMAS)[table].names)
    with draft.vacate(table, cohort).open("wb") as out:
        pq.write_table(rows, out, compression="zstd", store_schema=False)


def convert_assay(old: Snapshot, draft: Snapshot, cohort: str) -> None:
    with _reading(old.file("cohorts", cohort)) as file:
        (facts,) = file.read().to_pylist()
    with _reading(old.file("samples", cohort)) as file:
        listed = file.read(list(SCHEMAS["samples"].names)).sort_by("position").to_pylist()
        samples = [
            Sample(row["sample"], row["patient"], row["state"], row["original_state"], place)
            for place, row in enumerate(listed)
        ]
        _require([row["position"] for row in listed] == list(range(1, facts["samples"] + 1)))
    with _reading(old.file("genes", cohort)) as file:
        genes = [Gene(row, **own) for row, own in enumerate(file.read().to_pylist())]
    annotate_as_human(genes)

    matrix, path = Matrix(len(samples), draft.folder), old.file("expression", cohort)
    for block in _blocks(path, [gene.gene for gene in genes], len(samples)):
        matrix.append(block)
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
    """These formats have no checksums, so damage shows only as a file that makes no sense."""
    try:
        with path.open("rb") as file:
            yield pq.ParquetFile(file)
    except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
        raise UnreadableError(path) from error
