"""The likelihoods that the elastic net maximises, for several fits at once.

Arrays are fits by samples, and `is_seen` is 1 for a sample that a fit is trained on, and else 0.
"""

from typing import Protocol

import numpy as np

from comi_sql.numerics.arrays import Floats

from ..cox.risk_sets import RiskSets


class Likelihood(Protocol):
    def log_likelihood(self, linear_predictor: Floats, is_seen: Floats) -> Floats:
        """The log likelihood of each fit."""

    def derivatives(self, linear_predictor: Floats, is_seen: Floats) -> tuple[Floats, Floats]:
        """The log likelihood's slope in each sample's predictor, and its curvature or a bound."""


class Cox:
    """Cox's partial likelihood with Breslow's rule for ties, as Simon et al., JSS 2011.

    The samples may come in any order.
    """

    def __init__(self, months: Floats, events: Floats) -> None:
        risk_sets = RiskSets(np.column_stack([months, events, np.zeros(len(months))]))
        self._events = events
        self._order = risk_sets.order
        self._risk_set_ends = risk_sets.last_tied
        self._sample_of_event = risk_sets.order[risk_sets.event_index]
        # For each sample, the first of the sorted events whose risk set holds it.
        self._first_event = np.searchsorted(risk_sets.last_tied, np.argsort(risk_sets.order))

    def log_likelihood(self, linear_predictor: Floats, is_seen: Floats) -> Floats:
        hazards, risk_set_sums = self._hazards(linear_predictor, is_seen)
        shares = hazards[:, self._sample_of_event] / risk_set_sums
        shares = np.where(is_seen[:, self._sample_of_event] > 0, shares, 1)
        return np.asarray(np.log(shares).sum(axis=1))

    def derivatives(self, linear_predictor: Floats, is_seen: Floats) -> tuple[Floats, Floats]:
        hazards, risk_set_sums = self._hazards(linear_predictor, is_seen)
        increments = is_seen[:, self._sample_of_event] / risk_set_sums
        # Breslow's cumulative baseline hazard at each event, and then 0 for before the earliest.
        baseline = np.zeros((len(increments), increments.shape[1] + 1))
        baseline[:, -2::-1] = increments[:, ::-1].cumsum(axis=1)
        expected_events = hazards * baseline[:, self._first_event]
        return is_seen * self._events - expected_events, expected_events

    def _hazards(self, linear_predictor: Floats, is_seen: Floats) -> tuple[Floats, Floats]:
        """The seen samples' relative hazards, and their sum over each event's risk set."""
        log_hazards = linear_predictor - linear_predictor.max(axis=1, keepdims=True)
        hazards = is_seen * np.exp(np.maximum(log_hazards, -300))
        running = hazards.take(self._order, axis=1).cumsum(axis=1)
        return hazards, np.maximum(running[:, self._risk_set_ends], 1e-200)


class Logistic:
    """The binomial likelihood of targets that are 0 or 1."""

    def __init__(self, targets: Floats) -> None:
        self._targets = targets

    def log_likelihood(self, linear_predictor: Floats, is_seen: Floats) -> Floats:
        by_sample = self._targets * linear_predictor - np.logaddexp(0, linear_predictor)
        return np.asarray((is_seen * by_sample).sum(axis=1))

    def derivatives(self, linear_predictor: Floats, is_seen: Floats) -> tuple[Floats, Floats]:
        probabilities = (1 + np.tanh(linear_predictor / 2)) / 2
        slopes = is_seen * (self._targets - probabilities)
        curvatures = is_seen * (probabilities * (1 - probabilities) + 1e-6)
        return slopes, curvatures
