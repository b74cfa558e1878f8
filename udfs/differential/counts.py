"""A negative-binomial generalised linear model of each gene's counts, as in DESeq2.

Love et al., Genome Biology 2014, doi:10.1186/s13059-014-0550-8. A count of mean mu has the variance
mu + dispersion * mu^2, and log(mu) is the linear predictor plus the sample's log size factor.
"""

import math
from typing import NamedTuple

import numpy as np

from comi_sql.design.blocked_matrix import BlockedMatrix
from comi_sql.numerics.arrays import Floats, Records, record
from comi_sql.numerics.compiler import inline, kernel, vector_kernel
from comi_sql.numerics.elementary import exp, log2

from .least_squares import Workspace, factor, new_workspace, solve, take_residuals
from .linear import fill_missing, mean_of_known

COUNT_FIT = record("mean", "dispersion", "log2_fc", "se")

_LN2 = math.log(2)
# No fitted count is less, so a group without reads still gives a finite fold change.
_LEAST_MEAN = 0.5
_LEAST_LOG_DISPERSION = math.log(1e-7)
_MOST_STEPS = 100
_LONGEST_STEP = 1.5


class _Gene(NamedTuple):
    """One gene's state in iteratively reweighted least squares. Each array is by sample.

    is_known: 1 for a sample that has a count, and else 0.
    predictor: The linear predictor, without the log size factors.
    means: The fitted counts.
    response: The working response.
    """

    counts: Floats
    is_known: Floats
    log_size_factors: Floats
    predictor: Floats
    means: Floats
    weights: Floats
    response: Floats


@kernel
def fit_count_rows(
    values: Floats,
    scale_factors: Floats,
    matrix: BlockedMatrix,
    log_size_factors: Floats,
    priors: Floats,
    prior_variance: float,
    out: Records,
) -> None:
    """Write the `COUNT_FIT` of each row of `values`, which are counts times `scale_factors`.

    priors: Genes by 2: the trend's log dispersion, and that above which the gene is an outlier and
        is not shrunk. If it has no rows, only the gene-wise dispersions are estimated.
    """
    buffers = np.empty((6, len(log_size_factors)))
    gene = _Gene(
        buffers[0], buffers[1], log_size_factors, buffers[2], buffers[3], buffers[4], buffers[5]
    )
    work = new_workspace(matrix)
    is_gene_wise = len(priors) == 0

    for row in range(len(out)):
        out[row]["mean"] = mean_of_known(values[row])
        fill_missing(values[row], gene.counts, gene.is_known)
        for i in range(len(scale_factors)):
            gene.counts[i] /= scale_factors[i]
        if is_gene_wise and not _is_overdispersed(gene, matrix, work):
            out[row]["dispersion"] = 0.0
            continue
        rough = _start_from_logs(gene, matrix, work)
        if math.isnan(rough):
            continue
        _fit_means(gene, matrix, work, math.exp(rough), 0.03)
        if is_gene_wise:
            out[row]["dispersion"] = _fit_dispersion(gene, matrix, work, rough, 0.0, math.inf)
            continue

        trend = priors[row, 0]
        limit = priors[row, 1]
        if limit < _most_log_dispersion(gene) and _dispersion_score(gene, matrix, work, limit) > 0:
            dispersion = _fit_dispersion(gene, matrix, work, limit, 0.0, math.inf)
        else:
            start = (trend + rough) / 2
            dispersion = _fit_dispersion(gene, matrix, work, start, trend, prior_variance)
        if _fit_means(gene, matrix, work, dispersion, 1e-4):
            out[row]["dispersion"] = dispersion
            out[row]["log2_fc"] = work.coefficients[-1] / _LN2
            _factor_information(gene, matrix, work, dispersion)
            out[row]["se"] = work.inverse_diagonal[-1] / _LN2


@kernel
def _most_log_dispersion(gene: _Gene) -> float:
    return math.log(max(10, len(gene.counts)))


@kernel
def _is_overdispersed(gene: _Gene, matrix: BlockedMatrix, work: Workspace) -> bool:
    """Whether the normalised counts stray further from a linear fit than Poisson counts would."""
    normalised = gene.response
    for i in range(len(normalised)):
        normalised[i] = gene.counts[i] * exp(-gene.log_size_factors[i])
    factor(matrix, gene.is_known, work)
    solve(normalised, matrix, gene.is_known, work)
    take_residuals(work)
    excess = 0.0
    for i in range(len(normalised)):
        mean = max(normalised[i] - work.residuals[i], 1.0)
        excess += gene.is_known[i] * ((normalised[i] - mean) ** 2 - mean) / (mean * mean)
    return excess > 0


@kernel
def _start_from_logs(gene: _Gene, matrix: BlockedMatrix, work: Workspace) -> float:
    """Start the predictor at a linear fit of the log counts, and return a rough log dispersion."""
    logs = gene.response
    for i in range(len(logs)):
        logs[i] = _LN2 * log2(gene.counts[i] + 0.5) - gene.log_size_factors[i]
    df = factor(matrix, gene.is_known, work)
    variance = solve(logs, matrix, gene.is_known, work) / df
    take_residuals(work)
    for i in range(len(logs)):
        gene.predictor[i] = logs[i] - work.residuals[i]
    return math.log(min(max(variance, 1e-3), 5.0)) if df > 0 else math.nan


