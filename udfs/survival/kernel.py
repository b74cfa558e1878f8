"""Log-rank tests, as R's `survdiff`.

Every kernel here takes each row's patients by stratum, and then by rising time. `event` is 0 or 1.
"""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints, Record, Records, record
from comi_sql.numerics.compiler import inline, kernel, vector_kernel
from comi_sql.numerics.tails import chi2_upper_tail
from comi_sql.numerics.vectors import count_at_least

# `p_model` is the chi-square's p. That is far too small where a few patients' deaths decide it, as
# in a small group, or in one that nearly coincides with a stratum. `p_value` allows for that.
TEST = record("n", "events", "chi2", "df", "p_value", "p_model", "few_events", "status")
GROUP = record("n", "events", "expected", "median")

STATUSES = ("ok", "too_few_samples", "one_group", "no_events", "not_comparable")
_OK, TOO_FEW_SAMPLES, _ONE_GROUP, _NO_EVENTS, _NOT_COMPARABLE = range(len(STATUSES))

_FEW_EVENTS, _FEW_DECIDING_EVENTS = 5 - 1e-9, 60
_MOST_DRAWS, _ENOUGH_DRAWS = 20_000, 1000
_BITS = 21  # Enough to count ten times the samples that a cohort may have.


@kernel
def logrank_rows(
    times: Floats,
    offsets: Ints,
    events: Floats,
    strata: Floats,
    groups: Ints,
    group_offsets: Ints,
    tests: Records,
    summaries: Records,
) -> None:
    """Test each row's groups, numbered from 0, and summarise each from `group_offsets[row]`."""
    for row in range(len(tests)):
        patients = slice(offsets[row], offsets[row + 1])
        time, event, group = times[patients], events[patients], groups[patients]
        k = group_offsets[row + 1] - group_offsets[row]
        size, observed, expected = _logrank(time, event, strata[patients], group, k, tests[row])
        for g in range(k):
            summary = summaries[group_offsets[row] + g]
            summary["n"], summary["events"], summary["expected"] = size[g], observed[g], expected[g]


@kernel
def shuffled_p(
    time: Floats, event: Floats, stratum: Floats, group: Ints, k: int, chi2: float, seed: int
) -> float:
    """The share of shuffles of the groups, within the strata, whose chi2 is as large, counting the
    true one. NaN if none is, since the p is then under what the shuffles can show.

    It stops at a thousand such shuffles: Besag and Clifford, Biometrika 1991.
    """
    # A record does not keep its array alive, so the array is indexed at each use.
    shuffled, tests = group.copy(), np.empty(1, TEST)
    state, reaching = np.uint64(seed), 0
    for draw in range(1, _MOST_DRAWS + 1):
        first = 0
        for i in range(1, len(shuffled)):
            first = i if stratum[i] != stratum[i - 1] else first
            # Knuth's 64-bit congruential generator, of which the high half is used.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            step = ((state >> np.uint64(32)) * np.uint64(i - first + 1)) >> np.uint64(32)
            j = first + np.int64(step)
            shuffled[i], shuffled[j] = shuffled[j], shuffled[i]
        tests[0]["chi2"] = 0.0
        _logrank(time, event, stratum, shuffled, k, tests[0])
        reaching += tests[0]["chi2"] >= chi2 * (1 - 1e-9)
        if reaching == _ENOUGH_DRAWS:
            return float(reaching / draw)
    return (reaching + 1) / (_MOST_DRAWS + 1) if reaching else math.nan


