"""Two groups' means of log2(x + pseudocount), each as the logarithm of one product."""

import math

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Floats
from ..core.compiler import kernel, vector_kernel

# Exponents are summed apart, so each factor is under 2, and this many cannot overflow.
_FACTORS = 1000


@kernel
def log_means(
    x: NDArray[np.float32], target: Floats, pseudocount: float
) -> tuple[float, float, float, float, float]:
    """The sizes of the controls (0) and the targets (1), an origin, and their means about it.

    The origin is one of the linear values, so that a constant gene's means are exactly 0.
    """
    origin = 1.0
    for i in range(len(x)):
        if x[i] + pseudocount > 0 and not math.isnan(target[i]):
            origin = x[i] + pseudocount
            break
    n_control = n_target = control_sum = target_sum = 0.0
    for start in range(0, len(x), _FACTORS):
        a, b, c, d = _log_sums(x[start : start + _FACTORS], target[start:], pseudocount, origin)
        n_control, n_target = n_control + a, n_target + b
        control_sum, target_sum = control_sum + c, target_sum + d
    return n_control, n_target, origin, control_sum / n_control, target_sum / n_target


@vector_kernel
def _log_sums(
    x: NDArray[np.float32], target: Floats, pseudocount: float, origin: float
) -> tuple[int, int, float, float]:
    n_control = n_target = control_power = target_power = 0
    control_product = target_product = 1.0
    for i in range(len(x)):
        ratio = (x[i] + pseudocount) / origin
        bits = np.float64(ratio).view(np.int64)
        power = int(bits >> 52 & 0x7FF) - 1023
        mantissa = np.int64(bits - (power << 52)).view(np.float64)
        in_control, in_target = (target[i] == 0) & (ratio > 0), (target[i] == 1) & (ratio > 0)
        n_control += in_control
        n_target += in_target
        control_power += power if in_control else 0
        target_power += power if in_target else 0
        control_product *= mantissa if in_control else 1.0
        target_product *= mantissa if in_target else 1.0
    control_sum = control_power + math.log2(control_product)
    return n_control, n_target, control_sum, target_power + math.log2(target_product)
