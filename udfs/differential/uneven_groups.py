"""The two guards that a linear model's test needs where the groups differ in size.

The model takes every sample to be as noisy as the next, with normal tails. Between even groups
little depends on that. But a small group that varies more than the rest, or that holds an outlier,
makes its p far too small. So the p is no smaller than that of a sandwich variance, nor than that of
a permutation test.
"""

import functools
import math
from typing import Literal, NamedTuple

import numpy as np

from comi_sql.design.blocked_matrix import BlockedMatrix, residual_df
from comi_sql.design.designs import Design
from comi_sql.numerics.arrays import Block, Floats, Records

from . import saddlepoint

# Each guard begins where the largest group is this many times the smallest.
_RATIO_FOR_SANDWICH = 1.25
_RATIO_FOR_PERMUTATION = 2
_LEAST_DF_FOR_SANDWICH = 15
# With fewer ways to choose the small group, one gene's permutation p cannot be small enough for a
# genome, and the genes pool their permutations.
_LEAST_WAYS = 10_000
_POOLED_PERMUTATIONS = 200
_KEPT_QUANTILES = 2000


class Guards(NamedTuple):
    """Which guards a design needs.

    sandwich_weights: A weight for each sample's squared residual, or none if that guard is off.
    sandwich_df: Their Satterthwaite degrees of freedom.
    permutation: Whether each gene has a permutation null of its own, or all genes share one.
    """

    sandwich_weights: Floats
    sandwich_df: float
    permutation: Literal["each_gene", "pooled"] | None


NO_GUARDS = Guards(np.empty(0), math.nan, None)


class PooledNull(NamedTuple):
    """Rising F statistics of all genes under permuted groups, and the share at or above each."""

    statistics: Floats
    tail_shares: Floats

    def p_values(self, f: Floats) -> Floats:
        return np.asarray(np.exp(np.interp(f, self.statistics, np.log(self.tail_shares))))


@functools.lru_cache(maxsize=8)
def design_guards(design: Design) -> Guards:
    return guards_for(design.model.matrix, design.targets)


def guards_for(matrix: BlockedMatrix, groups: Floats) -> Guards:
    """The guards of a model whose samples are in `groups`, which number from 0."""
    sizes = np.bincount(groups.astype(int)).tolist()
    if not sizes or max(sizes) < _RATIO_FOR_SANDWICH * min(sizes):
        return NO_GUARDS
    guards = NO_GUARDS
    if residual_df(matrix) >= _LEAST_DF_FOR_SANDWICH:
        guards = Guards(*_hc2_weights(matrix), None)
    if max(sizes) >= _RATIO_FOR_PERMUTATION * min(sizes) and min(sizes) < saddlepoint.LARGE_GROUP:
        has_few_ways = math.comb(sum(sizes), min(sizes)) < _LEAST_WAYS
        guards = guards._replace(permutation="pooled" if has_few_ways else "each_gene")
    return guards


def _hc2_weights(matrix: BlockedMatrix) -> tuple[Floats, float]:
    """The weights of the HC2 sandwich estimator, and their degrees of freedom.

    MacKinnon and White, J. Econom. 1985. A squared residual counts by its sample's leverage on the
    tested terms, over one less its whole leverage.
    """
    leverage = _leverages(matrix)
    tested_leverage = leverage - _leverages(matrix.without_tested)
    residual_share = np.maximum(1 - leverage, 1e-9)
    weights = np.where(residual_share > 1e-6, tested_leverage / residual_share, 0)
    weights /= weights @ residual_share
    return weights, float(1 / (weights**2 @ residual_share))


def _leverages(matrix: BlockedMatrix) -> Floats:
    """The diagonal of the hat matrix, with the blocks' means as terms."""
    starts = matrix.block_starts.astype(int)
    sizes = np.diff(starts)
    block_means = np.add.reduceat(matrix.values, starts[:-1], axis=1) / sizes
    within = matrix.values - block_means[:, matrix.block_of_sample]
    within /= np.linalg.norm(matrix.values, axis=1, keepdims=True)
    inverse = np.linalg.pinv(within @ within.T, rtol=1e-9, hermitian=True)
    return np.asarray(1 / sizes[matrix.block_of_sample] + (within * (inverse @ within)).sum(axis=0))


def permutable_values(
    residuals: Floats, fits: Records, coefficients: Floats, design: Design
) -> Floats:
    """Genes by samples: values that give each gene's F in a model of the groups alone.

    They are the residuals plus the groups' effects, each scaled, so they can be permuted even where
    the model has covariates or weights. Overwrites `residuals`.
    """
    groups = design.targets.astype(int)
    sizes = np.bincount(groups)
    means = np.column_stack([np.zeros(len(fits)), coefficients])
    means -= (means @ sizes / sizes.sum())[:, np.newaxis]
    with np.errstate(divide="ignore", invalid="ignore"):
        effect_scale = np.nan_to_num(np.sqrt(fits["explained"] / (means**2 @ sizes)))
        residuals *= np.sqrt((fits["n"] - len(sizes)) / fits["df"])[:, np.newaxis]
    residuals += (means * effect_scale[:, np.newaxis])[:, groups]
    return residuals


def each_gene_p(values: Floats, design: Design) -> Floats:
    """Each gene's permutation p, from its `permutable_values` alone."""
    return saddlepoint.least_group_p(values, design.targets, len(design.model.levels))


def pooled_null(values: Block, df: Floats, prior: dict[str, float], design: Design) -> PooledNull:
    """The moderated F of all genes' `permutable_values` under permuted groups.

    A missing value must be given as 0.
    """
    groups = design.targets.astype(int)
    n_groups = len(design.model.levels)
    sizes = np.bincount(groups)
    rng = np.random.default_rng(0)
    permuted = np.unique([rng.permutation(groups) for _ in range(_POOLED_PERMUTATIONS)], axis=0)
    permuted = permuted[(permuted != groups).any(axis=1)].T

    between = np.zeros((len(values), permuted.shape[1]), np.float32)
    for group in range(n_groups):
        between += (values @ (permuted == group).astype(np.float32)) ** 2 / np.float32(sizes[group])
    totals = np.einsum("ij,ij->i", values, values)[:, np.newaxis]
    gene_weight = (df / (df + prior["df"])).astype(np.float32)[:, np.newaxis]
    variance = np.maximum(totals - between, 0) * (gene_weight / (len(groups) - n_groups))
    variance += (1 - gene_weight) * np.float32(prior["variance"]) + np.float32(1e-30)

    falling = np.sort(between / variance, axis=None)[::-1] / (n_groups - 1)
    if not len(falling):
        return PooledNull(np.zeros(1), np.ones(1))
    ranks = np.unique(np.geomspace(1, len(falling), _KEPT_QUANTILES).astype(int))[::-1]
    return PooledNull(falling[ranks - 1].astype(float), (ranks + 1) / (len(falling) + 1))
