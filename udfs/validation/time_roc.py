"""How well a score tells who has the event by a given time from who lives past it.

Censoring is made up for by the inverse of its Kaplan-Meier chance (Uno et al., JASA 2007), and the
standard error is from the influence function (Blanche et al., Stat. Med. 2013).
"""

import math
from typing import NamedTuple

import numpy as np

from comi_sql.design import rules
from comi_sql.design.follow_up import Outcomes, batch_strata, endpoint_of, outcomes
from comi_sql.design.parameters import parameter
from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import find_variable
from comi_sql.numerics.arrays import Floats

from ..core.declare import Columns

TIMES = parameter(
    "times",
    None,
    rules.or_null(rules.list_of(rules.POSITIVE, "months")),
    "The months at which an AUC is taken. NULL is those of 12, 36 and 60 that have ten events "
    "before and ten patients after; or else the median time of the events.",
)

_USUAL_TIMES, _FEW, _MOST_TIMES = (12.0, 36.0, 60.0), 10, 100


class Area(NamedTuple):
    """`weights` is above 0 for the cases. The 95% interval reaches `reach` standard errors out."""

    auc: float
    se: float
    reach: float
    weights: Floats
    is_control: np.ndarray


def times_of(request: CohortRequest, follow_up: Outcomes) -> list[float]:
    if request["times"]:
        rules.whole(1, _MOST_TIMES).check("The number of times", len(request["times"]))
        return sorted(set(request["times"]))
    months, deaths = follow_up.months, follow_up.months[follow_up.events == 1]
    usual = [t for t in _USUAL_TIMES if min((deaths <= t).sum(), (months > t).sum()) >= _FEW]
    return usual if usual or not len(deaths) else [float(f"{np.median(deaths):.2g}")]


def area_at(time: float, follow_up: Outcomes, score: Floats) -> Area:
    from scipy.special import stdtrit

    months, events = follow_up
    moments, which = np.unique(months, return_inverse=True)
    lost, died = (np.bincount(which, own) for own in (1 - events, events))
    # At one time, events come before censoring.
    at_risk = np.maximum(np.bincount(which)[::-1].cumsum()[::-1] - died, 1)
    is_case, is_control = (months <= time) & (events == 1), months > time
    weights = np.zeros(len(months))
    weights[is_case] = 1 / np.append(1, np.cumprod(1 - lost / at_risk))[which[is_case]]
    if min(is_case.sum(), is_control.sum()) < 2:
        return Area(math.nan, math.nan, math.nan, weights, is_control)

    weights, controls = weights / weights.sum(), is_control / is_control.sum()
    ranks = np.unique(score, return_inverse=True)[1]
    of_cases, of_controls = (np.bincount(ranks, own) for own in (weights, controls))
    beaten = (of_controls.cumsum() - of_controls / 2)[ranks]
    beating = (1 - of_cases.cumsum() + of_cases / 2)[ranks]
    auc = float(weights @ beaten)
    own = weights * (beaten - auc)
    later = (own.sum() - np.bincount(which, own, len(moments)).cumsum()) / at_risk
    censoring = (1 - events) * later[which] - (later * lost / at_risk).cumsum()[which]
    influences = own + controls * (beating - auc) + censoring
    # The smaller side tells how uncertain the area is, and says nothing if all of it ties.
    is_tied = not (np.ptp(score[is_case]) and np.ptp(score[is_control]))
    se = math.nan if is_tied else math.sqrt(len(months) * influences.var(ddof=1))
    reach = stdtrit(min(is_case.sum(), is_control.sum()) - 1, 0.975)
    return Area(auc, se, reach, weights, is_control)


def time_roc(request: CohortRequest) -> Columns:
    variable, own = (
        find_variable(request, request["variable"], gene_first=True),
        request.cached(outcomes),
    )
    is_known = ~np.isnan(own.months + variable.modelled)
    own, x, parts = Outcomes(*(column[is_known] for column in own)), variable.modelled[is_known], []
    batch_names, batch_codes = request.cached(batch_strata)
    if batch_names and len(x):
        batches = np.unique(batch_codes[is_known], return_inverse=True)[1]
        x = x + x.mean() - (np.bincount(batches, x) / np.bincount(batches))[batches]
    values, ranks = np.unique(-x, return_inverse=True)
    for time in times_of(request, own) or _USUAL_TIMES[:1]:
        if not len(x) or math.isnan((area := area_at(time, own, x)).auc):
            raise request.lacks(f"fewer than 2 events by {time:g} months, or 2 patients past them.")
        margin, controls = area.reach * area.se, area.is_control.sum()
        called = (np.r_[0, np.bincount(ranks, w).cumsum()] for w in (area.weights, area.is_control))
        columns = {"threshold": np.r_[np.nan, -values], "sensitivity": next(called).clip(max=1)}
        columns["specificity"] = 1 - next(called) / controls
        same: Columns = {"months": time, "auc": area.auc, "se": area.se}
        same |= {
            "lower": np.maximum(area.auc - margin, 0),
            "upper": np.minimum(area.auc + margin, 1),
        }
        same |= {"n_control": controls, "n_target": np.count_nonzero(area.weights)}
        parts.append(columns | {name: np.full(len(values) + 1, own) for name, own in same.items()})
    table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    count = len(table["auc"])
    return table | {
        "variable": [variable.name] * count,
        "endpoint": [endpoint_of(request)] * count,
        "adjusted_for": [", ".join(batch_names) or None] * count,
    }
