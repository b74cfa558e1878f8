"""Cis effects: a gene's expression against its copy number, mutations, methylation or protein."""

import numpy as np

from comi_sql.catalog import (
    DOUBLE,
    INTEGER,
    INTEGERS,
    TEXT,
    Analysis,
    Column,
    SqlRows,
    columns,
    declare,
)
from comi_sql.design import parameters
from comi_sql.design.assay import Assay
from comi_sql.design.batches import unnamed_batches
from comi_sql.design.blocked_matrix import BlockedMatrix, build_blocked_matrix
from comi_sql.design.columns import association_of, pillai_p_value
from comi_sql.design.covariates import covariate_rows, has_all_covariates
from comi_sql.design.designs import Design, for_mutations, min_mutants
from comi_sql.design.groups import check_split_cuts_a_covariate
from comi_sql.design.linear_models import LinearModelSpec, known_covariates
from comi_sql.design.request import CohortRequest
from comi_sql.design.resolver import find_request
from comi_sql.design.subjects import independent_tumors
from comi_sql.design.survey import main_axes
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Block, Floats, Labels, Lists, midranks, rows_of, runs
from comi_sql.study.snapshot import EXPRESSION
from comi_sql.study.tables import COPY_NUMBER, MUTATION

from .core.declare import Columns, struct, table_udf, udf
from .core.scan import Genes, scan_udf
from .correlation import CORRELATION_METHOD, Correlations, centred_ranks, correlation_columns
from .differential.fitting import CONSTANT, OK, TOO_FEW_SAMPLES, Fits, fit
from .ranks import rank_rows
from .signatures.parameters import METHOD

# The assays that can drive a gene's modes, with the sign of their correlation. 0 is either.
_DRIVERS = {COPY_NUMBER: 1, MUTATION: 0, "methylation": -1}
# As for a column that explains the modes.
_LEAST_CORRELATION = 0.5
_MOST_P = 1e-4


@for_mutations
def cis_design(request: CohortRequest) -> Design:
    """The expression of the tumors that also have the request's assay.

    The model's `variable` names that assay, and its matrix has only the covariates.
    """
    CORRELATION_METHOD.check(METHOD.name, request[METHOD])
    check_split_cuts_a_covariate(request)
    other = request.assay.name
    if other == EXPRESSION:
        raise ComiError("cis_scan sets expression against another assay, such as 'copy_number'.")
    tumors = independent_tumors(request)
    of_expression = request.with_arguments(assay=EXPRESSION)
    covariates = known_covariates(of_expression, other)
    complete_cases = tumors[has_all_covariates(of_expression, covariates)[tumors]]
    if len(complete_cases) < 4:
        raise request.lacks(f"fewer than 4 {request.cohort.noun}s with {other} to correlate.")

    # Each gene is set against a feature of its own, so the assay's main axes stand for them all.
    if len(axes := main_axes(request.assay, complete_cases)):
        model_rows = covariate_rows(covariates, complete_cases)
        covariates |= unnamed_batches(of_expression, complete_cases, axes, model_rows, covariates)

    no_tested_terms = np.empty((0, len(of_expression.is_chosen)))
    sample_index, matrix, adjusted_for = build_blocked_matrix(
        of_expression, other, no_tested_terms, complete_cases, covariates
    )
    model = LinearModelSpec(other, (), matrix, adjusted_for, len(tumors) - len(sample_index))
    universe = request[parameters.UNIVERSE] or "expressed"
    return Design(of_expression, universe, sample_index, model=model)


@table_udf(struct(gene=TEXT, feature=TEXT, feature_row=DOUBLE))
def cis_pairs(request: CohortRequest) -> Columns:
    """A row for each feature of the assay that is of a gene, with its row in the stored values."""
    assay = request.assay
    gene_of_feature = assay.genes_of_features(request.cohort.assay(EXPRESSION))
    if not gene_of_feature:
        raise request.lacks(f"no feature of {assay.name} that is named as one of its genes.")
    features = list(gene_of_feature)
    return {
        "gene": list(gene_of_feature.values()),
        "feature": features,
        "feature_row": assay.values.rows_of(features),
    }


