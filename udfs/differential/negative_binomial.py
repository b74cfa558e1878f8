"""What the negative-binomial test estimates from all genes: size factors and the dispersion prior.

Love et al., Genome Biology 2014, doi:10.1186/s13059-014-0550-8.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from comi_sql.design.blocked_matrix import residual_df
from comi_sql.design.designs import Design
from comi_sql.numerics.arrays import Block, Floats, Records, blank

from ..core.scan import Genes, over_universe
from . import counts

# Each sample's median is over all genes up to this many samples, and beyond over a share of them.
_SAMPLES_FOR_ALL_GENES = 500
_LEAST_GENES_FOR_SIZE_FACTORS = 500
_LEAST_PRIOR_VARIANCE = 0.25


class _DispersionPrior(NamedTuple):
    """The dispersion trend is `asymptote + extra_poisson / mean`.

    variance: The prior variance of a true log dispersion about the trend.
    estimate_sd: The robust SD of the gene-wise log dispersions about it.
    """

    asymptote: float
    extra_poisson: float
    variance: float
    estimate_sd: float


def fit_genes(genes: Genes, means: Floats) -> Records:
    """Each gene's `counts.COUNT_FIT`, with its dispersion shrunk towards the trend at its mean."""
    design = genes.design

    def gene_wise_dispersions(batch: Genes) -> Floats:
        fits = _fit(batch, np.empty((0, 2)), np.nan)
        return np.array([fits["mean"], fits["dispersion"]])

    def fit_prior(batches: list[Floats]) -> _DispersionPrior:
        all_means, dispersions = np.hstack([np.empty((2, 0)), *batches])
        has_reads = all_means > 0
        df = residual_df(design.model.matrix)
        return _fit_dispersion_prior(all_means[has_reads], dispersions[has_reads], df)

    _log_size_factors(design)  # First, so that all threads share that pass.
    prior = over_universe(
        design, "dispersions", gene_wise_dispersions, fit_prior, ignores_arguments=True
    )
    trend = np.log(prior.asymptote + prior.extra_poisson / np.maximum(means, 1e-8))
    outlier_limit = trend + 2 * prior.estimate_sd
    return _fit(genes, np.column_stack([trend, outlier_limit]), prior.variance)


def _fit(genes: Genes, priors: Floats, prior_variance: float) -> Records:
    design = genes.design
    fits = blank(len(genes), counts.COUNT_FIT)
    counts.fit_count_rows(
        genes.linear(),
        design.request.assay.factors[design.sample_index].astype(float),
        design.model.matrix,
        _log_size_factors(design),
        priors,
        prior_variance,
        fits,
    )
    return fits


def _log_size_factors(design: Design) -> Floats:
    """The log of each sample's median ratio to the genes' geometric means.

    Where the import scaled by something else, or kept only some genes, its factors are used.
    """
    assay = design.request.assay
    sample_index = design.sample_index
    imported: Floats = -np.log(assay.factors[sample_index].astype(float))
    if not assay.facts.get("is_scaled_by_own_genes"):
        return imported
    step = math.ceil(len(sample_index) / _SAMPLES_FOR_ALL_GENES)

    def log_ratios(genes: Genes) -> Block:
        has_no_zero = (genes.scaled > 0)[:, sample_index].all(axis=1)
        logs = np.log(genes.scaled[has_no_zero][::step, sample_index])
        return np.asarray(logs - logs.mean(axis=1, keepdims=True), np.float32)

    def medians(batches: list[Block]) -> Floats:
        if sum(map(len, batches)) < _LEAST_GENES_FOR_SIZE_FACTORS:
            return imported
        return np.asarray(imported + np.median(np.vstack(batches), axis=0))

    all_genes = replace(design, universe="all")
    return over_universe(all_genes, "size factors", log_ratios, medians, ignores_arguments=True)


def _fit_dispersion_prior(means: Floats, dispersions: Floats, df: int) -> _DispersionPrior:
    """Fit the trend of the gene-wise dispersions by gamma regression, without those far from it."""
    is_usable = dispersions > 1e-6
    if np.count_nonzero(is_usable) < 3:
        positive = dispersions[dispersions > 0]
        mean = float(positive.mean()) if len(positive) else 1.0
        return _DispersionPrior(mean, 0.0, _LEAST_PRIOR_VARIANCE, math.inf)

    order = np.lexsort((dispersions[is_usable], means[is_usable]))
    y = dispersions[is_usable][order]
    terms = np.column_stack([np.ones(len(y)), 1 / means[is_usable][order]])
    coefficients = np.array([np.median(y), 1.0])
    for _ in range(50):
        previous = coefficients
        trend = terms @ coefficients
        is_near = (y > 1e-4 * trend) & (y < 15 * trend)
        root_weights = is_near / trend
        weighted = terms * root_weights[:, np.newaxis]
        coefficients = np.linalg.lstsq(weighted.T @ weighted, weighted.T @ (y * root_weights))[0]
        if coefficients.min() <= 0:
            coefficients = np.array([y[root_weights > 0].mean(), 0.0])
        if np.allclose(coefficients, previous, rtol=1e-6):
            break

    residuals = np.log(y / (terms @ coefficients))
    sd = 1.4826 * float(np.median(abs(residuals - np.median(residuals))))
    variance = max(_prior_variance(residuals, sd, df), _LEAST_PRIOR_VARIANCE)
    asymptote, extra_poisson = coefficients.tolist()
    return _DispersionPrior(asymptote, extra_poisson, variance, sd)


def _prior_variance(residuals: Floats, sd: float, df: int) -> float:
    """The variance of the true log dispersions about the trend.

    An estimate's residual is that variation plus sampling noise, which is the log of a chi-square.
    With few degrees of freedom the noise is too skewed for its variance to be subtracted, so the
    likeliest variance is sought on a grid.
    """
    from scipy.special import polygamma

    if df > 3:
        return sd**2 - float(polygamma(1, df / 2))
    grid = np.linspace(-10, 10, 201)
    variances = np.arange(1, 301) / 50
    observed = np.histogram(residuals, len(grid), (-10.05, 10.05))[0]
    noise = np.exp(df / 2 * (grid - np.exp(grid)))
    normals = np.exp(-(grid**2) / (2 * variances[:, np.newaxis]))
    densities = np.array([np.convolve(noise, normal, "same") for normal in normals])
    log_likelihoods = np.log(densities / densities.sum(axis=1, keepdims=True) + 1e-6) @ observed
    return float(variances[log_likelihoods.argmax()])
