"""The limit on aggregates, which DuckDB must hold in memory with all their rows."""

import functools
import threading

import pyarrow as pa

from comi_sql.catalog import DOUBLE, TEXT
from comi_sql.errors import ComiError

from .declare import declare_udf

# The most rows, which take about 2 GB, and the scan to use for more.
LIMITS = {
    "comi_score": (20_000_000, "comi_scores"),
    "km_curve": (20_000_000, "kaplan_meier"),
    "logrank_test": (10_000_000, "survival_scan"),
    "cox_fit": (5_000_000, "cox_scan"),
}
_lock = threading.Lock()


def tally(aggregate: pa.Array, query: pa.Array, rows: pa.Array) -> pa.Array:
    """Count the rows that a query gives an aggregate."""
    name = aggregate[0].as_py()
    with _lock:
        (count := _count(name, query[0].as_py()))[0] += len(rows)
    most, scan = LIMITS[name]
    if count[0] > most:
        raise ComiError(
            f"{name} holds all its rows in memory, and takes up to {most:,} in a query. "
            f"For a whole cohort, use {scan}, which is also much faster."
        )
    return rows


@functools.lru_cache(maxsize=1024)
def _count(aggregate: str, query: str) -> list[int]:
    return [0]


declare_udf(tally, tally, DOUBLE, {"aggregate": TEXT, "query": TEXT, "rows": DOUBLE})
