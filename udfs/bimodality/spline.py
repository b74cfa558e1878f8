"""The cubic smoothing spline that steadies a density's slope.

It is R's `smooth.spline(spar = 0.05)` on 511 evenly spaced points. The points and the penalty
never change, so the fit is one linear map: B (B'B + lambda Omega)^-1 B', where B holds the
B-splines at the points and Omega the integrals of the products of their second derivatives.
"""

import numpy as np

from comi_sql.numerics.arrays import Floats
from comi_sql.numerics.compiler import kernel

POINTS = 511

# What R reports for such a fit, with x scaled to [0, 1]: 116.4 degrees of freedom.
_KNOT_COUNT = 119
_LAMBDA = 4.17717835247624e-09


def _b_splines(x: Floats, knots: Floats, derivatives: int = 0) -> Floats:
    """The cubic B-splines at x, or a derivative of them, by the Cox-de Boor recursion."""
    column = np.minimum(x, np.nextafter(1.0, 0.0))[:, None]
    basis: Floats = ((knots[:-1] <= column) & (column < knots[1:])).astype(np.float64)
    for degree in (1, 2, 3):
        spans = knots[degree:] - knots[:-degree]
        scaled = basis / np.where(spans > 0, spans, 1)
        if degree > 3 - derivatives:
            basis = degree * (scaled[:, :-1] - scaled[:, 1:])
        else:
            rising = column - knots[: -degree - 1]
            falling = knots[degree + 1 :] - column
            basis = rising * scaled[:, :-1] + falling * scaled[:, 1:]
    return basis


def _prepare() -> tuple[np.typing.NDArray[np.uint64], Floats, Floats]:
    """Each point's first nonzero B-spline, its four weights, and the inverse of the system."""
    breaks = np.arange(_KNOT_COUNT) * (POINTS - 1) // (_KNOT_COUNT - 1) / (POINTS - 1)
    knots = np.pad(breaks, 3, mode="edge")
    basis = _b_splines(np.linspace(0, 1, POINTS), knots)

    # Second derivatives are linear between knots, so two Gauss points would integrate exactly.
    # They lie a little closer together here, because R rounds the 1/3 in that integral to 0.333.
    half = np.diff(breaks) / 2
    offset = 2 * np.sqrt(0.333 - 0.25)
    nodes = np.concatenate([breaks[:-1] + half * (1 + sign * offset) for sign in (-1, 1)])
    curvature = _b_splines(nodes, knots, derivatives=2)
    penalty = (curvature.T * np.tile(half, 2)) @ curvature

    first = np.minimum((basis > 0).argmax(axis=1), basis.shape[1] - 4)
    weights = np.take_along_axis(basis, first[:, None] + np.arange(4), axis=1)
    inverse = np.linalg.inv(basis.T @ basis + _LAMBDA * penalty).astype(np.float64)
    return first.astype(np.uint64), weights, inverse


_FIRST, _WEIGHTS, _INVERSE = _prepare()
_SPLINES = len(_INVERSE)


@kernel
def smooth(y: Floats) -> None:
    """Replace the 511 values by the spline fitted to them."""
    moments = np.zeros(_SPLINES)
    for i in range(POINTS):
        for j in range(4):
            moments[_FIRST[i] + np.uint64(j)] += _WEIGHTS[i, j] * y[i]
    coefficients = np.zeros(_SPLINES)
    for i in range(_SPLINES):
        moment = moments[i]
        for j in range(_SPLINES):
            coefficients[j] += _INVERSE[i, j] * moment
    for i in range(POINTS):
        fitted = 0.0
        for j in range(4):
            fitted += _WEIGHTS[i, j] * coefficients[_FIRST[i] + np.uint64(j)]
        y[i] = fitted
