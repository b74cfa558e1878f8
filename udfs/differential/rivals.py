"""CoMI's rivals that no linear model gives: Welch's t, COPA, and SAM under shuffles.

`target` is 1 or 0. In a paired row, each control is followed by the same patient's target.
"""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints
from comi_sql.numerics.compiler import kernel, vector_kernel
from comi_sql.numerics.vectors import count_non_missing, dot, group_means, quantile

# Under this, a variance of log2 values is rounding error.
_NO_VARIANCE = 1e-24
_MAD_FACTOR = 1.4826


@kernel
def two_sample_rows(values: Floats, target: Floats) -> Floats:
    """Three rows: the differences of the means, and Student's and Welch's standard errors."""
    out = np.full((3, len(values)), math.nan)
    for row in range(len(values)):
        n0, n1, mean0, mean1 = group_means(values[row], target)
        squares0, squares1 = _group_squares(values[row], target, mean0, mean1)
        student = (squares0 + squares1) / (n0 + n1 - 2) * (1 / n0 + 1 / n1)
        welch = squares0 / (n0 * (n0 - 1)) + squares1 / (n1 * (n1 - 1))
        out[0, row] = mean1 - mean0
        if student + (mean1 - mean0) ** 2 > _NO_VARIANCE:
            out[1, row] = math.sqrt(student)
        if welch > _NO_VARIANCE:
            out[2, row] = math.sqrt(welch)
    return out


@kernel
def _differences(x: Floats) -> Floats:
    differences = np.empty(len(x) // 2)
    for i in range(len(differences)):
        differences[i] = x[2 * i + 1] - x[2 * i]
    return differences


@vector_kernel
def _group_squares(x: Floats, target: Floats, mean0: float, mean1: float) -> tuple[float, float]:
    squares0 = squares1 = 0.0
    for i in range(len(x)):
        known = not math.isnan(x[i])
        step0 = x[i] - mean0 if known & (target[i] == 0) else 0.0
        step1 = x[i] - mean1 if known & (target[i] == 1) else 0.0
        squares0 += step0 * step0
        squares1 += step1 * step1
    return squares0, squares1


@kernel
def copa_rows(values: Floats, target: Floats, percentile: float) -> Floats:
    """(a percentile of the targets - the median of all) / the MAD of all; NaN where that is 0."""
    scores, buffer = np.full(len(values), math.nan), np.empty(len(target))
    targets = np.flatnonzero(target == 1).astype(np.uint64)
    of_targets = np.empty(len(targets))
    for row in range(len(scores)):
        x = values[row]
        if count_non_missing(x) < 2:
            continue
        median = quantile(x, 0.5)
        for i in range(len(x)):
            buffer[i] = abs(x[i] - median)
        mad = _MAD_FACTOR * quantile(buffer, 0.5)
        for i in range(len(targets)):
            of_targets[i] = x[targets[i]]
        if mad > 0 and count_non_missing(of_targets):
            scores[row] = (quantile(of_targets, percentile / 100) - median) / mad
    return scores


@kernel
def shuffled_sam_rows(
    values: Floats, offsets: Ints, chosen: Ints, paired: bool, s0: Floats, out: Floats
) -> None:
    """|d| of each gene under each shuffle.

    A row of `chosen` lists one group's samples or, for pairs, ends with -1 after those that swap.
    The total sum of squares is the same in every shuffle, so one sum gives all of d.
    """
    for row in range(len(out)):
        x = values[offsets[row] : offsets[row + 1]]
        x = _differences(x) if paired else x.copy()
        known = np.ones(len(x))
        n = total = 0.0
        for i in range(len(x)):
            if math.isnan(x[i]):
                x[i] = known[i] = 0.0
            n, total = n + known[i], total + x[i]
        centre = 0.0 if paired else total / n
        for i in range(len(x)):
            x[i] -= centre * known[i]
        squares = dot(x, x)

        for b in range(len(chosen)):
            part = _sum_at(x, chosen[b])
            if paired:
                difference, spread, df = (total - 2 * part) / n, 1 / n, n - 1
            else:
                m = _sum_at(known, chosen[b]) if n < len(x) else float(chosen.shape[1])
                spread, df = 1 / m + 1 / (n - m), n - 2
                difference = part * spread if 0 < m < n else math.nan
            variance = max(squares - difference * difference / spread, 0.0) / df
            out[row, b] = abs(difference) / (math.sqrt(variance * spread) + s0[row])


@vector_kernel
def _sum_at(x: Floats, places: Ints) -> float:
    total = 0.0
    for i in range(len(places)):
        total += x[np.uint64(places[i])] if places[i] >= 0 else 0.0
    return total
