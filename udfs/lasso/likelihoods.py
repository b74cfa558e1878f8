"""The likelihoods that the elastic net maximises, for several fits at once.

Arrays are fits by samples, and `counts` is 1 for a sample that a fit sees, and else 0.
"""

from typing import Protocol

import numpy as np

from comi_sql.numerics.arrays import Floats

from ..cox.model import risk_sets


class Likelihood(Protocol):
    def of(self, linear: Floats, counts: Floats) -> Floats:
        """Each fit's log likelihood."""

    def derivatives(self, linear: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """Its slope in each sample's predictor, and its curvature or a bound of that."""


class Cox:
    """With Breslow's rule for ties, as Simon et al., JSS 2011. The samples come by falling time,
    with a time's events last."""

    def __init__(self, months: Floats, events: Floats) -> None:
        self._risk, self._events = risk_sets(months, events, np.zeros(len(months))), events
        # For each sample, the first event whose risk set holds it.
        self._first = np.searchsorted(self._risk.last, np.arange(len(months)))

    def of(self, linear: Floats, counts: Floats) -> Floats:
        weights, sums, counted = self._sums(linear, counts)
        shares = np.where(counted > 0, weights[:, self._risk.patients] / sums, 1)
        return np.asarray(np.log(shares).sum(axis=1))

    def derivatives(self, linear: Floats, counts: Floats) -> tuple[Floats, Floats]:
        weights, sums, counted = self._sums(linear, counts)
        hazards = np.zeros((len(sums), sums.shape[1] + 1))
        hazards[:, -2::-1] = (counted / sums)[:, ::-1].cumsum(axis=1)
        expected = weights * hazards[:, self._first]
        return counts * self._events - expected, expected

    def _sums(self, linear: Floats, counts: Floats) -> tuple[Floats, Floats, Floats]:
        weights = counts * np.exp(np.maximum(linear - linear.max(axis=1, keepdims=True), -300))
        sums = np.maximum(weights.cumsum(axis=1)[:, self._risk.last], 1e-200)
        return weights, sums, counts[:, self._risk.patients]


class Logistic:
    def __init__(self, targets: Floats) -> None:
        self._targets = targets

    def of(self, linear: Floats, counts: Floats) -> Floats:
        return np.asarray((counts * (self._targets * linear - np.logaddexp(0, linear))).sum(axis=1))

    def derivatives(self, linear: Floats, counts: Floats) -> tuple[Floats, Floats]:
        chances = (1 + np.tanh(linear / 2)) / 2
        return counts * (self._targets - chances), counts * (chances * (1 - chances) + 1e-6)
