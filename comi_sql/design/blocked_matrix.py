"""A linear model's matrix in the form that the kernels take, with a blocking factor absorbed.

Pairs, or a category with many levels, would need a column for each level. The samples are instead
sorted into blocks, and each block gets a mean of its own. By the Frisch-Waugh-Lovell theorem,
that gives the other terms the same coefficients.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import ComiError, listed
from ..numerics.arrays import Floats, Ints, Labels
from . import parameters
from .cohort_errors import ConfoundedError
from .columns import numbers_of
from .covariates import Covariates, checked_levels
from .model_matrix import build_model_matrix
from .request import CohortRequest
from .variables import ID_SOURCE

_MOST_TERMS = 200


class BlockedMatrix(NamedTuple):
    """A `ModelMatrix` with only arrays and numbers, so that a kernel can take it.

    `values` is terms by samples, each row is centred, and the last `n_tested` rows are tested.
    Block i has the samples from `block_starts[i]` up to `block_starts[i + 1]`. A model with no
    blocking factor has one block, whose mean is the intercept.
    """

    values: Floats
    block_starts: NDArray[np.uint64]
    n_tested: int

    @property
    def is_unadjusted(self) -> bool:
        """Whether the model has neither covariates nor a blocking factor."""
        return len(self.block_starts) == 2 and len(self.values) == self.n_tested

    @property
    def block_of_sample(self) -> Ints:
        sizes = np.diff(self.block_starts).astype(int)
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def without_tested(self) -> "BlockedMatrix":
        """The null model, which has only the covariates and the blocks."""
        return BlockedMatrix(self.values[: len(self.values) - self.n_tested], self.block_starts, 0)


def centred_matrix(
    rows: Sequence[Floats] | Floats, n_tested: int, block_of_sample: Floats | None = None
) -> BlockedMatrix:
    """Centre rows of terms by samples. The samples of each block must already be adjacent."""
    values = np.array(rows, float, order="C")
    n_samples = values.shape[1]
    edges = () if block_of_sample is None else np.flatnonzero(np.diff(block_of_sample)) + 1
    block_starts = np.array([0, *edges, n_samples], np.uint64)
    means = values.sum(axis=1, keepdims=True) / max(n_samples, 1)
    return BlockedMatrix(values - means, block_starts, n_tested)


def build_blocked_matrix(
    request: CohortRequest,
    variable: str,
    tested_rows: Floats,
    sample_index: Ints,
    covariates: Covariates,
    pairs: Floats | None = None,
) -> tuple[Ints, BlockedMatrix, list[str]]:
    """Returns the samples sorted by block, their matrix, and the covariates that vary among them.

    `tested_rows` are the terms of `variable`, and `pairs` numbers any pairs; both are by all of the
    cohort's samples. The blocks are the pairs, or else the category that has the most levels.
    """
    varying = {
        name: covariate
        for name, covariate in covariates.items()
        if np.ptp(numbers_of(covariate)[sample_index]) > 0
    }
    n_levels = {
        name: len(checked_levels(name, covariate, sample_index))
        for name, covariate in varying.items()
        if isinstance(covariate, Labels)
    }
    absorbed = None
    if pairs is not None:
        blocks = pairs
    elif n_levels:
        absorbed = max(n_levels, key=n_levels.__getitem__)
        blocks = numbers_of(varying[absorbed])
    else:
        blocks = np.zeros(len(request.is_chosen))
    if sum(count - 1 for name, count in n_levels.items() if name != absorbed) > _MOST_TERMS:
        raise ComiError(
            f"The levels of {listed(n_levels)} are too many. Beside its largest category or its "
            f"pairs, a model takes up to {_MOST_TERMS}."
        )
    sample_index = sample_index[np.argsort(blocks[sample_index], kind="stable")]

    def matrix_adjusted_for(names: Sequence[str]) -> BlockedMatrix:
        with_columns = {name: varying[name] for name in names if name != absorbed}
        model_matrix = build_model_matrix(with_columns, sample_index)
        rows = np.vstack([model_matrix.values.T, tested_rows[:, sample_index]])
        has_blocks = absorbed is None or absorbed in names
        return centred_matrix(rows, len(tested_rows), blocks[sample_index] if has_blocks else None)

    matrix = matrix_adjusted_for(list(varying))
    if varying and not _is_estimable(matrix):
        for name in varying:
            if not _is_estimable(matrix_adjusted_for([name])):
                raise _confounded(request, [name], variable)
        raise _confounded(request, list(varying), variable)
    return sample_index, matrix, list(varying)


def residual_df(matrix: BlockedMatrix) -> int:
    """The residual degrees of freedom: the samples, less the blocks and the independent terms."""
    n_samples = int(matrix.block_starts[-1])
    n_blocks = len(matrix.block_starts) - 1
    return n_samples - n_blocks - _rank_within_blocks(matrix)


def _confounded(request: CohortRequest, causes: Sequence[str], variable: str) -> ConfoundedError:
    """The error for covariates that cannot be told from the tested variable."""
    adjust_for = request[parameters.ADJUST_FOR] or []
    requested = " ".join(adjust_for).lower()
    if all(cause.lower() in requested for cause in causes):
        advice = "Leave it out of adjust_for."
    else:
        advice = "It is adjusted for by default. To ignore it, give batch := []."
    if ID_SOURCE in causes:
        advice = f"It is the source of the samples, by their ids. {advice}"
    return ConfoundedError(
        f"In cohort {request.cohort.name!r}, {' with '.join(map(repr, causes))} cannot be told "
        f"from {variable}: they are confounded, so a difference could come of either. {advice}"
    )


def _is_estimable(matrix: BlockedMatrix) -> bool:
    """Whether every tested term adds to the rank of the null model."""
    gain = _rank_within_blocks(matrix) - _rank_within_blocks(matrix.without_tested)
    return gain == matrix.n_tested


def _rank_within_blocks(matrix: BlockedMatrix) -> int:
    rows = matrix.values / np.linalg.norm(matrix.values, axis=1, keepdims=True)
    starts = matrix.block_starts.astype(int)
    block_means = np.add.reduceat(rows, starts[:-1], axis=1) / np.diff(starts)
    within = rows - block_means[:, matrix.block_of_sample]
    return int(np.count_nonzero(np.linalg.eigvalsh(within @ within.T) > 1e-9))
