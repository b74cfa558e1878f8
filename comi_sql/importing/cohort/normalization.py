"""Normalization: size factors that make a sequenced cohort's samples comparable.

The pseudocount and the expressed level follow the CoMI paper's scale.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..readers.matrix import Matrix, prefetched

Floats = NDArray[np.float64]
ColumnIndex = NDArray[np.int64]

# The paper's values have an upper quartile of 1,000, and a pseudocount of 1.
UPPER_QUARTILE = 1000
# On that scale, a gene counts as expressed from here.
LEVEL = 10

_SURELY_EXPRESSED = 100


class Scale(NamedTuple):
    """How an assay's measurements become values: each is multiplied by its sample's factor.

    `floor` is the value that stands for "not detected", if there is one. A gene counts as expressed
    from `level` up.
    """

    factors: NDArray[np.float32]
    pseudocount: float
    floor: float | None
    level: float


def common_means(matrix: Matrix, rows: Sequence[int], columns: ColumnIndex) -> dict[int, float]:
    """The mean of each gene that is above zero in at least half the samples, by its row."""
    means = []
    for block in prefetched(block.take(columns, axis=1) for block in matrix.blocks(rows)):
        is_common = 2 * np.count_nonzero(block > 0, axis=1) >= len(columns)
        means.append(np.where(is_common, row_means(block), 0))
    pairs = zip(rows, np.concatenate(means).tolist(), strict=True)
    return {row: mean for row, mean in pairs if mean > 0}


def expressed_means(means: dict[int, float]) -> dict[int, float]:
    """Keep the genes whose mean is at least 1% of the upper quartile of the genes that are kept.

    The cut is found by iterating from the highest genes down, so that silent rows have no say.
    """
    rising = np.sort(list(means.values()))
    first = max(len(rising) - _SURELY_EXPRESSED, 0)
    seen = set()
    level = 0.0
    while len(rising) and first not in seen:
        seen.add(first)
        level = float(np.quantile(rising[first:], 0.75)) * LEVEL / UPPER_QUARTILE
        first = int(np.searchsorted(rising, level))
    return {row: mean for row, mean in means.items() if mean >= level}


def median_ratio_size_factors(
    matrix: Matrix, means: dict[int, float], columns: ColumnIndex
) -> Floats:
    """Median-of-ratios size factors: each sample's median of its value over the gene's mean.

    After Anders and Huber, Genome Biology 2010, with the arithmetic mean as the reference. Unlike a
    total or a quartile, it does not move when a few genes dominate a sample, and a gene's length
    cancels out of it.
    """
    typical = np.array(list(means.values()))
    return np.array([_median(column / typical) for column in matrix.columns(list(means))])[columns]


def reference_size_factors(matrix: Matrix, rows: Sequence[int], columns: ColumnIndex) -> Floats:
    """Size factors from reference genes: each sample's geometric mean of value over gene mean."""
    values = matrix.read(rows).take(columns, axis=1).astype(np.float64)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.exp(row_means(np.log(values / row_means(values)[:, None]).T)))


def row_means(block: NDArray[np.floating]) -> Floats:
    """Each row's mean over its non-missing values, or NaN if it has none."""
    means: Floats = block.mean(axis=1, dtype=np.float64)
    gaps = np.isnan(means)
    with np.errstate(invalid="ignore"):
        sums = np.nansum(block[gaps], axis=1, dtype=np.float64)
        means[gaps] = sums / (~np.isnan(block[gaps])).sum(axis=1)
    return means


def _median(values: Floats) -> float:
    """The median of the non-missing values, or 0. NumPy's SIMD sort is faster than its median."""
    known = np.sort(values[~np.isnan(values)])
    return float(known[(len(known) - 1) // 2] + known[len(known) // 2]) / 2 if len(known) else 0.0
