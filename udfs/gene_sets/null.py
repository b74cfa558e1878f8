"""How a random set's enrichment score is distributed, far into its tail.

That depends only on the set's size, and smoothly. So it is sampled at some sizes, and read between
them. Past the reach of plain samples, the best half is copied and moved about again and again, each
time halving the chance (multilevel splitting, as in Korotkevich et al. 2021, doi:10.1101/060012).
"""

import math
from typing import NamedTuple

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints
from comi_sql.numerics.threads import mapped

from . import kernel

LEAST_P = 1e-30

_DRAWS, _KEPT, _SIZE_STEP = 20_000, 200, 1.3
_CELLS_AT_A_TIME = 500_000


class _Tail(NamedTuple):
    """Of the scores of one sign, taken as positive: their mean, and some with -log of the share
    that reach each."""

    mean: float
    scores: Floats
    depths: Floats


def judged(scores: Floats, sizes: Ints, weights: Floats, seed: int) -> tuple[Floats, Floats]:
    """Each score over the mean of the random ones of its size and sign, and its p among them."""
    grid, normalised, p = _grid(sizes), np.empty(len(scores)), np.empty(len(scores))
    spots = np.interp(np.log(sizes), np.log(grid), np.arange(len(grid)))

    def both_tails(spot: int) -> tuple[_Tail, _Tail]:
        """That of the negative scores, and that of the positive."""
        size = int(grid[spot])
        rng = np.random.default_rng([seed, size])
        sets, drawn = _draw(size, weights, rng)
        # Scores shrink about as the root of the size, so this is what its neighbours need.
        needed = (scores * np.sqrt(np.maximum(sizes / size, 1)))[abs(spots - spot) < 1]
        positive = _tail(sets, drawn, weights, needed.max(), rng)
        turned = np.uint32(len(weights) - 1) - sets[:, ::-1]
        return _tail(turned, -drawn, weights[::-1].copy(), -needed.min(), rng), positive

    # The largest take longest, so they go first.
    wanted = [spot for spot in reversed(range(len(grid))) if (abs(spots - spot) < 1).any()]
    tails = dict(zip(wanted, mapped(both_tails, wanted), strict=True))
    for row, (score, spot) in enumerate(zip(scores.tolist(), spots.tolist(), strict=True)):
        below, above = (tails[whole(spot)][score >= 0] for whole in (math.floor, math.ceil))
        share, depths = spot % 1, min(below.depths, above.depths, key=np.max)
        low, high = (np.interp(depths, own.depths, own.scores) for own in (below, above))
        normalised[row] = score / (below.mean ** (1 - share) * above.mean**share)
        p[row] = math.exp(-np.interp(abs(score), low ** (1 - share) * high**share, depths))
    return normalised, np.maximum(p, LEAST_P)


def _grid(sizes: Ints) -> Ints:
    grid = [1]
    while grid[-1] < sizes.max():
        grid.append(min(math.ceil(grid[-1] * _SIZE_STEP), int(sizes.max())))
    return np.array(grid)


def _draw(size: int, weights: Floats, rng: np.random.Generator) -> tuple[kernel.Places, Floats]:
    """Random sets with their scores. Only the most extreme of each sign keep their genes."""
    parts, scores, step = [], [], _CELLS_AT_A_TIME // size + 1
    for start in range(0, _DRAWS, step):
        count = min(step, _DRAWS - start)
        sets, own = rng.integers(2**32, size=(count, size), dtype=np.uint32), np.empty(count)
        kernel.random_sets(sets, len(weights))
        sets.sort(axis=1)
        kernel.enrichment_rows(sets, weights, own)
        parts.append(sets)
        scores.append(own)
    order = np.argsort(drawn := np.concatenate(scores))
    return np.concatenate(parts)[np.r_[order[:_KEPT], order[-_KEPT:]]], drawn[order]


def _tail(
    extremes: kernel.Places, drawn: Floats, weights: Floats, needed: float, rng: np.random.Generator
) -> _Tail:
    """`extremes` are the sets of the first and the last scores of `drawn`, which is in order."""
    if drawn[0] > drawn[-1]:
        extremes, drawn = extremes[::-1], drawn[::-1]
    own = drawn[drawn > 0]
    if len(own) < 2 * _KEPT:  # Nearly every random set has the other sign.
        return _Tail(abs(drawn).mean(), np.array([1e-9, 1.0]), np.array([0.0, 1e-9]))
    ranks = np.unique(np.geomspace(_KEPT, len(own), 100).round().astype(int))[::-1]
    levels, depths = own[-ranks].tolist(), np.log(len(own) / ranks).tolist()
    sets, scores, half = extremes[-_KEPT:].copy(), own[-_KEPT:].copy(), _KEPT // 2

    while levels[-1] < needed and depths[-1] < -math.log(LEAST_P):
        order = np.argsort(scores)
        sets, scores = sets[order], scores[order]
        if (level := scores[half - 1]) == scores[-1]:
            break
        # Sets that tie with the level count as reaching it.
        first = int(np.searchsorted(scores, level))
        if first == 0:
            first = int(np.searchsorted(scores, level, "right"))
            level = scores[first]
        levels.append(level)
        depths.append(depths[-1] - math.log(1 - first / _KEPT))
        copied = rng.integers(first, _KEPT, first)
        sets[:first], scores[:first] = sets[copied], scores[copied]
        moves = 30 + sets.shape[1] // 5 + int(depths[-1] / 2)
        kernel.wander(sets[:first], scores[:first], weights, level, rng.random((first, moves, 2)))
    return _Tail(own.mean(), np.array(levels), np.array(depths))
