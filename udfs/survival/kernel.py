"""The log-rank test of any number of groups, as R's `survdiff`.

The kernels of this package take patients by stratum, and then by rising time. `logrank.py` and
`lists.py` sort them. An event is 0 or 1.
"""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints, Record, Records, record
from comi_sql.numerics.compiler import inline, kernel
from comi_sql.numerics.tails import chi2_upper_tail
from comi_sql.numerics.vectors import count_at_least

# `p_model` is the chi-square's p. That is far too small where a few patients' deaths decide it, as
# in a small group, or in one that nearly coincides with a stratum. `p_value` allows for that.
TEST = record("n", "events", "chi2", "df", "p_value", "p_model", "few_events", "status")
# The kernels leave `median` to their callers.
GROUP = record("n", "events", "expected", "median")

STATUSES = ("ok", "too_few_samples", "one_group", "no_events", "not_comparable")
_OK, TOO_FEW_SAMPLES, _ONE_GROUP, _NO_EVENTS, _NOT_COMPARABLE = range(len(STATUSES))

# A test has `few_events` if a group expects fewer than this.
FEW_EVENTS = 5 - 1e-9
_FEW_DECIDING_EVENTS = 60
_MAX_SHUFFLES = 20_000
_ENOUGH_AS_LARGE = 1000


@kernel
def logrank_genes(
    groups: Floats, time: Floats, event: Floats, stratum: Floats, tests: Records, summaries: Records
) -> None:
    """Fill in a `TEST` for each gene, and a `GROUP` for each of its groups.

    `groups` is genes by patients, and numbers the groups from 0, with NaN for a patient in none.
    `summaries` is genes by groups. A group may be empty.
    """
    n_genes, n_patients = groups.shape
    kept_time = np.empty(n_patients)
    kept_event = np.empty(n_patients)
    kept_stratum = np.empty(n_patients)
    kept_group = np.empty(n_patients, np.int64)
    for gene in range(n_genes):
        n = 0
        for i in range(n_patients):
            if not math.isnan(groups[gene, i]):
                kept_time[n] = time[i]
                kept_event[n] = event[i]
                kept_stratum[n] = stratum[i]
                kept_group[n] = int(groups[gene, i])
                n += 1
        patients = kept_time[:n], kept_event[:n], kept_stratum[:n], kept_group[:n]
        _logrank(*patients, tests[gene], summaries[gene])


@kernel
def logrank_lists(
    time: Floats,
    event: Floats,
    stratum: Floats,
    group: Ints,
    offsets: Ints,
    group_offsets: Ints,
    tests: Records,
    summaries: Records,
) -> None:
    """Fill in a `TEST` for each of a user's lists, and a `GROUP` for each of its groups.

    A list's patients run from its offset to the next one's, and its `summaries` likewise by
    `group_offsets`. Each list numbers its groups from 0.
    """
    for row in range(len(tests)):
        span = slice(offsets[row], offsets[row + 1])
        groups_of_row = summaries[group_offsets[row] : group_offsets[row + 1]]
        _logrank(time[span], event[span], stratum[span], group[span], tests[row], groups_of_row)


@kernel
def permutation_p_value(
    time: Floats, event: Floats, stratum: Floats, group: Ints, n_groups: int, chi2: float, seed: int
) -> float:
    """The share of shuffles of the groups, within the strata, whose statistic reaches `chi2`.

    The true groups count as one such shuffle. The result is NaN if there is no other, since the p
    is then under what the shuffles can show. It stops at a thousand such shuffles: Besag and
    Clifford, Biometrika 1991.
    """
    shuffled = group.copy()
    # A record does not keep its array alive, so the array is indexed at each use.
    tests = np.empty(1, TEST)
    summaries = np.empty(n_groups, GROUP)
    state = np.uint64(seed)
    n_as_large = 0
    for n_shuffles in range(1, _MAX_SHUFFLES + 1):
        stratum_start = 0
        for i in range(1, len(shuffled)):
            if stratum[i] != stratum[i - 1]:
                stratum_start = i
            # Knuth's 64-bit congruential generator, of which the high half is used.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            draw = ((state >> np.uint64(32)) * np.uint64(i - stratum_start + 1)) >> np.uint64(32)
            j = stratum_start + np.int64(draw)
            shuffled[i], shuffled[j] = shuffled[j], shuffled[i]
        tests[0]["chi2"] = 0.0
        _logrank(time, event, stratum, shuffled, tests[0], summaries)
        n_as_large += tests[0]["chi2"] >= chi2 * (1 - 1e-9)
        if n_as_large == _ENOUGH_AS_LARGE:
            return float(n_as_large / n_shuffles)
    return (n_as_large + 1) / (_MAX_SHUFFLES + 1) if n_as_large else math.nan


