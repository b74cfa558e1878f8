"""The limit of detection of arrays and of log2 values, which their unit does not tell."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..readers.matrix import Block, Matrix
from .report import Report

# No value comes between 0 and this where 0 is only a code. Scanners give at most 20 bits.
_GAP, _HIGHEST_OF_ARRAYS = 10, 2**20
# A background's noise ends at about three SDs.
_NOISE_SDS = 3
# It takes this many genes that are often at the least value, or below 0, to tell a floor.
_LEAST_GENES = 20
_MOST_GENES, _MOST_SAMPLES = 2000, 200
# In fewer samples, a tenth could be one or two that tie by chance.
_LEAST_SAMPLES = 50
# As a floor: each gene has its own, as it does once the genes are centred.
OWN_FLOOR = -1.0
# Above a floor, the lowest tenth of a gene's values ends at about one read, and 10 reads are
# expressed. Above a clamp in Gaussian noise it ends at an eighth of an SD.
_STEPS = {"log2": 10, "intensity": 8 * _NOISE_SDS}


def without_unquantified(
    matrix: Matrix, rows: Sequence[int], has_proteins: bool, is_logged: bool, report: Report
) -> Matrix:
    """The matrix with NaN for 0, if that stands for "not quantified".

    It does in a mass spectrometer's table, and wherever the other values are far above it. An
    array's background comes down to 0 with no gap.
    """
    zeros, least, most = 0, np.inf, 0.0
    for block in matrix.blocks(rows):
        zeros += int(np.count_nonzero(block == 0))
        least = min(least, block[block > 0].min(initial=np.inf))
        most = max(most, block[block > 0].max(initial=0))
    is_apart = least >= _GAP or (not is_logged and most > _HIGHEST_OF_ARRAYS)
    if not (is_apart and len(rows) >= _LEAST_GENES) and not (
        has_proteins and (least > 1 or not is_logged)
    ):
        return matrix
    report.notes.append(f"Zeros ({zeros:,}) stand for 'not quantified', and are missing.")
    return matrix.mapped(lambda block: np.where(block == 0, np.nan, block))


def noise_level(matrix: Matrix, rows: Sequence[int]) -> tuple[int, float]:
    """How many intensities are negative, and the level that their spread gives the background."""
    count, depths = 0, []
    for block in matrix.blocks(rows):
        own = np.count_nonzero(block < 0, axis=1)
        count += int(own.sum())
        depths += (
            -np.fmin(block, 0).sum(axis=1, dtype=np.float64)[own > 0] / own[own > 0]
        ).tolist()
    if count < _LEAST_GENES:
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
        for row in block[_are_piled(block, least)][: _MOST_GENES - len(steps)]:
            if len(above := row[row > least]):
                steps.append(np.partition(above, len(above) // 10)[len(above) // 10] - least)
    if len(steps) >= _LEAST_GENES:
        return least, least + _STEPS[unit] * float(np.median(steps))
    if level := _level_by_sample(matrix, rows):
        return None, level
    piled = sum(
        int(_are_piled(block, np.fmin.reduce(block, axis=1, keepdims=True)).sum())
        for block in matrix.blocks(rows)
    )
    has_own = piled >= _LEAST_GENES and matrix.width >= _LEAST_SAMPLES
    return (OWN_FLOOR if has_own else None), 0.0


def _are_piled(block: Block, least: float | Block) -> NDArray[np.bool_]:
    share = (block == least).mean(axis=1)
    return np.asarray((share >= 0.1) & (share <= 0.9))


def _level_by_sample(matrix: Matrix, rows: Sequence[int]) -> float:
    """Ten reads, where each sample has a floor of its own, as log counts per million do. Else 0."""
    levels = []
    for column in itertools.islice(matrix.columns(rows), _MOST_SAMPLES):
        least = np.fmin.reduce(column)
        if (column == least).sum() >= _LEAST_GENES and (column > least).any():
            levels.append(least + _STEPS["log2"] * (column[column > least].min() - least))
    return float(np.median(levels)) if 2 * len(levels) > min(matrix.width, _MOST_SAMPLES) else 0.0
