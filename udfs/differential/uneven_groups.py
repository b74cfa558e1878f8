"""What a linear model's test needs where the groups differ in size.

The model takes every sample to be as noisy as the next, with normal tails. Between even groups
little depends on that. But a small group that varies more than the rest, or that holds an outlier,
makes its p far too small. So the p is no smaller than that of a sandwich variance, nor than that of
a permutation test.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from comi_sql.design.blocked_matrix import BlockedMatrix, residual_df
from comi_sql.design.designs import Design
from comi_sql.numerics.arrays import Block, Floats, Records

from . import saddlepoint

# How many times the largest group is the smallest, where each of the two guards begins.
_UNEVEN, _VERY_UNEVEN = 1.25, 2
_LEAST_DF_FOR_SANDWICH = 15
# With fewer ways to choose the small group, one gene's permutation p cannot be small enough for a
# genome, and the genes share their shuffles.
_LEAST_WAYS, _SHUFFLES, _KEPT_QUANTILES = 10_000, 200, 2000


class Guards(NamedTuple):
    """`sandwich_weights` has a weight for each sample's squared residual, or none if that guard is
    off, and `sandwich_df` is their Satterthwaite degrees of freedom. `permutation` is 'each_gene',
    'pooled' or None."""

    sandwich_weights: Floats
    sandwich_df: float
    permutation: str | None


NO_GUARDS = Guards(np.empty(0), math.nan, None)


class PooledShuffles(NamedTuple):
    """Rising F statistics of all genes under shuffled groups, with the share that reach each."""

    statistics: Floats
    shares: Floats

    def p_values(self, f: Floats) -> Floats:
        return np.asarray(np.exp(np.interp(f, self.statistics, np.log(self.shares))))


@functools.lru_cache(maxsize=8)
def guards_of(design: Design) -> Guards:
    return guards_for(design.model.matrix, design.targets)


def guards_for(terms: BlockedMatrix, groups: Floats) -> Guards:
    sizes = np.bincount(groups.astype(int)).tolist()
    if not sizes or max(sizes) < _UNEVEN * min(sizes):
        return NO_GUARDS
    guards = NO_GUARDS
    if residual_df(terms) >= _LEAST_DF_FOR_SANDWICH:
        guards = Guards(*_sandwich(terms), None)
    if max(sizes) >= _VERY_UNEVEN * min(sizes) and min(sizes) < saddlepoint.LARGE_GROUP:
        has_few_ways = math.comb(sum(sizes), min(sizes)) < _LEAST_WAYS
        guards = guards._replace(permutation="pooled" if has_few_ways else "each_gene")
    return guards


def _sandwich(terms: BlockedMatrix) -> tuple[Floats, float]:
    """HC2 (MacKinnon and White, J. Econom. 1985): a squared residual counts by its sample's
    leverage on the tested terms, over one less its whole leverage."""
    leverage = _leverages(terms)
    left = np.maximum(1 - leverage, 1e-9)
    weights = np.where(left > 1e-6, (leverage - _leverages(terms.without_tested)) / left, 0)
    weights /= weights @ left
    return weights, float(1 / (weights**2 @ left))


def _leverages(terms: BlockedMatrix) -> Floats:
    starts = terms.block_starts.astype(int)
    sizes = np.diff(starts)
    block_means = np.add.reduceat(terms.values, starts[:-1], axis=1) / sizes
    within = terms.values - block_means[:, terms.block_of_sample]
    within /= np.linalg.norm(terms.values, axis=1, keepdims=True)
    inverse = np.linalg.pinv(within @ within.T, rtol=1e-9, hermitian=True)
    return np.asarray(1 / sizes[terms.block_of_sample] + (within * (inverse @ within)).sum(axis=0))


def plain_equivalents(
    residuals: Floats, records: Records, coefficients: Floats, design: Design
) -> Floats:
    """Values that give each gene's F in a model of the groups alone, so that they can be shuffled:
    the residuals plus the groups' effects, each scaled. Overwrites `residuals`."""
    groups = design.targets.astype(int)
    sizes = np.bincount(groups)
    means = np.column_stack([np.zeros(len(records)), coefficients])
    means -= (means @ sizes / sizes.sum())[:, np.newaxis]
    with np.errstate(divide="ignore", invalid="ignore"):
        effect_scale = np.nan_to_num(np.sqrt(records["explained"] / (means**2 @ sizes)))
        residuals *= np.sqrt((records["n"] - len(sizes)) / records["df"])[:, np.newaxis]
    residuals += (means * effect_scale[:, np.newaxis])[:, groups]
    return residuals


def each_gene_p(values: Floats, design: Design) -> Floats:
    """Each gene's own permutation p, from its `plain_equivalents`."""
    return saddlepoint.least_group_p(values, design.targets, len(design.model.levels))


def pooled_shuffles(
    values: Block, df: Floats, prior: dict[str, float], design: Design
) -> PooledShuffles:
    """The moderated F of all genes' `plain_equivalents`, in which NaN is 0, under shuffles."""
    groups, count = design.targets.astype(int), len(design.model.levels)
    rng, sizes = np.random.default_rng(0), np.bincount(groups)
    shuffles = np.unique([rng.permutation(groups) for _ in range(_SHUFFLES)], axis=0)
    shuffles = shuffles[(shuffles != groups).any(axis=1)].T
    between = np.zeros((len(values), shuffles.shape[1]), np.float32)
    for group in range(count):
        between += (values @ (shuffles == group).astype(np.float32)) ** 2 / np.float32(sizes[group])
    totals = np.einsum("ij,ij->i", values, values)[:, np.newaxis]
    trust = (df / (df + prior["df"])).astype(np.float32)[:, np.newaxis]
    variance = np.maximum(totals - between, 0) * (trust / (len(groups) - count))
    variance += (1 - trust) * np.float32(prior["variance"]) + np.float32(1e-30)
    falling = np.sort(between / variance, axis=None)[::-1] / (count - 1)
    if not len(falling):
        return PooledShuffles(np.zeros(1), np.ones(1))
    reaching = np.unique(np.geomspace(1, len(falling), _KEPT_QUANTILES).astype(int))[::-1]
    return PooledShuffles(falling[reaching - 1].astype(float), (reaching + 1) / (len(falling) + 1))