@kernel
def _fit_means(
    gene: _Gene, matrix: BlockedMatrix, work: Workspace, dispersion: float, tolerance: float
) -> bool:
    """Fit the model at a fixed dispersion by Newton's method, and return whether it converged."""
    y = gene.counts
    predictor = gene.predictor
    means = gene.means
    weights = gene.weights
    response = gene.response

    longest = math.inf
    for _ in range(_MOST_STEPS):
        for i in range(len(y)):
            log_mean = max(predictor[i] + gene.log_size_factors[i], math.log(_LEAST_MEAN))
            means[i] = mean = exp(log_mean)
            scale = 1 / (1 + dispersion * mean)
            # The observed information over the expected.
            ratio = (1 + dispersion * y[i]) * scale if log_mean > math.log(_LEAST_MEAN) else 1.0
            weights[i] = gene.is_known[i] * mean * scale * ratio
            response[i] = log_mean - gene.log_size_factors[i] + (y[i] - mean) / (mean * ratio)
        if longest < tolerance:
            return True
        factor(matrix, weights, work)
        solve(response, matrix, weights, work)
        take_residuals(work)

        steps = response
        longest = 0.0
        for i in range(len(y)):
            steps[i] = gene.is_known[i] * (response[i] - work.residuals[i] - predictor[i])
            longest = max(longest, abs(steps[i]))
        for i in range(len(y)):
            predictor[i] += steps[i] * _LONGEST_STEP / max(longest, _LONGEST_STEP)
    return False


@kernel
def _fit_dispersion(
    gene: _Gene,
    matrix: BlockedMatrix,
    work: Workspace,
    start: float,
    prior_mean: float,
    prior_variance: float,
) -> float:
    """The maximum a posteriori dispersion, under a normal prior of its log.

    Doubling steps from the log dispersion `start` bracket the root of the score between a and b.
    The Illinois rule of false position then finds it.
    """
    a = min(max(start, _LEAST_LOG_DISPERSION), _most_log_dispersion(gene))
    score_a = _dispersion_score(gene, matrix, work, a) - (a - prior_mean) / prior_variance
    step = math.copysign(0.5, score_a)
    while True:
        b = min(max(a + step, _LEAST_LOG_DISPERSION), _most_log_dispersion(gene))
        if b == a:
            return math.exp(a)
        score_b = _dispersion_score(gene, matrix, work, b) - (b - prior_mean) / prior_variance
        if not score_a * score_b > 0:
            break
        a, score_a = b, score_b
        step *= 2

    for _ in range(_MOST_STEPS):
        c = b - score_b * (b - a) / (score_b - score_a)
        if not abs(c - b) > 1e-3:
            break
        score_c = _dispersion_score(gene, matrix, work, c) - (c - prior_mean) / prior_variance
        if score_c * score_b < 0:
            a, score_a = b, score_b
        else:
            score_a /= 2
        b, score_b = c, score_c
    return math.exp(c)


@kernel
def _factor_information(
    gene: _Gene, matrix: BlockedMatrix, work: Workspace, dispersion: float
) -> None:
    """Factor the coefficients' expected information X'WX, at the fitted means."""
    for i in range(len(gene.means)):
        gene.weights[i] = gene.is_known[i] * gene.means[i] / (1 + dispersion * gene.means[i])
    factor(matrix, gene.weights, work)


@vector_kernel
def _dispersion_score(
    gene: _Gene, matrix: BlockedMatrix, work: Workspace, log_dispersion: float
) -> float:
    """The derivative of the Cox-Reid adjusted log likelihood by the log dispersion.

    The adjustment adds half the dispersion times the sum of the weights times the leverages.
    """
    y = gene.counts
    means = gene.means
    weights = gene.weights
    dispersion = math.exp(log_dispersion)
    size = 1 / dispersion

    base = _digamma_less_log(size)
    total = 0.0
    for i in range(len(y)):
        ratio = (y[i] + size + 4) / ((size + 4) * (1 + dispersion * means[i]))
        logs = _LN2 * log2(ratio) + _digamma_less_log(y[i] + size) - base
        total += gene.is_known[i] * (logs + (means[i] - y[i]) / (means[i] + size))

    _factor_information(gene, matrix, work, dispersion)
    leverage = 0.0
    for block in range(len(work.block_weights)):
        squares = 0.0
        for i in range(matrix.block_starts[block], matrix.block_starts[block + 1]):
            squares += weights[i] * weights[i]
        leverage += squares / work.block_weights[block] if squares > 0 else 0.0
    # The terms are made orthonormal in place.
    basis = work.centred
    for j in range(len(basis)):
        for k in range(j):
            projection = work.cholesky[j, k]
            for i in range(len(y)):
                basis[j, i] -= projection * basis[k, i]
        scale = work.inverse_diagonal[j]
        for i in range(len(y)):
            basis[j, i] *= scale
            leverage += weights[i] * weights[i] * basis[j, i] * basis[j, i]
    return dispersion * leverage / 2 - size * total


@inline
def _digamma_less_log(x: float) -> float:
    """digamma(x) - log(x + 4), by four steps of its recurrence and then its asymptotic series."""
    u = x * (x + 3)
    v = 1 / (x + 4)
    series = v * (1 / 2 + v * (1 / 12 - v * v * (1 / 120 - v * v / 252)))
    return -series - (2 * x + 3) * (2 * u + 2) / (u * (u + 2))
