"""Weighted least squares for one gene, on a design's `BlockedMatrix`.

The blocks' means are taken out first, and the rest is solved by Cholesky's method. A term that the
earlier ones already span is passed over. A missing value has the weight 0.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from comi_sql.design.blocked_matrix import BlockedMatrix
from comi_sql.numerics.arrays import Floats
from comi_sql.numerics.compiler import kernel, vector_kernel

# A term of which a smaller share of the squares is new adds nothing.
_LEAST_NEW = 1e-10


class Work(NamedTuple):
    """`centred` has the terms within their blocks, and `totals` each block's weight. `lower` is the
    Cholesky factor, and `inverse` 1 over its diagonal, or 0 for a term that is passed over."""

    centred: Floats
    totals: Floats
    lower: Floats
    inverse: Floats
    effects: Floats
    coefficients: Floats
    residuals: Floats


@kernel
def new_work(terms: BlockedMatrix) -> Work:
    p, n = terms.values.shape
    return Work(
        np.empty((p, n)),
        np.empty(len(terms.block_starts) - 1),
        np.empty((p, p)),
        np.empty(p),
        np.empty(p),
        np.empty(p),
        np.empty(n),
    )


@vector_kernel
def factor(terms: BlockedMatrix, w: Floats, work: Work) -> float:
    """Get ready for these weights. Returns the residual degrees of freedom."""
    x, starts, centred, lower, inverse = (
        terms.values,
        terms.block_starts,
        work.centred,
        work.lower,
        work.inverse,
    )
    df = 0.0
    for block in range(len(work.totals)):
        total = count = 0.0
        for i in range(starts[block], starts[block + 1]):
            total += w[i]
            count += 1.0 if w[i] > 0 else 0.0
        work.totals[block] = total
        df += max(count - 1, 0.0)
    for j in range(len(x)):
        size = _centre(x[j], w, starts, work.totals, centred[j])
        for k in range(j + 1):
            product = 0.0
            for i in range(len(w)):
                product += w[i] * centred[j, i] * centred[k, i]
            size += product if k == j else 0.0
            for m in range(k):
                product -= lower[j, m] * lower[k, m]
            if k < j:
                lower[j, k] = product * inverse[k]
            else:
                inverse[j] = 1 / math.sqrt(product) if product > _LEAST_NEW * size else 0.0
                df -= 1.0 if inverse[j] > 0 else 0.0
    return df


@vector_kernel
def solve(y: Floats, terms: BlockedMatrix, w: Floats, work: Work) -> float:
    """Fill in the coefficients, and the effects, whose squares are what each term explains beyond
    the earlier ones. Returns the residual sum of squares."""
    centred, lower, r, effects = work.centred, work.lower, work.residuals, work.effects
    between = _centre(y, w, terms.block_starts, work.totals, r)
    total = explained = 0.0
    for i in range(len(r)):
        total += w[i] * r[i] * r[i]
    is_flat = total <= 1e-26 * between
    for j in range(len(effects)):
        product = 0.0
        for i in range(len(r)):
            product += w[i] * centred[j, i] * r[i]
        for k in range(j):
            product -= lower[j, k] * effects[k]
        effects[j] = 0.0 if is_flat else product * work.inverse[j]
        explained += effects[j] * effects[j]
    for j in range(len(effects) - 1, -1, -1):
        rest = effects[j]
        for k in range(j + 1, len(effects)):
            rest -= lower[k, j] * work.coefficients[k]
        work.coefficients[j] = rest * work.inverse[j]
    return 0.0 if is_flat or total - explained < 1e-13 * total else total - explained


@vector_kernel
def take_residuals(work: Work) -> None:
    """Once, after `solve`."""
    r, centred = work.residuals, work.centred
    for j in range(len(centred)):
        coefficient = work.coefficients[j]
        for i in range(len(r)):
            r[i] -= coefficient * centred[j, i]


@vector_kernel
def _centre(x: Floats, w: Floats, starts: NDArray[np.uint64], totals: Floats, out: Floats) -> float:
    """Returns the sum of squares that the blocks' means held."""
    squares = 0.0
    for block in range(len(totals)):
        total = 0.0
        for i in range(starts[block], starts[block + 1]):
            total += w[i] * x[i]
        mean = total / totals[block] if totals[block] > 0 else 0.0
        squares += total * mean
        for i in range(starts[block], starts[block + 1]):
            out[i] = x[i] - mean
    return squares
