"""The risk sets of a Cox model: at each event, the patients of its stratum who are still followed.

`follow_up` is always patients by (time, event, stratum), where an event is 0 or 1.
"""

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints


def risk_set_order(follow_up: Floats) -> Ints:
    """The order by stratum, then by falling time, with a time's events last.

    In this order each risk set runs from the start of its stratum, so that a sum over it is a
    running total. Patients who are in this order already stay as they are.
    """
    time, event, stratum = follow_up.T
    return np.lexsort((event, -time, stratum))


class RiskSets:
    """The risk sets of patients who may come in any order.

    `order` sorts the patients. The other arrays, and the methods, are of the sorted patients.

    event_index: For each event, its patient.
    first_tied, last_tied: For each event, the first and the last patient with an event at its
        time. Its risk set ends with the last.
    efron_shares: For the k-th of d tied events, k / d, counting from 0.
    stratum_starts: Where each stratum but the first begins.
    """

    def __init__(self, follow_up: Floats) -> None:
        self.order = risk_set_order(follow_up)
        time, event, stratum = follow_up[self.order].T
        ends_stratum = np.diff(stratum) != 0
        ends_time = ends_stratum | (np.diff(time) != 0)
        last_of_times = np.flatnonzero(np.append(ends_time, True))

        self.event_index = np.flatnonzero(event)
        self.last_tied = last_of_times[np.searchsorted(last_of_times, self.event_index)]
        self.first_tied = self.event_index[np.searchsorted(self.last_tied, self.last_tied)]
        n_tied = self.last_tied - self.first_tied + 1
        self.efron_shares = (self.event_index - self.first_tied) / n_tied
        self.stratum_starts = np.flatnonzero(ends_stratum) + 1

    def unsorted(self, values: Floats) -> Floats:
        """Put the sorted patients, who are the last axis, back in the order in which they came."""
        result = np.empty_like(values)
        result[..., self.order] = values
        return result

    def sums(self, x: Floats) -> Floats:
        """Sum the rows of `x` over each event's risk set, less Efron's share of its ties."""
        strata = np.split(x, self.stratum_starts)
        running = np.concatenate([stratum.cumsum(axis=0) for stratum in strata])
        tied = running[self.last_tied] - running[self.first_tied] + x[self.first_tied]
        return np.asarray(running[self.last_tied] - self.efron_shares[:, np.newaxis] * tied)

    def cumulative_hazards(self, increments: Floats) -> Floats:
        """For each patient, the sum of the `increments` of the events whose risk sets hold them.

        A patient with a tied event is held only in part, by Efron's rule.
        """
        n = len(self.order)
        strata = np.split(np.bincount(self.last_tied, increments, n), self.stratum_starts)
        hazards = np.concatenate([stratum[::-1].cumsum()[::-1] for stratum in strata])
        not_held = np.bincount(self.last_tied, self.efron_shares * increments, n)
        hazards[self.event_index] -= not_held[self.last_tied]
        return hazards
