"""Splitting patients by each gene's values, and testing the high group against the low.

The patients come by stratum, and then by rising time.
"""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Records, record
from comi_sql.numerics.compiler import kernel, vector_kernel
from comi_sql.numerics.vectors import (
    count_at_least,
    count_non_missing,
    dot,
    extremes,
    mean_and_sd,
    quantile,
    rising_order,
)

from .kernel import TOO_FEW_SAMPLES
from .two_groups import logrank_high_against_low

# The high group is above `cutoff`, and the low one up to `cutoff_low`. `excess_high` is the high
# group's events less those expected, and `beta` its log hazard ratio.
SPLIT = record("cutoff", "cutoff_low", "n_high", "excess_high", "beta", "se")

# Mutations, and groups that are given as 0 and 1, are cut at zero.
RULES = ("zero", "median", "quartile", "best")
_ZERO, _MEDIAN, _QUARTILE, _BEST = range(len(RULES))

# The best cut leaves at least this share of the patients on each side.
_MIN_SHARE = 0.1


@kernel
def split_genes(
    values: Floats,
    time: Floats,
    event: Floats,
    stratum: Floats,
    rule: int,
    tests: Records,
    splits: Records,
) -> None:
    """Fill in a `TEST` and a `SPLIT` for each row of `values` (genes by patients, NaN where
    missing). `rule` is an index into `RULES`."""
    n_genes, n_patients = values.shape
    scores_of_all = np.empty(0)
    if rule == _BEST:
        scores_of_all = _logrank_scores(np.zeros(n_patients), time, event, stratum)

    for gene in range(n_genes):
        x = values[gene]
        test = tests[gene]
        n = test["n"] = count_non_missing(x)
        if n < 2:
            test["status"] = TOO_FEW_SAMPLES
            continue

        max_chi2 = sum_t = sum_t3 = math.nan
        if rule == _BEST:
            scores = scores_of_all if n == n_patients else _logrank_scores(x, time, event, stratum)
            high, max_chi2, sum_t, sum_t3 = _best_cut(x, scores)
            low = high
        elif rule == _ZERO:
            low = high = 0.0
        else:
            low, high = _quantile_cuts(x, rule == _QUARTILE)
        n_high, excess, beta, se = logrank_high_against_low(
            time, event, stratum, x, low, high, test
        )
        if rule == _BEST and not math.isnan(test["chi2"]):
            # The scores' variance is that of all strata, which may be too small for any one.
            is_stratified = stratum[0] != stratum[n_patients - 1]
            test["chi2"] = min(max_chi2, test["chi2"]) if is_stratified else max_chi2
            test["p_value"] = _maxstat_p_value(math.sqrt(test["chi2"]), sum_t, sum_t3)
            test["p_model"] = test["p_value"]

        split = splits[gene]
        split["cutoff"] = high
        split["cutoff_low"] = low
        split["n_high"] = n_high
        split["excess_high"] = excess
        split["beta"] = beta
        split["se"] = se


@kernel
def _quantile_cuts(x: Floats, at_quartiles: bool) -> tuple[float, float]:
    """The low and the high cut: both at the median, or at the outer quartiles.

    If no value is above the high cut, it moves down to the next value, so as to leave two groups.
    """
    high = quantile(x, 0.75 if at_quartiles else 0.5)
    low = quantile(x, 0.25) if at_quartiles else high
    if count_at_least(x, np.nextafter(high, math.inf)) > 0:
        return low, high
    next_lower = -math.inf
    for value in x:
        if next_lower < value < high:
            next_lower = value
    if math.isinf(next_lower):
        return low, high
    return min(low, next_lower), next_lower


