"""SAM's fudge factor."""

import numpy as np

from comi_sql.numerics.arrays import Floats

# With fewer genes, a hundred bins of them are too thin for Tusher's rule.
_LEAST_GENES_FOR_S0 = 500


def fudge_factor(difference: Floats, error: Floats) -> float:
    """The percentile of the standard errors at which d's spread depends least on them.

    Tusher et al., PNAS 2001: the least coefficient of variation of d's MAD over 100 bins of s.
    """
    if not (error > 0).any():
        return np.nan
    if len(error) < _LEAST_GENES_FOR_S0:
        return float(np.quantile(error, 0.05))
    order = np.argsort(error)
    difference, error = difference[order], error[order]
    shares = np.linspace(0, 1, 21)
    candidates = np.r_[0, np.quantile(error, shares[1:])]
    edges = np.searchsorted(error, np.quantile(error, np.linspace(0, 1, 101))[1:], side="right")
    spreads = []
    for own in np.split(np.arange(len(error)), np.unique(edges)[:-1]):
        with np.errstate(divide="ignore", invalid="ignore"):
            d = difference[own] / (error[own] + candidates[:, np.newaxis])
            spreads.append(_medians(abs(d - _medians(d)[:, np.newaxis])))
    with np.errstate(invalid="ignore"):
        variation = np.std(spreads, axis=0) / np.mean(spreads, axis=0)
    return float(
        np.quantile(error[error > 0], shares[np.nan_to_num(variation, nan=np.inf).argmin()])
    )


def _medians(rows: Floats) -> Floats:
    """As `np.median` of each row, in a third of its time for rows this short."""
    ordered, n = np.sort(rows, axis=1), rows.shape[1]
    medians = (ordered[:, (n - 1) // 2] + ordered[:, n // 2]) / 2
    return np.where(np.isnan(ordered[:, -1]), np.nan, medians)
