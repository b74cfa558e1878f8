"""From a data frame to results with no folder, and from a study back to a data frame."""

import os
import shutil
import tempfile
import weakref
from typing import Any

import duckdb
import polars as pl

from .engine import guarded
from .engine.connection import connect, study_of
from .importing.cohort.importer import import_cohort
from .importing.gene_sets import annotate
from .progress import note

COHORT = "data"


class _Folder:
    """A temporary folder that is deleted with this object, but not by a forked child process."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="comi-sql-")
        weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(path: str, process: int) -> None:
    if os.getpid() == process:
        shutil.rmtree(path, ignore_errors=True)


def load(expression: Any, *, gene_sets: Any = None, **options: Any) -> duckdb.DuckDBPyConnection:
    """A connection to a temporary study, whose cohort is `'data'`. Closing it deletes the study.

    The options are those of `import_cohort`, such as `unit="counts"` and `clinical=frame`.
    `gene_sets` is a file for `annotate`. The import's summary is shown, for what it left out.
    """
    folder = _Folder()
    note(str(import_cohort(folder.path, COHORT, expression, **options)))
    if gene_sets is not None:
        annotate(folder.path, gene_sets)
    con = connect(folder.path)
    guarded.sessions[con].held.append(folder)
    return con


def matrix(
    con: duckdb.DuckDBPyConnection,
    cohort: str = COHORT,
    genes: list[str] | None = None,
    *,
    log2: bool = True,
    assay: str = "expression",
) -> pl.DataFrame:
    """A cohort's values as a data frame: a column `gene`, and then a column for each sample.

    They are the `log2_value`s of the view `expression`, or its `value`s if `log2` is false.
    """
    cohort_data = study_of(con).cohort(cohort)
    stored = cohort_data.assay(assay)
    samples = cohort_data.samples["sample"].tolist()
    if genes is None:
        names = stored.genes.every
    else:
        names = stored.genes.required([genes] if isinstance(genes, str) else list(genes))
    values = stored.values.read(names)
    numbers = stored.log2(values.astype(float)) if log2 else values
    table = pl.from_numpy(numbers, samples, orient="row")
    return table.fill_nan(None).insert_column(0, pl.Series("gene", names, pl.String))
