"""The log-rank test of a high group against a low one, with its hazard ratio, from counts alone.

The patients come by stratum, and then by rising time.
"""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints, Record
from comi_sql.numerics.compiler import inline, vector_kernel

from .kernel import FEW_EVENTS, fill_test, skew_correction

# One integer packs three counts, so that one addition advances them all. Each has enough bits for
# ten times the samples that a cohort may have.
_BITS = 21
_TESTED, _HIGH, _DEATHS = 0, _BITS, 2 * _BITS

_MAX_ITERATIONS = 60


@vector_kernel
def logrank_high_against_low(
    time: Floats, event: Floats, stratum: Floats, x: Floats, low: float, high: float, test: Record
) -> tuple[float, float, float, float]:
    """Fill in the `TEST` of the patients with x above `high` against those with x up to `low`.

    It takes half the time of the test of any number of groups. Returns the high group's size, its
    events less those expected, and its log hazard ratio with the standard error.
    """
    n = len(x)
    packed = np.empty(n, np.int64)
    for i in range(n):
        is_high = np.int64(x[i] > high)
        is_tested = is_high | np.int64(x[i] <= low)
        is_death = np.int64(event[i] != 0) & is_tested
        packed[i] = is_tested + (is_high << _HIGH) + (is_death << _DEATHS)

    # From the last patient back, these get an entry for each time that has an event, from index 1.
    running_counts = np.empty(n + 1, np.int64)
    running_high_deaths = np.empty(n + 1, np.int64)
    at_risk_counts = np.empty(n + 1, np.int64)
    total = in_other_strata = high_deaths = running_counts[0] = running_high_deaths[0] = 0
    entry = np.uint64(1)
    has_event = False
    for from_end in range(n):
        patient = np.uint64(n - 1 - from_end)
        previous = patient - np.uint64(1)
        total += packed[patient]
        high_deaths += (packed[patient] >> _HIGH) & (packed[patient] >> _DEATHS) & 1
        running_counts[entry] = total
        running_high_deaths[entry] = high_deaths
        at_risk_counts[entry] = total - in_other_strata
        has_event |= event[patient] != 0
        ends_stratum = patient == 0 or stratum[previous] != stratum[patient]
        if has_event and (ends_stratum or time[previous] != time[patient]):
            entry += np.uint64(1)
            has_event = False
        if ends_stratum:
            in_other_strata = total

    expected = variance = upward_skew = downward_skew = 0.0
    for t in range(1, np.int64(entry)):
        at_risk = _unpack(at_risk_counts[t], _TESTED)
        deaths = _unpack(running_counts[t] - running_counts[t - 1], _DEATHS)
        share_high = _unpack(at_risk_counts[t], _HIGH) / (at_risk if at_risk > 1 else 1.0)
        expected += deaths * share_high
        factor = deaths * (at_risk - deaths) / (at_risk - 1 if at_risk > 1 else 1.0)
        variance += factor * share_high * (1 - share_high)
        skew = factor * share_high * (1 - share_high) * (1 - 2 * share_high)
        upward_skew += max(skew, 0.0)
        downward_skew += max(-skew, 0.0)

    n_tested = _unpack(total, _TESTED)
    n_high = _unpack(total, _HIGH)
    n_events = _unpack(total, _DEATHS)
    n_groups = (n_high > 0) + (n_high < n_tested)
    excess = high_deaths - expected
    chi2 = excess * excess / variance
    df = int(variance > 0)
    correction = skew_correction(excess, variance, upward_skew if excess > 0 else downward_skew)
    has_few_events = min(expected, n_events - expected) < FEW_EVENTS
    fill_test(test, n_tested, n_events, n_groups, chi2, df, correction, has_few_events)
    beta, se = _log_hazard_ratio(
        running_counts[:entry], running_high_deaths, at_risk_counts, excess / variance
    )
    return n_high, excess, beta, se


@vector_kernel
def _log_hazard_ratio(
    running_counts: Ints, running_high_deaths: Ints, at_risk_counts: Ints, beta: float
) -> tuple[float, float]:
    """The log hazard ratio at which the high group expects just the events that it had, and its
    standard error. Both are NaN if no ratio does that. `beta` is a first guess.

    With Efron's shares of tied events, this is Cox's estimate. The Cox kernel gives the same for an
    indicator of the high group, but it would take twice as long as all the rest of a split's test.
    """
    n_events = np.int64(_unpack(running_counts[-1], _DEATHS))
    high_at_risk = np.empty(n_events)
    low_at_risk = np.empty(n_events)
    e = np.uint64(0)
    observed = fewest_possible = most_possible = 0
    for t in range(1, len(running_counts)):
        deaths = _unpack(running_counts[t] - running_counts[t - 1], _DEATHS)
        high_deaths = running_high_deaths[t] - running_high_deaths[t - 1]
        n_high = _unpack(at_risk_counts[t], _HIGH)
        n_low = _unpack(at_risk_counts[t], _TESTED) - n_high
        for tie in range(np.int64(deaths)):
            efron_share = tie / deaths if tie else 0.0
            high_at_risk[e] = n_high - efron_share * high_deaths
            low_at_risk[e] = n_low - efron_share * (deaths - high_deaths)
            e += np.uint64(1)
        observed += high_deaths
        fewest_possible += int(deaths) if n_low == 0 else 0
        most_possible += int(deaths) if n_high > 0 else 0
    if not fewest_possible < observed < most_possible:
        return math.nan, math.nan

    for _ in range(_MAX_ITERATIONS):
        ratio = math.exp(min(max(beta, -12.0), 12.0))
        expected = information = 0.0
        for i in range(n_events):
            share_high = ratio * high_at_risk[i] / (ratio * high_at_risk[i] + low_at_risk[i])
            expected += share_high
            information += share_high * (1 - share_high)
        step = (observed - expected) / information
        beta = math.log(ratio) + min(max(step, -1.0), 1.0)
        if abs(step) < 1e-6:
            return beta, 1 / math.sqrt(information)
    return math.nan, math.nan


@inline
def _unpack(packed: int, shift: int) -> float:
    return float(np.int32((packed >> shift) & ((1 << _BITS) - 1)))