@kernel
def _logrank(
    time: Floats, event: Floats, stratum: Floats, group: Ints, k: int, test: Record
) -> tuple[Floats, Floats, Floats]:
    """Fill in the Mantel-Haenszel test; return each group's size, events and expected events.

    With d events among n at risk, n_g of them in group g, that group expects d n_g / n, and the
    covariance grows by d (n - d) / (n - 1) (n_g / n) ([g = h] - n_h / n).
    """
    at_risk, observed, expected = np.zeros(k), np.zeros(k), np.zeros(k)
    covariance, size = np.zeros((k, k)), np.zeros(k)
    upward_skew, downward_skew = np.zeros(k), np.zeros(k)
    n = d = events = 0.0
    for i in range(len(group) - 1, -1, -1):
        at_risk[group[i]], n = at_risk[group[i]] + 1, n + 1
        observed[group[i]], d = observed[group[i]] + event[i], d + event[i]
        size[group[i]] += 1
        ends_stratum = i == 0 or stratum[i - 1] != stratum[i]
        if d > 0 and (ends_stratum or time[i - 1] != time[i]):
            spread = d * (n - d) / ((n - 1) * n * n) if n > 1 else 0.0
            for g in range(k):
                expected[g] += d * at_risk[g] / n
                covariance[g, g] += spread * at_risk[g] * (n - at_risk[g])
                skew = spread * at_risk[g] * (n - at_risk[g]) * (1 - 2 * at_risk[g] / n)
                upward_skew[g] += max(skew, 0.0)
                downward_skew[g] += max(-skew, 0.0)
                for h in range(g):
                    covariance[g, h] -= spread * at_risk[g] * at_risk[h]
            events, d = events + d, 0.0
        if ends_stratum:
            at_risk.fill(0.0)
            n = 0.0

    overstated, largest = 0.0, 0
    for g in range(k):
        largest = g if expected[g] > expected[largest] else largest
    for g in range(k):  # The largest group's excess only mirrors the others'.
        excess = observed[g] - expected[g]
        skew = upward_skew[g] if excess > 0 else downward_skew[g]
        overstated += _overstatement(excess, covariance[g, g], skew) if g != largest else 0.0
    chi2, df = _quadratic_form(observed, expected, covariance)
    is_few = count_at_least(expected, _FEW_EVENTS) < k
    n = float(len(group))
    _conclude(test, n, events, count_at_least(size, 1.0), chi2, df, is_few)
    if overstated > 0 and test["status"] == _OK:
        test["p_value"] = chi2_upper_tail(chi2 - overstated, df)
    return size, observed, expected


@vector_kernel
def logrank_of_sides(
    time: Floats, event: Floats, stratum: Floats, x: Floats, low: float, high: float, test: Record
) -> tuple[float, float, float, float]:
    """`_logrank` of the patients above `high` against those up to `low`, in half its time.

    Returns how many are above, their events less those expected, and `_log_ratio`.
    """
    # One running total, from the last patient back, counts the tested, those above, and deaths.
    counts, totals = np.empty(len(x), np.int64), np.empty(len(x) + 1, np.int64)
    observed, risk_sets = np.empty(len(x) + 1, np.int64), np.empty(len(x) + 1, np.int64)
    for i in range(len(x)):
        is_above, is_event = np.int64(x[i] > high), np.int64(event[i] != 0)
        is_tested = is_above | np.int64(x[i] <= low)
        counts[i] = is_tested + (is_above << _BITS) + ((is_event & is_tested) << 2 * _BITS)
    total = in_other_strata = own_deaths = totals[0] = observed[0] = 0
    times, has_event = np.uint64(1), False
    for step in range(len(x)):
        last = np.uint64(len(x) - 1 - step)
        total = totals[times] = total + counts[last]
        own_deaths += (counts[last] >> _BITS) & (counts[last] >> 2 * _BITS) & 1
        observed[times] = own_deaths
        risk_sets[times] = total - in_other_strata
        has_event |= event[last] != 0
        ends_stratum = last == 0 or stratum[last - np.uint64(1)] != stratum[last]
        if has_event and (ends_stratum or time[last - np.uint64(1)] != time[last]):
            times, has_event = times + np.uint64(1), False
        if ends_stratum:
            in_other_strata = total

    expected = variance = upward_skew = downward_skew = 0.0
    for t in range(1, np.int64(times)):
        at_risk, own = _part(risk_sets[t], 0), _part(risk_sets[t], 1)
        deaths = _part(totals[t] - totals[t - 1], 2)
        share = own / (at_risk if at_risk > 1 else 1.0)
        expected += deaths * share
        spread = deaths * (at_risk - deaths) / (at_risk - 1 if at_risk > 1 else 1.0)
        variance += spread * share * (1 - share)
        skew = spread * share * (1 - share) * (1 - 2 * share)
        upward_skew += max(skew, 0.0)
        downward_skew += max(-skew, 0.0)
    n, above, events = _part(total, 0), _part(total, 1), _part(total, 2)
    excess, groups = own_deaths - expected, (above > 0) + (above < n)
    is_few = min(expected, events - expected) < _FEW_EVENTS
    _conclude(test, n, events, groups, excess * excess / variance, int(variance > 0), is_few)
    overstated = _overstatement(excess, variance, upward_skew if excess > 0 else downward_skew)
    if overstated > 0 and test["status"] == _OK:
        test["p_value"] = chi2_upper_tail(test["chi2"] - overstated, 1)
    beta, se = _log_ratio(totals[:times], risk_sets, observed, excess / variance)
    return above, excess, beta, se


