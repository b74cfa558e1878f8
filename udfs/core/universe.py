"""Scaling genes' values, and telling which genes are expressed."""

import numpy as np
from numpy.typing import NDArray

from comi_sql.numerics.arrays import Block, Flags, GroupCodes
from comi_sql.numerics.compiler import kernel

Singles = NDArray[np.float32]


@kernel
def scale_rows(
    measured: Block,
    factors: Singles,
    level: np.float32,
    min_mutants: int,
    group_of_sample: GroupCodes,
    is_candidate: Flags,
    keeps_all: bool,
    scaled: Block,
    is_expressed: Flags,
) -> int:
    """Write the expressed candidates, or all genes, scaled into `scaled`, and return how many."""
    n_kept = 0
    n_groups = group_of_sample.max() + 1
    for gene in range(len(measured)):
        if is_candidate[gene] or keeps_all:
            source, x = measured[gene], scaled[n_kept]
            for i in range(len(x)):
                x[i] = source[i] * factors[i]
            is_expressed[gene] = is_candidate[gene] and _is_expressed(
                x, group_of_sample, n_groups, level, min_mutants
            )
            n_kept += is_expressed[gene] or keeps_all
    return n_kept


@kernel
def _is_expressed(
    x: Singles, group_of_sample: GroupCodes, n_groups: int, level: np.float32, min_mutants: int
) -> bool:
    """Whether a gene reaches the level in a tenth of the samples or in half of a group.

    If `min_mutants` is not 0, it must reach it in that many samples instead.
    """
    n_known, n_expressed = _count(x, group_of_sample, 0, n_groups, level)
    if min_mutants:
        return bool(n_expressed >= min_mutants)
    if 10 * n_expressed >= n_known:
        return True
    for group in range(n_groups):
        n_known, n_expressed = _count(x, group_of_sample, group, group + 1, level)
        if 2 * n_expressed >= n_known > 0:
            return True
    return False


@kernel
def _count(
    x: Singles, group_of_sample: GroupCodes, first: int, end: int, level: np.float32
) -> tuple[np.int32, np.int32]:
    """How many samples of the groups from `first` up to `end` have a value, and reach the level."""
    n_known = n_expressed = np.int32(0)
    for i in range(len(x)):
        is_in = (group_of_sample[i] >= np.int8(first)) & (group_of_sample[i] < np.int8(end))
        n_known = np.int32(n_known + (is_in & (x[i] == x[i])))
        n_expressed = np.int32(n_expressed + (is_in & (x[i] >= level)))
    return n_known, n_expressed
