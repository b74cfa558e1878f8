"""What the tests share."""

import functools
import json
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import polars as pl
import pytest

import comi_sql
from comi_sql.engine.connection import connect_to, study_of
from comi_sql.importing.studies import open_snapshot
from comi_sql.udfs.core.declare import Udf

FIXTURES = Path(__file__).parent / "fixtures"


def reference(name):
    """The cases that an R script in fixtures/ wrote."""
    return json.loads((FIXTURES / f"{name}.json").read_text())["cases"]


def rows(con, query, *parameters):
    return con.execute(query, parameters).fetchall()


def value(con, query, *parameters):
    ((result,),) = rows(con, query, *parameters)
    return result


def column(con, query, *parameters):
    return [result for (result,) in rows(con, query, *parameters)]


def frame(con, query, *parameters):
    return con.sql(query, params=parameters).pl()


def floats(values):
    return np.array(values, dtype=float)


def log2_matrix(con, cohort):
    """The cohort's genes, its samples' table, and its log2 values as genes by samples."""
    vectors = frame(con, "FROM gene_vectors WHERE cohort = ? ORDER BY gene", cohort)
    samples = frame(con, "FROM samples WHERE cohort = ? ORDER BY position", cohort)
    return vectors["gene"].to_list(), samples, floats(vectors["log2_values"].to_list())


def refuses(con, query, message):
    with pytest.raises(duckdb.Error, match=message):
        con.execute(query).fetchall()


def matrix_frame(genes, samples):
    """A frame from {gene: values}."""
    return pl.DataFrame(
        [(gene, *values) for gene, values in genes.items()],
        schema={"gene": pl.String, **dict.fromkeys(samples, pl.Float64)},
        orient="row",
    )


def experiment(counts, unit="counts", **columns):
    """A connection to genes by samples, with these columns of the sample table."""
    names = [f"s{i:03}" for i in range(counts.shape[1])]
    genes = {f"G{i:04}": row for i, row in enumerate(counts.tolist())}
    samples = pl.DataFrame({"sample": names, **columns})
    return comi_sql.load(matrix_frame(genes, names), unit=unit, samples=samples)


def noise(rng, samples, genes=1500, shift=0):
    """Counts with log-normal tails, as tumors have, and uneven depths."""
    level = rng.uniform(4, 11, (genes, 1)) + rng.normal(0, 0.3, samples) + shift
    sd = np.sqrt(2 / rng.chisquare(5, (genes, 1)))
    return rng.poisson(2 ** (level + sd * rng.normal(size=(genes, samples)))).astype(float)


def cli(*arguments, **options):
    command = [sys.executable, "-m", "comi_sql", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@contextmanager
def udf_batches():
    """Lists the UDF and the number of rows of each call of one."""
    batches, run = [], Udf.run

    def counting(self, *batch):
        batches.append((self, len(batch[0])))
        return run(self, *batch)

    with mock.patch.object(Udf, "run", counting):
        yield batches


@contextmanager
def udf_rows():
    """Counts the rows that each UDF is given."""
    seen = Counter()
    with udf_batches() as batches:
        yield seen
    for udf, size in batches:
        seen[udf.name] += size


@contextmanager
def scans():
    """Lists how many genes each scan that ran was given, the fewest first."""
    counts, by_scan = [], Counter()
    with udf_batches() as batches:
        yield counts
    for udf, size in batches:
        if udf.is_scan:
            by_scan[udf.name] += size
    counts += sorted(by_scan.values())


def genes_scanned(con, query):
    """The `scans` of a query."""
    with scans() as counts:
        rows(con, query)
    return counts


def genes_to_read(con, design, cohort, universe):
    """How many stored genes may be in the universes of the designs that a function makes."""
    ((_, key),) = study_of(con).ask(json.dumps({"cohort_name": cohort, "universe": universe}))
    query = """WITH requests AS (SELECT ? AS cohort, ? AS request_key)
        SELECT count(*) FROM _comi_genes('requests', ?)"""
    return value(con, query, cohort, key, design.__name__)


class DeferredConnection:
    """The connection that users get, to the study as it is now. It is opened on first use, since
    that takes longer than a small import."""

    def __init__(self, study):
        self._snapshot = open_snapshot(study)

    @functools.cached_property
    def _con(self):
        return connect_to(vars(self).pop("_snapshot"))

    def __getattr__(self, name):
        return getattr(self._con, name)


class Lab:
    """A folder in which a test writes files and imports them."""

    def __init__(self, folder):
        self.folder = folder
        self.study = folder / "study"
        self.report = None

    def write(self, name, text):
        """In a .tsv file, a run of spaces stands for a tab, and _ alone for an empty cell."""
        path = self.folder / name
        path.parent.mkdir(exist_ok=True, parents=True)
        if name.endswith(".tsv"):
            lines = (line.split() for line in text.strip().splitlines())
            text = "".join("\t".join(c * (c != "_") for c in cells) + "\n" for cells in lines)
        path.write_bytes(text.encode())
        return path

    def load(self, expression=None, cohort="C", **options):
        """Import and connect. A source given as text is written to a .tsv file first."""
        options = ({} if expression is None else {"unit": "rsem", "replace": True}) | options
        options["expression"] = expression
        for name in ("expression", "samples", "clinical", "genes", "keep_genes"):
            if isinstance(options.get(name), str):
                options[name] = self.write(f"{name}.tsv", options[name])
        self.report = comi_sql.import_cohort(self.study, cohort, **options)
        return DeferredConnection(self.study)

    def refuses(self, message, expression=None, **options):
        with pytest.raises(comi_sql.ComiError, match=message):
            self.load(expression, **options)

    def files(self):
        paths = (path for path in self.study.rglob("*") if path.is_file())
        return {str(path.relative_to(self.study)): path.read_bytes() for path in paths}