@vector_kernel
def _log_ratio(totals: Ints, risk_sets: Ints, observed: Ints, beta: float) -> tuple[float, float]:
    """From a first guess, the log hazard ratio at which the patients above expect just the events
    that they had, and its standard error. With Efron's shares of tied events, it is Cox's."""
    count = np.int64(_part(totals[-1], 2))
    above, below, k, seen, least, most = np.empty(count), np.empty(count), np.uint64(0), 0, 0, 0
    for t in range(1, len(totals)):
        deaths, own = _part(totals[t] - totals[t - 1], 2), observed[t] - observed[t - 1]
        high, low = _part(risk_sets[t], 1), _part(risk_sets[t], 0) - _part(risk_sets[t], 1)
        for tie in range(np.int64(deaths)):
            share = tie / deaths if tie else 0.0
            above[k], below[k] = high - share * own, low - share * (deaths - own)
            k += np.uint64(1)
        seen += own
        least, most = least + int(deaths) * (low == 0), most + int(deaths) * (high > 0)
    for _ in range(60 if least < seen < most else 0):
        ratio, expected, information = math.exp(min(max(beta, -12.0), 12.0)), 0.0, 0.0
        for i in range(count):
            share = ratio * above[i] / (ratio * above[i] + below[i])
            expected, information = expected + share, information + share * (1 - share)
        step = (seen - expected) / information
        beta = math.log(ratio) + min(max(step, -1.0), 1.0)
        if abs(step) < 1e-6:
            return beta, 1 / math.sqrt(information)
    return math.nan, math.nan


@inline
def _overstatement(excess: float, variance: float, skew: float) -> float:
    """By how much excess^2 / variance is above the deviance of a scaled Poisson count with the same
    variance, and with `skew` as its third cumulant towards the excess. 0 if that count is large."""
    if not variance**3 < _FEW_DECIDING_EVENTS * skew**2:
        return 0.0
    expected, more = variance**3 / skew**2, abs(excess) * variance / skew
    deviance = 2 * ((expected + more) * math.log1p(more / expected) - more)
    return excess**2 / variance - deviance


@inline
def _part(total: int, place: int) -> float:
    return float(np.int32((total >> place * _BITS) & ((1 << _BITS) - 1)))


@kernel
def _conclude(
    test: Record, n: float, events: float, groups: int, chi2: float, df: int, is_few: bool
) -> None:
    test["n"], test["events"] = n, events
    if n < 2:
        test["status"] = TOO_FEW_SAMPLES
    elif groups < 2:
        test["status"] = _ONE_GROUP
    elif events == 0:
        test["status"] = _NO_EVENTS
    elif df == 0:
        test["status"] = _NOT_COMPARABLE
    else:
        test["chi2"], test["df"], test["p_value"] = chi2, df, chi2_upper_tail(chi2, df)
        test["p_model"] = test["p_value"]
        test["few_events"], test["status"] = is_few, _OK


@kernel
def _quadratic_form(observed: Floats, expected: Floats, covariance: Floats) -> tuple[float, int]:
    """(O - E)' V^- (O - E) and the rank of V, by elimination on V's lower triangle.

    A group that adds nothing, as the last always does, leaves a zero pivot and is passed over.
    """
    k = len(observed)
    excess, scale = np.empty(k), 0.0
    for g in range(k):
        excess[g], scale = observed[g] - expected[g], max(scale, covariance[g, g])
    chi2, rank = 0.0, 0
    for g in range(k):
        pivot = covariance[g, g]
        if pivot > 1e-11 * scale:
            chi2, rank = chi2 + excess[g] ** 2 / pivot, rank + 1
            for h in range(g + 1, k):
                factor = covariance[h, g] / pivot
                excess[h] -= factor * excess[g]
                for j in range(g + 1, h + 1):
                    covariance[h, j] -= factor * covariance[j, g]
    return chi2, rank
