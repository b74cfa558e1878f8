"""Weighted least squares for one gene, on a design's model matrix.

The blocks' means are taken out first, and the normal equations of the rest are solved by Cholesky's
method. A term that the earlier ones already span is aliased, and gets the coefficient 0. A missing
value has the weight 0.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from comi_sql.design.blocked_matrix import BlockedMatrix
from comi_sql.numerics.arrays import Floats
from comi_sql.numerics.compiler import kernel, vector_kernel

# A term is aliased if the earlier terms leave less than this share of its sum of squares.
_ALIASED_SHARE = 1e-10


class Workspace(NamedTuple):
    """The arrays of one fit, which are used again for gene after gene.

    centred: Terms by samples, less the weighted mean of each block.
    block_weights: The total weight of each block.
    cholesky: Terms by terms: the lower Cholesky factor of X'WX, without its diagonal.
    inverse_diagonal: 1 over that diagonal, or 0 for an aliased term.
    effects: Each one's square is the sum of squares that its term adds to the earlier terms.
    residuals: By sample. They are the centred values until `take_residuals` is called.
    """

    centred: Floats
    block_weights: Floats
    cholesky: Floats
    inverse_diagonal: Floats
    effects: Floats
    coefficients: Floats
    residuals: Floats


@kernel
def new_workspace(matrix: BlockedMatrix) -> Workspace:
    n_terms, n_samples = matrix.values.shape
    return Workspace(
        np.empty((n_terms, n_samples)),
        np.empty(len(matrix.block_starts) - 1),
        np.empty((n_terms, n_terms)),
        np.empty(n_terms),
        np.empty(n_terms),
        np.empty(n_terms),
        np.empty(n_samples),
    )


@vector_kernel
def factor(matrix: BlockedMatrix, weights: Floats, work: Workspace) -> float:
    """Factor X'WX for the samples' weights, and return the residual degrees of freedom."""
    terms = matrix.values
    starts = matrix.block_starts
    centred = work.centred
    cholesky = work.cholesky
    inverse = work.inverse_diagonal

    df = 0.0
    for block in range(len(work.block_weights)):
        total = count = 0.0
        for i in range(starts[block], starts[block + 1]):
            total += weights[i]
            count += 1.0 if weights[i] > 0 else 0.0
        work.block_weights[block] = total
        df += max(count - 1, 0.0)

    for j in range(len(terms)):
        squares = _centre(terms[j], weights, starts, work.block_weights, centred[j])
        for k in range(j + 1):
            product = 0.0
            for i in range(len(weights)):
                product += weights[i] * centred[j, i] * centred[k, i]
            squares += product if k == j else 0.0
            for m in range(k):
                product -= cholesky[j, m] * cholesky[k, m]
            if k < j:
                cholesky[j, k] = product * inverse[k]
            else:
                inverse[j] = 1 / math.sqrt(product) if product > _ALIASED_SHARE * squares else 0.0
                df -= 1.0 if inverse[j] > 0 else 0.0
    return df


@vector_kernel
def solve(y: Floats, matrix: BlockedMatrix, weights: Floats, work: Workspace) -> float:
    """Fill in the effects and coefficients of `y`, and return the residual sum of squares.

    `factor` must have been called with the same weights.
    """
    centred = work.centred
    cholesky = work.cholesky
    centred_y = work.residuals
    effects = work.effects

    between_blocks = _centre(y, weights, matrix.block_starts, work.block_weights, centred_y)
    total = explained = 0.0
    for i in range(len(centred_y)):
        total += weights[i] * centred_y[i] * centred_y[i]
    is_constant = total <= 1e-26 * between_blocks

    for j in range(len(effects)):
        product = 0.0
        for i in range(len(centred_y)):
            product += weights[i] * centred[j, i] * centred_y[i]
        for k in range(j):
            product -= cholesky[j, k] * effects[k]
        effects[j] = 0.0 if is_constant else product * work.inverse_diagonal[j]
        explained += effects[j] * effects[j]

    for j in range(len(effects) - 1, -1, -1):
        rest = effects[j]
        for k in range(j + 1, len(effects)):
            rest -= cholesky[k, j] * work.coefficients[k]
        work.coefficients[j] = rest * work.inverse_diagonal[j]
    return 0.0 if is_constant or total - explained < 1e-13 * total else total - explained


@vector_kernel
def take_residuals(work: Workspace) -> None:
    """Turn `work.residuals` into the fit's residuals. Call it at most once after each `solve`."""
    residuals = work.residuals
    centred = work.centred
    for j in range(len(centred)):
        coefficient = work.coefficients[j]
        for i in range(len(residuals)):
            residuals[i] -= coefficient * centred[j, i]


@vector_kernel
def _centre(
    x: Floats, weights: Floats, starts: NDArray[np.uint64], block_weights: Floats, out: Floats
) -> float:
    """Write x less its blocks' weighted means, and return the sum of squares of those means."""
    squares = 0.0
    for block in range(len(block_weights)):
        total = 0.0
        for i in range(starts[block], starts[block + 1]):
            total += weights[i] * x[i]
        mean = total / block_weights[block] if block_weights[block] > 0 else 0.0
        squares += total * mean
        for i in range(starts[block], starts[block + 1]):
            out[i] = x[i] - mean
    return squares
