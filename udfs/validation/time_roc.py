"""The time-dependent ROC curve: how well a score tells the cases, who have the event by a given
time, from the controls, who are followed past it.

Cases are weighted by the inverse probability of censoring (Uno et al., JASA 2007), and the standard
error is from the influence function (Blanche et al., Stat. Med. 2013).
"""

import math
from typing import NamedTuple

import numpy as np

from comi_sql.design import parameters, rules
from comi_sql.design.follow_up import Outcomes, batch_strata, endpoint_of, outcomes
from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import find_variable
from comi_sql.numerics.arrays import Flags, Floats

from ..core.declare import Columns
from .parameters import TIMES

_DEFAULT_TIMES = (12.0, 36.0, 60.0)
# A default time needs this many cases, and as many controls.
_MIN_FOR_DEFAULT_TIME = 10
_MAX_TIMES = 100


class TimeDependentAuc(NamedTuple):
    """The AUC at one time, which is NaN with under 2 cases or controls.

    Its 95% interval is `critical_value` standard errors to each side. `case_weights` has each
    patient's share of the cases, and is 0 for the others.
    """

    auc: float
    se: float
    critical_value: float
    case_weights: Floats
    is_control: Flags


def auc_times(request: CohortRequest, follow_up: Outcomes) -> list[float]:
    """The months at which an AUC is taken, as the parameter `times` describes them."""
    if times := request[TIMES]:
        rules.whole(1, _MAX_TIMES).check("The number of times", len(times))
        return sorted(set(times))
    event_times = follow_up.months[follow_up.events == 1]
    times = [
        time
        for time in _DEFAULT_TIMES
        if min((event_times <= time).sum(), (follow_up.months > time).sum())
        >= _MIN_FOR_DEFAULT_TIME
    ]
    if not times and len(event_times):
        return [float(f"{np.median(event_times):.2g}")]
    return times


def auc_at_time(time: float, follow_up: Outcomes, score: Floats) -> TimeDependentAuc:
    """The chance that a case has a higher score than a control, where a tie counts as a half."""
    from scipy.special import stdtrit

    months, events = follow_up
    is_case = (months <= time) & (events == 1)
    is_control = months > time
    n_in_smaller_group = min(is_case.sum(), is_control.sum())
    if n_in_smaller_group < 2:
        return TimeDependentAuc(math.nan, math.nan, math.nan, np.zeros(len(months)), is_control)

    # The Kaplan-Meier estimate of not being censored. At one time, events come before censoring.
    time_index = np.unique(months, return_inverse=True)[1]
    n_censored = np.bincount(time_index, 1 - events)
    n_followed = np.bincount(time_index)[::-1].cumsum()[::-1]
    at_risk = np.maximum(n_followed - np.bincount(time_index, events), 1)
    uncensored_before = np.append(1, np.cumprod(1 - n_censored / at_risk))
    case_weights = np.zeros(len(months))
    case_weights[is_case] = 1 / uncensored_before[time_index[is_case]]
    case_weights /= case_weights.sum()
    control_weights = is_control / is_control.sum()

    # For each patient: the share of the controls with a lower score, and of cases with a higher.
    ranks = np.unique(score, return_inverse=True)[1]
    cases_by_rank = np.bincount(ranks, case_weights)
    controls_by_rank = np.bincount(ranks, control_weights)
    controls_below = (controls_by_rank.cumsum() - controls_by_rank / 2)[ranks]
    cases_above = (1 - cases_by_rank.cumsum() + cases_by_rank / 2)[ranks]
    auc = float(case_weights @ controls_below)

    # A patient has influence as a case, as a control, and through the estimate of censoring.
    as_case = case_weights * (controls_below - auc)
    as_control = control_weights * (cases_above - auc)
    of_later_cases = (as_case.sum() - np.bincount(time_index, as_case).cumsum()) / at_risk
    compensator = (of_later_cases * n_censored / at_risk).cumsum()
    through_censoring = (1 - events) * of_later_cases[time_index] - compensator[time_index]
    influences = as_case + as_control + through_censoring

    # The smaller group tells how uncertain the area is, and says nothing if all of it ties.
    has_spread = np.ptp(score[is_case]) and np.ptp(score[is_control])
    se = math.sqrt(len(months) * influences.var(ddof=1)) if has_spread else math.nan
    critical_value = stdtrit(n_in_smaller_group - 1, 0.975)
    return TimeDependentAuc(auc, se, critical_value, case_weights, is_control)


def time_roc(request: CohortRequest) -> Columns:
    """A row for each time and threshold of a variable, which is centred within any batches."""
    variable = find_variable(request, request[parameters.VARIABLE], gene_first=True)
    months, events = request.cached(outcomes)
    is_known = ~np.isnan(months + variable.modelled)
    follow_up = Outcomes(months[is_known], events[is_known])
    score = variable.modelled[is_known]
    batch_names, batch_codes = request.cached(batch_strata)
    if batch_names and len(score):
        batch = np.unique(batch_codes[is_known], return_inverse=True)[1]
        batch_means = np.bincount(batch, score) / np.bincount(batch)
        score = score + score.mean() - batch_means[batch]

    curves = []
    for time in auc_times(request, follow_up) or _DEFAULT_TIMES[:1]:
        area = auc_at_time(time, follow_up, score)
        if math.isnan(area.auc):
            raise request.lacks(f"fewer than 2 events by {time:g} months, or 2 patients past them.")
        curves.append(_roc_curve(time, area, score))
    table = {name: np.concatenate([curve[name] for curve in curves]) for name in curves[0]}
    n_rows = len(table["auc"])
    return table | {
        "variable": [variable.name] * n_rows,
        "endpoint": [endpoint_of(request)] * n_rows,
        "adjusted_for": [", ".join(batch_names) or None] * n_rows,
    }


def _roc_curve(time: float, area: TimeDependentAuc, score: Floats) -> Columns:
    """One time's points, from the highest threshold down. The first, at NULL, calls no one."""
    negated_thresholds, ranks = np.unique(-score, return_inverse=True)
    cases_called = np.r_[0, np.bincount(ranks, area.case_weights).cumsum()]
    controls_called = np.r_[0, np.bincount(ranks, area.is_control).cumsum()]
    n_controls = area.is_control.sum()
    margin = area.critical_value * area.se
    of_curve = {
        "months": time,
        "auc": area.auc,
        "se": area.se,
        "lower": np.maximum(area.auc - margin, 0),
        "upper": np.minimum(area.auc + margin, 1),
        "n_control": n_controls,
        "n_target": np.count_nonzero(area.case_weights),
    }
    return {
        "threshold": np.r_[np.nan, -negated_thresholds],
        "sensitivity": cases_called.clip(max=1),
        "specificity": 1 - controls_called / n_controls,
        **{name: np.full(len(cases_called), value) for name, value in of_curve.items()},
    }
