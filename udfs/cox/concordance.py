"""Harrell's C: of the pairs whose order is known, the share where the higher score is first."""

import math

import numpy as np

from ..core.arrays import Floats, Ints
from .model import risk_sets


class Pairs:
    """The pairs of one stratum's patients of whom one is known to have had the event first."""

    def __init__(self, time: Floats, event: Floats, stratum: Floats) -> None:
        self._order = np.lexsort((event, -time, stratum))
        risk = risk_sets(*(own[self._order] for own in (time, event, stratum)))
        # An event's partners stand before its ties, back to the start of its stratum.
        self._events, self._ends = risk.patients, risk.first
        self._starts = np.append(0, risk.starts)[np.searchsorted(risk.starts, risk.first, "right")]
        self.count = int((self._ends - self._starts).sum())

    def concordance(self, score: Floats) -> float:
        return self._wins(self._ranks(score)).sum() / self.count if self.count else math.nan

    def influences(self, score: Floats) -> Floats:
        """Each patient's on C. Their squares sum to its variance: the infinitesimal jackknife."""
        ranks, places = self._ranks(score), np.arange(len(score))
        wins = self._wins(ranks)
        c = wins.sum() / max(self.count, 1)
        # The events that a patient outlived are a stretch of the events too.
        first, last = (np.searchsorted(own, places, "right") for own in (self._ends, self._starts))
        excess = (last - first) * (1 - c) - _below(ranks[self._events], first, last, ranks)
        excess[self._events] += wins - c * (self._ends - self._starts)
        return np.asarray(excess[np.argsort(self._order)] / (self.count or math.nan))

    def _ranks(self, score: Floats) -> Ints:
        return np.unique(score[self._order], return_inverse=True)[1]

    def _wins(self, ranks: Ints) -> Floats:
        return _below(ranks, self._starts, self._ends, ranks[self._events])


def _below(ranks: Ints, starts: Ints, ends: Ints, limits: Ints) -> Floats:
    """How many of each `ranks[start:end]` are under its limit. A tie is a half.

    A stretch from 0 is made of blocks whose sizes are the powers of two in its length.
    """
    stride = max(ranks.max(initial=0), limits.max(initial=0)) + 1
    ends, limits, totals = np.r_[starts, ends], np.tile(limits, 2), np.zeros(2 * len(limits))
    for power in range(int(ends.max(initial=0)).bit_length()):
        has = (ends >> power) & 1 == 1
        keys = np.sort((np.arange(len(ranks)) >> power) * stride + ranks)
        blocks = (ends[has] >> power) - 1
        wanted = blocks * stride + limits[has]
        places = np.searchsorted(keys, wanted) + np.searchsorted(keys, wanted, "right")
        totals[has] += places / 2 - (blocks << power)
    return totals[len(starts) :] - totals[: len(starts)]
