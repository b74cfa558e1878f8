"""Correction for multiple testing, by Benjamini and Hochberg's method."""

import numpy as np

from comi_sql.catalog import DOUBLES, Function, declare
from comi_sql.catalog.signatures import required
from comi_sql.numerics.arrays import Floats, Lists, lists_of, rows_of

from .core import checks
from .core.declare import udf


@udf(DOUBLES, p_values=DOUBLES)
def fdr(p_values: Lists) -> Lists:
    """The q-values of a user's list of p-values, which are checked first."""
    checks.share("A p-value", p_values.values)
    return benjamini_hochberg(p_values)


@udf(DOUBLES, p_values=DOUBLES)
def benjamini_hochberg(p_values: Lists) -> Lists:
    """The q-values of each list of p-values."""
    return lists_of(map(q_values, rows_of(p_values)))


def q_values(p: Floats) -> Floats:
    """Each q is the least p * n / rank among the p that are no smaller. A NaN is not a test."""
    order = np.argsort(p)[: np.count_nonzero(p >= 0)]
    bounds = p[order] * len(order) / np.arange(1, len(order) + 1)
    q = np.full(len(p), np.nan)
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