@kernel
def _best_cut(x: Floats, scores: Floats) -> tuple[float, float, float, float]:
    """The cut with the maximally selected rank statistic, its square, and `_adjacent_cut_sums`.

    With log-rank scores a, and m of n patients up to a cut, the statistic is
    |sum of their a| / sqrt(m (n - m) / (n (n - 1)) sum a^2), for m from 10% to 90% of n:
    Hothorn and Lausen, Comput. Stat. Data Anal. 2003.
    """
    order = rising_order(x)
    n = len(order)
    n_below = np.empty(n)
    score_sums = np.empty(n)
    score_sum = 0.0
    n_cuts = np.uint64(0)
    for m in range(1, int((1 - _MIN_SHARE) * n) + 1):
        last_below = np.uint64(order[m - 1])
        first_above = np.uint64(order[m])
        score_sum += scores[last_below]
        # Each entry is written, and is kept only if it is a cut, which saves a branch.
        n_below[n_cuts] = m
        score_sums[n_cuts] = score_sum
        n_cuts += np.uint64((m >= int(_MIN_SHARE * n)) & (x[first_above] > x[last_below]))
    if n_cuts == 0:
        return x[order[-1]], math.nan, math.nan, math.nan

    n_below = n_below[:n_cuts]
    statistics = score_sums[:n_cuts]
    for i in range(len(n_below)):
        statistics[i] *= statistics[i] / (n_below[i] * (n - n_below[i]))
    greatest = extremes(statistics)[1]
    best = 0
    while statistics[best] < greatest:
        best += 1
    cut = x[order[int(n_below[best]) - 1]]
    chi2 = greatest * n * (n - 1) / dot(scores, scores)
    sum_t, sum_t3 = _adjacent_cut_sums(n_below, n)
    return cut, chi2, sum_t, sum_t3


@vector_kernel
def _adjacent_cut_sums(n_below: Floats, n: int) -> tuple[float, float]:
    """The sums of t and of t^3, where t = sqrt(1 - the squared correlation of adjacent cuts)."""
    sum_t = sum_t3 = 0.0
    for i in range(len(n_below) - 1):
        t = math.sqrt(1 - n_below[i] * (n - n_below[i + 1]) / ((n - n_below[i]) * n_below[i + 1]))
        sum_t += t
        sum_t3 += t * t * t
    return sum_t, sum_t3


@kernel
def _logrank_scores(x: Floats, time: Floats, event: Floats, stratum: Floats) -> Floats:
    """Each patient's log-rank score within their stratum, among those whose x is not missing."""
    scores = np.empty(len(x))
    start = 0
    for end in range(1, len(x) + 1):
        if end == len(x) or stratum[end] != stratum[start]:
            _stratum_scores(x[start:end], time[start:end], event[start:end], scores[start:end])
            start = end
    return scores


@kernel
def _stratum_scores(x: Floats, time: Floats, event: Floats, scores: Floats) -> None:
    """Set each score to the event less the cumulative hazard, centred; or to 0 where x is missing.

    Tied times all take the highest rank.
    """
    n = count_non_missing(x)
    hazard = 0.0
    rank = 0
    start = 0
    while start < len(x):
        end = start
        deaths = 0.0
        while end < len(x) and time[end] == time[start]:
            if not math.isnan(x[end]):
                rank += 1
                deaths += event[end]
            end += 1
        if deaths:
            hazard += deaths / (n - rank + 1)
        for i in range(start, end):
            scores[i] = math.nan if math.isnan(x[i]) else event[i] - hazard
        start = end
    mean = mean_and_sd(scores)[0]
    for i in range(len(x)):
        scores[i] = 0.0 if math.isnan(x[i]) else scores[i] - mean


@kernel
def _maxstat_p_value(b: float, sum_t: float, sum_t3: float) -> float:
    """The p of a maximally selected statistic b, as the lesser of two bounds.

    They are maxstat's Lau94, which is best for few cuts, and its Lau92, for many.
    """
    height = math.exp(-b * b / 2)
    log_odds = 2 * math.log((1 - _MIN_SHARE) / _MIN_SHARE)
    lau92 = height / math.sqrt(2 * math.pi) * ((b - 1 / b) * log_odds + 4 / b) if b > 1 else 1.0
    # Far in the tail Lau94's series would turn negative, so its second term is held to a half.
    series = max(sum_t - (b * b / 4 - 1) * sum_t3 / 6, sum_t / 2)
    lau94 = math.erfc(b / math.sqrt(2)) + height / math.pi * series
    return min(lau94, lau92, 1.0)
