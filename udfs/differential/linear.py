"""A linear model for each gene of a block: plain, or with voom's weights.

Law et al., Genome Biology 2014, doi:10.1186/gb-2014-15-2-r29. A count's weight is the inverse of
the variance that a trend over all genes gives at its fitted size.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from comi_sql.design.blocked_matrix import BlockedMatrix
from comi_sql.numerics.arrays import Block, Floats, Record, Records, record
from comi_sql.numerics.compiler import kernel, vector_kernel
from comi_sql.numerics.elementary import log2
from comi_sql.numerics.vectors import count_non_missing, dot, mean_and_sd

from .least_squares import Work, factor, new_work, solve, take_residuals

# The last term's standard error is sqrt(variance * spread). The tested terms, of which
# `tested_df` could be fitted, explain the sum of squares `explained`. `centre` is the mean of the
# logs, and `mean` that of the stored values. `sandwich_ratio` is the residual variance as a
# sandwich estimator weighs the samples, over the plain one. The kernels leave the last two NaN.
FIT = record(
    *("n", "centre", "estimate", "spread", "variance", "df", "explained", "tested_df", "mean"),
    *("sandwich_ratio", "sandwich_df", "p_shuffled"),
)

_ROWS_AT_A_TIME = 32


class Weighting(NamedTuple):
    """`weights` are for log2 counts from `low`, `density` of them to a doubling. A sample's count
    is its value times 2 to its `depths`."""

    weights: Floats
    low: float
    density: float
    depths: Floats


UNWEIGHTED = Weighting(np.empty(0), 0.0, 0.0, np.empty(0))


@kernel
def fit_rows(
    values: Floats,
    terms: BlockedMatrix,
    weighting: Weighting,
    sandwich_weights: Floats,
    out: Records,
    coefficients: Floats,
    residuals: Floats,
) -> None:
    """`coefficients` gets those of the tested terms, and `residuals` each one times the root of its
    weight. That and `sandwich_weights` are empty unless wanted."""
    n = values.shape[1]
    ones, known, weights, filled = np.ones(n), np.empty(n), np.empty(n), np.empty(n)
    shared, own = new_work(terms), new_work(terms)
    shared_df = factor(terms, ones, shared)
    for row in range(len(out)):
        y, w, work, df = values[row], ones, shared, shared_df
        count = count_non_missing(y)
        if count < n:
            fill(y, filled, known)
            y, w, work, df = filled, known, own, factor(terms, known, own)
        out[row]["n"], out[row]["centre"] = count, dot(y, w) / count
        squares = solve(y, terms, w, work)
        if len(weighting.weights):
            take_residuals(work)
            _weigh(y, work.residuals, w, weighting, weights)
            w, work, df = weights, own, factor(terms, weights, own)
            squares = solve(y, terms, w, work)
        _write(out[row], coefficients[row], work, squares, df)
        if len(residuals) or len(sandwich_weights):
            take_residuals(work)
        if len(sandwich_weights):
            sandwich = _sandwich_variance(work.residuals, w, sandwich_weights)
            out[row]["sandwich_ratio"] = sandwich / (squares / df)
        if len(residuals):
            for i in range(n):
                residuals[row, i] = work.residuals[i] * math.sqrt(w[i]) if w[i] > 0 else math.nan


@vector_kernel
def _sandwich_variance(residuals: Floats, w: Floats, sandwich_weights: Floats) -> float:
    """Where values are missing, the others' weights are scaled up to the sum of all."""
    squares = known = total = 0.0
    for i in range(len(residuals)):
        squares += sandwich_weights[i] * w[i] * residuals[i] * residuals[i]
        known += sandwich_weights[i] if w[i] > 0 else 0.0
        total += sandwich_weights[i]
    return squares * total / known


@kernel
def fill(y: Floats, filled: Floats, known: Floats) -> None:
    """A missing value becomes 0, with the weight 0."""
    for i in range(len(y)):
        filled[i], known[i] = (0.0, 0.0) if math.isnan(y[i]) else (y[i], 1.0)


@kernel
def _write(result: Record, coefficients: Floats, work: Work, squares: float, df: float) -> None:
    first = len(work.effects) - len(coefficients)
    explained = tested_df = 0.0
    for j in range(len(coefficients)):
        coefficients[j] = work.coefficients[first + j]
        explained += work.effects[first + j] ** 2
        tested_df += work.inverse[first + j] > 0
    if squares == 0 and explained < 1e-12 * dot(work.effects, work.effects):
        explained = 0.0  # The covariates leave nothing but rounding error.
    if tested_df > 0 and work.inverse[-1] > 0:
        result["estimate"], result["spread"] = work.coefficients[-1], work.inverse[-1] ** 2
    result["variance"], result["df"] = squares / df, df
    result["explained"], result["tested_df"] = explained, tested_df


@kernel
def _weigh(y: Floats, residuals: Floats, known: Floats, weighting: Weighting, out: Floats) -> None:
    table, depths, last = weighting.weights, weighting.depths, len(weighting.weights) - 2.0
    for i in range(len(y)):
        place = (y[i] - residuals[i] + depths[i] - weighting.low) * weighting.density
        out[i] = place if place > 0 else 0.0
        out[i] = out[i] if out[i] < last else last
    for i in range(len(y)):
        k = np.uint32(out[i])
        out[i] = known[i] * (table[k] + (out[i] - k) * (table[np.uint32(k + 1)] - table[k]))


@kernel
def fit_stored_rows(
    scaled: Block,
    places: NDArray[np.uint32],
    added: Floats,
    terms: BlockedMatrix,
    weighting: Weighting,
    sandwich_weights: Floats,
    out: Records,
    coefficients: Floats,
    residuals: Floats,
) -> None:
    """`fit_rows` of log2(value + added) in these columns, few enough at a time for the cache.

    If NaN is added, the values stay as they are.
    """
    values = np.empty((_ROWS_AT_A_TIME, len(places)))
    for start in range(0, len(out), _ROWS_AT_A_TIME):
        end = min(start + _ROWS_AT_A_TIME, len(out))
        for row in range(start, end):
            source, x = scaled[row], values[row - start]
            for i in range(len(x)):
                x[i] = source[places[i]]
            out[row]["mean"] = mean_of(x)
            for i in range(0 if math.isnan(added[0]) else len(x)):
                x[i] = log2(x[i] + added[i])
        results = out[start:end], coefficients[start:end], residuals[start:end]
        fit_rows(values, terms, weighting, sandwich_weights, *results)


@vector_kernel
def mean_of(x: Floats) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return mean_and_sd(x)[0] if math.isnan(total) else total / len(x)
