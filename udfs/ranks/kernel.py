"""Ranks, and the area under the ROC curve.

NumPy sorts whole numbers with SIMD, far faster than it can give an order. So a gene is sorted as
keys: a value's bits, above its sample's place or, in half the room, above its group.
"""

import math

import numpy as np
from numpy.typing import NDArray

from comi_sql.numerics.arrays import Block, Floats, Records, record
from comi_sql.numerics.compiler import inline, kernel, vector_kernel

Keys = NDArray[np.int64]
GroupKeys = NDArray[np.uint32]

# `ties` is the sum of t^3 - t over the runs of t equal values, `lowest` the length of the
# first run, `variance` DeLong's, and `target_share` the targets' part in the variance of all
# placements.
AREA = record("n_control", "n_target", "auc", "variance", "target_share", "ties", "lowest")

_INFINITY, _MISSING, _PLACE = 0x7F80_0000, 0x7FFF_FFFF, 0xFFFF_FFFF


@kernel
def key_rows(values: Block, places: NDArray[np.uint32]) -> Keys:
    keys, bits = np.empty((len(values), len(places)), np.int64), values.view(np.int32)
    for row in range(len(keys)):
        for i in range(len(places)):
            own = np.int64(bits[row, places[i]])
            size = own & _MISSING
            keys[row, i] = (_MISSING if size > _INFINITY else -size if own < 0 else size) << 32 | i
    return keys


@kernel
def rank_rows(keys: Keys) -> Floats:
    """From 1, where ties share their mean rank."""
    ranks = np.empty(keys.shape)
    for row in range(len(keys)):
        own, start = keys[row], 0
        while start < len(own):
            end = _end_of_run(own, start)
            rank = math.nan if own[start] >> 32 == _MISSING else (start + end + 1) / 2
            for i in range(start, end):
                ranks[row, np.uint32(own[np.uint32(i)] & _PLACE)] = rank
            start = end
    return ranks


@kernel
def group_key_rows(values: Block, places: GroupKeys, targets: GroupKeys) -> GroupKeys:
    """Of values that are not negative, whose sign leaves room for the group."""
    keys, bits = np.empty((len(values), len(places)), np.uint32), values.view(np.uint32)
    for row in range(len(keys)):
        source, own = bits[row], keys[row]
        for i in range(len(own)):
            own[i] = source[places[i]]
        for i in range(len(own)):
            own[i] = np.uint32(own[i] << np.uint32(1)) | targets[i]
    return keys


@kernel
def area_rows(keys: GroupKeys, out: Records) -> None:
    """Each sample's placement is how many of the other group lie below it, and half those that tie.
    The area is the targets' mean share, and its variance comes of both groups' placements (DeLong
    et al., Biometrics 1988)."""
    below = np.empty(keys.shape[1] + 1, np.int32)
    for row in range(len(out)):
        n = keys.shape[1]
        while n > 0 and keys[row, n - 1] >> 1 > _INFINITY:
            n -= 1
        own = keys[row, :n]
        total, squares0, squares1, has_ties = _placements(own, below)
        ties, start, lowest = 0.0, 0, 1
        for end in range(1, n + 1 if has_ties else 0):
            if end == n or own[end] ^ own[start] > 1:
                if end > start + 1:
                    tied1 = float(below[end] - below[start])
                    tied0, counted = end - start - tied1, float(end - below[end])
                    total -= tied1 * tied0 / 2
                    squares1 += tied1 * ((counted - tied0 / 2) ** 2 - counted**2)
                    squares0 += tied0 * ((below[start] + tied1 / 2) ** 2 - float(below[start]) ** 2)
                    ties += (tied0 + tied1) ** 3 - tied0 - tied1
                start, lowest = end, lowest if start else end
        n1 = np.float64(below[n])
        n0, result = n - n1, out[row]
        spread1 = (squares1 - total * total / n1) / (n1 - 1)
        spread0 = (squares0 - (n0 * n1 - total) ** 2 / n0) / (n0 - 1)
        result["n_control"], result["n_target"], result["ties"] = n0, n1, ties
        result["auc"], result["lowest"] = total / (n0 * n1), lowest
        result["variance"] = spread1 / (n0 * n0 * n1) + spread0 / (n1 * n1 * n0)
        result["target_share"] = spread1 * n1 * n1 / (spread1 * n1 * n1 + spread0 * n0 * n0)


@vector_kernel
def _placements(keys: GroupKeys, below: NDArray[np.int32]) -> tuple[float, float, float, bool]:
    """As if nothing tied: the sum of the targets' placements, and both groups' sums of squares.
    `below` gets the number of targets before each place."""
    count = below[0] = np.int32(0)
    following = below[1:]
    for i in range(len(keys)):
        following[i] = count = np.int32(count + np.int32(keys[i] & 1))
    total = squares0 = squares1 = 0.0
    for i in range(len(keys)):
        is_target, targets = np.float64(np.int32(keys[i] & 1)), np.float64(below[i])
        controls = np.float64(np.int32(i)) - targets
        total += is_target * controls
        squares1 += is_target * controls * controls
        squares0 += (1 - is_target) * targets * targets
    later, tied = keys[1:], 0
    for i in range(len(later)):
        tied += keys[i] ^ later[i] < 2
    return total, squares0, squares1, tied > 0


@inline
def _end_of_run(keys: Keys, start: int) -> int:
    end = start + 1
    while end < len(keys) and keys[np.uint32(end)] >> 32 == keys[np.uint32(start)] >> 32:
        end += 1
    return end
