"""The limit of detection of arrays and of log2 values, which their unit does not tell."""

import math
from collections.abc import Sequence

import numpy as np

from ..readers.matrix import Matrix

# A background's noise ends at about three SDs.
_NOISE_SDS = 3
# It takes this many genes that are often at the least value, or below 0, to tell a floor.
_LEAST_GENES = 20
_MOST_GENES = 2000
# Above a floor, the lowest tenth of a gene's values ends at about one read, and 10 reads are
# expressed. Above a clamp in Gaussian noise it ends at an eighth of an SD.
_STEPS = {"log2": 10, "intensity": 8 * _NOISE_SDS}


def noise_level(matrix: Matrix, rows: Sequence[int]) -> tuple[int, float]:
    """How many intensities are negative, and the level that their spread gives the background."""
    count, depths = 0, []
    for block in matrix.blocks(rows):
        own = np.count_nonzero(block < 0, axis=1)
        count += int(own.sum())
        depths += (
            -np.fmin(block, 0).sum(axis=1, dtype=np.float64)[own > 0] / own[own > 0]
        ).tolist()
    if len(depths) < _LEAST_GENES:
        return count, 0.0
    # Half a Gaussian has a mean of sqrt(2 / pi) SDs.
    return count, _NOISE_SDS * float(np.median(depths)) * math.sqrt(math.pi / 2)


def floor_and_level(
    matrix: Matrix, rows: Sequence[int], least: float, unit: str
) -> tuple[float | None, float]:
    """The value at which a clamp or a pseudocount piles up whatever was not detected, if there is
    one, and the level from which a gene is clear of it."""
    steps: list[float] = []
    for block in matrix.blocks(rows):
        share = (block == least).mean(axis=1)
        for row in block[(share >= 0.1) & (share <= 0.9)][: _MOST_GENES - len(steps)]:
            if len(above := row[row > least]):
                steps.append(np.partition(above, len(above) // 10)[len(above) // 10] - least)
    if len(steps) < _LEAST_GENES:
        return None, 0.0
    return least, least + _STEPS[unit] * float(np.median(steps))
