"""Fitting a model matrix to each row of a matrix of genes by samples."""

from typing import NamedTuple

import numpy as np

from comi_sql.design.blocked_matrix import BlockedMatrix
from comi_sql.numerics.arrays import Block, Floats, Ints, Records, blank

from . import linear
from .linear import UNWEIGHTED, VoomWeights
from .uneven_groups import NO_GUARDS, Guards
from .voom import half_a_read

STATUSES = ("ok", "too_few_samples", "constant", "not_converged")
OK, TOO_FEW_SAMPLES, CONSTANT, NOT_CONVERGED = range(len(STATUSES))

NO_RESIDUALS = np.empty((0, 0))


class Fits(NamedTuple):
    """For each gene: its `linear.FIT`, the coefficients of the tested terms, and its status."""

    records: Records
    coefficients: Floats
    status: Floats

    @property
    def usable(self) -> Records:
        return np.asarray(self.records[self.status == OK])

    def where_ok(self, column: Floats) -> Floats:
        """A value for each gene, with NaN for the genes whose status is not ok."""
        return np.where(self.status == OK, column, np.nan)


def fit(
    values: Floats,
    matrix: BlockedMatrix,
    residuals: Floats = NO_RESIDUALS,
    guards: Guards = NO_GUARDS,
) -> Fits:
    """Fit each row by ordinary least squares, and fill in `residuals` if that is given."""
    records = blank(len(values), linear.FIT)
    coefficients = np.empty((len(values), matrix.n_tested))
    linear.fit_rows(
        values, matrix, UNWEIGHTED, guards.sandwich_weights, records, coefficients, residuals
    )
    records["sandwich_df"] = guards.sandwich_df
    return _with_status(records, coefficients)


def fit_log2(
    scaled: Block,
    sample_index: Ints,
    pseudocounts: Floats,
    matrix: BlockedMatrix,
    weights: VoomWeights = UNWEIGHTED,
    residuals: Floats = NO_RESIDUALS,
    guards: Guards = NO_GUARDS,
) -> Fits:
    """Fit log2(value + the sample's pseudocount) of each gene, in the samples of `sample_index`."""
    records = blank(len(scaled), linear.FIT)
    coefficients = np.empty((len(scaled), matrix.n_tested))
    linear.fit_log2_rows(
        scaled,
        sample_index.astype(np.uint32),
        pseudocounts,
        matrix,
        weights,
        guards.sandwich_weights,
        records,
        coefficients,
        residuals,
    )
    records["sandwich_df"] = guards.sandwich_df
    fits = _with_status(records, coefficients)
    # Without a read, a gene varies only by the half that voom adds.
    fits.status[(fits.status == OK) & (records["mean"] == 0) & (pseudocounts[0] > 0)] = CONSTANT
    return fits


def fit_counts(
    scaled: Block,
    scale_factors: Block,
    sample_index: Ints,
    matrix: BlockedMatrix,
    weights: VoomWeights = UNWEIGHTED,
    guards: Guards = NO_GUARDS,
) -> Fits:
    """Fit voom's log2 values of scaled counts. `scale_factors` are of all the cohort's samples."""
    pseudocounts = half_a_read(scale_factors[sample_index])
    return fit_log2(scaled, sample_index, pseudocounts, matrix, weights, guards=guards)


def remove_covariates(values: Floats, matrix: BlockedMatrix) -> Floats:
    """The values less the effects of the covariates and blocks, as limma's removeBatchEffect gives.

    The effects of the tested terms, and each gene's mean, are kept.
    """
    if matrix.is_unadjusted:
        return values
    adjusted = np.empty_like(values)
    fits = fit(values, matrix, residuals=adjusted)
    for term in range(1, matrix.n_tested + 1):
        adjusted += np.outer(fits.coefficients[:, -term], matrix.values[-term])
    adjusted[fits.records["tested_df"] < matrix.n_tested] = np.nan
    adjusted[fits.status == CONSTANT] *= 0  # Missing values stay NaN.
    adjusted += fits.records["mean_log2"][:, np.newaxis]
    return adjusted


def _with_status(records: Records, coefficients: Floats) -> Fits:
    has_too_few = (records["df"] < 1) | (records["tested_df"] < min(coefficients.shape[1], 1))
    is_constant = records["variance"] + records["explained"] == 0
    status = np.where(has_too_few, TOO_FEW_SAMPLES, np.where(is_constant, CONSTANT, OK))
    return Fits(records, coefficients, status.astype(float))
