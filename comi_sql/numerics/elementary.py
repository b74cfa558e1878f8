"""log2 and exp as plain arithmetic, good to about 1e-15.

A loop that calls the C library's versions handles one value at a time. These let it use SIMD.
"""

import math

import numpy as np

from .compiler import inline

_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_SERIES = tuple(2 / math.log(2) / (2 * k + 1) for k in range(9, -1, -1))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_LN2 = math.log(2)

# Added to a small whole number, this leaves it in the float's last bits, biased as an exponent is.
# Only the newest processors convert between floats and 64-bit integers with SIMD.
_SHIFTER = 2.0**52 + 1023
_SHIFTER_BITS = int(np.float64(_SHIFTER).view(np.int64))


@inline
def log2(x: float) -> float:
    """With x = m 2^e and m near 1: e + 2 atanh((m - 1) / (m + 1)) / ln 2. NaN unless x > 0."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    whole = np.int64(exponent + _SHIFTER_BITS).view(np.float64) - _SHIFTER
    result = float(whole + s * _polynomial(_LOG_SERIES, s * s))
    return result if x > 0 else math.nan


@inline
def exp(x: float) -> float:
    """With x = k ln 2 + r: 2^k times the Taylor series at r. For x < 700; never below e^-700."""
    x = x if x > -700.0 else -700.0
    k = np.rint(x * (1 / _LN2))
    power = np.int64(np.float64(k + _SHIFTER).view(np.int64) << 52).view(np.float64)
    return float(_polynomial(_EXP_SERIES, x - k * _LN2) * power)


@inline
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Horner's rule on the odd and the even powers side by side, which halves the wait."""
    odd, even = coefficients[0], coefficients[1]
    for k in range(2, len(coefficients), 2):
        odd, even = odd * (x * x) + coefficients[k], even * (x * x) + coefficients[k + 1]
    return odd * x + even
