"""GSEA's null distribution: the enrichment scores of random sets, far into the tail.

It depends only on the set's size, and smoothly. So it is sampled at a grid of sizes, and
interpolated between them. Beyond plain samples, the best half of the sets is copied and moved about
again and again, each time halving the chance (multilevel splitting, as in Korotkevich et al. 2021,
doi:10.1101/060012).
"""

import math
from typing import NamedTuple

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints
from comi_sql.numerics.threads import mapped

from . import kernel

LEAST_P = 1e-30

_DRAWS = 20_000
# How many of the most extreme sets of each sign go on to multilevel splitting.
_KEPT = 200
# The ratio of neighbouring sizes in the grid.
_SIZE_STEP = 1.3
_GENES_AT_A_TIME = 500_000


class _Tail(NamedTuple):
    """The null distribution of the absolute scores of one sign.

    `minus_log_p` has -log of the share of such sets that reach each of the rising `scores`.
    """

    mean: float
    scores: Floats
    minus_log_p: Floats


def normalised_scores_and_p(
    scores: Floats, sizes: Ints, weights: Floats, seed: int
) -> tuple[Floats, Floats]:
    """Each set's score over the mean of random sets' of its size and sign, and its p among them."""
    grid = _size_grid(sizes)
    grid_positions = np.interp(np.log(sizes), np.log(grid), np.arange(len(grid)))

    def negative_and_positive_tails(point: int) -> tuple[_Tail, _Tail]:
        size = int(grid[point])
        rng = np.random.default_rng([seed, size])
        extremes, drawn = _draw_sets(size, weights, rng)
        # Scores shrink about as the root of the size, so this is what its neighbours need.
        needed = (scores * np.sqrt(np.maximum(sizes / size, 1)))[abs(grid_positions - point) < 1]
        positive = _tail(extremes, drawn, weights, needed.max(), rng)
        mirrored = np.uint32(len(weights) - 1) - extremes[:, ::-1]
        negative = _tail(mirrored, -drawn, weights[::-1].copy(), -needed.min(), rng)
        return negative, positive

    # The largest sizes take longest, so they go first.
    points = [k for k in reversed(range(len(grid))) if (abs(grid_positions - k) < 1).any()]
    tails = dict(zip(points, mapped(negative_and_positive_tails, points), strict=True))

    normalised = np.empty(len(scores))
    p_values = np.empty(len(scores))
    for row, score in enumerate(scores.tolist()):
        position = float(grid_positions[row])
        smaller = tails[math.floor(position)][score >= 0]
        larger = tails[math.ceil(position)][score >= 0]
        share = position % 1
        normalised[row] = score / (smaller.mean ** (1 - share) * larger.mean**share)
        # The two sizes' scores at each p are averaged geometrically, as far as both tails go.
        minus_log_p = min(smaller.minus_log_p, larger.minus_log_p, key=np.max)
        of_smaller = np.interp(minus_log_p, smaller.minus_log_p, smaller.scores)
        of_larger = np.interp(minus_log_p, larger.minus_log_p, larger.scores)
        quantiles = of_smaller ** (1 - share) * of_larger**share
        p_values[row] = math.exp(-np.interp(abs(score), quantiles, minus_log_p))
    return normalised, np.maximum(p_values, LEAST_P)


def _size_grid(sizes: Ints) -> Ints:
    grid = [1]
    while grid[-1] < sizes.max():
        grid.append(min(math.ceil(grid[-1] * _SIZE_STEP), int(sizes.max())))
    return np.array(grid)


def _draw_sets(
    size: int, weights: Floats, rng: np.random.Generator
) -> tuple[kernel.Positions, Floats]:
    """Draw random sets. Returns those with the lowest and highest scores, and all the scores, both
    in rising order."""
    set_batches = []
    score_batches = []
    step = _GENES_AT_A_TIME // size + 1
    for start in range(0, _DRAWS, step):
        count = min(step, _DRAWS - start)
        sets = rng.integers(2**32, size=(count, size), dtype=np.uint32)
        kernel.sample_without_replacement(sets, len(weights))
        sets.sort(axis=1)
        scores = np.empty(count)
        kernel.enrichment_rows(sets, weights, scores)
        set_batches.append(sets)
        score_batches.append(scores)
    drawn = np.concatenate(score_batches)
    order = np.argsort(drawn)
    return np.concatenate(set_batches)[np.r_[order[:_KEPT], order[-_KEPT:]]], drawn[order]


def _tail(
    extremes: kernel.Positions,
    drawn: Floats,
    weights: Floats,
    needed: float,
    rng: np.random.Generator,
) -> _Tail:
    """The distribution of the positive scores, extended by splitting as far as the score `needed`.

    `drawn` is in rising or falling order, and `extremes` are the sets at its two ends.
    """
    if drawn[0] > drawn[-1]:
        extremes, drawn = extremes[::-1], drawn[::-1]
    positive = drawn[drawn > 0]
    if len(positive) < 2 * _KEPT:  # Nearly every random set has the other sign.
        return _Tail(abs(drawn).mean(), np.array([1e-9, 1.0]), np.array([0.0, 1e-9]))
    ranks = np.unique(np.geomspace(_KEPT, len(positive), 100).round().astype(int))[::-1]
    levels = positive[-ranks].tolist()
    minus_log_p = np.log(len(positive) / ranks).tolist()

    sets = extremes[-_KEPT:].copy()
    scores = positive[-_KEPT:].copy()
    while levels[-1] < needed and minus_log_p[-1] < -math.log(LEAST_P):
        order = np.argsort(scores)
        sets, scores = sets[order], scores[order]
        level = scores[_KEPT // 2 - 1]
        if level == scores[-1]:
            break
        # Sets that tie with the level count as reaching it.
        n_below = int(np.searchsorted(scores, level))
        if n_below == 0:
            n_below = int(np.searchsorted(scores, level, "right"))
            level = scores[n_below]
        levels.append(level)
        minus_log_p.append(minus_log_p[-1] - math.log(1 - n_below / _KEPT))

        copied = rng.integers(n_below, _KEPT, n_below)
        sets[:n_below], scores[:n_below] = sets[copied], scores[copied]
        n_moves = 30 + sets.shape[1] // 5 + int(minus_log_p[-1] / 2)
        draws = rng.random((n_below, n_moves, 2))
        kernel.metropolis_moves(sets[:n_below], scores[:n_below], weights, level, draws)
    return _Tail(positive.mean(), np.array(levels), np.array(minus_log_p))
