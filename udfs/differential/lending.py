"""What genes lend one another: the prior of their variances, and its trend with their size."""

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints
from comi_sql.numerics.compiler import vector_kernel

_SPAN, _ROUNDS, _LEAST_STEP = 0.5, 4, 0.01


def variance_prior(variance: Floats, df: Floats) -> dict[str, float]:
    """Smyth, SAGMB 2004, section 6.2. No gene's df may exceed those of all genes, pooled."""
    prior_df, prior_variance = _prior(variance, df) if len(variance) > 1 else (0, 0)
    return {"df": float(prior_df), "variance": float(prior_variance), "pooled_df": float(df.sum())}


def _prior(variance: Floats, df: Floats) -> tuple[float, float]:
    from scipy.special import digamma, polygamma

    # In sorted order, so that the sums do not depend on the order in which genes arrived.
    halves, which = np.unique(df / 2, return_inverse=True)
    variance = np.maximum(variance, 1e-5 * (np.median(variance) or 1))
    logs = np.sort(np.log(variance) - (digamma(halves) - np.log(halves))[which])
    excess = logs.var(ddof=1) - np.average(polygamma(1, halves), weights=np.bincount(which))
    if excess <= 0:
        return 1e12, np.sort(variance).mean()
    # Newton's method on 1 / trigamma, which is nearly linear, rises straight to the root.
    half = 0.5 + 1 / excess
    for _ in range(50):
        step = polygamma(1, half) * (1 - polygamma(1, half) / excess) / polygamma(2, half)
        half += step
        if abs(step) < 1e-10 * half:
            break
    return 2 * half, np.exp(logs.mean() + digamma(half) - np.log(half))


def lowess(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The corners of a robust local line through half the points (Cleveland, JASA 1979).

    As is usual, it is fitted only at points up to a hundredth of the range apart.
    """
    order = np.lexsort((y, x))
    x, y = x[order], y[order]
    knots, count = _knots(x), min(max(int(_SPAN * len(x) + 1e-7), 2), len(x))
    # The nearest points start where moving on would lose a nearer one than it gains.
    firsts = np.searchsorted(x[: len(x) - count] + x[count:], 2 * knots)
    ends = np.searchsorted(x, np.maximum(knots, x[firsts + count - 1]), "right")
    reaches = np.maximum(knots - x[firsts], x[firsts + count - 1] - knots)
    centre, trust = x.mean(), np.ones(len(x))
    for _ in range(_ROUNDS):
        sums = local_sums(x - centre, y, trust, knots - centre, reaches, firsts, ends)
        with np.errstate(divide="ignore", invalid="ignore"):
            mean_x, mean_xx, mean_y, mean_xy = sums[1:] / sums[0]
            spread = mean_xx - mean_x**2
            is_wide = spread > (0.001 * np.ptp(x)) ** 2 + 1e-12
            slopes = np.where(is_wide, (mean_xy - mean_x * mean_y) / spread, 0)
        fitted = mean_y + slopes * (knots - centre - mean_x)
        fitted = np.where(sums[0] > 0, fitted, y[np.searchsorted(x, knots)])
        misses = abs(y - np.interp(x, knots, fitted))
        if (limit := 6 * np.median(misses)) <= 1e-7 * misses.mean():
            break
        trust = (1 - np.minimum(misses / limit, 1) ** 2) ** 2
    return knots, fitted


@vector_kernel
def local_sums(
    x: Floats, y: Floats, trust: Floats, knots: Floats, reaches: Floats, firsts: Ints, ends: Ints
) -> Floats:
    """For each knot, the sums of w, wx, wx^2, wy and wxy over its window, with tricube weights."""
    sums = np.empty((5, len(knots)))
    for k in range(len(knots)):
        scale = 1 / reaches[k] if reaches[k] else 1.0
        window = slice(firsts[k], ends[k])
        near_x, near_y, near_trust = x[window], y[window], trust[window]
        w = wx = wxx = wy = wxy = 0.0
        for i in range(len(near_x)):
            distance = abs(near_x[i] - knots[k]) * scale
            weight = (1 - distance * distance * distance) ** 3 * near_trust[i]
            w += weight
            wx += weight * near_x[i]
            wxx += weight * near_x[i] * near_x[i]
            wy += weight * near_y[i]
            wxy += weight * near_x[i] * near_y[i]
        sums[0, k], sums[1, k], sums[2, k], sums[3, k], sums[4, k] = w, wx, wxx, wy, wxy
    return sums


def _knots(x: Floats) -> Floats:
    knots, step = [x[0]], _LEAST_STEP * np.ptp(x)
    while knots[-1] < x[-1]:
        following, beyond = np.searchsorted(x, (knots[-1], knots[-1] + step), "right")
        knots.append(x[max(following, beyond - 1)])
    return np.array(knots)
