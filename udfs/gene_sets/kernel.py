"""The running sums of GSEA and ssGSEA.

A set is its genes' positions in the ranking, in rising order. `weights` has one for each gene of
the ranking. The running sum climbs at each of the set's genes by its share of their weights, and
falls at every other gene by an equal share.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from comi_sql.numerics.arrays import Floats, Ints
from comi_sql.numerics.compiler import kernel

Positions = NDArray[np.uint32]


@kernel
def enrichment_score(positions: Positions, weights: Floats) -> float:
    """The running sum where it is farthest from 0 (Subramanian et al., PNAS 2005)."""
    return _walk(positions, weights, _total_weight(positions, weights))[0]


@kernel
def enrichment_rows(sets: Positions, weights: Floats, scores: Floats) -> None:
    """Write the enrichment score of each row of `sets`."""
    for row in range(len(scores)):
        scores[row] = enrichment_score(sets[row], weights)


@kernel
def _total_weight(positions: Positions, weights: Floats) -> float:
    total = 0.0
    for position in positions:
        total += weights[position]
    return total


@kernel
def _walk(positions: Positions, weights: Floats, total_weight: float) -> tuple[float, int]:
    """The enrichment score, and how many of the set's genes the sum has passed at its highest."""
    up = 1 / total_weight
    down = 1 / (len(weights) - len(positions))
    climbed = highest = lowest = 0.0
    hits_at_peak = 1
    for hits in range(len(positions)):
        before = climbed - (np.int64(positions[hits]) - hits) * down
        step = weights[positions[hits]] * up
        climbed += step
        hits_at_peak = hits_at_peak if highest > before + step else hits + 1
        highest = highest if highest > before + step else before + step
        lowest = lowest if lowest < before else before
    return (highest if highest > -lowest else lowest), hits_at_peak


@kernel
def sample_without_replacement(draws: Positions, n_genes: int) -> None:
    """Turn each row of random bits into different positions under `n_genes`, by Floyd's method."""
    taken_by = np.full(n_genes, -1, np.int32)
    size = draws.shape[1]
    for row in range(len(draws)):
        for i in range(size):
            last = n_genes - size + i
            position = np.uint32(np.int64(draws[row, i]) * (last + 1) >> 32)
            position = np.uint32(last) if taken_by[position] == row else position
            taken_by[position] = row
            draws[row, i] = position


@kernel
def metropolis_moves(
    sets: Positions, scores: Floats, weights: Floats, level: float, draws: Floats
) -> None:
    """Move one gene of each set at a time, far or near, but never to a score under the level.

    Every move is as likely as its reverse, so the sets stay a fair sample of those that reach the
    level. `draws` is sets by moves by 2 uniform numbers. `sets` and `scores` are updated in place.
    """
    n_genes = len(weights)
    size = sets.shape[1]
    log_n_genes = math.log(n_genes)
    for row in range(len(scores)):
        positions = sets[row]
        total = _total_weight(positions, weights)
        # The position of the sum's last known peak, and the set's genes and weight up to it.
        peak = np.int64(-1)
        hits = np.int64(0)
        climbed = 0.0
        for move in range(draws.shape[1]):
            old_slot = int(draws[row, move, 0] * size)
            old = np.int64(positions[old_slot])
            jump = 2 * draws[row, move, 1] - 1
            distance = int(math.exp(abs(jump) * log_n_genes))
            new = old + (distance if jump > 0 else -distance)
            new += n_genes * (new < 0) - n_genes * (new >= n_genes)
            slot = _replace_position(positions, old_slot, new)
            if slot > 0 and positions[slot - 1] == new:  # That gene is in the set already.
                _replace_position(positions, slot, old)
                continue

            new_total = total + weights[new] - weights[old]
            new_hits = hits + (new <= peak) - (old <= peak)
            new_climbed = climbed + weights[new] * (new <= peak) - weights[old] * (old <= peak)
            # Most moves leave the sum above the level at that peak, and need no new walk.
            if new_climbed / new_total - (peak + 1 - new_hits) / (n_genes - size) < level:
                score, hits_at_peak = _walk(positions, weights, new_total)
                if score < level:
                    _replace_position(positions, slot, old)
                    continue
                peak = np.int64(positions[hits_at_peak - 1])
                new_hits = np.int64(hits_at_peak)
                new_climbed = _total_weight(positions[:hits_at_peak], weights)
            total, hits, climbed = new_total, new_hits, new_climbed
        scores[row] = max(enrichment_score(positions, weights), level)


@kernel
def _replace_position(positions: Positions, old_slot: int, new: Any) -> int:
    """Replace the position in a slot, and keep the order. Returns the new one's slot, which is
    after any that is equal to it."""
    slot = old_slot
    while slot + 1 < len(positions) and positions[np.uint32(slot + 1)] <= new:
        positions[np.uint32(slot)] = positions[np.uint32(slot + 1)]
        slot += 1
    while slot > 0 and positions[np.uint32(slot - 1)] > new:
        positions[np.uint32(slot)] = positions[np.uint32(slot - 1)]
        slot -= 1
    positions[slot] = new
    return slot


@kernel
def ssgsea_rows(
    order: Positions,
    ranks: Floats,
    weight_of_rank: Floats,
    members: Positions,
    offsets: Ints,
    out: Floats,
) -> None:
    """Write samples by sets: the total of the running sum (Barbie et al., Nature 2009).

    `ranks` is samples by genes, and `order` lists each sample's genes from the lowest up. Set k has
    the genes `members[offsets[k]:offsets[k + 1]]`. A gene's height is its position from the bottom.
    It has had its step in that many of the sums, so the total is the weighted mean height of the
    set's genes less the mean height of the others.
    """
    # Each gene's weight, weighted height, height and count. All are 0 if it has no value.
    addends = np.empty((order.shape[1], 4))
    for sample in range(len(out)):
        n_known = 0.0
        for gene in order[sample]:
            is_known = not math.isnan(ranks[sample, gene])
            n_known += is_known
            weight = weight_of_rank[int(ranks[sample, gene])] if is_known else 0.0
            addends[gene, 0] = weight
            addends[gene, 1] = weight * n_known
            addends[gene, 2] = n_known * is_known
            addends[gene, 3] = is_known
        for k in range(len(offsets) - 1):
            weights = weighted_heights = heights = size = 0.0
            for gene in members[offsets[k] : offsets[k + 1]]:
                weights += addends[gene, 0]
                weighted_heights += addends[gene, 1]
                heights += addends[gene, 2]
                size += addends[gene, 3]
            mean_of_others = (n_known * (n_known + 1) / 2 - heights) / (n_known - size)
            out[sample, k] = weighted_heights / weights - mean_of_others
