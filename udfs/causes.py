"""UDFs that set a gene against its own copy number, mutations, methylation or protein."""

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
from comi_sql.design.blocked_matrix import build_blocked_matrix
from comi_sql.design.columns import association_of, pillai_p_value
from comi_sql.design.covariates import has_all_covariates
from comi_sql.design.designs import Design, for_mutations, min_mutants
from comi_sql.design.groups import check_split_is_used
from comi_sql.design.linear_models import LinearModelSpec, known_covariates
from comi_sql.design.request import CohortRequest
from comi_sql.design.resolver import find_request
from comi_sql.design.subjects import independent_tumors
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Floats, Labels, Lists, midranks, rows_of, runs
from comi_sql.study.snapshot import EXPRESSION
from comi_sql.study.tables import COPY_NUMBER, MUTATION

from .core.declare import Columns, struct, table_udf, udf
from .core.scan import Genes, scan_udf
from .correlation import CORRELATION, METHODS, Correlations, columns_of, ranked
from .differential.fitting import CONSTANT, OK, TOO_FEW_SAMPLES, fit
from .ranks import rank_rows
from .signatures.parameters import METHOD

# The assays that can drive a gene's modes, and which way they go with them. 0 is either.
_DRIVERS = {COPY_NUMBER: 1, MUTATION: 0, "methylation": -1}
# As for a column that explains the modes.
_STRENGTH, _P = 0.5, 1e-4


@for_mutations
def cis_design(request: CohortRequest) -> Design:
    """The expression of the tumors that also have the assay, which is the question's variable."""
    METHODS.check("method", request["method"])
    check_split_is_used(request)
    if (other := request.assay).name == EXPRESSION:
        raise ComiError("cis_scan sets expression against another assay, such as 'copy_number'.")
    both, own = independent_tumors(request), request.with_arguments(assay=EXPRESSION)
    covariates = known_covariates(own, other.name)
    if len(places := both[has_all_covariates(own, covariates)[both]]) < 4:
        raise request.lacks(f"fewer than 4 {request.cohort.noun}s with {other.name} to correlate.")
    nothing = np.empty((0, len(own.is_chosen)))
    places, terms, adjusted_for = build_blocked_matrix(own, other.name, nothing, places, covariates)
    question = LinearModelSpec(other.name, (), terms, adjusted_for, len(both) - len(places))
    return Design(own, request["universe"], places, model=question)


@table_udf(struct(gene=TEXT, feature=TEXT, place=DOUBLE))
def cis_pairs(request: CohortRequest) -> Columns:
    """Each feature that is of a gene, and its place in the stored values."""
    if not (pairs := request.assay.genes_of_features(request.cohort.assay(EXPRESSION))):
        raise request.lacks(
            f"no feature of {request.assay.name} that is named as one of its genes."
        )
    features = list(pairs)
    return {
        "gene": [*pairs.values()],
        "feature": features,
        "place": request.assay.values.rows_of(features),
    }


@scan_udf(struct(**CORRELATION, status=TEXT), place=DOUBLE)
def scan_cis(genes: Genes, place: Floats) -> Columns:
    own, is_ranked = genes.design, genes.design.request["method"] == "spearman"
    other, terms = own.request.cohort.assay(own.model.variable), own.model.matrix
    pair = [
        genes.scaled[:, own.sample_index],
        other.values.read_rows(place.astype(int), own.sample_index),
    ]
    is_missing, mutants = np.isnan(pair[0] + pair[1]), np.count_nonzero(pair[1] == 1, axis=1)
    terms = terms._replace(values=ranked(terms.values)) if is_ranked else terms
    left, fits = np.empty((2, *is_missing.shape)), []
    for block, assay, residuals in zip(pair, (own.request.assay, other), left, strict=True):
        block[is_missing] = np.nan
        every = np.arange(len(own.sample_index))
        values = rank_rows(block, every) if is_ranked else assay.log2(block.astype(float))
        fits.append(fit(values, terms, residuals=residuals))
    df = fits[0].records["df"] - 1
    least = min_mutants(len(own.sample_index)) * other.is_mutation
    is_flat = (fits[0].status == CONSTANT) | (fits[1].status == CONSTANT)
    status = np.select([(df < 1) | (mutants < least), is_flat], [TOO_FEW_SAMPLES, CONSTANT], OK)
    x, y = np.nan_to_num(left, copy=False)
    xy, xx, yy = (np.einsum("ij,ij->i", a, b) for a, b in ((x, y), (x, x), (y, y)))
    r = np.clip(xy / np.sqrt(np.where(status == OK, xx * yy, np.nan)), -1, 1)
    return columns_of(
        Correlations(r, np.where(status == OK, df, np.nan), fits[0].records["n"], status * 1.0),
        is_ranked,
    )


@udf(TEXT, request_key=TEXT, gene=TEXT, modes=INTEGERS)
def driven_by(asked: Labels, gene: Labels, modes: Lists) -> list[str | None]:
    """The assays whose values of this very gene separate its modes."""
    found, by_gene = list[str | None](), rows_of(modes)
    for rows, key in runs(asked):
        request, names = find_request(key), [gene.names[int(code)] for code in gene.codes[rows]]
        drivers: list[list[str]] = [[] for _ in names]
        for name, sign in _DRIVERS.items():
            if name in request.cohort.assay_names and name != request.assay.name:
                values = _own_values(request, request.cohort.assay(name), names)
                for own, x, labels in zip(drivers, values, by_gene[rows], strict=True):
                    own += [name] * _separates(x, labels, sign)
        found += [" and ".join(own) or None for own in drivers]
    return found


def _own_values(request: CohortRequest, other: Assay, names: list[str]) -> Floats:
    """Genes by tumors; NaN for a gene that the other assay lacks."""
    expression, places = request.cohort.assay(EXPRESSION), independent_tumors(request)
    features = {gene: feature for feature, gene in other.genes_of_features(expression).items()}
    if request.assay is not expression:
        names = [request.assay.genes_of_features(expression).get(name, "") for name in names]
    values, has = np.full((len(names), len(places)), np.nan), [name in features for name in names]
    values[has] = other.values.read([features[name] for name in names if name in features], places)
    return values


def _separates(x: Floats, modes: Floats, sign: int) -> bool:
    places = np.flatnonzero(~np.isnan(x + modes))
    ranks = midranks(x[places])
    found = association_of(ranks[np.newaxis], Labels(modes, ()), places)
    if not found or not found.total[0, 0] or sign * np.cov(ranks, modes[places])[0, 1] < 0:
        return False
    share = found.explained[0, 0] / found.total[0, 0]
    return bool(share >= _STRENGTH**2 and pillai_p_value(share, 1, found) < _P)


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
