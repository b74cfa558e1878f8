"""Reading plain decimal numbers, which is most of an import's time with a general CSV parser."""

import math

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats
from .compiler import kernel

_TAB, _MINUS, _POINT, _ZERO, _A, _N = b"\t-.0AN"
_POWERS = np.array([float(10**power) for power in range(23)])
_MOST_DIGITS = 18


@kernel
def parse(text: NDArray[np.uint8], values: Floats) -> int:
    """Read cells that each end with a tab, and count those left to the caller, marked infinite.

    It takes the likes of 12, -0.5 and 1.5e-05, and gives NaN for NA or an empty cell.
    """
    one, at, left = np.uint64(1), np.uint64(0), 0
    for cell in range(len(values)):
        start = at
        is_negative = text[at] == _MINUS
        at += np.uint64(is_negative)
        mantissa = digits = exponent = 0
        while _ZERO <= text[at] <= _ZERO + 9:
            mantissa, digits, at = 10 * mantissa + int(text[at]) - _ZERO, digits + 1, at + one
        if text[at] == _POINT:
            at += one
            while _ZERO <= text[at] <= _ZERO + 9:
                if digits < _MOST_DIGITS or mantissa < 10 ** (_MOST_DIGITS - 1):
                    mantissa, exponent = 10 * mantissa + int(text[at]) - _ZERO, exponent - 1
                digits, at = min(digits + 1, max(digits, _MOST_DIGITS)), at + one
        if text[at] != _TAB:
            end = at
            while text[end] != _TAB:
                end += one
            exponent += _exponent(text[at:end])
            at = end

        if 0 < digits <= _MOST_DIGITS and abs(exponent) < len(_POWERS):
            size = mantissa * _POWERS[exponent] if exponent >= 0 else mantissa / _POWERS[-exponent]
            values[cell] = -size if is_negative else size
        elif at == start or (at - start == 2 and text[start] == _N and text[start + one] == _A):
            values[cell] = math.nan
        else:
            values[cell], left = math.inf, left + 1
        at += one
    return left


@kernel
def _exponent(text: NDArray[np.uint8]) -> int:
    """The power in the likes of e-05, or one far out of range for any other text."""
    unreadable = 1 << 40
    first = 2 if len(text) > 1 and (text[1] == _MINUS or text[1] == ord("+")) else 1
    if text[0] | 0x20 != ord("e") or not first < len(text) <= first + 3:
        return unreadable
    power = 0
    for byte in text[first:]:
        if not _ZERO <= byte <= _ZERO + 9:
            return unreadable
        power = 10 * power + int(byte) - _ZERO
    return -power if text[1] == _MINUS else power
