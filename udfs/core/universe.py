"""Scaling genes' values, and telling which genes are expressed."""

import numpy as np
from numpy.typing import NDArray

from .compiler import kernel

Singles = NDArray[np.float32]
Flags = NDArray[np.bool_]


@kernel
def scale_rows(
    measured: Singles,
    factors: Singles,
    level: np.float32,
    sides: NDArray[np.int8],
    is_candidate: Flags,
    keeps_all: bool,
    values: Singles,
    is_inside: Flags,
) -> int:
    """Write the rows that are kept into `values`, scaled, and count them."""
    count = 0
    for row in range(len(measured)):
        if is_candidate[row] or keeps_all:
            source, x = measured[row], values[count]
            for i in range(len(x)):
                x[i] = source[i] * factors[i]
            is_inside[row] = is_candidate[row] and _is_expressed(x, sides, level)
            count += is_inside[row] or keeps_all
    return count


@kernel
def _is_expressed(x: Singles, side: NDArray[np.int8], level: np.float32) -> bool:
    """Whether the level is reached in a tenth of the samples, or in half of a group."""
    known = reaching = known_targets = reaching_targets = np.int32(0)
    for i in range(len(x)):
        is_known, reaches = (side[i] >= 0) & (x[i] == x[i]), (side[i] >= 0) & (x[i] >= level)
        known = np.int32(known + is_known)
        reaching = np.int32(reaching + reaches)
        known_targets = np.int32(known_targets + (is_known & (side[i] == 1)))
        reaching_targets = np.int32(reaching_targets + (reaches & (side[i] == 1)))
    return bool(
        10 * reaching >= known
        or 2 * reaching_targets >= known_targets > 0
        or 2 * (reaching - reaching_targets) >= known - known_targets > 0
    )
