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
_TRUNCATION = 6.0


@kernel
def _bandwidth(x: Floats, low: float, high: float) -> float:
    """Silverman's rule, R's nrd0: 0.9 min(SD, IQR / 1.34) n^-0.2."""
    if low == high:
        scale = abs(low) if low != 0 else 1.0
    else:
        sd = mean_and_sd(x)[1]
        iqr = quantile(x, 0.75) - quantile(x, 0.25)
        scale = min(sd, iqr / 1.34) if iqr > 0 else sd
    return float(0.9 * scale * len(x) ** -0.2)


@kernel
def density(x: Floats) -> tuple[Floats, float, float]:
    """The Gaussian density at 512 points, with the first point and their spacing.

    The points run from 3 bandwidths under the minimum to 3 above the maximum. As in R 4.2, the
    values are binned on a grid 4 bandwidths wider each side, convolved, and interpolated.
    """
    low, high = extremes(x)
    bandwidth = _bandwidth(x, low, high)
    span = high - low + 14 * bandwidth
    points_per_unit = (POINTS - 1) / span

    lag_step = 2 * span / (2 * POINTS - 1) / bandwidth
    lags = 4 * math.ceil(_TRUNCATION / lag_step / 4)
    binned = _convolve(
        _linear_binning(x, low - 7 * bandwidth, points_per_unit, lags), lags, lag_step
    )

    start = low - 3 * bandwidth
    step = (high - low + 6 * bandwidth) / (POINTS - 1)
    scale = 1 / (len(x) * bandwidth * math.sqrt(2 * math.pi))
    curve = np.empty(POINTS)
    for i in range(POINTS):
        position = (4 * bandwidth + i * step) * points_per_unit
        cell = np.uint32(min(position, POINTS - 2.0))
        below, above = binned[cell], binned[cell + np.uint32(1)]
        curve[i] = scale * (below + (position - cell) * (above - below))
    return curve, start, step


@kernel
def _linear_binning(x: Floats, origin: float, points_per_unit: float, margin: int) -> Floats:
    """The counts on a grid from `origin`, where each value is shared by its two nearest points.

    The grid is padded with `margin` empty points on either side.
    """
    cells = np.empty(len(x), np.uint32)
    shares = np.empty(len(x))
    for i in range(len(x)):
        position = min((x[i] - origin) * points_per_unit, POINTS - 1.0)
        cells[i] = np.int32(position)
        shares[i] = position - np.int32(position)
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
    """Convolve the counts with a Gaussian, whose points are `lag_step` bandwidths apart.

    Each pass adds four lags, so that the result is loaded and stored a quarter as often.
    """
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
    """The curve, rescaled to run from 0 to 1."""
    low, high = extremes(curve)
    heights = np.empty(POINTS)
    for i in range(POINTS):
        heights[i] = (curve[i] - low) / (high - low)
    return heights


@kernel
def has_dip(heights: Floats, depth: float) -> bool:
    """Whether the curve falls and rises again by more than `depth`. Two peaks need such a dip."""
    top = 0.0
    bottom = math.inf
    for height in heights:
        if height - bottom > depth:
            return True
        top = height if height > top else top
        if top - height > depth and height < bottom:
            bottom = height
    return False


@kernel
def find_peaks(heights: Floats, options: Record) -> tuple[Ints, Ints]:
    """The grid points of the peaks that pass the thresholds, and of the valley after each."""
    slope = np.empty(POINTS - 1)
    for i in range(POINTS - 1):
        slope[i] = heights[i + 1] - heights[i]
    if options["smooth"]:
        spline.smooth(slope)

    peaks = np.empty(POINTS // 2, np.int64)
    valleys = np.empty(POINTS // 2, np.int64)
    count = 0
    last_valley = 0.0
    i = 0
    while i < POINTS - 1:
        while i < POINTS - 1 and slope[i] >= 0:
            i += 1
        peak = i
        while i < POINTS - 1 and not slope[i] > 0:
            i += 1
        valley = heights[i] if i < POINTS - 1 else 0.0
        rise = heights[peak] - max(last_valley, valley)
        if heights[peak] > options["threshold_down"] and rise > options["threshold_up"]:
            peaks[count] = peak
            valleys[count] = i
            count += 1
            last_valley = valley
    return peaks[:count], valleys[:count]
