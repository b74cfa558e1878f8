"""Scaling genes' values, and telling which genes are expressed."""

import numpy as np
from numpy.typing import NDArray

from comi_sql.numerics.compiler import kernel

Singles = NDArray[np.float32]
Flags = NDArray[np.bool_]


@kernel
def scale_rows(
    measured: Singles,
    factors: Singles,
    level: np.float32,
    least: int,
    sides: NDArray[np.int8],
    is_candidate: Flags,
    keeps_all: bool,
    values: Singles,
    is_inside: Flags,
) -> int:
    """Write the rows that are kept into `values`, scaled, and count them."""
    count, groups = 0, sides.max() + 1
    for row in range(len(measured)):
        if is_candidate[row] or keeps_all:
            source, x = measured[row], values[count]
            for i in range(len(x)):
                x[i] = source[i] * factors[i]
            is_inside[row] = is_candidate[row] and _is_expressed(x, sides, groups, level, least)
            count += is_inside[row] or keeps_all
    return count


@kernel
def _is_expressed(
    x: Singles, side: NDArray[np.int8], groups: int, level: np.float32, least: int
) -> bool:
    """Whether the level is reached in a tenth of the samples or half of a group; or, if `least`
    is not 0, in that many."""
    known, reaching = _count(x, side, 0, groups, level)
    if least:
        return bool(reaching >= least)
    if 10 * reaching >= known:
        return True
    for group in range(groups):
        known, reaching = _count(x, side, group, group + 1, level)
        if 2 * reaching >= known > 0:
            return True
    return False


@kernel
def _count(
    x: Singles, side: NDArray[np.int8], first: int, end: int, level: np.float32
) -> tuple[np.int32, np.int32]:
    """The samples of these groups that have a value, and those that reach the level."""
    known = reaching = np.int32(0)
    for i in range(len(x)):
        is_in = (side[i] >= np.int8(first)) & (side[i] < np.int8(end))
        known = np.int32(known + (is_in & (x[i] == x[i])))
        reaching = np.int32(reaching + (is_in & (x[i] >= level)))
    return known, reaching
