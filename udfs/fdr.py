"""Correction for multiple testing, by Benjamini and Hochberg's method."""

import numpy as np

from comi_sql.catalog import (
    DOUBLES,
    Function,
    declare,
)
from comi_sql.catalog.signatures import required
from comi_sql.numerics.arrays import Floats, Lists, lists_of, rows_of

from .core import checks
from .core.declare import udf


@udf(DOUBLES, p_values=DOUBLES)
def fdr(p_values: Lists) -> Lists:
    """`corrected`, for a user's own."""
    checks.share("A p-value", p_values.values)
    return corrected(p_values)


@udf(DOUBLES, p_values=DOUBLES)
def corrected(p_values: Lists) -> Lists:
    """The q of each p of a list."""
    return lists_of(map(q_values, rows_of(p_values)))


def q_values(p: Floats) -> Floats:
    """A NaN is not a test."""
    order, q = np.argsort(p)[: np.count_nonzero(p >= 0)], np.full(len(p), np.nan)
    bounds = p[order] * len(order) / np.arange(1, len(order) + 1)
    q[order] = np.minimum.accumulate(bounds[::-1])[::-1]
    return q


declare(
    Function(
        name="fdr",
        topic="general",
        description="Benjamini-Hochberg q-values for a list of your own p-values, in its order. A "
        "NULL is not a test.",
        example="SELECT fdr([0.01, 0.04, NULL, 0.3])",
        arguments=required("p_values"),
        body="_comi_fdr(p_values::DOUBLE[])",
    )
)
