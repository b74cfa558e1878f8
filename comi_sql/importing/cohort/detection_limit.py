"""Estimating the limit of detection of arrays and log2 values, which their unit does not tell.

The floor is the value that stands for "not detected". The expressed level is the value from which a
gene counts as expressed.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..readers.matrix import Block, Matrix
from .report import Report

# Where 0 is only a code for "not quantified", no value lies between 0 and this.
_GAP = 10
# Scanners give at most 20 bits.
_HIGHEST_OF_ARRAYS = 2**20
# A background's noise ends at about three SDs.
_NOISE_SDS = 3
# It takes this many genes that are often at the least value, or below 0, to tell a floor.
_MIN_GENES = 20
_MAX_GENES = 2000
_MAX_SAMPLES = 200
# In fewer samples, a tenth could be one or two that tie by chance.
_MIN_SAMPLES = 50
# Stored as the floor when each gene has a different one, as after the genes have been centred.
PER_GENE_FLOOR = -1.0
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
    zeros = 0
    lowest = np.inf
    highest = 0.0
    for block in matrix.blocks(rows):
        zeros += int(np.count_nonzero(block == 0))
        lowest = min(lowest, block[block > 0].min(initial=np.inf))
        highest = max(highest, block[block > 0].max(initial=0))
    has_gap = lowest >= _GAP or (not is_logged and highest > _HIGHEST_OF_ARRAYS)
    is_mass_spectrometry = has_proteins and (lowest > 1 or not is_logged)
    if not (is_mass_spectrometry or (has_gap and len(rows) >= _MIN_GENES)):
        return matrix
    report.notes.append(f"Zeros ({zeros:,}) stand for 'not quantified', and are missing.")
    return matrix.mapped(lambda block: np.where(block == 0, np.nan, block))


def noise_level(matrix: Matrix, rows: Sequence[int]) -> tuple[int, float]:
    """The number of negative intensities, and the expressed level that their spread implies.

    The negative values are taken for the lower half of a Gaussian background. The level is 0 if
    they are too few to tell.
    """
    count = 0
    mean_depths = []
    for block in matrix.blocks(rows):
        negatives = np.count_nonzero(block < 0, axis=1)
        count += int(negatives.sum())
        total_depths = -np.fmin(block, 0).sum(axis=1, dtype=np.float64)
        mean_depths += (total_depths[negatives > 0] / negatives[negatives > 0]).tolist()
    if count < _MIN_GENES:
        return count, 0.0
    # Half a Gaussian has a mean of sqrt(2 / pi) SDs.
    return count, _NOISE_SDS * float(np.median(mean_depths)) * math.sqrt(math.pi / 2)


def floor_and_level(
    matrix: Matrix, rows: Sequence[int], lowest: float, unit: str
) -> tuple[float | None, float]:
    """Estimate the floor and the expressed level of linear values whose minimum is `lowest`.

    A clamp or a pseudocount puts everything that was not detected at one value, the floor. It is
    None if there is no such value, and `PER_GENE_FLOOR` if each gene has a different one.
    """
    steps: list[float] = []
    for block in matrix.blocks(rows):
        for row in block[_are_zero_inflated(block, lowest)][: _MAX_GENES - len(steps)]:
            if len(above := row[row > lowest]):
                steps.append(np.partition(above, len(above) // 10)[len(above) // 10] - lowest)
    if len(steps) >= _MIN_GENES:
        return lowest, lowest + _STEPS[unit] * float(np.median(steps))
    if level := _level_by_sample(matrix, rows):
        return None, level
    n_inflated = sum(
        int(_are_zero_inflated(block, np.fmin.reduce(block, axis=1, keepdims=True)).sum())
        for block in matrix.blocks(rows)
    )
    has_gene_floors = n_inflated >= _MIN_GENES and matrix.width >= _MIN_SAMPLES
    return (PER_GENE_FLOOR if has_gene_floors else None), 0.0


def _are_zero_inflated(block: Block, floor: float | Block) -> NDArray[np.bool_]:
    """Which genes are zero-inflated: between 10% and 90% of their values equal `floor`."""
    share = (block == floor).mean(axis=1)
    return np.asarray((share >= 0.1) & (share <= 0.9))


def _level_by_sample(matrix: Matrix, rows: Sequence[int]) -> float:
    """The level of about ten reads if each sample has a different floor, as log CPM has, else 0."""
    levels = []
    for column in itertools.islice(matrix.columns(rows), _MAX_SAMPLES):
        lowest = np.fmin.reduce(column)
        if (column == lowest).sum() >= _MIN_GENES and (column > lowest).any():
            levels.append(lowest + _STEPS["log2"] * (column[column > lowest].min() - lowest))
    return float(np.median(levels)) if 2 * len(levels) > min(matrix.width, _MAX_SAMPLES) else 0.0