@scan_udf(
    struct(r=DOUBLE, lower=DOUBLE, upper=DOUBLE, n=INTEGER, p_value=DOUBLE, status=TEXT),
    feature_row=DOUBLE,
)
def scan_cis(genes: Genes, feature_row: Floats) -> Columns:
    """Each gene's partial correlation with its feature in the other assay."""
    design = genes.design
    request = design.request
    other = request.cohort.assay(design.model.variable)
    is_spearman = request[METHOD] == "spearman"

    expression = genes.scaled[:, design.sample_index]
    features = other.values.read_rows(feature_row.astype(int), design.sample_index)
    n_mutants = np.count_nonzero(features == 1, axis=1)
    is_missing = np.isnan(expression + features)
    expression[is_missing] = features[is_missing] = np.nan

    matrix = design.model.matrix
    if is_spearman:
        matrix = matrix._replace(values=centred_ranks(matrix.values))
    x_fits, x = _residuals(expression, request.assay, matrix, is_spearman)
    y_fits, y = _residuals(features, other, matrix, is_spearman)

    df = x_fits.records["df"] - 1
    has_too_few = df < 1
    if other.is_mutation:
        has_too_few |= n_mutants < min_mutants(len(design.sample_index))
    is_constant = (x_fits.status == CONSTANT) | (y_fits.status == CONSTANT)
    status = np.select([has_too_few, is_constant], [TOO_FEW_SAMPLES, CONSTANT], OK).astype(float)

    xy, xx, yy = (np.einsum("ij,ij->i", a, b) for a, b in ((x, y), (x, x), (y, y)))
    r = np.clip(xy / np.sqrt(np.where(status == OK, xx * yy, np.nan)), -1, 1)
    df = np.where(status == OK, df, np.nan)
    return correlation_columns(Correlations(r, df, x_fits.records["n"], status), is_spearman)


def _residuals(
    values: Block, assay: Assay, matrix: BlockedMatrix, is_spearman: bool
) -> tuple[Fits, Floats]:
    """Regress each row's ranks or log2 values on the covariates. A missing residual is 0."""
    if is_spearman:
        modelled = rank_rows(values, np.arange(values.shape[1]))
    else:
        modelled = assay.log2(values.astype(float))
    residuals = np.empty(values.shape)
    fits = fit(modelled, matrix, residuals=residuals)
    return fits, np.nan_to_num(residuals, copy=False)


@udf(TEXT, request_key=TEXT, gene=TEXT, modes=INTEGERS)
def driven_by(request_keys: Labels, genes: Labels, modes: Lists) -> list[str | None]:
    """For each bimodal gene, the other assays whose values of that gene separate its modes."""
    modes_by_gene = rows_of(modes)
    column: list[str | None] = []
    for rows, key in runs(request_keys):
        request = find_request(key)
        names = [genes.names[int(code)] for code in genes.codes[rows]]
        drivers: list[list[str]] = [[] for _ in names]
        for assay, sign in _DRIVERS.items():
            if assay not in request.cohort.assay_names or assay == request.assay.name:
                continue
            values = _cis_values(request, request.cohort.assay(assay), names)
            for row, gene_modes in enumerate(modes_by_gene[rows]):
                if _separates(values[row], gene_modes, sign):
                    drivers[row].append(assay)
        column += [" and ".join(assays) or None for assays in drivers]
    return column


def _cis_values(request: CohortRequest, other: Assay, names: list[str]) -> Floats:
    """Genes by tumors: the named genes' values in another assay, or NaN where it lacks one."""
    expression = request.cohort.assay(EXPRESSION)
    tumors = independent_tumors(request)
    features = {gene: feature for feature, gene in other.genes_of_features(expression).items()}
    if request.assay is not expression:
        names = [request.assay.genes_of_features(expression).get(name, "") for name in names]
    is_measured = [name in features for name in names]
    values = np.full((len(names), len(tumors)), np.nan)
    values[is_measured] = other.values.read(
        [features[name] for name in names if name in features], tumors
    )
    return values


def _separates(values: Floats, modes: Floats, sign: int) -> bool:
    """Whether the ranks of the tumors' values differ strongly among the modes, with this sign."""
    known = np.flatnonzero(~np.isnan(values + modes))
    ranks = midranks(values[known])
    association = association_of(ranks[np.newaxis], Labels(modes, ()), known)
    if not association or not association.total[0, 0]:
        return False
    if sign * np.cov(ranks, modes[known])[0, 1] < 0:
        return False
    r_squared = association.explained[0, 0] / association.total[0, 0]
    is_strong = r_squared >= _LEAST_CORRELATION**2
    return bool(is_strong and pillai_p_value(r_squared, 1, association) < _MOST_P)


declare(
    Analysis(
        name="cis_scan",
        topic="mutations",
        description="One row per gene and feature of another assay that is of the same gene: their "
        "correlation in the tumors, by method := 'spearman' or 'pearson'. It is partial for any "
        "batches and covariates.",
        example="FROM cis_scan({cohort}, 'copy_number') ORDER BY r DESC LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            parameters.ASSAY.required(),
            METHOD.with_default("spearman"),
            parameters.ADJUST_FOR,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            Column("feature", TEXT, "The gene, or its antibody, as the other assay names it."),
            columns.R,
            columns.R_LOWER,
            columns.R_UPPER,
            Column("n", INTEGER, "Tumors that have both values, and every covariate."),
            columns.P_VALUE,
            columns.Q_VALUE,
            columns.STATUS,
            columns.ADJUSTED_FOR,
        ],
        rows=SqlRows(),
        methods="Each gene's expression was correlated with the same gene's feature in the other "
        "assay. P values were corrected by the method of Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)
