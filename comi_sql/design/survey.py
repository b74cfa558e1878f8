"""How much of the expression a column's levels explain, in a survey of a few hundred genes.

This is the evidence by which `batches.py` and `subjects.py` tell batches and repeats from biology.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..numerics.arrays import Block, Floats, Ints
from ..numerics.threads import one_blas_thread
from ..study.snapshot import EXPRESSION
from .assay import Assay
from .request import CohortRequest

_MOST_GENES = 600
_ASSAY_AXES = 3
_LEAST_GENES = 30
_MOST_ROW_GROUPS = 6
# Many samples show as much in fewer genes.
_MANY_SAMPLES = 600
_GENES_OF_MANY = 300
# The main axes are principal components. With few degrees of freedom, shuffles correct their bias.
_MOST_COMPONENTS = 10
_POWER_ITERATIONS = 3
_MANY_DF = 200
_SHUFFLES = 3
# For the permutation test of a shift. With fewer samples, too many shuffles are like the truth.
_TEST_SHUFFLES = 20
_LEAST_DEVIATIONS = 4
_LEAST_SAMPLES = 16


class Shift(NamedTuple):
    """F ratios of the levels' differences, each over that of shuffled levels: along the main axes
    of the variation within the levels, and in all other directions.

    Subtypes differ along the axes on which tumors vary anyway, such as proliferation. A batch
    moves its samples in a direction of its own.
    """

    along_main_axes: float
    elsewhere: float


class VariancePartition:
    """An analysis of variance of each gene's residuals from a model, between and within levels.

    `genes` is genes by samples, `model_rows` is terms by samples, and `levels` numbers each
    sample's level from 0.
    """

    @one_blas_thread()
    def __init__(self, genes: Block, model_rows: Floats, levels: Ints) -> None:
        terms = _orthonormal(np.vstack([np.ones(len(levels)), model_rows]).T)
        residuals = genes - genes @ terms @ terms.T
        norms = np.linalg.norm(residuals, axis=1, keepdims=True)
        self._residuals = residuals / np.maximum(norms, 1e-3)
        self._terms = terms
        self._levels = levels
        self._basis = self._basis_of(levels)
        self._between = self._residuals @ self._basis
        self.between_df = self._basis.shape[1]
        self.within_df = len(levels) - terms.shape[1] - self.between_df

    @property
    def is_measurable(self) -> bool:
        return len(self._residuals) >= _LEAST_GENES and min(self.between_df, self.within_df) > 0

    def f_ratios(self) -> Floats:
        """Each gene's variance between the levels over that within them."""
        between = (self._between**2).sum(axis=1).astype(float)
        within = np.maximum(1 - between, 1e-6)
        return np.asarray(between / self.between_df / (within / self.within_df))

    def share_moved(self) -> float:
        """The share of the genes that differ between the levels at p < 0.05."""
        from scipy.special import fdtri

        return float((self.f_ratios() > fdtri(self.between_df, self.within_df, 0.95)).mean())

    def intraclass_correlation(self) -> float:
        """How alike two samples of one level are, in the median gene."""
        return _correlation_of_f(self.f_ratios(), self._levels, self.between_df, self.within_df)

    @one_blas_thread()
    def shift(self) -> Shift:
        """How far apart the levels are, along the main axes of variation and off them."""
        observed = self._f_by_direction(self._basis)
        if self.within_df >= _MANY_DF:
            return Shift(*observed)
        by_chance = self._f_of_shuffles(_SHUFFLES).mean(axis=0)
        # Axes that are fitted to the samples hold more of their variation than they should.
        return Shift(observed[0] / min(by_chance[0], 1), observed[1] / by_chance[1])

    @one_blas_thread()
    def could_be_chance(self) -> bool:
        """Whether shuffled levels may shift as far off the main axes, as they do where the genes
        move in a few large blocks."""
        if len(self._levels) < _LEAST_SAMPLES:
            return False
        by_chance = self._f_of_shuffles(_TEST_SHUFFLES)[:, 1]
        limit = by_chance.mean() + _LEAST_DEVIATIONS * by_chance.std()
        return bool(self._f_by_direction(self._basis)[1] < limit)

    def _f_of_shuffles(self, count: int) -> Floats:
        """Shuffles of the levels by their F ratios, along the main axes and off them."""
        rng = np.random.default_rng(0)
        shuffles = (self._basis_of(rng.permutation(self._levels)) for _ in range(count))
        return np.array([self._f_by_direction(basis) for basis in shuffles])

    def _basis_of(self, levels: Ints) -> Block:
        """An orthonormal basis, as samples by contrasts, of what the levels add to the model."""
        indicators = (levels[:, np.newaxis] == np.arange(levels.max() + 1)).astype(np.float32)
        return _orthonormal(indicators - self._terms @ (self._terms.T @ indicators), scale=1.0)

    def _f_by_direction(self, basis: Block) -> Floats:
        """The F ratio along the leading principal components within levels, and that off them."""
        between = self._residuals @ basis
        within = self._residuals - between @ basis.T
        axes = within[:, : max(min(_MOST_COMPONENTS, self.within_df // 3), 1)]
        for _ in range(_POWER_ITERATIONS):
            axes = np.linalg.qr(within @ (within.T @ axes))[0]
        on_axes = np.array([((axes.T @ x) ** 2).sum() for x in (between, within)], float)
        off_axes = np.array([(x**2).sum() for x in (between, within)]) - on_axes
        squares = np.maximum([on_axes, off_axes], 1e-6)
        return np.asarray(squares[:, 0] / squares[:, 1] * self.within_df / max(basis.shape[1], 1))


def one_way_correlation(genes: Block, levels: Ints) -> float:
    """The median gene's intraclass correlation from a one-way analysis of variance, which is quick
    even for hundreds of levels. It is 0 where it cannot be measured."""
    sizes = np.bincount(levels)
    between_df = len(sizes) - 1
    within_df = len(levels) - len(sizes)
    if len(genes) < _LEAST_GENES or min(between_df, within_df) < 1:
        return 0.0
    centred = (genes - genes.mean(axis=1, keepdims=True))[:, np.argsort(levels)]
    sums = np.add.reduceat(centred, np.cumsum(sizes) - sizes, axis=1)
    between = (sums**2 / sizes).sum(axis=1)
    within = np.maximum((centred**2).sum(axis=1) - between, 1e-6)
    f_ratios = between / between_df / (within / within_df)
    return _correlation_of_f(f_ratios, levels, between_df, within_df)


def _correlation_of_f(f_ratios: Floats, levels: Ints, between_df: int, within_df: int) -> float:
    """(F - 1) / (F + n0 - 1) for the median F, where n0 is the effective size of a level."""
    sizes = np.bincount(levels)
    effective_size = (sizes.sum() - (sizes**2).sum() / sizes.sum()) / (len(sizes) - 1)
    # The median of F under no difference, by Wilson and Hilferty's approximation.
    by_chance = ((1 - 2 / (9 * between_df)) / (1 - 2 / (9 * within_df))) ** 3
    ratio = np.median(f_ratios) / by_chance
    return float((ratio - 1) / (ratio + effective_size - 1))


def _orthonormal(columns: Any, scale: Any = None) -> Block:
    """An orthonormal basis of the columns. They are first divided by `scale`, or by their norms."""
    if scale is None:
        scale = np.maximum(np.linalg.norm(columns, axis=0), 1e-30)
    columns = np.asarray(columns, float) / scale
    eigenvalues, eigenvectors = np.linalg.eigh(columns.T @ columns)
    is_nonzero = eigenvalues > 1e-7
    whitening = eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero])
    return np.asarray(columns @ whitening, np.float32)


def surveyed_genes(request: CohortRequest) -> Block:
    """Centred log2 values of some well-expressed genes, by all of the cohort's samples.

    They are of the analysed assay if it holds amounts of enough features, and else of expression.
    """
    assay = request.assay
    if not assay.is_amount or assay.facts["genes"] < _LEAST_GENES:
        assay = request.cohort.assay(EXPRESSION)
    return _cached_survey(assay)


@one_blas_thread()
def main_axes(assay: Assay, sample_index: Ints) -> Floats:
    """The samples' scores on an assay's first principal components, as components by samples."""
    features = _cached_survey(assay)[:, sample_index].astype(float)
    features -= features.mean(axis=1, keepdims=True)
    _, lengths, scores = np.linalg.svd(features, full_matrices=False)
    n_axes = min(_ASSAY_AXES, len(sample_index) // 10 + 1)
    return np.asarray(scores[:n_axes][lengths[:n_axes] > 1e-6])


def _cached_survey(assay: Assay) -> Block:
    return assay.cached("survey", lambda: _survey(assay))


def _survey(assay: Assay) -> Block:
    logs = np.vstack([np.empty((0, len(assay.factors))), *_evenly_spaced_genes(assay)])
    is_known = ~np.isnan(logs)
    means = np.nansum(logs, axis=1) / np.maximum(is_known.sum(axis=1), 1)
    centred = np.where(is_known, logs - means[:, np.newaxis], 0).astype(np.float32)
    return np.asarray(centred[centred.std(axis=1) > 1e-4])


def _evenly_spaced_genes(assay: Assay) -> Iterator[Floats]:
    """Blocks of log2 values, of genes from all over the file that half of the samples express."""
    min_n_expressed = assay.facts["samples"] / 2
    most_genes = _MOST_GENES if assay.facts["samples"] < _MANY_SAMPLES else _GENES_OF_MANY
    readers = assay.values.row_group_readers(min_n_expressed, must_code=True)
    if not readers:
        readers = assay.values.row_group_readers(min_n_expressed, must_code=False)
    readers = readers[:: len(readers) // _MOST_ROW_GROUPS + 1]
    for read in readers:
        stored = read()
        rows = np.flatnonzero(stored.reach >= min_n_expressed)
        rows = rows[:: len(rows) * len(readers) // most_genes + 1]
        measured = assay.values.checked_block(stored.packed, stored.checksum)[rows]
        yield assay.log2(measured * assay.factors.astype(float))
