"""Random-effects meta-analysis, by restricted maximum likelihood (Viechtbauer, JEBS 2005).

`y` has each cohort's estimate, `v` its variance, and tau2 is the variance between cohorts.
"""

from typing import NamedTuple

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints, Record, Records, record
from comi_sql.numerics.compiler import kernel
from comi_sql.numerics.tails import chi2_upper_tail

POOLED = record(
    "beta", "se", "p_value", "tau2", "i2", "heterogeneity_p_value", "cohorts", "agreeing"
)
_BISECTIONS = 24


class _WeightedFit(NamedTuple):
    """The mean of the estimates with weights w = 1 / (v + tau2), and what goes with it.

    precision: The sum of w.
    q: The weighted sum of squares about the mean, which at tau2 = 0 is Cochran's Q.
    trace: The sum of w, less the sum of w^2 over it.
    slope: Twice the slope of the restricted log likelihood in tau2.
    """

    mean: float
    precision: float
    q: float
    trace: float
    slope: float


@kernel
def pool_lists(y: Floats, v: Floats, offsets: Ints, pooled: Records) -> None:
    """Fill in a `POOLED` for each gene, whose cohorts run from its offset to the next one's."""
    for gene in range(len(pooled)):
        start, end = offsets[gene], offsets[gene + 1]
        pooled[gene]["cohorts"] = end - start
        if end > start:
            _pool(y[start:end], v[start:end], pooled[gene])


@kernel
def _pool(y: Floats, v: Floats, pooled: Record) -> None:
    df = len(y) - 1
    tau2 = 0.0
    if df:
        tau2 = _reml_tau2(y, v)
        fixed = _weighted_fit(y, v, 0.0)
        pooled["tau2"] = tau2
        pooled["i2"] = 100 * tau2 / (tau2 + df / fixed.trace)
        pooled["heterogeneity_p_value"] = chi2_upper_tail(fixed.q, df)
    fit = _weighted_fit(y, v, tau2)
    pooled["beta"] = fit.mean
    pooled["se"] = fit.precision**-0.5
    pooled["p_value"] = chi2_upper_tail(fit.mean * fit.mean * fit.precision, 1)
    pooled["agreeing"] = 0
    for estimate in y:
        pooled["agreeing"] += estimate * fit.mean > 0


@kernel
def _reml_tau2(y: Floats, v: Floats) -> float:
    """The tau2 with the greatest restricted likelihood.

    That may have a peak at 0 and another above. So the search comes down from above, in halves, to
    where the slope is positive, finds that peak by bisection, and compares it with 0.
    """
    high = 0.0
    min_variance = v[0]
    for i in range(len(y)):
        high = max(high, 8 * (y[i] - y[0]) ** 2)
        min_variance = min(min_variance, v[i])
    while _weighted_fit(y, v, high / 2).slope <= 0:
        high /= 2
        if high < 1e-6 * min_variance:
            return 0.0
    low = high / 2
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        if _weighted_fit(y, v, middle).slope > 0:
            low = middle
        else:
            high = middle
    return low if _restricted_deviance(y, v, low) < _restricted_deviance(y, v, 0.0) else 0.0


@kernel
def _restricted_deviance(y: Floats, v: Floats, tau2: float) -> float:
    """-2 times the restricted log likelihood, but for a constant."""
    fit = _weighted_fit(y, v, tau2)
    deviance = fit.q + np.log(fit.precision)
    for variance in v:
        deviance += np.log1p(tau2 / variance)
    return float(deviance)


@kernel
def _weighted_fit(y: Floats, v: Floats, tau2: float) -> _WeightedFit:
    sum_w = sum_w2 = sum_wy = 0.0
    for i in range(len(y)):
        w = 1 / (v[i] + tau2)
        sum_w += w
        sum_w2 += w * w
        sum_wy += w * y[i]
    mean = sum_wy / sum_w
    q = sum_of_squares = 0.0
    for i in range(len(y)):
        weighted_residual = (y[i] - mean) / (v[i] + tau2)
        q += weighted_residual * (y[i] - mean)
        sum_of_squares += weighted_residual * weighted_residual
    trace = sum_w - sum_w2 / sum_w
    return _WeightedFit(mean, sum_w, q, trace, sum_of_squares - trace)
