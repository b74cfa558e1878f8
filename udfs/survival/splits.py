"""Splitting patients by a gene's values, and testing the two sides.

The patients come by stratum, and then by rising time.
"""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints, Records, record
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

from .kernel import TOO_FEW_SAMPLES, logrank_of_sides

SPLIT = record("cutoff", "cutoff_low", "n_high", "excess_high", "beta", "se")

# The places of `split` among its names, from 1. Mutations are cut at zero.
_ZERO, _MEDIAN, _QUARTILE, _BEST = 0, 1, 2, 3
_MARGIN = 0.1


@kernel
def split_rows(
    values: Floats,
    offsets: Ints,
    times: Floats,
    events: Floats,
    strata: Floats,
    starts: Ints,
    kinds: Floats,
    tests: Records,
    splits: Records,
) -> None:
    """For each gene, test the patients above `cutoff` against those up to `cutoff_low`."""
    shared, scores = -1, np.empty(0)
    for row in range(len(tests)):
        x = values[offsets[row] : offsets[row + 1]]
        time, event, test = times[starts[row] :], events[starts[row] :], tests[row]
        stratum = strata[starts[row] :]
        n = test["n"] = count_non_missing(x)
        if n < 2:
            test["status"] = TOO_FEW_SAMPLES
            continue

        chi2 = steps = cubes = math.nan
        if kinds[row] == _BEST:
            # Genes with no missing value share their patients' scores.
            if n < len(x) or shared != starts[row]:
                scores = _logrank_scores(x, time, event, stratum)
                shared = starts[row] if n == len(x) else -1
            high, chi2, steps, cubes = _best_cut(x, scores)
            low = high
        elif kinds[row] == _ZERO:
            low = high = 0.0
        else:
            high = quantile(x, 0.75 if kinds[row] == _QUARTILE else 0.5)
            low = quantile(x, 0.25) if kinds[row] == _QUARTILE else high
            if count_at_least(x, np.nextafter(high, math.inf)) == 0:
                high = _greatest_below(x, high)
                low = min(low, high)
        n_high, excess, beta, se = logrank_of_sides(time, event, stratum, x, low, high, test)
        if kinds[row] == _BEST and not math.isnan(test["chi2"]):
            # The scores' variance is that of all strata, which may be too small for any one.
            is_stratified = stratum[0] != stratum[len(x) - 1]
            chi2 = min(chi2, test["chi2"]) if is_stratified else chi2
            test["chi2"] = chi2
            test["p_value"] = test["p_model"] = _corrected_p(math.sqrt(chi2), steps, cubes)
        splits[row]["cutoff"], splits[row]["cutoff_low"] = high, low
        splits[row]["n_high"], splits[row]["excess_high"] = n_high, excess
        # An interval takes no account of the search for a cut.
        splits[row]["beta"], splits[row]["se"] = beta, math.nan if kinds[row] == _BEST else se


@kernel
def _greatest_below(x: Floats, top: float) -> float:
    """The cut that leaves two sides where most patients have the highest value."""
    below = -math.inf
    for value in x:
        below = value if below < value < top else below
    return top if math.isinf(below) else below


@kernel
def _best_cut(x: Floats, scores: Floats) -> tuple[float, float, float, float]:
    """The cut with the greatest statistic, that statistic squared, and the `_steps` of all cuts.

    With log-rank scores a, and m of n patients up to a cut, the statistic is
    |sum of their a| / sqrt(m (n - m) / (n (n - 1)) sum a^2), for m from 10% to 90% of n:
    Hothorn and Lausen, Comput. Stat. Data Anal. 2003.
    """
    order = rising_order(x)
    n = len(order)
    sizes, totals, total, cuts = np.empty(n), np.empty(n), 0.0, np.uint64(0)
    for m in range(1, int((1 - _MARGIN) * n) + 1):
        last, following = np.uint64(order[m - 1]), np.uint64(order[m])
        total += scores[last]
        sizes[cuts], totals[cuts] = m, total
        cuts += np.uint64((m >= int(_MARGIN * n)) & (x[following] > x[last]))
    if cuts == 0:
        return x[order[-1]], math.nan, math.nan, math.nan

    sizes, statistics = sizes[:cuts], totals[:cuts]
    for i in range(len(sizes)):
        statistics[i] *= statistics[i] / (sizes[i] * (n - sizes[i]))
    best, chosen = extremes(statistics)[1], 0
    while statistics[chosen] < best:
        chosen += 1
    cut, chi2 = x[order[int(sizes[chosen]) - 1]], best * n * (n - 1) / dot(scores, scores)
    steps, cubes = _steps(sizes, n)
    return cut, chi2, steps, cubes


@vector_kernel
def _steps(sizes: Floats, n: int) -> tuple[float, float]:
    """The sums of t and of t^3, where t = sqrt(1 - the squared correlation of adjacent cuts)."""
    steps = cubes = 0.0
    for i in range(len(sizes) - 1):
        step = math.sqrt(1 - sizes[i] * (n - sizes[i + 1]) / ((n - sizes[i]) * sizes[i + 1]))
        steps, cubes = steps + step, cubes + step * step * step
    return steps, cubes


@kernel
def _logrank_scores(x: Floats, time: Floats, event: Floats, stratum: Floats) -> Floats:
    """`_stratum_scores` of each stratum."""
    scores, first = np.empty(len(x)), 0
    for end in range(1, len(x) + 1):
        if end == len(x) or stratum[end] != stratum[first]:
            _stratum_scores(x[first:end], time[first:end], event[first:end], scores[first:end])
            first = end
    return scores


@kernel
def _stratum_scores(x: Floats, time: Floats, event: Floats, scores: Floats) -> None:
    """Event minus cumulative hazard, where tied times all take the highest rank. They sum to 0."""
    n = count_non_missing(x)
    hazard, seen, first = 0.0, 0, 0
    while first < len(x):
        end, deaths = first, 0.0
        while end < len(x) and time[end] == time[first]:
            if not math.isnan(x[end]):
                seen, deaths = seen + 1, deaths + event[end]
            end += 1
        if deaths:
            hazard += deaths / (n - seen + 1)
        for i in range(first, end):
            scores[i] = event[i] - hazard
        first = end
    for i in range(len(x)):
        scores[i] = math.nan if math.isnan(x[i]) else scores[i]
    mean = mean_and_sd(scores)[0]
    for i in range(len(x)):
        scores[i] = 0.0 if math.isnan(x[i]) else scores[i] - mean


@kernel
def _corrected_p(b: float, steps: float, cubes: float) -> float:
    """The lesser of two bounds: maxstat's Lau94, best for few cuts, and Lau92, for many."""
    height, single = math.exp(-b * b / 2), math.erfc(b / math.sqrt(2))
    odds = 2 * math.log((1 - _MARGIN) / _MARGIN)
    many = height / math.sqrt(2 * math.pi) * ((b - 1 / b) * odds + 4 / b) if b > 1 else 1.0
    # Far in the tail Lau94's series would turn negative, so its second term is held to a half.
    few = single + height / math.pi * max(steps - (b * b / 4 - 1) * cubes / 6, steps / 2)
    return min(few, many, 1.0)
