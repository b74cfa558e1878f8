"""One Cox model of any terms, in NumPy, with Efron's rule for ties.

`follow_up` is patients by (time, event, stratum), and `terms` is the model matrix, patients by
terms. The patients may come in any order.
"""

import math
from typing import NamedTuple

import numpy as np

from comi_sql.numerics.arrays import Flags, Floats

from .risk_sets import RiskSets
from .unbounded import is_bounded

# Too slight to move an estimate, but it ends the search when a coefficient is unbounded.
_RIDGE = 1e-9
_MAX_ITERATIONS = 200
_CONVERGED = 1e-14


class Fit(NamedTuple):
    """A fitted Cox model.

    beta, se: Each term's log hazard ratio and its standard error. NaN where it is unbounded.
    is_identified: For each term, whether the other terms leave it anything to explain.
    linear_predictor: Each patient's log relative hazard, in the order in which they were given.
    """

    beta: Floats
    se: Floats
    is_identified: Flags
    linear_predictor: Floats
    log_likelihood: float


class Derivatives(NamedTuple):
    """`schoenfeld_residuals` is events by terms, and its columns sum to the score."""

    log_likelihood: float
    schoenfeld_residuals: Floats
    information: Floats


def fit(follow_up: Floats, terms: Floats, ridge: float = _RIDGE) -> Fit:
    """Maximise the partial likelihood by Newton's method with step halving.

    There must be an event. `ridge` is the penalty per patient, on the standardised terms.
    """
    risk_sets = RiskSets(follow_up)
    z, sds = standardised(terms[risk_sets.order])
    n_patients, n_terms = z.shape
    penalty = ridge * n_patients

    beta = np.zeros(n_terms)
    step = np.zeros(n_terms)
    best = -np.inf
    for iteration in range(_MAX_ITERATIONS):
        log_likelihood, residuals, information = derivatives(risk_sets, z, z @ beta)
        log_likelihood -= penalty * float(beta @ beta) / 2
        if not log_likelihood >= best - 1e-10 * abs(best):
            step /= 2
            beta -= step
            continue
        best = log_likelihood
        covariance = np.asarray(np.linalg.inv(information + penalty * np.eye(n_terms)), float)
        if iteration == 0:
            with np.errstate(invalid="ignore"):
                is_identified = is_bounded(np.sqrt(np.diag(covariance)))
        score = residuals.sum(axis=0) - penalty * beta
        step = covariance @ score
        if score @ step < _CONVERGED:
            break
        beta += step

    se = np.sqrt(np.diag(covariance))
    return Fit(
        beta=np.where(is_bounded(se), beta / sds, np.nan),
        se=np.where(is_bounded(se), se / sds, np.nan),
        is_identified=is_identified,
        linear_predictor=risk_sets.unsorted((z * beta).sum(axis=1)),
        log_likelihood=best,
    )


def wald_p_value(z: float) -> float:
    """The two-sided p of a standard normal deviate."""
    return math.erfc(abs(z) / math.sqrt(2))


def standardised(terms: Floats) -> tuple[Floats, Floats]:
    """The columns with mean 0 and SD 1, and their SDs. A constant gets zeros and an infinite SD."""
    sds = np.where(np.ptp(terms, axis=0) > 0, terms.std(axis=0, ddof=1), np.inf)
    return (terms - terms.mean(axis=0)) / sds, sds


def derivatives(
    risk_sets: RiskSets, z: Floats, linear_predictor: Floats, event_weights: Floats | float = 1.0
) -> Derivatives:
    """The log partial likelihood and its derivatives, for patients in `risk_sets.order`.

    `event_weights` weighs each event's part of the information.
    """
    hazards = np.exp(np.maximum(linear_predictor - linear_predictor.max(), -700))[:, np.newaxis]
    sums = risk_sets.sums(np.hstack([hazards, hazards * z]))
    totals = sums[:, 0]
    means = sums[:, 1:] / sums[:, :1]
    expected = hazards * risk_sets.cumulative_hazards(event_weights / totals)[:, np.newaxis]
    return Derivatives(
        log_likelihood=float(np.log(hazards[risk_sets.event_index, 0] / totals).sum()),
        schoenfeld_residuals=z[risk_sets.event_index] - means,
        information=(expected * z).T @ z - event_weights * means.T @ means,
    )
