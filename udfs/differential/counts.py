"""A negative-binomial model of one gene's counts.

Love et al., Genome Biology 2014, doi:10.1186/s13059-014-0550-8. A count of mean mu has the variance
mu + dispersion * mu^2, and log(mu) is the linear model plus the log of the sample's depth.
"""

import math
from typing import NamedTuple

import numpy as np

from comi_sql.design.blocked_matrix import BlockedMatrix
from comi_sql.numerics.arrays import Floats, Records, record
from comi_sql.numerics.compiler import inline, kernel, vector_kernel
from comi_sql.numerics.elementary import exp, log2

from .least_squares import Work, factor, new_work, solve, take_residuals
from .linear import fill, mean_of

COUNT_FIT = record("mean", "dispersion", "log2_fc", "se")

_LN2 = math.log(2)
# No fitted count is less, so a group without reads still gives a finite fold change.
_LEAST_MEAN = 0.5
_LEAST_LOG_DISPERSION = math.log(1e-7)
_MOST_STEPS, _LONGEST_STEP = 100, 1.5


class _Gene(NamedTuple):
    """`fitted` is the linear model, `means` the counts that it gives, and `z` a step's aim."""

    counts: Floats
    known: Floats
    depths: Floats
    fitted: Floats
    means: Floats
    weights: Floats
    z: Floats


@kernel
def count_rows(
    values: Floats,
    factors: Floats,
    terms: BlockedMatrix,
    depths: Floats,
    priors: Floats,
    variance: float,
    out: Records,
) -> None:
    """The values are counts times `factors`. A row of `priors` has the trend's log dispersion, and
    that above which a gene keeps its own. With no rows, only its own dispersion is found."""
    room, work = np.empty((6, len(depths))), new_work(terms)
    gene = _Gene(room[0], room[1], depths, room[2], room[3], room[4], room[5])
    for row in range(len(out)):
        out[row]["mean"] = mean_of(values[row])
        fill(values[row], gene.counts, gene.known)
        for i in range(len(factors)):
            gene.counts[i] /= factors[i]
        if not len(priors) and not _is_overdispersed(gene, terms, work):
            out[row]["dispersion"] = 0.0
            continue
        rough = _start(gene, terms, work)
        if math.isnan(rough):
            continue
        _fit(gene, terms, work, math.exp(rough), 0.03)
        if not len(priors):
            out[row]["dispersion"] = _dispersion(gene, terms, work, rough, 0.0, math.inf)
            continue
        trend, limit = priors[row, 0], priors[row, 1]
        if limit < _most(gene) and _slope(gene, terms, work, limit) > 0:
            dispersion = _dispersion(gene, terms, work, limit, 0.0, math.inf)
        else:
            dispersion = _dispersion(gene, terms, work, (trend + rough) / 2, trend, variance)
        if _fit(gene, terms, work, dispersion, 1e-4):
            log2_fc = work.coefficients[-1] / _LN2
            _inform(gene, terms, work, dispersion)
            out[row]["dispersion"], out[row]["log2_fc"] = dispersion, log2_fc
            out[row]["se"] = work.inverse[-1] / _LN2


@kernel
def _most(gene: _Gene) -> float:
    return math.log(max(10, len(gene.counts)))


@kernel
def _is_overdispersed(gene: _Gene, terms: BlockedMatrix, work: Work) -> bool:
    """Whether the scaled counts stray further from a linear fit than Poisson's law has them."""
    z, excess = gene.z, 0.0
    for i in range(len(z)):
        z[i] = gene.counts[i] * exp(-gene.depths[i])
    factor(terms, gene.known, work)
    solve(z, terms, gene.known, work)
    take_residuals(work)
    for i in range(len(z)):
        mean = max(z[i] - work.residuals[i], 1.0)
        excess += gene.known[i] * ((z[i] - mean) ** 2 - mean) / (mean * mean)
    return excess > 0


@kernel
def _start(gene: _Gene, terms: BlockedMatrix, work: Work) -> float:
    """Fit the logs of the counts, and return a rough log dispersion."""
    z = gene.z
    for i in range(len(z)):
        z[i] = _LN2 * log2(gene.counts[i] + 0.5) - gene.depths[i]
    df = factor(terms, gene.known, work)
    variance = solve(z, terms, gene.known, work) / df
    take_residuals(work)
    for i in range(len(z)):
        gene.fitted[i] = z[i] - work.residuals[i]
    return math.log(min(max(variance, 1e-3), 5.0)) if df > 0 else math.nan


