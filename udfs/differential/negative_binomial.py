"""The negative-binomial test's passes over all genes: the depths, the dispersions, and the fits."""

import math
from dataclasses import replace

import numpy as np

from comi_sql.design.blocked_matrix import residual_df
from comi_sql.design.designs import Design
from comi_sql.numerics.arrays import Block, Floats, Records, blank

from ..core.scan import Genes, over_universe
from . import counts

# Each sample's median is over all genes up to this many samples, and beyond over a share of them.
_SAMPLES_FOR_ALL_GENES = 500
_LEAST_GENES_FOR_DEPTHS = 500


def fit_genes(genes: Genes, means: Floats) -> Records:
    own = genes.design

    def measure(genes: Genes) -> Floats:
        fits = _fit(genes, np.empty((0, 2)), np.nan)
        return np.array([fits["mean"], fits["dispersion"]])

    def combine(parts: list[Floats]) -> tuple[float, ...]:
        means, dispersions = np.hstack([np.empty((2, 0)), *parts])
        return _prior(means[means > 0], dispersions[means > 0], residual_df(own.model.matrix))

    _depths(own)  # First, so that all threads share it.
    constant, slope, variance, sd = over_universe(
        own, "dispersions", measure, combine, ignores_arguments=True
    )
    trend = np.log(constant + slope / np.maximum(means, 1e-8))
    return _fit(genes, np.column_stack([trend, trend + 2 * sd]), variance)


def _fit(genes: Genes, priors: Floats, variance: float) -> Records:
    own, out, values = genes.design, blank(len(genes), counts.COUNT_FIT), genes.linear()
    factors = own.request.assay.factors[own.sample_index].astype(float)
    counts.count_rows(values, factors, own.model.matrix, _depths(own), priors, variance, out)
    return out


def _depths(own: Design) -> Floats:
    """The logs of the size factors: a sample's median ratio to the genes' geometric means.

    Where the import scaled by something else, or kept only some genes, its factors are used.
    """
    assay, step = own.request.assay, math.ceil(len(own.sample_index) / _SAMPLES_FOR_ALL_GENES)
    stored: Floats = -np.log(assay.factors[own.sample_index].astype(float))

    def measure(genes: Genes) -> Block:
        is_read = (genes.scaled > 0)[:, own.sample_index].all(axis=1)
        logs = np.log(genes.scaled[is_read][::step, own.sample_index])
        return np.asarray(logs - logs.mean(axis=1, keepdims=True), np.float32)

    def combine(parts: list[Block]) -> Floats:
        if sum(map(len, parts)) < _LEAST_GENES_FOR_DEPTHS:
            return stored
        return np.asarray(stored + np.median(np.vstack(parts), axis=0))

    is_whole, every = assay.facts.get("is_scaled_by_own_genes"), replace(own, universe="all")
    return (
        over_universe(every, "depths", measure, combine, ignores_arguments=True)
        if is_whole
        else stored
    )


def _prior(means: Floats, dispersions: Floats, df: int) -> tuple[float, ...]:
    """Love et al., Genome Biology 2014: a and b of the trend a + b / mean, the prior variance of a
    log dispersion about it, and the SD of the genes' own estimates."""
    is_usable = dispersions > 1e-6
    if np.count_nonzero(is_usable) < 3:
        return float(np.mean(dispersions[dispersions > 0].tolist() or 1)), 0.0, 0.25, math.inf
    order = np.lexsort((dispersions[is_usable], means[is_usable]))
    x, y = 1 / means[is_usable][order], dispersions[is_usable][order]
    terms, weights = np.column_stack([np.ones(len(x)), x]), np.array([np.median(y), 1.0])
    # A gamma regression, less the genes that lie far from it. A part under 0 is dropped.
    for _ in range(50):
        trend = terms @ weights
        scales = ((y > 1e-4 * trend) & (y < 15 * trend)) / trend
        rows, before = terms * scales[:, np.newaxis], weights
        weights = np.linalg.lstsq(rows.T @ rows, rows.T @ (y * scales))[0]
        if weights.min() <= 0:
            weights = np.array([y[scales > 0].mean(), 0.0])
        if np.allclose(weights, before, rtol=1e-6):
            break
    misses = np.log(y / (terms @ weights))
    sd = 1.4826 * float(np.median(abs(misses - np.median(misses))))
    return *weights.tolist(), max(_true_variance(misses, sd, df), 0.25), sd


def _true_variance(misses: Floats, sd: float, df: int) -> float:
    """Of the log dispersions, whose estimates miss the trend by this and by a log chi-square.

    With few df that is too skewed for its variance to be subtracted, so the likeliest is sought.
    """
    from scipy.special import polygamma

    if df > 3:
        return sd**2 - float(polygamma(1, df / 2))
    grid, variances = np.linspace(-10, 10, 201), np.arange(1, 301) / 50
    seen = np.histogram(misses, len(grid), (-10.05, 10.05))[0]
    noise = np.exp(df / 2 * (grid - np.exp(grid)))
    bells = np.exp(-(grid**2) / (2 * variances[:, np.newaxis]))
    laws = np.array([np.convolve(noise, bell, "same") for bell in bells])
    return float(variances[(np.log(laws / laws.sum(axis=1, keepdims=True) + 1e-6) @ seen).argmax()])
