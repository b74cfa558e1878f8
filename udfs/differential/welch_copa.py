"""The two-group statistics that no linear model gives: Welch's t and COPA.

`is_target` is 1 for a sample of the target group, and 0 for a control.
"""

import math

import numpy as np

from comi_sql.design import rules
from comi_sql.design.designs import Design
from comi_sql.design.parameters import PAIRED, parameter
from comi_sql.numerics.arrays import Floats
from comi_sql.numerics.compiler import kernel, vector_kernel
from comi_sql.numerics.vectors import count_non_missing, group_means, quantile

from .fitting import fit

COPA_PERCENTILE = parameter(
    "copa_percentile", 90, rules.between(0, 100), "The percentile of the targets that COPA takes."
)

# Under this, a variance of log2 values is rounding error.
_NO_VARIANCE = 1e-24
_MAD_FACTOR = 1.4826


def differences_and_errors(logs: Floats, design: Design) -> Floats:
    """3 by genes: the difference of the groups' means, Student's standard error, and Welch's.

    In a paired design the standard error is that of the paired t, and Welch's is NaN.
    """
    if not design.request[PAIRED]:
        return two_sample_rows(logs, design.targets)
    fits = fit(logs, design.model.matrix)
    variance = fits.where_ok(fits.records["variance"]) * fits.records["unscaled_variance"]
    return np.array([fits.records["estimate"], np.sqrt(variance), np.full(len(logs), np.nan)])


def welch_t(logs: Floats, design: Design) -> Floats:
    difference, _, welch_error = differences_and_errors(logs, design)
    return np.asarray(difference / welch_error)


def copa(logs: Floats, design: Design) -> Floats:
    return copa_rows(logs, design.targets, design.request[COPA_PERCENTILE])


@kernel
def two_sample_rows(values: Floats, is_target: Floats) -> Floats:
    """The `differences_and_errors` of genes by unpaired samples."""
    out = np.full((3, len(values)), math.nan)
    for row in range(len(values)):
        n0, n1, mean0, mean1 = group_means(values[row], is_target)
        squares0, squares1 = _group_squares(values[row], is_target, mean0, mean1)
        student_variance = (squares0 + squares1) / (n0 + n1 - 2) * (1 / n0 + 1 / n1)
        welch_variance = squares0 / (n0 * (n0 - 1)) + squares1 / (n1 * (n1 - 1))
        out[0, row] = mean1 - mean0
        if student_variance + (mean1 - mean0) ** 2 > _NO_VARIANCE:
            out[1, row] = math.sqrt(student_variance)
        if welch_variance > _NO_VARIANCE:
            out[2, row] = math.sqrt(welch_variance)
    return out


@vector_kernel
def _group_squares(x: Floats, is_target: Floats, mean0: float, mean1: float) -> tuple[float, float]:
    """The sums of squares of the controls and of the targets, each about its mean."""
    squares0 = squares1 = 0.0
    for i in range(len(x)):
        is_known = not math.isnan(x[i])
        deviation0 = x[i] - mean0 if is_known & (is_target[i] == 0) else 0.0
        deviation1 = x[i] - mean1 if is_known & (is_target[i] == 1) else 0.0
        squares0 += deviation0 * deviation0
        squares1 += deviation1 * deviation1
    return squares0, squares1


@kernel
def copa_rows(values: Floats, is_target: Floats, percentile: float) -> Floats:
    """Each gene's cancer outlier profile score, or NaN where its MAD is 0.

    It is (a percentile of the targets - the median of all samples) / the MAD of all samples.
    """
    scores = np.full(len(values), math.nan)
    deviations = np.empty(len(is_target))
    target_index = np.flatnonzero(is_target == 1).astype(np.uint64)
    target_values = np.empty(len(target_index))
    for row in range(len(scores)):
        x = values[row]
        if count_non_missing(x) < 2:
            continue
        median = quantile(x, 0.5)
        for i in range(len(x)):
            deviations[i] = abs(x[i] - median)
        mad = _MAD_FACTOR * quantile(deviations, 0.5)
        for i in range(len(target_index)):
            target_values[i] = x[target_index[i]]
        if mad > 0 and count_non_missing(target_values):
            scores[row] = (quantile(target_values, percentile / 100) - median) / mad
    return scores
