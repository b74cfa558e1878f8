"""Robust locally weighted regression (Cleveland, JASA 1979), for voom's mean-variance trend."""

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints
from comi_sql.numerics.compiler import vector_kernel

# The share of the points in each local fit.
_SPAN = 0.5
_ROUNDS = 4
# As in R, the curve is fitted only at points up to this share of the range apart.
_KNOT_SPACING = 0.01


def lowess(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The rising knots of the curve, and its value at each. It is linear between them."""
    order = np.lexsort((y, x))
    x, y = x[order], y[order]
    knots = _knots(x)

    # A knot's nearest points start where moving on would lose a nearer one than it gains.
    n_nearest = min(max(int(_SPAN * len(x) + 1e-7), 2), len(x))
    starts = np.searchsorted(x[: len(x) - n_nearest] + x[n_nearest:], 2 * knots)
    last_x = x[starts + n_nearest - 1]
    ends = np.searchsorted(x, np.maximum(knots, last_x), "right")
    radii = np.maximum(knots - x[starts], last_x - knots)

    centre = x.mean()
    robustness = np.ones(len(x))
    for _ in range(_ROUNDS):
        sums = local_sums(x - centre, y, robustness, knots - centre, radii, starts, ends)
        with np.errstate(divide="ignore", invalid="ignore"):
            mean_x, mean_xx, mean_y, mean_xy = sums[1:] / sums[0]
            variance_x = mean_xx - mean_x**2
            has_slope = variance_x > (0.001 * np.ptp(x)) ** 2 + 1e-12
            slopes = np.where(has_slope, (mean_xy - mean_x * mean_y) / variance_x, 0)
        fitted = mean_y + slopes * (knots - centre - mean_x)
        fitted = np.where(sums[0] > 0, fitted, y[np.searchsorted(x, knots)])

        errors = abs(y - np.interp(x, knots, fitted))
        limit = 6 * np.median(errors)
        if limit <= 1e-7 * errors.mean():
            break
        robustness = (1 - np.minimum(errors / limit, 1) ** 2) ** 2
    return knots, fitted


@vector_kernel
def local_sums(
    x: Floats, y: Floats, robustness: Floats, knots: Floats, radii: Floats, starts: Ints, ends: Ints
) -> Floats:
    """5 by knots: the sums of w, wx, wx^2, wy and wxy over each window, with tricube weights."""
    sums = np.empty((5, len(knots)))
    for k in range(len(knots)):
        scale = 1 / radii[k] if radii[k] else 1.0
        window = slice(starts[k], ends[k])
        near_x, near_y, near_robustness = x[window], y[window], robustness[window]
        w = wx = wxx = wy = wxy = 0.0
        for i in range(len(near_x)):
            distance = abs(near_x[i] - knots[k]) * scale
            weight = (1 - distance * distance * distance) ** 3 * near_robustness[i]
            w += weight
            wx += weight * near_x[i]
            wxx += weight * near_x[i] * near_x[i]
            wy += weight * near_y[i]
            wxy += weight * near_x[i] * near_y[i]
        sums[0, k], sums[1, k], sums[2, k], sums[3, k], sums[4, k] = w, wx, wxx, wy, wxy
    return sums


def _knots(x: Floats) -> Floats:
    step = _KNOT_SPACING * np.ptp(x)
    knots = [x[0]]
    while knots[-1] < x[-1]:
        following, beyond = np.searchsorted(x, (knots[-1], knots[-1] + step), "right")
        knots.append(x[max(following, beyond - 1)])
    return np.array(knots)
