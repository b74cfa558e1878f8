"""Correction of a user's own p-values."""

import numpy as np

from .core import checks
from .core.arrays import Floats, Lists
from .core.declare import DOUBLES, udf


@udf(DOUBLES, p_values=DOUBLES)
def fdr(p_values: Lists) -> Lists:
    """Benjamini and Hochberg's q for each p of a list. A NULL is not a test."""
    p: Floats = p_values.values
    checks.share("A p-value", p)
    q = np.full(len(p), np.nan)
    for start, end in zip(p_values.offsets[:-1], p_values.offsets[1:], strict=True):
        order = start + np.argsort(p[start:end])[: np.count_nonzero(p[start:end] >= 0)]
        bounds = p[order] * len(order) / np.arange(1, len(order) + 1)
        q[order] = np.minimum.accumulate(bounds[::-1])[::-1]
    return Lists(q, p_values.offsets)
