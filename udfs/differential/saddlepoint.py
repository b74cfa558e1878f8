"""The permutation p of a group's sum, without drawing any permutation.

It is Skovgaard's double saddlepoint approximation (J. Appl. Probab. 1987), which comes to the
statistic r* of a logistic regression of the group on the values.
"""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats
from comi_sql.numerics.compiler import kernel, vector_kernel
from comi_sql.numerics.elementary import exp, log2
from comi_sql.numerics.tails import log_choose

# Nearer the mean than this many SDs, or in so large a group, the normal approximation will do.
_NEAR = 1.6
LARGE_GROUP = 50
_MOST_STEPS = 40
_CONVERGED = 1e-4


@kernel
def least_group_p(values: Floats, groups: Floats, n_groups: int) -> Floats:
    """For each row of genes by samples, the two-sided p of the group that stands out most.

    Each group is set against all the rest, and the least p gets Bonferroni's correction. `groups`
    number from 0.
    """
    p_values = np.full(len(values), math.nan)
    x = np.empty(len(groups))
    is_member = np.empty(len(groups))
    n_tests = 1 if n_groups == 2 else n_groups
    for row in range(len(values)):
        least = math.inf
        for group in range(n_tests):
            n = 0
            for i in range(len(groups)):
                x[n] = values[row, i]
                is_member[n] = 1.0 if groups[i] == group else 0.0
                n += not math.isnan(values[row, i])
            least = min(least, _one_sided_p(x[:n], is_member[:n]))
        if least < math.inf:
            p_values[row] = min(2 * n_tests * least, 1.0)
    return p_values


@vector_kernel
def _one_sided_p(x: Floats, is_member: Floats) -> float:
    """The share of the groups of this size whose sum is as far out. Standardises x in place."""
    n = len(x)
    size = total = squares = 0.0
    for i in range(n):
        size += is_member[i]
        total += x[i]
    for i in range(n):
        x[i] -= total / n
        squares += x[i] * x[i]
    if not (0 < size < n and squares > 0):
        return math.inf
    scale = math.sqrt((n - 1) / squares)
    group_sum = 0.0
    for i in range(n):
        x[i] *= scale
        group_sum += x[i] * is_member[i]
    null_information = size * (n - size) / n
    z = abs(group_sum) / math.sqrt(null_information)
    if z < _NEAR or min(size, n - size) >= LARGE_GROUP:
        return _normal_tail(z)
    floor = math.exp(-log_choose(1.0 * n, size))
    if _is_separated(x, is_member, math.copysign(1.0, group_sum)):
        return floor
    gain, slope, determinant = _logistic_fit(x, size, group_sum)
    r = math.sqrt(2 * gain)
    u = abs(slope) * math.sqrt(max(determinant, 1e-300) / null_information)
    # Near separation r* fails, and Chernoff's bound, which is exact there, takes over.
    chernoff = math.exp(-gain) * math.sqrt(2 * math.pi * null_information)
    return max(min(_normal_tail(r + math.log(u / r) / r), 1.03 * chernoff), floor)


@kernel
def _normal_tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


@kernel
def _is_separated(x: Floats, is_member: Floats, sign: float) -> bool:
    """Whether every member lies beyond all the others, on the side of `sign`."""
    nearest_member = math.inf
    farthest_other = -math.inf
    for i in range(len(x)):
        if is_member[i]:
            nearest_member = min(nearest_member, sign * x[i])
        else:
            farthest_other = max(farthest_other, sign * x[i])
    return nearest_member > farthest_other + 1e-9


@vector_kernel
def _logistic_fit(x: Floats, size: float, group_sum: float) -> tuple[float, float, float]:
    """Fit a logistic regression of the group on x, by Newton's method with step halving.

    Returns the gain in log likelihood over no slope, the slope, and the determinant of the
    information.
    """
    intercept = math.log(size / (len(x) - size))
    slope = 0.0
    null_likelihood = best = -math.inf
    intercept_step = slope_step = determinant = 0.0
    for _ in range(_MOST_STEPS):
        likelihood = intercept * size + slope * group_sum
        expected = expected_sum = weight = weight_x = weight_xx = 0.0
        for i in range(len(x)):
            log_odds = intercept + slope * x[i]
            small_odds = exp(-abs(log_odds))
            larger_chance = 1 / (1 + small_odds)
            likelihood -= (log_odds if log_odds > 0 else 0.0) + math.log(2) * log2(1 + small_odds)
            chance = larger_chance if log_odds > 0 else small_odds * larger_chance
            variance = small_odds * larger_chance * larger_chance
            expected += chance
            expected_sum += chance * x[i]
            weight += variance
            weight_x += variance * x[i]
            weight_xx += variance * x[i] * x[i]
        if not likelihood >= best:
            intercept_step /= 2
            slope_step /= 2
            intercept -= intercept_step
            slope -= slope_step
            continue
        null_likelihood = likelihood if null_likelihood == -math.inf else null_likelihood
        best = likelihood
        determinant = weight * weight_xx - weight_x * weight_x
        if not determinant > 1e-30:
            break
        size_gap = size - expected
        sum_gap = group_sum - expected_sum
        intercept_step = (weight_xx * size_gap - weight_x * sum_gap) / determinant
        slope_step = (weight * sum_gap - weight_x * size_gap) / determinant
        if size_gap * intercept_step + sum_gap * slope_step < _CONVERGED:
            break
        # A first step from no slope overshoots far where the group is small.
        shrink = min(1.0, (1 + abs(slope)) / abs(slope_step))
        intercept_step *= shrink
        slope_step *= shrink
        intercept += intercept_step
        slope += slope_step
    return max(best - null_likelihood, 1e-12), slope, determinant
