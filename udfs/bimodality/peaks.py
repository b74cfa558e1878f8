"""A gene's density and its peaks.

Justino et al., Genet. Mol. Biol. 2021, doi:10.1590/1678-4685-GMB-2021-0109, step a.
"""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints, Record
from comi_sql.numerics.compiler import kernel, vector_kernel
from comi_sql.numerics.elementary import exp
from comi_sql.numerics.vectors import extremes, mean_and_sd, quantile

from . import spline

POINTS = spline.POINTS + 1

# Beyond this many bandwidths the Gaussian is under 2e-8 of its height.
_REACH = 6.0


@kernel
def _bandwidth(x: Floats, low: float, high: float) -> float:
    """Silverman's rule, R's nrd0: 0.9 min(SD, IQR / 1.34) n^-0.2."""
    if low == high:
        spread = abs(low) if low != 0 else 1.0
    else:
        sd = mean_and_sd(x)[1]
        iqr = quantile(x, 0.75) - quantile(x, 0.25)
        spread = min(sd, iqr / 1.34) if iqr > 0 else sd
    return float(0.9 * spread * len(x) ** -0.2)


@kernel
def density(x: Floats) -> tuple[Floats, float, float]:
    """The Gaussian density at 512 points, with the first point and their spacing.

    The points run from 3 bandwidths under the minimum to 3 above the maximum. As in R 4.2, the
    values are binned on a grid 4 bandwidths wider each side, convolved, and interpolated.
    """
    low, high = extremes(x)
    width = _bandwidth(x, low, high)
    span = high - low + 14 * width
    per_unit = (POINTS - 1) / span

    lag_step = 2 * span / (2 * POINTS - 1) / width
    lags = 4 * math.ceil(_REACH / lag_step / 4)
    binned = _convolve(_binned(x, low - 7 * width, per_unit, lags), lags, lag_step)

    start, step = low - 3 * width, (high - low + 6 * width) / (POINTS - 1)
    scale = 1 / (len(x) * width * math.sqrt(2 * math.pi))
    curve = np.empty(POINTS)
    for i in range(POINTS):
        place = (4 * width + i * step) * per_unit
        cell = np.uint32(min(place, POINTS - 2.0))
        below, above = binned[cell], binned[cell + np.uint32(1)]
        curve[i] = scale * (below + (place - cell) * (above - below))
    return curve, start, step


@kernel
def _binned(x: Floats, origin: float, per_unit: float, margin: int) -> Floats:
    """Each value shared between its two nearest points, which have empty ones on either side."""
    cells, shares = np.empty(len(x), np.uint32), np.empty(len(x))
    for i in range(len(x)):
        place = min((x[i] - origin) * per_unit, POINTS - 1.0)
        cells[i] = np.int32(place)
        shares[i] = place - np.int32(place)
    sums = np.zeros((POINTS, 2))
    for i in range(len(x)):
        sums[cells[i], 0] += 1 - shares[i]
        sums[cells[i], 1] += shares[i]
    padded = np.zeros(POINTS + 2 * margin + 1)
    for i in range(POINTS):
        padded[margin + i] = sums[i, 0] + (sums[i - 1, 1] if i else 0.0)
    return padded


@vector_kernel
def _convolve(padded: Floats, lags: int, lag_step: float) -> Floats:
    """Four lags a pass, so that the result is loaded and stored a quarter as often."""
    weights = np.empty(lags + 1)
    for lag in range(lags + 1):
        weights[lag] = exp(-0.5 * (lag * lag_step) * (lag * lag_step))
    result = padded[lags : lags + POINTS].copy()
    for lag in range(1, lags + 1, 4):
        a, b, c, d = weights[lag], weights[lag + 1], weights[lag + 2], weights[lag + 3]
        left, right = padded[lags - lag - 3 :], padded[lags + lag :]
        for i in range(POINTS):
            result[i] += (
                a * (left[i + 3] + right[i])
                + b * (left[i + 2] + right[i + 1])
                + c * (left[i + 1] + right[i + 2])
                + d * (left[i] + right[i + 3])
            )
    return result


@kernel
def rescaled(curve: Floats) -> Floats:
    """The curve made to run from 0 to 1."""
    low, high = extremes(curve)
    heights = np.empty(POINTS)
    for i in range(POINTS):
        heights[i] = (curve[i] - low) / (high - low)
    return heights


@kernel
def has_dip(heights: Floats, depth: float) -> bool:
    """Whether the curve falls and rises again by more than `depth`. Two peaks need such a dip."""
    top, bottom = 0.0, math.inf
    for height in heights:
        if height - bottom > depth:
            return True
        top = height if height > top else top
        if top - height > depth and height < bottom:
            bottom = height
    return False


@kernel
def find_peaks(heights: Floats, options: Record) -> tuple[Ints, Ints]:
    """The places of the peaks that pass the thresholds, and of the valley after each."""
    slope = np.empty(POINTS - 1)
    for i in range(POINTS - 1):
        slope[i] = heights[i + 1] - heights[i]
    if options["smooth"]:
        spline.smooth(slope)

    peaks, valleys = np.empty(POINTS // 2, np.int64), np.empty(POINTS // 2, np.int64)
    count, last_valley, i = 0, 0.0, 0
    while i < POINTS - 1:
        while i < POINTS - 1 and slope[i] >= 0:
            i += 1
        peak = i
        while i < POINTS - 1 and not slope[i] > 0:
            i += 1
        valley = heights[i] if i < POINTS - 1 else 0.0
        rise = heights[peak] - max(last_valley, valley)
        if heights[peak] > options["threshold_down"] and rise > options["threshold_up"]:
            peaks[count], valleys[count] = peak, i
            count, last_valley = count + 1, valley
    return peaks[:count], valleys[:count]
