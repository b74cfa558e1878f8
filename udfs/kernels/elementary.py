"""log2 and exp as plain arithmetic, good to about 1e-15.

A loop that calls the C library's versions handles one value at a time. These let it use SIMD.
"""

import math

import numpy as np

from .compiler import inline

_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_SERIES = tuple(2 / math.log(2) / (2 * k + 1) for k in range(9, -1, -1))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_LN2 = math.log(2)


@inline
def log2(x: float) -> float:
    """With x = m 2^e and m near 1: e + 2 atanh((m - 1) / (m + 1)) / ln 2. NaN unless x > 0."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    series = 0.0
    for coefficient in _LOG_SERIES:
        series = series * (s * s) + coefficient
    result = float(np.int32(exponent) + s * series)
    return result if x > 0 else math.nan


@inline
def exp(x: float) -> float:
    """With x = k ln 2 + r: 2^k times the Taylor series at r. For x <= 0; never below e^-700."""
    x = x if x > -700.0 else -700.0
    k = np.rint(x * (1 / _LN2))
    r = x - k * _LN2
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * r + coefficient
    return float(series * np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64))
