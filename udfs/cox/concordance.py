"""Harrell's concordance, C: how often the patient with the higher score has the event first."""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints

from .risk_sets import RiskSets


class ComparablePairs:
    """The pairs of patients, within a stratum, of whom one is known to have had the event first.

    `follow_up` is patients by (time, event, stratum), in any order, and scores follow that order.
    """

    def __init__(self, follow_up: Floats) -> None:
        self._risk_sets = risk_sets = RiskSets(follow_up)
        # Among the sorted patients, those who outlived an event run from the start of its stratum
        # up to its first tie.
        stratum_of_event = np.searchsorted(risk_sets.stratum_starts, risk_sets.first_tied, "right")
        self._starts = np.append(0, risk_sets.stratum_starts)[stratum_of_event]
        self._ends = risk_sets.first_tied
        self.count = int((self._ends - self._starts).sum())

    def concordance(self, score: Floats) -> float:
        """Harrell's C of one score for each patient. A tie in the score counts as a half."""
        return float(self.concordances(score[np.newaxis])[0])

    def concordances(self, scores: Floats) -> Floats:
        """Harrell's C of each row of scores (signatures by patients)."""
        concordant = self._concordant_by_event(self._ranks(scores))
        return np.asarray(concordant.sum(axis=1) / (self.count or math.nan))

    def influences(self, score: Floats) -> Floats:
        """Each patient's influence on C (the infinitesimal jackknife).

        Their squares sum to the variance of C.
        """
        events = self._risk_sets.event_index
        ranks = self._ranks(score[np.newaxis])
        (concordant,) = self._concordant_by_event(ranks)
        c = concordant.sum() / max(self.count, 1)

        # The events that a patient outlived are a stretch of the sorted events.
        patients = np.arange(len(score))
        first_outlived = np.searchsorted(self._ends, patients, "right")
        end_outlived = np.searchsorted(self._starts, patients, "right")
        (discordant,) = _count_below(ranks[:, events], first_outlived, end_outlived, ranks)
        excess = (end_outlived - first_outlived) * (1 - c) - discordant
        excess[events] += concordant - c * (self._ends - self._starts)
        return self._risk_sets.unsorted(excess / (self.count or math.nan))

    def _ranks(self, scores: Floats) -> Ints:
        """Each row's dense ranks from 0, for the sorted patients."""
        order = self._risk_sets.order
        return np.array([np.unique(row[order], return_inverse=True)[1] for row in scores])

    def _concordant_by_event(self, ranks: Ints) -> Floats:
        """Rows by events: how many of the patients who outlived the event have a lower score."""
        return _count_below(ranks, self._starts, self._ends, ranks[:, self._risk_sets.event_index])


def _count_below(ranks: Ints, starts: Ints, ends: Ints, limits: Ints) -> Floats:
    """For each row and each j, how many of `ranks[row, starts[j]:ends[j]]` are under
    `limits[row, j]`. A tie counts as a half.

    That is the count in the prefix up to the end, less the count in the prefix up to the start. A
    prefix is made of blocks whose sizes are the powers of two in its length, and each block is
    sorted once and then searched.
    """
    n_rows, n_columns = ranks.shape
    stride = max(ranks.max(initial=0), limits.max(initial=0)) + 1
    row_starts = np.arange(n_rows)[:, np.newaxis] * n_columns
    lengths = np.r_[starts, ends]
    limits = np.tile(limits, 2)
    counts = np.zeros(limits.shape)
    for power in range(int(lengths.max(initial=0)).bit_length()):
        # The keys sort by row, then by block, then by rank.
        keys = np.sort((row_starts + (np.arange(n_columns) >> power)) * stride + ranks).ravel()
        has_block = (lengths >> power) & 1 == 1
        blocks = (lengths[has_block] >> power) - 1
        wanted = (row_starts + blocks) * stride + limits[:, has_block]
        midpoints = (np.searchsorted(keys, wanted) + np.searchsorted(keys, wanted, "right")) / 2
        counts[:, has_block] += midpoints - row_starts - (blocks << power)
    return counts[:, len(starts) :] - counts[:, : len(starts)]
