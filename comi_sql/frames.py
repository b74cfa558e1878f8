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
    """A temporary folder, which goes with this object. A forked child leaves it alone."""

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
    """A cohort's `log2_value`s, or its `value`s: a column `gene`, and then one for each sample."""
    own = study_of(con).cohort(cohort)
    stored, samples = own.assay(assay), own.samples["sample"].tolist()
    names = (
        stored.genes.every
        if genes is None
        else stored.genes.required([genes] if isinstance(genes, str) else list(genes))
    )
    values = stored.values.read(names)
    table = pl.from_numpy(
        stored.log2(values.astype(float)) if log2 else values, samples, orient="row"
    )
    return table.fill_nan(None).insert_column(0, pl.Series("gene", names, pl.String))
