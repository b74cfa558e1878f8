"""A linear model for each gene of a batch: unweighted as in limma, or with voom's weights.

Law et al., Genome Biology 2014, doi:10.1186/gb-2014-15-2-r29. A count's precision weight is the
inverse of the variance that the mean-variance trend of all genes gives at its fitted size.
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

from .least_squares import Workspace, factor, new_workspace, solve, take_residuals

FIT = record(
    "n",
    "mean_log2",  # The mean of the values that were fitted.
    "estimate",  # The last term's coefficient.
    "unscaled_variance",  # Its standard error is sqrt(variance * unscaled_variance).
    "variance",  # The residual variance.
    "df",  # The residual degrees of freedom.
    "explained",  # The sum of squares of the tested terms.
    "tested_df",  # How many of the tested terms could be fitted.
    "mean",  # The mean on the linear scale.
    "sandwich_ratio",  # The residual variance as the sandwich estimator weighs it, over `variance`.
    "sandwich_df",  # The kernels leave this and the next NaN.
    "permutation_p",
)

_GENES_AT_A_TIME = 32


class VoomWeights(NamedTuple):
    """A table from which a count's precision weight is interpolated.

    table: The weights at evenly spaced log2 counts, the first of which is `first_log2_count`.
    log2_depths: What is added to each sample's log2 value to give its log2 count.
    """

    table: Floats
    first_log2_count: float
    entries_per_doubling: float
    log2_depths: Floats


UNWEIGHTED = VoomWeights(np.empty(0), 0.0, 0.0, np.empty(0))


@kernel
def fit_rows(
    values: Floats,
    matrix: BlockedMatrix,
    voom: VoomWeights,
    sandwich_weights: Floats,
    out: Records,
    coefficients: Floats,
    residuals: Floats,
) -> None:
    """Fit each row of `values` (genes by samples), and write its `FIT` into `out`.

    sandwich_weights: One for each sample, or empty if no sandwich variance is wanted.
    coefficients: Gets genes by tested terms.
    residuals: Unless empty, gets genes by samples: each residual times the root of its weight.
    """
    n_samples = values.shape[1]
    ones = np.ones(n_samples)
    is_known = np.empty(n_samples)
    voom_weights = np.empty(n_samples)
    filled = np.empty(n_samples)
    # All genes with no missing value share one unweighted factorisation.
    shared_work = new_workspace(matrix)
    shared_df = factor(matrix, ones, shared_work)
    gene_work = new_workspace(matrix)

    for row in range(len(out)):
        y = values[row]
        n_known = count_non_missing(y)
        if n_known < n_samples:
            fill_missing(y, filled, is_known)
            y = filled
            weights = is_known
            work = gene_work
            df = factor(matrix, weights, work)
        else:
            weights = ones
            work = shared_work
            df = shared_df
        out[row]["n"] = n_known
        out[row]["mean_log2"] = dot(y, weights) / n_known
        squares = solve(y, matrix, weights, work)

        if len(voom.table):
            take_residuals(work)
            _look_up_weights(y, work.residuals, weights, voom, voom_weights)
            weights = voom_weights
            work = gene_work
            df = factor(matrix, weights, work)
            squares = solve(y, matrix, weights, work)
        _write_fit(out[row], coefficients[row], work, squares, df)

        if len(residuals) or len(sandwich_weights):
            take_residuals(work)
        if len(sandwich_weights):
            sandwich = _sandwich_variance(work.residuals, weights, sandwich_weights)
            out[row]["sandwich_ratio"] = sandwich / (squares / df)
        if len(residuals):
            for i in range(n_samples):
                weighted = work.residuals[i] * math.sqrt(weights[i])
                residuals[row, i] = weighted if weights[i] > 0 else math.nan


@kernel
def fit_log2_rows(
    scaled: Block,
    sample_index: NDArray[np.uint32],
    pseudocounts: Floats,
    matrix: BlockedMatrix,
    voom: VoomWeights,
    sandwich_weights: Floats,
    out: Records,
    coefficients: Floats,
    residuals: Floats,
) -> None:
    """Run `fit_rows` on log2(value + the sample's pseudocount), in the samples of `sample_index`.

    The logarithms are taken of few enough genes at a time to stay in the processor's cache. If the
    pseudocounts are NaN, the values are fitted as they are.
    """
    values = np.empty((_GENES_AT_A_TIME, len(sample_index)))
    for start in range(0, len(out), _GENES_AT_A_TIME):
        end = min(start + _GENES_AT_A_TIME, len(out))
        for row in range(start, end):
            source = scaled[row]
            x = values[row - start]
            for i in range(len(x)):
                x[i] = source[sample_index[i]]
            out[row]["mean"] = mean_of_known(x)
            if not math.isnan(pseudocounts[0]):
                for i in range(len(x)):
                    x[i] = log2(x[i] + pseudocounts[i])
        results = out[start:end], coefficients[start:end], residuals[start:end]
        fit_rows(values, matrix, voom, sandwich_weights, *results)


@vector_kernel
def mean_of_known(x: Floats) -> float:
    """The mean of the values that are not missing. It takes one pass if none is."""
    total = 0.0
    for i in range(len(x)):
        total += x[i]
    return mean_and_sd(x)[0] if math.isnan(total) else total / len(x)


@kernel
def fill_missing(y: Floats, filled: Floats, weights: Floats) -> None:
    """Copy `y` with 0 for a missing value, and give that the weight 0 and the others 1."""
    for i in range(len(y)):
        is_missing = math.isnan(y[i])
        filled[i] = 0.0 if is_missing else y[i]
        weights[i] = 0.0 if is_missing else 1.0


@vector_kernel
def _sandwich_variance(residuals: Floats, weights: Floats, sandwich_weights: Floats) -> float:
    """The sum of the squared residuals, each times its sandwich weight.

    Where values are missing, the others' sandwich weights are scaled up to the sum of all.
    """
    squares = known = total = 0.0
    for i in range(len(residuals)):
        squares += sandwich_weights[i] * weights[i] * residuals[i] * residuals[i]
        known += sandwich_weights[i] if weights[i] > 0 else 0.0
        total += sandwich_weights[i]
    return squares * total / known


@kernel
def _write_fit(
    result: Record, coefficients: Floats, work: Workspace, squares: float, df: float
) -> None:
    first_tested = len(work.effects) - len(coefficients)
    explained = tested_df = 0.0
    for j in range(len(coefficients)):
        coefficients[j] = work.coefficients[first_tested + j]
        explained += work.effects[first_tested + j] ** 2
        tested_df += work.inverse_diagonal[first_tested + j] > 0
    if squares == 0 and explained < 1e-12 * dot(work.effects, work.effects):
        explained = 0.0  # The covariates leave nothing but rounding error.
    if tested_df > 0 and work.inverse_diagonal[-1] > 0:
        result["estimate"] = work.coefficients[-1]
        result["unscaled_variance"] = work.inverse_diagonal[-1] ** 2
    result["variance"] = squares / df
    result["df"] = df
    result["explained"] = explained
    result["tested_df"] = tested_df


@kernel
def _look_up_weights(
    y: Floats, residuals: Floats, is_known: Floats, voom: VoomWeights, out: Floats
) -> None:
    """Write each sample's precision weight at its fitted log2 count, or 0 if it has no value."""
    table = voom.table
    depths = voom.log2_depths
    last = len(table) - 2.0
    # `out` first holds the positions in the table, in a loop of its own that can use SIMD.
    for i in range(len(y)):
        log2_count = y[i] - residuals[i] + depths[i]
        position = (log2_count - voom.first_log2_count) * voom.entries_per_doubling
        out[i] = position if position > 0 else 0.0
        out[i] = out[i] if out[i] < last else last
    for i in range(len(y)):
        k = np.uint32(out[i])
        out[i] = is_known[i] * (table[k] + (out[i] - k) * (table[np.uint32(k + 1)] - table[k]))
