"""Kaplan-Meier curves, as R's `survfit`."""

import numpy as np

from comi_sql.numerics.arrays import Floats, Records, record
from comi_sql.numerics.tails import Z_95

STEP = record("time", "at_risk", "events", "censored", "survival", "std_error", "lower", "upper")


def curve(times: Floats, events: Floats) -> Records:
    """A step for time 0 and for each later time; none without patients.

    S is the product of 1 - d / n. Greenwood's sum G of d / (n (n - d)) gives the standard error
    S sqrt(G), and the 95% log-log interval S^exp(+-1.96 sqrt(G) / ln S).
    """
    if not len(times):
        return np.empty(0, STEP)
    moments, which = np.unique(np.append(times, 0), return_inverse=True)
    leaving, d = (np.bincount(which[:-1], own, len(moments)) for own in (None, events))
    n = np.cumsum(leaving[::-1])[::-1]
    survival, steps = np.cumprod(1 - d / n), np.empty(len(moments), STEP)
    with np.errstate(divide="ignore", invalid="ignore"):
        root = np.sqrt(np.cumsum(d / (n * (n - d))))
        margin = np.where(survival < 1, Z_95 * root / np.log(survival), 0)
        steps["std_error"] = survival * root
        steps["lower"], steps["upper"] = survival ** np.exp(-margin), survival ** np.exp(margin)
    steps["time"], steps["at_risk"], steps["survival"] = moments, n, survival
    steps["events"], steps["censored"] = d, leaving - d
    return steps


def median(steps: Records, of: str = "survival") -> float:
    """Where the curve or a bound first reaches a half; if it rests there, midway to its fall."""
    at, below = (steps["time"][steps[of] < 0.5 + slack] for slack in (1e-9, -1e-9))
    return float((at[0] + (below if len(below) else at)[0]) / 2) if len(at) else np.nan
