"""Small operations on one gene's values, shared by the other kernels."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Ints
from .compiler import inline, kernel, vector_kernel
from .elementary import log2

_DIGIT = 11
_GUESSES = 12


@kernel
def gather(stored: NDArray[np.float32], columns: NDArray[np.uint32], pseudocount: float) -> Floats:
    """The chosen columns of each row: as log2(x + pseudocount) or, if that is NaN, as they are."""
    values = np.empty((len(stored), len(columns)))
    for row in range(len(stored)):
        source, target = stored[row], values[row]
        for i in range(len(target)):
            target[i] = source[columns[i]]
        to_log2(target, pseudocount)
    return values


@kernel
def to_log2(x: Floats, pseudocount: float) -> None:
    """Replace each x by log2(x + pseudocount), unless the pseudocount is NaN."""
    if not math.isnan(pseudocount):
        for i in range(len(x)):
            x[i] = log2(x[i] + pseudocount)


@kernel
def longest(offsets: Ints) -> int:
    """The length of the longest of the lists that have these offsets."""
    size = 0
    for row in range(len(offsets) - 1):
        size = max(size, offsets[row + 1] - offsets[row])
    return size


@kernel
def present(x: Floats, buffer: Floats) -> Floats:
    """The values that are not missing, as the start of `buffer`."""
    if count_non_missing(x) == len(x):  # A plain copy uses SIMD.
        for i in range(len(x)):
            buffer[i] = x[i]
        return buffer[: len(x)]
    n = np.uint64(0)
    for i in range(len(x)):
        buffer[n] = x[i]
        n += np.uint64(not math.isnan(x[i]))
    return buffer[: np.int64(n)]


@vector_kernel
def count_at_least(x: Floats, level: float) -> int:
    count = 0
    for i in range(len(x)):
        count += x[i] >= level
    return count


@inline
def count_non_missing(x: Floats) -> int:
    return count_at_least(x, -math.inf)


@vector_kernel
def mean_and_sd(x: Floats) -> tuple[float, float]:
    """The mean and the sample SD (n - 1) of the values that are not missing."""
    n, total = count_non_missing(x), 0.0
    for i in range(len(x)):
        total += 0.0 if math.isnan(x[i]) else x[i]
    mean, squares = total / n, 0.0
    for i in range(len(x)):
        step = x[i] - mean
        step = 0.0 if math.isnan(step) else step
        squares += step * step  # A power would keep the loop from using SIMD.
    return mean, math.sqrt(squares / (n - 1)) if n > 1 else math.nan


@vector_kernel
def group_means(x: Floats, target: Floats) -> tuple[float, float, float, float]:
    """The sizes of the control group (target 0) and the target group (1), then their means."""
    # Sums are taken about one of the values, so that a constant gene's means are exactly equal.
    origin = 0.0
    for i in range(len(x)):
        if not math.isnan(x[i]):
            origin = x[i]
            break
    n_control = n_target = control_sum = target_sum = 0.0
    for i in range(len(x)):
        in_control = (target[i] == 0) & (not math.isnan(x[i]))
        in_target = (target[i] == 1) & (not math.isnan(x[i]))
        n_control += 1.0 if in_control else 0.0
        n_target += 1.0 if in_target else 0.0
        control_sum += x[i] - origin if in_control else 0.0
        target_sum += x[i] - origin if in_target else 0.0
    return n_control, n_target, origin + control_sum / n_control, origin + target_sum / n_target


@kernel
def extremes(x: Floats) -> tuple[float, float]:
    """The least and the greatest value. They are compared as integers, which can use SIMD."""
    low = high = _ordered(np.float64(x[0]).view(np.int64))
    for i in range(len(x)):
        key = _ordered(np.float64(x[i]).view(np.int64))
        low, high = min(low, key), max(high, key)
    low, high = _ordered(low), _ordered(high)
    return float(np.int64(low).view(np.float64)), float(np.int64(high).view(np.float64))


@kernel
def smallest_at_least(x: Floats, level: float) -> float:
    """The least value that is not under the level, or infinity."""
    least = none = _ordered(np.float64(math.inf).view(np.int64))
    for i in range(len(x)):
        least = min(least, _ordered(np.float64(x[i]).view(np.int64)) if x[i] >= level else none)
    return float(np.int64(_ordered(least)).view(np.float64))


@inline
def _ordered(bits: np.int64) -> Any:
    """Between a float's bits and an integer that sorts as the float does, either way."""
    return np.int64(bits ^ ((bits >> 63) & 0x7FFF_FFFF_FFFF_FFFF))


