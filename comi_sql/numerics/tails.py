"""Upper tails of distributions, as sums of positive terms, so that a tiny p keeps its digits."""

import math
from statistics import NormalDist

import numpy as np

from .arrays import Flags, Floats
from .compiler import kernel

Z_95 = 1.959963984540054
# Wald's interval is too narrow for a level that fewer patients have.
RARE_LEVEL = 50
_P_OF_ONE_SD = math.erfc(math.sqrt(0.5))


def chi2_p(chi2: float, df: int) -> float:
    """The upper tail of the chi-square distribution."""
    if chi2 <= 0:
        return 1.0
    half = chi2 / 2
    tail = math.erfc(math.sqrt(half)) if df % 2 else 0.0
    for i in range(df // 2):
        power = i + df % 2 / 2
        tail += math.exp(power * math.log(half) - half - math.lgamma(power + 1))
    return min(tail, 1.0)


chi2_upper_tail = kernel(chi2_p)


@kernel
def hypergeometric_rows(overlap: Floats, size: Floats, drawn: Floats, universe: Floats) -> Floats:
    """P(at least `overlap` of `drawn` genes lie in a set of `size`): Fisher's one-sided test."""
    tails = np.full(len(overlap), math.nan)
    for row in range(len(tails)):
        inside, outside, n = size[row], universe[row] - size[row], drawn[row]
        if math.isnan(overlap[row] + outside + n):
            continue
        tail, ways = 0.0, log_choose(universe[row], n)
        for k in range(int(max(overlap[row], n - outside)), int(min(inside, n)) + 1):
            tail += math.exp(log_choose(inside, 1.0 * k) + log_choose(outside, n - k) - ways)
        tails[row] = min(tail, 1.0) if overlap[row] > 0 else 1.0
    return tails


@kernel
def log_choose(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def ratios(beta: Floats, se: Floats) -> dict[str, Floats]:
    """Hazard ratios with their 95% intervals, from their logarithms."""
    with np.errstate(over="ignore"):
        ends = np.exp([beta, beta - Z_95 * se, beta + Z_95 * se])
    return dict(zip(("hazard_ratio", "hr_lower", "hr_upper"), ends, strict=True))


def margin_agreeing_with_p(estimate: Floats, margin: Floats, p_value: Floats) -> Floats:
    """The half width of a 95% interval, widened to hold 0 wherever p is not under 0.05."""
    return _widened_to_match_p(margin, Z_95 * estimate, p_value, p_value >= 0.05)


def _widened_to_match_p(width: Floats, estimate: Floats, p_value: Floats, where: Flags) -> Floats:
    """A standard error or margin, raised `where` asked to the estimate over the z of its p."""
    z = np.ones(np.shape(p_value))
    is_needed = where & (p_value < _P_OF_ONE_SD)
    z[is_needed] = z_of_p(p_value[is_needed])
    return np.where(where, np.maximum(width, abs(estimate) / z), width)


def two_sided_p(z: Floats) -> Floats:
    from scipy.special import ndtr

    return np.asarray(2 * ndtr(-abs(z)))


def z_of_p(p_value: Floats) -> Floats:
    """The size of the normal deviate that has this two-sided p."""
    # SciPy would take longer to load than one gene takes to answer.
    quantile, tails = NormalDist().inv_cdf, np.clip(p_value, 1e-300, 1) / 2
    return -np.array([*map(quantile, np.ravel(tails).tolist())], float).reshape(np.shape(tails))


def conservative_hazard_ratios(
    beta: Floats, se: Floats, p_wald: Floats, p_other: Floats, is_rare: Flags | bool
) -> dict[str, Floats]:
    """Hazard ratios whose p is the larger of Wald's and another, such as the likelihood ratio's.

    Wald's alone is far too small for a level that few patients have. The standard error and the
    interval of such a level (`is_rare`) are as wide as its p needs.
    """
    p_value = np.where(np.isnan(p_wald), np.nan, np.fmax(p_wald, p_other))
    se = _widened_to_match_p(se, beta, p_value, is_rare & (p_value > p_wald))
    margin = margin_agreeing_with_p(beta, Z_95 * se, p_value)
    return ratios(beta, margin / Z_95) | {"se": se, "p_value": p_value, "p_model": p_wald}
