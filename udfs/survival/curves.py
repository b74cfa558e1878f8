"""Kaplan-Meier curves, as R's `survfit`."""

import numpy as np

from comi_sql.numerics.arrays import Floats, Records, record
from comi_sql.numerics.tails import Z_95

STEP = record("time", "at_risk", "events", "censored", "survival", "std_error", "lower", "upper")


def kaplan_meier_steps(times: Floats, events: Floats) -> Records:
    """A `STEP` for time 0 and for each later time; none without patients.

    With d events among n at risk, S is the product of 1 - d / n. Greenwood's sum G of
    d / (n (n - d)) gives the standard error S sqrt(G), and the 95% log-log interval
    S^exp(+-1.96 sqrt(G) / ln S).
    """
    if not len(times):
        return np.empty(0, STEP)
    step_times, step_index = np.unique(np.append(times, 0), return_inverse=True)
    step_of_patient = step_index[:-1]
    n_leaving = np.bincount(step_of_patient, minlength=len(step_times))
    d = np.bincount(step_of_patient, events, len(step_times))
    n = np.cumsum(n_leaving[::-1])[::-1]
    survival = np.cumprod(1 - d / n)

    steps = np.empty(len(step_times), STEP)
    steps["time"] = step_times
    steps["at_risk"] = n
    steps["events"] = d
    steps["censored"] = n_leaving - d
    steps["survival"] = survival
    with np.errstate(divide="ignore", invalid="ignore"):
        root_of_greenwood = np.sqrt(np.cumsum(d / (n * (n - d))))
        margin = np.where(survival < 1, Z_95 * root_of_greenwood / np.log(survival), 0)
        steps["std_error"] = survival * root_of_greenwood
        steps["lower"] = survival ** np.exp(-margin)
        steps["upper"] = survival ** np.exp(margin)
    return steps


def median_survival(steps: Records, field: str = "survival") -> float:
    """The time at which a curve, or its `lower` or `upper` bound, first reaches a half.

    If it rests at just a half, the time is midway to its next fall. NaN if it stays above.
    """
    reaching_half = steps["time"][steps[field] < 0.5 + 1e-9]
    under_half = steps["time"][steps[field] < 0.5 - 1e-9]
    if not len(reaching_half):
        return np.nan
    if not len(under_half):
        return float(reaching_half[0])
    return float((reaching_half[0] + under_half[0]) / 2)
