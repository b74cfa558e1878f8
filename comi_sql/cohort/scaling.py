"""Making a sequenced cohort's samples comparable, and putting them on the CoMI paper's scale."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..readers.matrix import Block, Matrix, ahead

Floats = NDArray[np.float64]
Columns = NDArray[np.int64]

# The paper's values have an upper quartile of 1,000, and a pseudocount of 1.
UPPER_QUARTILE = 1000
# On that scale, a gene counts as expressed from here.
LEVEL = 10

_SURELY_EXPRESSED = 1000


class Scale(NamedTuple):
    """A value is what was measured times its sample's factor. `floor` is the value that stands
    for "not detected", if there is one, and `level` that from which a gene is expressed."""

    factors: NDArray[np.float32]
    pseudocount: float
    floor: float | None
    level: float


def genome_depths(matrix: Matrix, rows: Sequence[int], columns: Columns) -> tuple[Floats, float]:
    """Each sample's depth, and the upper quartile of a sample of depth 1.

    The depth is the median, over the expressed genes, of the sample's value over the gene's mean:
    Anders and Huber, Genome Biology 2010. Unlike a total or a quartile, it does not move when a
    few genes dominate a sample, and a gene's length cancels out of it.
    """
    means = _common_means(matrix, rows, columns)
    chosen = means >= _least_expressed(means)
    means, expressed = means[chosen], np.array(rows)[chosen].tolist()
    depths = _by_sample(matrix, expressed, lambda column: _median(column / means))
    return depths[columns], float(np.quantile(means, 0.75)) if len(means) else 0.0


def reference_depths(matrix: Matrix, rows: Sequence[int], columns: Columns) -> Floats:
    """Each sample's geometric mean of the reference genes, each relative to its own mean."""
    values = matrix.read(rows).take(columns, axis=1).astype(np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.exp(row_means(np.log(values / row_means(values)[:, None]).T)))


def row_means(block: NDArray[np.floating]) -> Floats:
    """Each row's mean; NaN where it has no value."""
    means: Floats = block.mean(axis=1, dtype=np.float64)
    gaps = np.isnan(means)
    with np.errstate(invalid="ignore"):
        sums = np.nansum(block[gaps], axis=1, dtype=np.float64)
        means[gaps] = sums / (~np.isnan(block[gaps])).sum(axis=1)
    return means


def _common_means(matrix: Matrix, rows: Sequence[int], columns: Columns) -> Floats:
    """Each gene's mean, or 0 unless it is above zero in half the samples."""
    means = []
    for block in ahead(block.take(columns, axis=1) for block in matrix.blocks(rows)):
        is_common = 2 * np.count_nonzero(block > 0, axis=1) >= len(columns)
        means.append(np.where(is_common, row_means(block), 0))
    return np.concatenate(means)


def _least_expressed(means: Floats) -> float:
    """The level, as set by the upper quartile of the genes that reach it.

    It is found from the highest genes down, so that rows below it have no say.
    """
    rising = np.sort(means[means > 0])
    first, seen = max(len(rising) - _SURELY_EXPRESSED, 0), set()
    while len(rising) and first not in seen:
        seen.add(first)
        level = np.quantile(rising[first:], 0.75) * LEVEL / UPPER_QUARTILE
        first = int(np.searchsorted(rising, level))
    return float(rising[first]) if len(rising) else np.inf


def _by_sample(matrix: Matrix, rows: list[int], measure: Callable[[Block], float]) -> Floats:
    return np.array([measure(column) for column in matrix.columns(rows)])


def _median(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known, overwrite_input=True)) if len(known) else 0.0
