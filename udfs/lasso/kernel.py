"""Coordinate descent on penalised least squares (Friedman, Hastie and Tibshirani, JSS 2010)."""

import numpy as np

from comi_sql.numerics.arrays import Block, Flags, Floats
from comi_sql.numerics.compiler import vector_kernel

_MOST_SWEEPS = 200


@vector_kernel
def descend(
    z: Block,
    is_working: Flags,
    slopes: Block,
    curvatures: Block,
    l1: float,
    l2: float,
    tolerance: float,
    beta: Floats,
    linear: Floats,
) -> float:
    """Move one fit's working genes towards the top of a quadratic likelihood, less its penalty.

    `z` is genes by samples, and `slopes` and `curvatures` are the likelihood's in each sample's
    `linear` predictor. Returns the greatest gain of a first step, which is 0 at the top.
    """
    genes, n = np.flatnonzero(is_working), len(linear)
    before, bends, shift, first = beta[genes], np.zeros(len(genes)), 0.0, 0.0
    for sweep in range(_MOST_SWEEPS):
        slope = total = np.float32(0)
        for i in range(n):
            slope, total = slope + slopes[i], total + curvatures[i]
        step = slope / total
        for i in range(n):
            slopes[i] -= step * curvatures[i]
        shift, most = shift + float(step), float(step * slope)
        for k in range(len(genes)):
            x, old, slope = z[genes[k]], beta[genes[k]], np.float32(0)
            for i in range(n):
                slope += x[i] * slopes[i]
            if old == 0 and abs(slope) <= l1:
                continue
            if bends[k] == 0:
                total = np.float32(1e-30)
                for i in range(n):
                    total += x[i] * x[i] * curvatures[i]
                bends[k] = total
            pull = slope + bends[k] * old
            new = (max(pull - l1, 0.0) + min(pull + l1, 0.0)) / (bends[k] + l2)
            step, beta[genes[k]] = np.float32(new - old), new
            for i in range(n):
                slopes[i] -= step * x[i] * curvatures[i]
            most = max(most, bends[k] * step * step)
        first = first if sweep else most
        if most < max(tolerance, first / 30):
            break
    moved = np.full(n, shift, np.float32)
    for k in range(len(genes)):
        x, step = z[genes[k]], np.float32(beta[genes[k]] - before[k])
        for i in range(n if step else 0):
            moved[i] += step * x[i]
    for i in range(n):
        linear[i] += moved[i]
    return first
