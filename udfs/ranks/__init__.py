"""Ranks of a block of genes, and the tests that are made of them."""

import functools
from typing import Any

import numpy as np

from comi_sql.design.blocked_matrix import BlockedMatrix
from comi_sql.numerics.arrays import Block, Floats, Ints, Records, blank

from ..differential.fitting import adjusted, fit
from . import kernel

# With fewer samples than this in each group, and no ties, the rank-sum p is exact, as in R.
_EXACT_UNDER = 50
FEW = 20


def rank_rows(values: Block, places: Ints) -> Floats:
    """Each gene's `midranks` in these columns."""
    return kernel.rank_rows(sorted_keys(values, places))


def sorted_keys(values: Block, places: Ints) -> kernel.Keys:
    keys = kernel.key_rows(_read_only(values), places.astype(np.uint32))
    keys.sort(axis=1)
    return keys


def roc_areas(values: Block, places: Ints, targets: Floats) -> Records:
    """Each gene's `kernel.AREA` in these columns."""
    if np.fmin.reduce(values, axis=None) < 0:
        values, places = rank_rows(values, places).astype(np.float32), np.arange(len(places))
    keys = kernel.group_key_rows(_read_only(values), *np.array([places, targets], np.uint32))
    keys.sort(axis=1)
    out = blank(len(keys), kernel.AREA)
    kernel.area_rows(keys, out)
    return out


def _read_only(values: Block) -> Block:
    values = values.view()
    values.flags.writeable = False
    return values


def rank_sum_p(found: Records) -> Floats:
    """Mann and Whitney's, two-sided: exact, or normal with corrections for ties and continuity."""
    from scipy.special import ndtr

    n0, n1 = found["n_control"], found["n_target"]
    n, distance = n0 + n1, abs(found["auc"] - 0.5) * n0 * n1
    with np.errstate(divide="ignore", invalid="ignore"):
        sd = np.sqrt(n0 * n1 / 12 * (n + 1 - found["ties"] / (n * (n - 1))))
        p: Floats = 2 * ndtr(-np.maximum(distance - 0.5, 0) / sd)
    if (piled := is_piled(found) & (p < 1e-3)).any():
        p[piled] = np.maximum(p[piled], _piled_p(found[piled]))
    is_exact = (np.maximum(n0, n1) < _EXACT_UNDER) & (found["ties"] == 0) & (sd > 0)
    for a, b in set(zip(n0[is_exact].tolist(), n1[is_exact].tolist(), strict=True)):
        own = is_exact & (n0 == a) & (n1 == b)
        p[own] = _tails(int(a), int(b))[np.rint(a * b / 2 - distance[own]).astype(int)]
    return p


def is_piled(found: Records) -> Any:
    n0, n1 = found["n_control"], found["n_target"]
    return (2 * found["lowest"] > n0 + n1) & (np.minimum(n0, n1) < FEW)


def _piled_p(found: Records) -> Any:
    """Where most values tie at the lowest, a small group's rank sum is far from normal. It is a
    mixture, over how many of the group lie above that pile, of sums that nearly are."""
    from scipy.special import gammaln, ndtr

    def ways(n: Floats, k: Floats) -> Any:
        return gammaln(n + 1) - gammaln(np.maximum(k, 0) + 1) - gammaln(np.maximum(n - k, 0) + 1)

    n0, n1, pile, auc = (
        found[name][:, None] for name in ("n_control", "n_target", "lowest", "auc")
    )
    small, n, above = np.minimum(n0, n1), n0 + n1, n0 + n1 - pile
    j = np.arange(FEW, dtype=float)
    is_possible = (j <= np.minimum(small, above)) & (small - j <= pile)
    chances = np.exp(ways(above, j) + ways(pile, small - j) - ways(n, small)) * is_possible
    piled = pile - small + j  # Of the other group.
    means = (j + (small - j) / 2) * piled + j * (above - j) / 2
    sds = np.sqrt(np.maximum(j * (above - j) * (above + 1) / 12, 1e-9))
    seen = (0.5 + abs(auc - 0.5)) * n0 * n1
    return (chances * ndtr((means - seen + 0.5) / sds)).sum(axis=1)


@functools.cache
def _tails(m: int, n: int) -> Any:
    """Twice P(U <= u), for each u. The counts are the coefficients of a Gaussian binomial."""
    ways = np.zeros(m * n + 1, object)
    ways[0] = 1
    for k in range(1, m + 1):
        ways[n + k :] = ways[n + k :] - ways[: max(len(ways) - n - k, 0)]
        for start in range(k):
            ways[start::k] = np.cumsum(ways[start::k])
    return np.minimum(2 * np.cumsum(ways).astype(float) / float(ways.sum()), 1)


def rank_model_p(values: Floats, terms: BlockedMatrix) -> Any:
    """The score test of a linear model of the ranks of what the covariates leave. With none, it is
    Kruskal and Wallis's."""
    from scipy.special import chdtrc

    left = adjusted(values, terms.without_tested)
    own = fit(rank_rows(left.astype(np.float32), np.arange(left.shape[1])), terms).records
    with np.errstate(divide="ignore", invalid="ignore"):
        share = own["explained"] / (own["explained"] + own["variance"] * own["df"])
    return chdtrc(own["tested_df"], share * (own["df"] + own["tested_df"]))