@kernel
def _logrank(
    time: Floats, event: Floats, stratum: Floats, group: Ints, test: Record, summaries: Records
) -> None:
    """Fill in the Mantel-Haenszel test, and each group's size, events and expected events.

    With d events among n at risk, n_g of them in group g, that group expects d n_g / n, and the
    covariance grows by d (n - d) / (n - 1) (n_g / n) ([g = h] - n_h / n).
    """
    n_groups = len(summaries)
    size = np.zeros(n_groups)
    at_risk = np.zeros(n_groups)
    observed = np.zeros(n_groups)
    expected = np.zeros(n_groups)
    covariance = np.zeros((n_groups, n_groups))
    # The positive and the negative terms of the third cumulant of each group's events.
    upward_skew = np.zeros(n_groups)
    downward_skew = np.zeros(n_groups)
    n = d = n_events = 0.0
    for i in range(len(group) - 1, -1, -1):
        size[group[i]] += 1
        at_risk[group[i]] += 1
        observed[group[i]] += event[i]
        n += 1
        d += event[i]
        ends_stratum = i == 0 or stratum[i - 1] != stratum[i]
        if d > 0 and (ends_stratum or time[i - 1] != time[i]):
            factor = d * (n - d) / ((n - 1) * n * n) if n > 1 else 0.0
            for g in range(n_groups):
                expected[g] += d * at_risk[g] / n
                variance = factor * at_risk[g] * (n - at_risk[g])
                covariance[g, g] += variance
                skew = variance * (1 - 2 * at_risk[g] / n)
                upward_skew[g] += max(skew, 0.0)
                downward_skew[g] += max(-skew, 0.0)
                for h in range(g):
                    covariance[g, h] -= factor * at_risk[g] * at_risk[h]
            n_events += d
            d = 0.0
        if ends_stratum:
            at_risk.fill(0.0)
            n = 0.0

    largest = 0
    for g in range(n_groups):
        summaries[g]["n"] = size[g]
        summaries[g]["events"] = observed[g]
        summaries[g]["expected"] = expected[g]
        if expected[g] > expected[largest]:
            largest = g
    correction = 0.0
    for g in range(n_groups):
        if g != largest:  # The largest group's excess only mirrors the others'.
            excess = observed[g] - expected[g]
            skew = upward_skew[g] if excess > 0 else downward_skew[g]
            correction += skew_correction(excess, covariance[g, g], skew)
    chi2, df = _quadratic_form(observed, expected, covariance)
    n_present = count_at_least(size, 1.0)
    has_few_events = count_at_least(expected, FEW_EVENTS) < n_present
    fill_test(test, float(len(group)), n_events, n_present, chi2, df, correction, has_few_events)


@inline
def skew_correction(excess: float, variance: float, skew: float) -> float:
    """By how much a group's excess^2 / variance overstates, where few events decide it.

    It is compared with the deviance of a scaled Poisson count that has the same variance, and
    `skew` as its third cumulant towards the excess. The result is 0 if that count is large.
    """
    if not variance**3 < _FEW_DECIDING_EVENTS * skew**2:
        return 0.0
    mean = variance**3 / skew**2
    above_mean = abs(excess) * variance / skew
    deviance = 2 * ((mean + above_mean) * math.log1p(above_mean / mean) - above_mean)
    return excess**2 / variance - deviance


@kernel
def fill_test(
    test: Record,
    n: float,
    n_events: float,
    n_groups: int,
    chi2: float,
    df: int,
    correction: float,
    has_few_events: bool,
) -> None:
    """Write a `TEST`, or the reason why there is none. `correction` is the `skew_correction`."""
    test["n"] = n
    test["events"] = n_events
    if n < 2:
        test["status"] = TOO_FEW_SAMPLES
    elif n_groups < 2:
        test["status"] = _ONE_GROUP
    elif n_events == 0:
        test["status"] = _NO_EVENTS
    elif df == 0:
        test["status"] = _NOT_COMPARABLE
    else:
        test["status"] = _OK
        test["chi2"] = chi2
        test["df"] = df
        test["few_events"] = has_few_events
        test["p_value"] = test["p_model"] = chi2_upper_tail(chi2, df)
        if correction > 0:
            test["p_value"] = chi2_upper_tail(chi2 - correction, df)


@kernel
def _quadratic_form(observed: Floats, expected: Floats, covariance: Floats) -> tuple[float, int]:
    """(O - E)' V^- (O - E) and the rank of V, by elimination on V's lower triangle.

    A group that adds nothing, as the last always does, leaves a zero pivot and is passed over.
    """
    n_groups = len(observed)
    excess = np.empty(n_groups)
    scale = 0.0
    for g in range(n_groups):
        excess[g] = observed[g] - expected[g]
        scale = max(scale, covariance[g, g])
    chi2 = 0.0
    rank = 0
    for g in range(n_groups):
        pivot = covariance[g, g]
        if pivot > 1e-11 * scale:
            chi2 += excess[g] ** 2 / pivot
            rank += 1
            for h in range(g + 1, n_groups):
                factor = covariance[h, g] / pivot
                excess[h] -= factor * excess[g]
                for j in range(g + 1, h + 1):
                    covariance[h, j] -= factor * covariance[j, g]
    return chi2, rank
