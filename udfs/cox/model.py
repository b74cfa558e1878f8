"""One Cox model in full: every term, and its test of proportional hazards.

Patients come by stratum, then by falling time, with a time's events last. Ties are Efron's.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from comi_sql.numerics.arrays import Flags, Floats, Ints, Records, blank, record
from comi_sql.numerics.tails import chi2_p, ratios

from ..survival.curves import curve

ESTIMATES = ("beta", "se", "hazard_ratio", "hr_lower", "hr_upper", "p_value")
TERM = record(*ESTIMATES)

# Too slight to move an estimate, but it ends the search when a level has no events. Such a term is
# then known by its standard error, in SDs of the term.
_RIDGE, _UNBOUNDED_SE = 1e-9, 20
_MAX_ITERATIONS, _CONVERGED = 200, 1e-14


class Fit(NamedTuple):
    """A record for each term; whether the others leave it anything to explain; each patient's log
    hazard; and the log likelihood."""

    terms: Records
    is_identified: Flags
    linear: Floats
    likelihood: float


class RiskSets(NamedTuple):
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


def fit(patients: Floats, terms: Floats, ridge: float = _RIDGE) -> Fit:
    """`patients` has a time, an event and a stratum in each row, and some event. `ridge` is the
    penalty for each patient, on the standardised terms."""
    (z, scale), risk, count = _standardised(terms), risk_sets(*patients.T), terms.shape[1]

    beta, best, step = np.zeros(count), -np.inf, np.zeros(count)
    for iteration in range(_MAX_ITERATIONS):
        likelihood, residuals, information = _derivatives(risk, z, z @ beta)
        likelihood -= ridge * len(z) * float(beta @ beta) / 2
        information += ridge * len(z) * np.eye(count)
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

    out, error = blank(count, TERM), np.sqrt(np.diag(variance))
    is_bounded = error <= _UNBOUNDED_SE
    b, se = (np.where(is_bounded, own / scale, np.nan) for own in (beta, error))
    out["beta"], out["se"], out["p_value"] = b, se, list(map(two_sided, b / se))
    for name, column in ratios(b, se).items():
        out[name] = column
    return Fit(out, is_identified, (z * beta).sum(axis=1), best)


def proportional_hazards(
    patients: Floats, terms: Floats, found: Fit, sets: Sequence[Flags]
) -> list[float]:
    """For each set of terms, the p of the score test that their coefficients change with
    Kaplan-Meier time: Grambsch and Therneau, Biometrika 1994. Unbounded terms are held fixed."""
    (time, event, _), risk = patients.T, risk_sets(*patients.T)
    steps, is_bounded = curve(time, event), ~np.isnan(found.terms["beta"])
    g = np.append(1, steps["survival"])[np.searchsorted(steps["time"], time[risk.patients])]
    g, z = g - g.mean(), _standardised(terms[:, is_bounded])[0]
    plain, mixed, timed = (_derivatives(risk, z, found.linear, g**power) for power in range(3))
    score, variance = g @ plain[1], timed[2] - mixed[2] @ np.linalg.pinv(plain[2]) @ mixed[2]
    p = []
    for own in (is_in[is_bounded] for is_in in sets):
        part = variance[np.ix_(own, own)]
        df = int(np.linalg.matrix_rank(part, tol=1e-9)) if own.any() else 0
        chi2 = score[own] @ np.linalg.pinv(part) @ score[own] if df else math.nan
        p.append(chi2_p(float(chi2), df) if df else math.nan)
    return p


def two_sided(deviate: float) -> float:
    return math.erfc(abs(deviate) / math.sqrt(2))


def _standardised(terms: Floats) -> tuple[Floats, Floats]:
    scale = np.where(np.ptp(terms, axis=0) > 0, terms.std(axis=0, ddof=1), np.inf)
    return (terms - terms.mean(axis=0)) / scale, scale


def risk_sets(time: Floats, event: Floats, stratum: Floats) -> RiskSets:
    patients, is_new = np.flatnonzero(event), np.diff(stratum) != 0
    ends = np.flatnonzero(np.append(is_new | (np.diff(time) != 0), True))
    last = ends[np.searchsorted(ends, patients)]
    first = patients[np.searchsorted(last, last)]
    shares = (patients - first) / (last - first + 1)
    return RiskSets(patients, first, last, shares, np.flatnonzero(is_new) + 1)


def _derivatives(
    risk: RiskSets, z: Floats, linear: Floats, counts: Floats | float = 1.0
) -> tuple[float, Floats, Floats]:
    """The log likelihood, each event's terms less their risk set's mean, and the information, in
    which each event has its `counts`."""
    weights = np.exp(np.maximum(linear - linear.max(), -700))[:, np.newaxis]
    sums = risk.sums(np.hstack([weights, weights * z]))
    means = sums[:, 1:] / sums[:, :1]
    hazards = risk.hazards(counts / sums[:, 0], len(z))[:, np.newaxis]
    information = (weights * hazards * z).T @ z - counts * means.T @ means
    likelihood = np.log(weights[risk.patients, 0] / sums[:, 0]).sum()
    return float(likelihood), z[risk.patients] - means, information
