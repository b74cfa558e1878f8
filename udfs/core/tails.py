"""Upper tails of distributions, as sums of positive terms, so that a tiny p keeps its digits."""

import math

import numpy as np

from .arrays import Floats
from .compiler import kernel

Z_95 = 1.959963984540054


def chi2_p(chi2: float, df: int) -> float:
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


def widened(beta: Floats, se: Floats, p_ratio: Floats) -> dict[str, Floats]:
    """With a few mutants, Wald's p is far too small. So p is no less than the likelihood ratio's,
    and the standard error and the interval are as wide as that p needs."""
    from scipy.special import ndtr, ndtri

    se = np.fmax(se, abs(beta / ndtri(p_ratio.clip(1e-300, 0.999) / 2))) + 0 * se
    return ratios(beta, se) | {"se": se, "p_value": 2 * ndtr(-abs(beta / se))}
