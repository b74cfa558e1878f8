"""Coordinate descent on penalised least squares (Friedman, Hastie and Tibshirani, JSS 2010)."""

import numpy as np

from comi_sql.numerics.arrays import Block, Flags, Floats
from comi_sql.numerics.compiler import vector_kernel

_MAX_SWEEPS = 200


@vector_kernel
def coordinate_descent(
    z: Block,
    is_active: Flags,
    slopes: Block,
    curvatures: Block,
    l1: float,
    l2: float,
    tolerance: float,
    beta: Floats,
    linear_predictor: Floats,
) -> float:
    """Move one fit's intercept and active genes towards the top of a penalised quadratic.

    `z` is genes by samples. `slopes` and `curvatures` are the log likelihood's derivatives in each
    sample's linear predictor. It updates `beta` and `linear_predictor`, and overwrites `slopes`.
    Returns the greatest gain of a step in the first sweep, which is 0 at the top.
    """
    genes = np.flatnonzero(is_active)
    n = len(linear_predictor)
    initial_beta = beta[genes]
    gene_curvatures = np.zeros(len(genes))  # Each is computed when it is first needed.
    intercept_change = 0.0
    first_gain = 0.0
    for sweep in range(_MAX_SWEEPS):
        slope = curvature = np.float32(0)
        for i in range(n):
            slope += slopes[i]
            curvature += curvatures[i]
        step = slope / curvature
        for i in range(n):
            slopes[i] -= step * curvatures[i]
        intercept_change += float(step)
        greatest_gain = float(step * slope)

        for k in range(len(genes)):
            x = z[genes[k]]
            old = beta[genes[k]]
            slope = np.float32(0)
            for i in range(n):
                slope += x[i] * slopes[i]
            if old == 0 and abs(slope) <= l1:
                continue
            if gene_curvatures[k] == 0:
                curvature = np.float32(1e-30)
                for i in range(n):
                    curvature += x[i] * x[i] * curvatures[i]
                gene_curvatures[k] = curvature
            slope_at_zero = slope + gene_curvatures[k] * old
            soft_thresholded = max(slope_at_zero - l1, 0.0) + min(slope_at_zero + l1, 0.0)
            new = soft_thresholded / (gene_curvatures[k] + l2)
            beta[genes[k]] = new
            step = np.float32(new - old)
            for i in range(n):
                slopes[i] -= step * x[i] * curvatures[i]
            greatest_gain = max(greatest_gain, gene_curvatures[k] * step * step)
        if sweep == 0:
            first_gain = greatest_gain
        if greatest_gain < max(tolerance, first_gain / 30):
            break

    change = np.full(n, intercept_change, np.float32)
    for k in range(len(genes)):
        x = z[genes[k]]
        step = np.float32(beta[genes[k]] - initial_beta[k])
        if step:
            for i in range(n):
                change[i] += step * x[i]
    for i in range(n):
        linear_predictor[i] += change[i]
    return first_gain