@kernel
def _fit(
    gene: _Gene, terms: BlockedMatrix, work: Work, dispersion: float, tolerance: float
) -> bool:
    """Newton's method, in steps of a bounded length. Returns whether it settled."""
    y, fitted, means, w, z = gene.counts, gene.fitted, gene.means, gene.weights, gene.z
    longest = math.inf
    for _ in range(_MOST_STEPS):
        for i in range(len(y)):
            level = max(fitted[i] + gene.depths[i], math.log(_LEAST_MEAN))
            means[i] = mean = exp(level)
            scale = 1 / (1 + dispersion * mean)
            bend = (1 + dispersion * y[i]) * scale if level > math.log(_LEAST_MEAN) else 1.0
            w[i] = gene.known[i] * mean * scale * bend
            z[i] = level - gene.depths[i] + (y[i] - mean) / (mean * bend)
        if longest < tolerance:
            return True
        factor(terms, w, work)
        solve(z, terms, w, work)
        take_residuals(work)
        longest = 0.0
        for i in range(len(y)):
            z[i] = gene.known[i] * (z[i] - work.residuals[i] - fitted[i])
            longest = max(longest, abs(z[i]))
        for i in range(len(y)):
            fitted[i] += z[i] * _LONGEST_STEP / max(longest, _LONGEST_STEP)
    return False


@kernel
def _dispersion(
    gene: _Gene, terms: BlockedMatrix, work: Work, start: float, centre: float, variance: float
) -> float:
    """The likeliest, under a normal prior of its log: steps that grow until they pass it, and then
    the Illinois rule of false position."""
    a = min(max(start, _LEAST_LOG_DISPERSION), _most(gene))
    at_a = _slope(gene, terms, work, a) - (a - centre) / variance
    step = math.copysign(0.5, at_a)
    while True:
        b = min(max(a + step, _LEAST_LOG_DISPERSION), _most(gene))
        if b == a:
            return math.exp(a)
        at_b = _slope(gene, terms, work, b) - (b - centre) / variance
        if not at_a * at_b > 0:
            break
        a, at_a, step = b, at_b, 2 * step
    for _ in range(_MOST_STEPS):
        c = b - at_b * (b - a) / (at_b - at_a)
        if not abs(c - b) > 1e-3:
            break
        at_c = _slope(gene, terms, work, c) - (c - centre) / variance
        a, at_a = (b, at_b) if at_c * at_b < 0 else (a, at_a / 2)
        b, at_b = c, at_c
    return math.exp(c)


@kernel
def _inform(gene: _Gene, terms: BlockedMatrix, work: Work, dispersion: float) -> None:
    """Factor the expected information."""
    for i in range(len(gene.means)):
        gene.weights[i] = gene.known[i] * gene.means[i] / (1 + dispersion * gene.means[i])
    factor(terms, gene.weights, work)


@vector_kernel
def _slope(gene: _Gene, terms: BlockedMatrix, work: Work, log_dispersion: float) -> float:
    """Of the log likelihood, with Cox and Reid's allowance for the fitted terms, by the log of the
    dispersion. The allowance is half the dispersion times the sum of weights times leverages."""
    dispersion, y, means, w = math.exp(log_dispersion), gene.counts, gene.means, gene.weights
    size = 1 / dispersion
    total, base = 0.0, _digamma_less_log(size)
    for i in range(len(y)):
        ratio = (y[i] + size + 4) / ((size + 4) * (1 + dispersion * means[i]))
        part = _LN2 * log2(ratio) + _digamma_less_log(y[i] + size) - base
        total += gene.known[i] * (part + (means[i] - y[i]) / (means[i] + size))

    _inform(gene, terms, work, dispersion)
    leverage, basis = 0.0, work.centred
    for block in range(len(work.totals)):
        squares = 0.0
        for i in range(terms.block_starts[block], terms.block_starts[block + 1]):
            squares += w[i] * w[i]
        leverage += squares / work.totals[block] if squares > 0 else 0.0
    for j in range(len(basis)):
        for k in range(j):
            share = work.lower[j, k]
            for i in range(len(y)):
                basis[j, i] -= share * basis[k, i]
        scale = work.inverse[j]
        for i in range(len(y)):
            basis[j, i] *= scale
            leverage += w[i] * w[i] * basis[j, i] * basis[j, i]
    return dispersion * leverage / 2 - size * total


@inline
def _digamma_less_log(x: float) -> float:
    """digamma(x) - log(x + 4): four steps of its recurrence, and then its series."""
    u, v = x * (x + 3), 1 / (x + 4)
    series = v * (1 / 2 + v * (1 / 12 - v * v * (1 / 120 - v * v / 252)))
    return -series - (2 * x + 3) * (2 * u + 2) / (u * (u + 2))
