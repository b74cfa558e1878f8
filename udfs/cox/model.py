"""One Cox model in full: every term, its test of proportional hazards, and the concordance.

Patients come by stratum, then by falling time, with a time's events last. Ties are Efron's.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import Flags, Floats, Ints, Records, blank, record
from ..core.tails import Z_95
from ..survival.curves import curve

ESTIMATES = ("beta", "se", "hazard_ratio", "hr_lower", "hr_upper", "p_value")
TERM = record(*ESTIMATES, "ph_p_value", "concordance")

# Too slight to move an estimate, but it ends the search when a level has no events. Such a term is
# then known by its standard error, in SDs of the term.
_RIDGE, _UNBOUNDED_SE = 1e-9, 20
_MAX_ITERATIONS, _CONVERGED = 200, 1e-14


class _RiskSets(NamedTuple):
    """For each event: its patient; the last patient of its risk set, and the first and the last of
    its time's events; and its share of those. `starts` are where the strata after the first begin.
    """

    patients: Ints
    first: Ints
    last: Ints
    shares: Floats
    starts: Ints

    def sums(self, x: Floats) -> Floats:
        """The sum of x over each event's risk set, less Efron's share of its ties."""
        running = np.concatenate([own.cumsum(axis=0) for own in np.split(x, self.starts)])
        tied = running[self.last] - running[self.first] + x[self.first]
        return np.asarray(running[self.last] - self.shares[:, np.newaxis] * tied)

    def hazards(self, inverses: Floats, n: int) -> Floats:
        """For each patient, the sum of `inverses` over the risk sets, as far as they hold it."""
        ending = np.bincount(self.last, inverses, n)
        total = np.concatenate([own[::-1].cumsum()[::-1] for own in np.split(ending, self.starts)])
        total[self.patients] -= np.bincount(self.last, self.shares * inverses, n)[self.last]
        return total


def fit(patients: Floats, terms: Floats, ridge: float = _RIDGE) -> tuple[Records, Flags]:
    """A record for each column of `terms`, and whether the others leave it anything to explain.

    `patients` has a time, an event and a stratum in each row, and some event. `ridge` is the
    penalty for each patient, on the standardised terms.
    """
    time, event, stratum = patients.T
    sd = terms.std(axis=0, ddof=1)
    scale = np.where(np.ptp(terms, axis=0) > 0, sd, np.inf)
    z, risk = (terms - terms.mean(axis=0)) / scale, _risk_sets(time, event, stratum)

    beta, best, step = np.zeros(len(sd)), -np.inf, np.zeros(len(sd))
    for iteration in range(_MAX_ITERATIONS):
        likelihood, residuals, information = _derivatives(risk, z, beta, ridge * len(z))
        if not likelihood >= best - 1e-10 * abs(best):
            step /= 2
            beta -= step
            continue
        best, variance = likelihood, np.asarray(np.linalg.inv(information), float)
        if iteration == 0:
            is_identified = np.diag(variance) < _UNBOUNDED_SE**2
        score = residuals.sum(axis=0) - ridge * len(z) * beta
        step = variance @ score
        if score @ step < _CONVERGED:
            break
        beta += step

    out, error = blank(len(sd), TERM), np.sqrt(np.diag(variance))
    is_bounded = error <= _UNBOUNDED_SE
    b, se = (np.where(is_bounded, own / scale, np.nan) for own in (beta, error))
    out["beta"], out["se"], out["p_value"] = b, se, _two_sided(b / se)
    with np.errstate(over="ignore"):
        out["hazard_ratio"], out["hr_lower"], out["hr_upper"] = np.exp(
            [b, b - Z_95 * se, b + Z_95 * se]
        )
    trends = _trends(time, event, risk, residuals, variance)
    out["ph_p_value"] = _two_sided(np.where(is_bounded, trends, np.nan))
    out["concordance"] = concordance(time, event, (z * beta).sum(axis=1), stratum)
    return out, is_identified


def concordance(time: Floats, event: Floats, score: Floats, stratum: Floats | None = None) -> float:
    """Harrell's C: of the pairs whose order is known, the share where the higher score is first."""
    stratum = np.zeros(len(time)) if stratum is None else stratum
    order = np.lexsort((event, -time, stratum))
    risk = _risk_sets(time[order], event[order], stratum[order])
    ranks = np.unique(score[order], return_inverse=True)[1]
    # An event's partners stand before its ties, back to the start of its stratum.
    starts = np.append(0, risk.starts)[np.searchsorted(risk.starts, risk.first, "right")]
    wins = _below(ranks, risk.first, ranks[risk.patients]) - _below(
        ranks, starts, ranks[risk.patients]
    )
    pairs = (risk.first - starts).sum()
    return float(wins / pairs) if pairs else math.nan


def _below(ranks: Ints, ends: Ints, limits: Ints) -> float:
    """How many of `ranks[:end]` are under the limit, summed over ends and limits. A tie is a half.

    Such a stretch is made of blocks whose sizes are the powers of two in its length.
    """
    n, total = len(ranks), 0.0
    for power in range(int(ends.max(initial=0)).bit_length()):
        has = (ends >> power) & 1 == 1
        keys, blocks = np.sort((np.arange(n) >> power) * n + ranks), (ends[has] >> power) - 1
        wanted = blocks * n + limits[has]
        places = np.searchsorted(keys, wanted) + np.searchsorted(keys, wanted, "right")
        total += float((places / 2 - (blocks << power)).sum())
    return total


def _risk_sets(time: Floats, event: Floats, stratum: Floats) -> _RiskSets:
    patients, is_new = np.flatnonzero(event), np.diff(stratum) != 0
    ends = np.flatnonzero(np.append(is_new | (np.diff(time) != 0), True))
    last = ends[np.searchsorted(ends, patients)]
    first = patients[np.searchsorted(last, last)]
    shares = (patients - first) / (last - first + 1)
    return _RiskSets(patients, first, last, shares, np.flatnonzero(is_new) + 1)


def _derivatives(
    risk: _RiskSets, z: Floats, beta: Floats, ridge: float
) -> tuple[float, Floats, Floats]:
    """The log likelihood, each event's terms less their risk set's mean, and the information."""
    linear = z @ beta
    weights = np.exp(np.maximum(linear - linear.max(), -700))[:, np.newaxis]
    sums = risk.sums(np.hstack([weights, weights * z]))
    means = sums[:, 1:] / sums[:, :1]
    hazards = risk.hazards(1 / sums[:, 0], len(z))[:, np.newaxis]
    information = (weights * hazards * z).T @ z - means.T @ means + ridge * np.eye(len(beta))
    likelihood = np.log(weights[risk.patients, 0] / sums[:, 0]).sum() - ridge * beta @ beta / 2
    return float(likelihood), z[risk.patients] - means, information


def _trends(
    time: Floats, event: Floats, risk: _RiskSets, residuals: Floats, variance: Floats
) -> Floats:
    """Each term's scaled Schoenfeld residuals against Kaplan-Meier time, as a normal deviate.

    Grambsch and Therneau, Biometrika 1994, with one variance for all events.
    """
    steps = curve(time, event)
    g = steps["survival"][np.searchsorted(steps["time"], time[risk.patients])]
    g = g - g.mean()
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(g @ residuals @ variance * np.sqrt(len(g) / np.diag(variance) / (g @ g)))


def _two_sided(deviates: Floats) -> list[float]:
    return [math.erfc(abs(z) / math.sqrt(2)) for z in deviates]
