"""The running sums of GSEA and ssGSEA.

A set is its genes' `places` in the ranking, rising. The sum climbs at each of them by its share of
their weights, and falls at every other gene by an equal share.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from comi_sql.numerics.arrays import Floats, Ints
from comi_sql.numerics.compiler import kernel

Places = NDArray[np.uint32]


@kernel
def enrichment(places: Places, weights: Floats) -> float:
    """The running sum where it is farthest from 0 (Subramanian et al., PNAS 2005)."""
    return _walk(places, weights, _total(places, weights))[0]


@kernel
def _total(places: Places, weights: Floats) -> float:
    total = 0.0
    for place in places:
        total += weights[place]
    return total


@kernel
def _walk(places: Places, weights: Floats, total: float) -> tuple[float, int]:
    """The score, and how many of the set's genes the sum has passed at its highest."""
    up, down = 1 / total, 1 / (len(weights) - len(places))
    climbed = highest = lowest = 0.0
    passed = 1
    for hits in range(len(places)):
        before = climbed - (np.int64(places[hits]) - hits) * down
        step = weights[places[hits]] * up
        climbed += step
        passed = passed if highest > before + step else hits + 1
        highest = highest if highest > before + step else before + step
        lowest = lowest if lowest < before else before
    return (highest if highest > -lowest else lowest), passed


@kernel
def random_sets(draws: Places, count: int) -> None:
    """Turn each row of random bits into places under `count` that all differ (Floyd's method)."""
    taken_by, size = np.full(count, -1, np.int32), draws.shape[1]
    for row in range(len(draws)):
        for i in range(size):
            last = count - size + i
            place = np.uint32(np.int64(draws[row, i]) * (last + 1) >> 32)
            place = np.uint32(last) if taken_by[place] == row else place
            taken_by[place], draws[row, i] = row, place


@kernel
def enrichment_rows(sets: Places, weights: Floats, scores: Floats) -> None:
    for row in range(len(scores)):
        scores[row] = enrichment(sets[row], weights)


@kernel
def wander(sets: Places, scores: Floats, weights: Floats, level: float, draws: Floats) -> None:
    """Move one gene of each set at a time, far or near, but never to a score under the level.

    Every move is as likely as its reverse, so the sets stay a fair sample of those that reach it.
    Most moves leave the sum above the level at its last peak, and need no new walk.
    """
    count, size, reach = len(weights), sets.shape[1], math.log(len(weights))
    for row in range(len(scores)):
        own = sets[row]
        total, peak, passed, climbed = _total(own, weights), np.int64(-1), np.int64(0), 0.0
        for move in range(draws.shape[1]):
            old, where = int(draws[row, move, 0] * size), 2 * draws[row, move, 1] - 1
            distance, left = int(math.exp(abs(where) * reach)), np.int64(own[old])
            new = left + (distance if where > 0 else -distance)
            new += count * (new < 0) - count * (new >= count)
            slot = _move(own, old, new)
            if slot > 0 and own[slot - 1] == new:
                _move(own, slot, left)
                continue
            new_total = total + weights[new] - weights[left]
            hits = passed + (new <= peak) - (left <= peak)
            part = climbed + weights[new] * (new <= peak) - weights[left] * (left <= peak)
            if part / new_total - (peak + 1 - hits) / (count - size) < level:
                score, highest = _walk(own, weights, new_total)
                if score < level:
                    _move(own, slot, left)
                    continue
                hits, peak = np.int64(highest), np.int64(own[highest - 1])
                part = _total(own[:highest], weights)
            total, passed, climbed = new_total, hits, part
        scores[row] = max(enrichment(own, weights), level)


@kernel
def _move(places: Places, old: int, new: Any) -> int:
    """Put a new place for the one in slot `old`. Returns its slot, which is after any twin."""
    slot = old
    while slot + 1 < len(places) and places[np.uint32(slot + 1)] <= new:
        places[np.uint32(slot)], slot = places[np.uint32(slot + 1)], slot + 1
    while slot > 0 and places[np.uint32(slot - 1)] > new:
        places[np.uint32(slot)], slot = places[np.uint32(slot - 1)], slot - 1
    places[slot] = new
    return slot


@kernel
def single_sample_rows(
    order: Places, ranks: Floats, powers: Floats, members: Places, offsets: Ints, out: Floats
) -> None:
    """For each sample and set, the total of the running sum (Barbie et al., Nature 2009).

    `order` has the genes from the lowest up. A gene that is u-th from the bottom has had its step
    in u of the sums, so the total is the set's weighted mean u less the other genes' mean u.
    """
    facts = np.empty((order.shape[1], 4))
    for row in range(len(out)):
        count = 0.0
        for gene in order[row]:
            is_known = not math.isnan(ranks[row, gene])
            count += is_known
            weight = powers[int(ranks[row, gene])] if is_known else 0.0
            facts[gene, 0], facts[gene, 1] = weight, weight * count
            facts[gene, 2], facts[gene, 3] = count * is_known, is_known
        for own in range(len(offsets) - 1):
            weights = weighted = heights = size = 0.0
            for gene in members[offsets[own] : offsets[own + 1]]:
                weights, weighted = weights + facts[gene, 0], weighted + facts[gene, 1]
                heights, size = heights + facts[gene, 2], size + facts[gene, 3]
            others = (count * (count + 1) / 2 - heights) / (count - size)
            out[row, own] = weighted / weights - others
