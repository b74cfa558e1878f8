"""Ranks, and the area under the ROC curve.

NumPy sorts whole numbers with SIMD, far faster than it can give an order. So a gene is sorted as
keys: a value's bits, followed by its sample's position or, in half the room, by its group.
"""

import math

import numpy as np
from numpy.typing import NDArray

from comi_sql.numerics.arrays import Block, Floats, Records, record
from comi_sql.numerics.compiler import inline, kernel, vector_kernel

Keys = NDArray[np.int64]
GroupKeys = NDArray[np.uint32]

AREA = record(
    "n_control",
    "n_target",
    "auc",
    "variance",  # DeLong's variance of the area.
    "target_share",  # The targets' share in the variance of all placements.
    "ties",  # The sum of t^3 - t over the runs of t equal values.
    "n_at_lowest",  # How many samples tie at the lowest value.
)

# The bits of a 32-bit float, without its sign. Any above infinity's are a NaN.
_INFINITY = 0x7F80_0000
_MISSING = _MAGNITUDE = 0x7FFF_FFFF
_POSITION = 0xFFFF_FFFF


@kernel
def key_rows(values: Block, sample_index: NDArray[np.uint32]) -> Keys:
    """Genes by samples: keys that sort as the values do, with the missing ones last."""
    keys = np.empty((len(values), len(sample_index)), np.int64)
    all_bits = values.view(np.int32)
    for row in range(len(keys)):
        for i in range(len(sample_index)):
            bits = np.int64(all_bits[row, sample_index[i]])
            magnitude = bits & _MAGNITUDE
            signed = -magnitude if bits < 0 else magnitude
            keys[row, i] = (_MISSING if magnitude > _INFINITY else signed) << 32 | i
    return keys


@kernel
def rank_rows(sorted_keys: Keys) -> Floats:
    """Genes by samples: ranks from 1, where ties share their mean rank. NaN stays NaN."""
    ranks = np.empty(sorted_keys.shape)
    for row in range(len(sorted_keys)):
        keys = sorted_keys[row]
        start = 0
        while start < len(keys):
            end = _end_of_tie(keys, start)
            rank = math.nan if keys[start] >> 32 == _MISSING else (start + end + 1) / 2
            for i in range(start, end):
                ranks[row, np.uint32(keys[np.uint32(i)] & _POSITION)] = rank
            start = end
    return ranks


@kernel
def group_key_rows(
    values: Block, sample_index: NDArray[np.uint32], is_target: NDArray[np.uint32]
) -> GroupKeys:
    """Genes by samples: keys whose last bit is the group. No value may be negative, since the sign
    makes room for that bit."""
    keys = np.empty((len(values), len(sample_index)), np.uint32)
    all_bits = values.view(np.uint32)
    for row in range(len(keys)):
        bits = all_bits[row]
        gene_keys = keys[row]
        for i in range(len(gene_keys)):
            gene_keys[i] = bits[sample_index[i]]
        for i in range(len(gene_keys)):
            gene_keys[i] = np.uint32(gene_keys[i] << np.uint32(1)) | is_target[i]
    return keys


@kernel
def area_rows(sorted_keys: GroupKeys, out: Records) -> None:
    """Write each gene's `AREA`. Group 0 is the controls, and group 1 the targets.

    A sample's placement is how many of the other group lie below it, plus half of those that tie.
    The area is the targets' mean placement over the number of controls, and its variance comes of
    both groups' placements (DeLong et al., Biometrics 1988).
    """
    targets_below = np.empty(sorted_keys.shape[1] + 1, np.int32)
    for row in range(len(out)):
        n = sorted_keys.shape[1]
        while n > 0 and sorted_keys[row, n - 1] >> 1 > _INFINITY:
            n -= 1
        keys = sorted_keys[row, :n]
        total, squares0, squares1, has_ties = _untied_placements(keys, targets_below)

        # Within a tie the controls are sorted first. Correct the sums for each run of equal values.
        ties = 0.0
        n_at_lowest = 1
        start = 0
        for end in range(1, n + 1 if has_ties else 0):
            if end < n and keys[end] ^ keys[start] <= 1:
                continue
            if end > start + 1:
                tied1 = float(targets_below[end] - targets_below[start])
                tied0 = end - start - tied1
                placement1 = float(end - targets_below[end])
                placement0 = float(targets_below[start])
                total -= tied1 * tied0 / 2
                squares1 += tied1 * ((placement1 - tied0 / 2) ** 2 - placement1**2)
                squares0 += tied0 * ((placement0 + tied1 / 2) ** 2 - placement0**2)
                ties += (tied0 + tied1) ** 3 - tied0 - tied1
            if start == 0:
                n_at_lowest = end
            start = end

        n1 = np.float64(targets_below[n])
        n0 = n - n1
        variance1 = (squares1 - total * total / n1) / (n1 - 1)
        variance0 = (squares0 - (n0 * n1 - total) ** 2 / n0) / (n0 - 1)
        area = out[row]
        area["n_control"] = n0
        area["n_target"] = n1
        area["ties"] = ties
        area["n_at_lowest"] = n_at_lowest
        area["auc"] = total / (n0 * n1)
        area["variance"] = variance1 / (n0 * n0 * n1) + variance0 / (n1 * n1 * n0)
        area["target_share"] = variance1 * n1 * n1 / (variance1 * n1 * n1 + variance0 * n0 * n0)


@vector_kernel
def _untied_placements(
    keys: GroupKeys, targets_below: NDArray[np.int32]
) -> tuple[float, float, float, bool]:
    """Sum the placements as if nothing tied, and write how many targets precede each position.

    Returns the sum of the targets' placements, the controls' and the targets' sums of squares, and
    whether any values do tie.
    """
    count = targets_below[0] = np.int32(0)
    targets_through = targets_below[1:]
    for i in range(len(keys)):
        targets_through[i] = count = np.int32(count + np.int32(keys[i] & 1))

    total = squares0 = squares1 = 0.0
    for i in range(len(keys)):
        is_target = np.float64(np.int32(keys[i] & 1))
        targets = np.float64(targets_below[i])
        controls = np.float64(np.int32(i)) - targets
        total += is_target * controls
        squares1 += is_target * controls * controls
        squares0 += (1 - is_target) * targets * targets

    next_keys = keys[1:]
    n_tied = 0
    for i in range(len(next_keys)):
        n_tied += keys[i] ^ next_keys[i] < 2
    return total, squares0, squares1, n_tied > 0


@inline
def _end_of_tie(keys: Keys, start: int) -> int:
    end = start + 1
    while end < len(keys) and keys[np.uint32(end)] >> 32 == keys[np.uint32(start)] >> 32:
        end += 1
    return end
