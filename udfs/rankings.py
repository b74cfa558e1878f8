"""UDFs that compare rankings with each other and with gene sets."""

import numpy as np
import pyarrow as pa

from .core.arrays import Floats, Lists, lists_of, rows_of
from .core.declare import DOUBLE, DOUBLES, INTEGER, udf


@udf(DOUBLE, a=DOUBLES, b=DOUBLES)
def spearman(a: Lists, b: Lists) -> Floats:
    """Spearman's rho, over the places where both lists have a value."""
    return np.array([_rho(x, y) for x, y in zip(rows_of(a), rows_of(b), strict=True)])


def _rho(x: Floats, y: Floats) -> float:
    both = ~np.isnan(x + y)
    x, y = _centred_ranks(x[both]), _centred_ranks(y[both])
    scale = np.sqrt((x * x).sum() * (y * y).sum())
    return float((x * y).sum() / scale) if scale else np.nan


def _centred_ranks(x: Floats) -> Floats:
    _, which, counts = np.unique(x, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2 - len(x) / 2)[which], np.float64)


@udf(pa.list_(INTEGER), a=DOUBLES, b=DOUBLES, cutoffs=DOUBLES)
def shared_top(a: Lists, b: Lists, cutoffs: Lists) -> Lists:
    """For each cut-off, at how many places both lists of ranks are within it."""
    rows = zip(rows_of(a), rows_of(b), rows_of(cutoffs), strict=True)
    return lists_of(np.searchsorted(np.sort(np.maximum(x, y)), ks, "right") for x, y, ks in rows)


@udf(DOUBLE, overlap=DOUBLE, size=DOUBLE, drawn=DOUBLE, universe=DOUBLE)
def overlap_p(overlap: Floats, size: Floats, drawn: Floats, universe: Floats) -> Floats:
    """The hypergeometric chance of at least this overlap between a set and the genes drawn."""
    from .core import tails

    return tails.hypergeometric_rows(overlap, size, drawn, universe)
