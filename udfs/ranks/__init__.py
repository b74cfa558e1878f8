"""Ranks of a batch of genes, and the rank-sum and Kruskal-Wallis tests."""

import functools

import numpy as np

from comi_sql.design.blocked_matrix import BlockedMatrix
from comi_sql.numerics.arrays import Block, Flags, Floats, Ints, Records, blank

from ..differential.fitting import fit, remove_covariates
from . import kernel

# With fewer samples than this in each group, and no ties, the rank-sum p is exact, as in R.
_EXACT_UNDER = 50
# In a group of fewer samples, a zero-inflated gene's rank sum is far from normal.
SMALL_GROUP = 20


def rank_rows(values: Block, sample_index: Ints) -> Floats:
    """Genes by the samples of `sample_index`: ranks from 1, where ties share their mean rank."""
    return kernel.rank_rows(sorted_keys(values, sample_index))


def sorted_keys(values: Block, sample_index: Ints) -> kernel.Keys:
    """Each row's keys in rising order. A key's low 32 bits are a position in `sample_index`."""
    keys = kernel.key_rows(_read_only(values), sample_index.astype(np.uint32))
    keys.sort(axis=1)
    return keys


def roc_areas(values: Block, sample_index: Ints, is_target: Floats) -> Records:
    """Each gene's `kernel.AREA` in the samples of `sample_index`, which `is_target` follows."""
    if np.fmin.reduce(values, axis=None) < 0:
        values = rank_rows(values, sample_index).astype(np.float32)
        sample_index = np.arange(len(sample_index))
    keys = kernel.group_key_rows(
        _read_only(values), sample_index.astype(np.uint32), is_target.astype(np.uint32)
    )
    keys.sort(axis=1)
    areas = blank(len(keys), kernel.AREA)
    kernel.area_rows(keys, areas)
    return areas


def _read_only(values: Block) -> Block:
    """A view that is read-only, as a scan's values are, so that one compiled kernel serves."""
    values = values.view()
    values.flags.writeable = False
    return values


def rank_sum_p(areas: Records) -> Floats:
    """The two-sided Mann-Whitney p: exact, or normal with corrections for ties and continuity."""
    from scipy.special import ndtr

    n_control = areas["n_control"]
    n_target = areas["n_target"]
    n = n_control + n_target
    distance = abs(areas["auc"] - 0.5) * n_control * n_target  # Of U from its mean.
    with np.errstate(divide="ignore", invalid="ignore"):
        sd = np.sqrt(n_control * n_target / 12 * (n + 1 - areas["ties"] / (n * (n - 1))))
        p: Floats = 2 * ndtr(-np.maximum(distance - 0.5, 0) / sd)

    is_doubtful = is_zero_inflated(areas) & (p < 1e-3)
    if is_doubtful.any():
        p[is_doubtful] = np.maximum(p[is_doubtful], _zero_inflated_p(areas[is_doubtful]))

    is_exact = (np.maximum(n_control, n_target) < _EXACT_UNDER) & (areas["ties"] == 0) & (sd > 0)
    for n0, n1 in set(zip(n_control[is_exact].tolist(), n_target[is_exact].tolist(), strict=True)):
        has_sizes = is_exact & (n_control == n0) & (n_target == n1)
        u = np.rint(n0 * n1 / 2 - distance[has_sizes]).astype(int)
        p[has_sizes] = _exact_p_by_u(int(n0), int(n1))[u]
    return p


def is_zero_inflated(areas: Records) -> Flags:
    """Whether most of a gene's values tie at the lowest, and one of the groups is small."""
    n_control = areas["n_control"]
    n_target = areas["n_target"]
    is_mostly_lowest = 2 * areas["n_at_lowest"] > n_control + n_target
    return np.asarray(is_mostly_lowest & (np.minimum(n_control, n_target) < SMALL_GROUP))


def _zero_inflated_p(areas: Records) -> Floats:
    """The rank-sum p where most values are zero, or tie at another lowest value.

    U is then a mixture of nearly normal sums: one for each number of the small group's samples that
    lie above zero, which is hypergeometric.
    """
    from scipy.special import gammaln, ndtr

    def log_choose(n: Floats, k: Floats) -> Floats:
        log_divisor = gammaln(np.maximum(k, 0) + 1)
        return np.asarray(gammaln(n + 1) - log_divisor - gammaln(np.maximum(n - k, 0) + 1))

    areas = areas[:, np.newaxis]
    n = areas["n_control"] + areas["n_target"]
    n_small = np.minimum(areas["n_control"], areas["n_target"])
    n_zero = areas["n_at_lowest"]
    n_above = n - n_zero

    small_above = np.arange(SMALL_GROUP, dtype=float)
    small_zero = n_small - small_above
    large_above = n_above - small_above
    large_zero = n_zero - small_zero
    is_possible = (small_above <= np.minimum(n_small, n_above)) & (small_zero <= n_zero)
    log_ways = log_choose(n_above, small_above) + log_choose(n_zero, small_zero)
    probabilities = np.exp(log_ways - log_choose(n, n_small)) * is_possible

    means = (small_above + small_zero / 2) * large_zero + small_above * large_above / 2
    sds = np.sqrt(np.maximum(small_above * large_above * (n_above + 1) / 12, 1e-9))
    u = (0.5 + abs(areas["auc"] - 0.5)) * areas["n_control"] * areas["n_target"]
    return np.asarray((probabilities * ndtr((means - u + 0.5) / sds)).sum(axis=1))


@functools.cache
def _exact_p_by_u(m: int, n: int) -> Floats:
    """Twice P(U <= u) for each u, in groups of m and n samples.

    The numbers of ways to get each u are the coefficients of a Gaussian binomial.
    """
    ways = np.zeros(m * n + 1, object)
    ways[0] = 1
    for k in range(1, m + 1):
        ways[n + k :] = ways[n + k :] - ways[: max(len(ways) - n - k, 0)]
        for start in range(k):
            ways[start::k] = np.cumsum(ways[start::k])
    return np.asarray(np.minimum(2 * np.cumsum(ways).astype(float) / float(ways.sum()), 1))


def rank_model_p(values: Floats, matrix: BlockedMatrix) -> Floats:
    """Each row's p from the score test of a linear model of ranks.

    The covariates' effects are removed before ranking. With none, it is the Kruskal-Wallis test.
    """
    from scipy.special import chdtrc

    adjusted = remove_covariates(values, matrix.without_tested)
    ranks = rank_rows(adjusted.astype(np.float32), np.arange(adjusted.shape[1]))
    fits = fit(ranks, matrix).records
    with np.errstate(divide="ignore", invalid="ignore"):
        r_squared = fits["explained"] / (fits["explained"] + fits["variance"] * fits["df"])
    return np.asarray(chdtrc(fits["tested_df"], r_squared * (fits["df"] + fits["tested_df"])))
