"""The test of proportional hazards, as R's `cox.zph`: Grambsch and Therneau, Biometrika 1994."""

import math
from collections.abc import Sequence

import numpy as np

from comi_sql.numerics.arrays import Flags, Floats
from comi_sql.numerics.tails import chi2_p

from ..survival.curves import kaplan_meier_steps
from . import model
from .risk_sets import RiskSets


def proportional_hazards_p_values(
    follow_up: Floats, terms: Floats, fit: model.Fit, term_sets: Sequence[Flags]
) -> list[float]:
    """For each set of terms, the p of the score test that their coefficients change with time.

    Time is on the Kaplan-Meier scale, and unbounded terms are held fixed. With g the centred time
    of each event, the score is the sum of g times the Schoenfeld residuals. Its variance is
    I_2 - I_1 I_0^-1 I_1, where I_k is the information with each event weighted by g^k.
    """
    risk_sets = RiskSets(follow_up)
    time, event, _ = follow_up[risk_sets.order].T
    steps = kaplan_meier_steps(time, event)
    survival_before = np.append(1, steps["survival"])
    g = survival_before[np.searchsorted(steps["time"], time[risk_sets.event_index])]
    g -= g.mean()

    is_bounded = ~np.isnan(fit.beta)
    z, _ = model.standardised(terms[risk_sets.order][:, is_bounded])
    linear_predictor = fit.linear_predictor[risk_sets.order]
    plain, mixed, timed = (
        model.derivatives(risk_sets, z, linear_predictor, g**power) for power in range(3)
    )
    score = g @ plain.schoenfeld_residuals
    explained = mixed.information @ np.linalg.pinv(plain.information) @ mixed.information
    variance = timed.information - explained
    return [_score_test(score, variance, is_in_set[is_bounded]) for is_in_set in term_sets]


def _score_test(score: Floats, variance: Floats, is_tested: Flags) -> float:
    if not is_tested.any():
        return math.nan
    score = score[is_tested]
    variance = variance[np.ix_(is_tested, is_tested)]
    df = int(np.linalg.matrix_rank(variance, tol=1e-9))
    if df == 0:
        return math.nan
    return chi2_p(float(score @ np.linalg.pinv(variance) @ score), df)
