"""Timing, the benchmark study, and the table of ratios."""

import statistics
import time
from dataclasses import dataclass

import duckdb
import pyarrow as pa


def seconds(*jobs, rounds=5):
    """Each job's median time. The jobs take turns, so that a slow spell hits them all."""
    times = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]


def query(con, sql):
    """A job that computes every column of every row."""
    return lambda: con.sql(sql).to_arrow_table()


def bare_scan(con, cohort):
    """A job that passes the cohort's values from Parquet through a UDF that does nothing."""
    if not con.execute("FROM duckdb_functions() WHERE function_name = 'no_op'").fetchall():
        con.create_function(
            "no_op",
            lambda values: pa.nulls(len(values), pa.int32()),
            [duckdb.sqltype("FLOAT[]")],
            duckdb.sqltype("INTEGER"),
            type="arrow",
            null_handling="special",
        )
    return query(
        con, f"""SELECT gene, no_op("values") FROM gene_vectors WHERE cohort = '{cohort}'"""
    )


@dataclass
class Row:
    """`target` is the least speed-up over the peer or, with `within`, the most slow-down."""

    job: str
    peer: str
    ours: float
    theirs: float
    target: float | None = None
    within: bool = False

    @property
    def is_met(self):
        if self.target is None:
            return True
        return (
            self.ours <= self.target * self.theirs
            if self.within
            else self.theirs >= self.target * self.ours
        )

    def __str__(self):
        ratio = (
            f"{self.ours / self.theirs:.2f}x the time"
            if self.within
            else f"{self.theirs / self.ours:.1f}x as fast"
        )
        target = "" if self.target is None else f"{'within ' * self.within}{self.target:g}x"
        verdict = "" if self.is_met else " MISSED"
        cells = self.job, self.peer, f"{self.ours:.2f}", f"{self.theirs:.2f}", ratio
        return f"| {' | '.join(cells)} | {target}{verdict} |"


HEADER = "| Job | Peer | Ours (s) | Peer (s) | Ratio | Target |\n|---|---|--:|--:|---|---|"