@kernel
def quantile(x: Floats, share: float) -> float:
    """R's default (type 7) quantile of the values that are not missing, in linear time."""
    n = count_non_missing(x)
    place = (n - 1) * share
    low, high, under = _bracket(x, n, int(place))
    near, size = np.empty(len(x) + 1), np.uint64(0)
    for i in range(len(x)):
        near[size] = x[i]
        size += np.uint64((x[i] >= low) & (x[i] < high))
    k = int(place) - under
    _select(near[: np.int64(size)], k)
    if place == int(place):
        return float(near[k])
    following = extremes(near[k + 1 : np.int64(size)])[0]
    return float(near[k] + (place - int(place)) * (following - near[k]))


@kernel
def _bracket(x: Floats, n: int, k: int) -> tuple[float, float, int]:
    """Close bounds around the values of rank k and k + 1, and how many values are under the first.

    Counting uses SIMD, so a few guesses cost much less than moving the values would.
    """
    low, high, under, through, probe = -math.inf, math.inf, 0, n, len(x) // 2
    for _ in range(_GUESSES):
        size = through - under
        if size <= n // 32 + 8:
            break
        if math.isinf(high - low):
            while probe < len(x) and not low < x[probe] < high:
                probe += 1
            if probe == len(x):
                break
            level, probe = x[probe], probe + 1
        else:
            # A little past the rank, so that the further bound moves.
            aim = k + 1 - under + (size / 16 + 2) * (1 if through - k > k - under else -1)
            level = low + (high - low) * aim / size
        count = n - count_at_least(x, level)
        if under <= count <= k:
            low, under = level, count
        elif k + 1 < count <= through:
            high, through = level, count
    return low, high, under


@kernel
def rising_order(x: Floats) -> Ints:
    """The indices of the values that are not missing, from the least to the greatest.

    Two counting sorts, which have no branch to mispredict, order the values by the leading bits of
    their distance from the least. An insertion sort then settles the few that share those bits.
    """
    order, n = np.empty(len(x) + 1, np.int64), np.uint64(0)
    for i in range(len(x)):
        order[n] = i
        n += np.uint64(not math.isnan(x[i]))
    order = order[: np.int64(n)]
    if n == 0:
        return order
    low = extremes(x if n == len(x) else x[order])[0]
    keys = np.empty(len(x), np.uint32)
    for i in range(len(x)):
        keys[i] = np.float32(abs(x[i] - low)).view(np.uint32)
    order = _by_digit(_by_digit(order, keys, 31 - 2 * _DIGIT), keys, 31 - _DIGIT)

    for i in range(1, len(order)):
        place, j = order[i], i
        while j > 0 and x[np.uint64(order[np.uint64(j - 1)])] > x[np.uint64(place)]:
            order[j], order[j - 1], j = order[j - 1], place, j - 1
    return order


@kernel
def _by_digit(order: Ints, keys: NDArray[np.uint32], shift: int) -> Ints:
    """The indices in `order`, stably sorted by one digit of their keys."""
    starts, digits = np.zeros(1 << _DIGIT, np.uint32), np.empty(len(order), np.uint32)
    for i in range(len(order)):
        digits[i] = (keys[np.uint64(order[i])] >> shift) & (len(starts) - 1)
        starts[digits[i]] += 1
    total = np.uint32(0)
    for digit in range(len(starts)):
        starts[digit], total = total, total + starts[digit]
    result = np.empty_like(order)
    for i in range(len(order)):
        start = starts[digits[i]]
        result[start], starts[digits[i]] = order[i], start + 1
    return result


@vector_kernel
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def _select(x: Floats, k: int) -> None:
    """Put the k-th smallest value at x[k], with nothing smaller after it (quickselect)."""
    start, end = 0, len(x)
    while end - start > 1:
        a, b, c = x[start], x[(start + end) // 2], x[end - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        split = start + _move_below(x[start:end], pivot)
        if k < split:
            end = split
        elif split > start:
            start = split
        else:
            # The pivot is the minimum. Stepping over all its ties keeps runs of zeros cheap.
            start += _move_below(x[start:end], np.nextafter(pivot, math.inf))
            if k < start:
                return


@kernel
def _move_below(x: Floats, pivot: float) -> int:
    """Move the values under the pivot to the front, without a branch, and count them."""
    front = np.uint64(0)
    for i in range(len(x)):
        value = x[i]
        x[i] = x[front]
        x[front] = value
        front += np.uint64(value < pivot)
    return int(np.int64(front))
