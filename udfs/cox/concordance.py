"""Harrell's C: of the pairs whose order is known, the share where the higher score is first."""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints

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
        return float(self.concordances(score[np.newaxis])[0])

    def concordances(self, scores: Floats) -> Floats:
        """That of each row."""
        return np.asarray(self._wins(self._ranks(scores)).sum(axis=1) / (self.count or math.nan))

    def influences(self, score: Floats) -> Floats:
        """Each patient's on C. Their squares sum to its variance: the infinitesimal jackknife."""
        ranks, places = self._ranks(score[np.newaxis]), np.arange(len(score))
        (wins,) = self._wins(ranks)
        c = wins.sum() / max(self.count, 1)
        # The events that a patient outlived are a stretch of the events too.
        first, last = (np.searchsorted(own, places, "right") for own in (self._ends, self._starts))
        excess = (last - first) * (1 - c) - _below(ranks[:, self._events], first, last, ranks)[0]
        excess[self._events] += wins - c * (self._ends - self._starts)
        return np.asarray(excess[np.argsort(self._order)] / (self.count or math.nan))

    def _ranks(self, scores: Floats) -> Ints:
        return np.array([np.unique(row[self._order], return_inverse=True)[1] for row in scores])

    def _wins(self, ranks: Ints) -> Floats:
        return _below(ranks, self._starts, self._ends, ranks[:, self._events])


def _below(ranks: Ints, starts: Ints, ends: Ints, limits: Ints) -> Floats:
    """In each row, how many of each `ranks[start:end]` are under its limit. A tie is a half.

    A stretch from 0 is made of blocks whose sizes are the powers of two in its length.
    """
    (rows, size), stride = ranks.shape, max(ranks.max(initial=0), limits.max(initial=0)) + 1
    firsts = np.arange(rows)[:, np.newaxis] * size
    ends, limits = np.r_[starts, ends], np.tile(limits, 2)
    totals = np.zeros(limits.shape)
    for power in range(int(ends.max(initial=0)).bit_length()):
        has = (ends >> power) & 1 == 1
        keys = np.sort((firsts + (np.arange(size) >> power)) * stride + ranks).ravel()
        blocks = (ends[has] >> power) - 1
        wanted = (firsts + blocks) * stride + limits[:, has]
        places = np.searchsorted(keys, wanted) + np.searchsorted(keys, wanted, "right")
        totals[:, has] += places / 2 - firsts - (blocks << power)
    return totals[:, len(starts) :] - totals[:, : len(starts)]
