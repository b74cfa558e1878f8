"""UDFs for gene signatures: their genes, their z-scores, and a score for each sample."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from comi_sql.catalog import (
    BIGINT,
    DOUBLE,
    DOUBLES,
    INTEGER,
    TEXT,
    TEXTS,
    Analysis,
    Column,
    SqlRows,
    columns,
    declare,
)
from comi_sql.catalog.registry import declare_default
from comi_sql.design import parameters, rules
from comi_sql.design.across import check_independent
from comi_sql.design.cohort_errors import InsufficientDataError, UnknownError
from comi_sql.design.covariates import Covariates, covariate_rows
from comi_sql.design.linear_models import known_covariates
from comi_sql.design.parameters import ALL_PATIENTS, ALL_SAMPLES, Parameter, parameter
from comi_sql.design.request import CohortRequest
from comi_sql.design.subjects import independent_tumors
from comi_sql.design.variables import column_names, find_variable
from comi_sql.errors import ComiError, listed
from comi_sql.numerics.arrays import Floats, Ints, lists_of_matrix

from .core.declare import Columns, struct, table_udf
from .core.rows import Table
from .groups import samples_at
from .rankings import RANKING_METHODS

USUAL_SIZE = 50
_TOP_GENES = "\x01top genes"
_MOST_VALUES = 50_000_000
_OF_RANKING = ("size", "method", "group_by", "control", "target", "paired", "adjust_for", "batch")


class Given(NamedTuple):
    """The user's own signature. `cohorts` are those on which its table says that it was fitted."""

    names: list[str]
    weights: list[float] | None
    cohorts: set[str]


def _genes(name: str, value: Any) -> Any:
    """Names, or the rows of a signature's table."""
    if value == _TOP_GENES:
        return None
    if not (isinstance(value, list) and value and all(isinstance(row, dict) for row in value)):
        return rules.list_of(rules.TEXT, "genes").check(name, value)
    rows = [{key.lower(): cell for key, cell in row.items()} for row in value]
    if not {"gene", "weight"} <= rows[0].keys():
        raise rules.broken(name, "a list of names, or of rows with gene and weight", value)
    return [row | {"gene": rules.TEXT.check(f"Each of {name}", row["gene"])} for row in rows]


def given_signature(request: CohortRequest) -> Given | None:
    if (genes := request["genes"]) is None:
        if request["weights"] is not None:
            raise ComiError("weights needs genes.")
        return None
    own = Given(genes, request["weights"], set())
    if isinstance(genes[0], dict):
        if own.weights is not None:
            raise ComiError("The rows of genes have their weights already, so leave out weights.")
        if others := {str(row.get("assay") or request.assay.name) for row in genes} - {
            request.assay.name
        }:
            raise ComiError(f"This signature is of {min(others)}. Give assay := {min(others)!r}.")
        own = Given(
            [row["gene"] for row in genes],
            [rules.as_number(row["weight"]) for row in genes],
            {rules.as_text(row["cohort"]) for row in genes if row.get("cohort")},
        )
    weights = [1.0] * len(own.names) if own.weights is None else own.weights
    if len(weights) != len(own.names) or not all(map(math.isfinite, weights)):
        raise ComiError("weights must be a list with one number for each of genes.")
    return own


def _weights(name: str, value: Any) -> Any:
    """NULL stands for no weights. A NULL list is what a subquery gives that found no rows."""
    if value is None or value["type"] == '"NULL"':
        return None
    weights = value["value"] if isinstance(value["value"], list) else [value["value"]]
    return [rules.as_number(weight) for weight in weights]


SIZE = parameter(
    "size",
    USUAL_SIZE,
    rules.or_null(rules.whole(1, 5000)),
    "How many top genes make the signature, or the most that the lasso may keep. NULL is "
    f"{USUAL_SIZE}, and no limit for the lasso.",
)
METHOD = parameter(
    "method",
    "comi",
    rules.or_null(rules.TEXT),
    "For a signature, one of `all_methods()`; where it is fitted or validated, `'lasso'`, "
    "`'cox'` or `'comi'`; for a correlation, `'pearson'`, `'spearman'` or NULL to choose; "
    "for gene sets' scores, `'ssgsea'`, `'mean_z'` or `'mean'`.",
)
GENES = parameter(
    "genes",
    _TOP_GENES,
    rules.Rule("VARCHAR[]", _genes),
    "Your own genes, by any name, or other variables that are numbers; or the rows of a table "
    "with `gene` and `weight`: `ARRAY(SELECT s FROM my_signature s)`. It may hold "
    f"up to {_MOST_VALUES:,} values, as genes times samples.",
    named_default="top_genes()",
)
SIGNATURE_OPTIONS: tuple[Parameter[Any], ...] = (SIZE, METHOD, GENES)
WEIGHTS = parameter(
    "weights",
    None,
    rules.Rule("DOUBLE[]", _weights),
    "A number for each of `genes`.",
    passed_as="{'value': weights, 'type': typeof(weights)}",
)


def found(request: CohortRequest, names: Sequence[str | None]) -> list[str | None]:
    """The cohort's name for each gene that it has values of, and for each other variable."""
    genes, columns = request.assay.genes.measured(names), column_names(request)
    for place, name in enumerate(names):
        if name and (name.lower() in columns or (":" in name and not genes[place])):
            try:
                variable = find_variable(request, name, gene_first=True)
            except UnknownError:
                continue
            is_own, prefix = variable.assay is request.assay, "column:" * (not variable.assay)
            genes[place] = variable.feature if is_own else prefix + variable.name
    return genes


def check_unseen(given: Given, test: CohortRequest) -> None:
    """The patients on whom a signature was fitted, as far as the study has them, cannot test it."""
    names = sorted(given.cohorts & test.study.snapshot.cohorts.keys() - {test.cohort.name})
    for name in names:
        with suppress(InsufficientDataError):
            check_independent([test.study.request(test.arguments_key, name), test])


def check_once(genes: Sequence[str | None]) -> None:
    if twice := [gene for gene, count in Counter(genes).items() if gene and count > 1]:
        raise ComiError(f"genes lists {twice[0]!r} twice.")


def check_size(request: CohortRequest, genes: Sequence[str]) -> None:
    if len(genes) * (samples := len(request.assay.factors)) > _MOST_VALUES:
        raise ComiError(
            f"The chosen genes may hold {_MOST_VALUES:,} values, and {len(genes):,} genes in "
            f"{samples:,} samples are more. Choose fewer genes."
        )


def z_scores(
    request: CohortRequest, genes: Sequence[str], places: Ints, covariates: Covariates | None = None
) -> Floats:
    """Genes by these samples: log2 values, in SDs from the mean of the chosen tumors. The effects
    that any `covariates` have in those tumors are taken out first."""
    assay, tumors = request.assay, request.sample_index("tumor")
    if len(tumors) < 2:
        raise request.lacks(f"fewer than 2 {request.cohort.noun}s, so it has no z-scores.")
    check_size(request, genes)
    is_stored = np.array([":" not in gene or assay.genes.has(gene) for gene in genes], bool)
    x = np.empty((len(genes), len(assay.factors)))
    x[is_stored] = assay.log2(assay.values.read(list(compress(genes, is_stored))).astype(float))
    for row in np.flatnonzero(~is_stored).tolist():
        x[row] = find_variable(request, genes[row]).modelled
    known = x[:, tumors]
    is_known = ~np.isnan(known)
    counts, known[~is_known] = is_known.sum(axis=1, keepdims=True), 0
    means = known.sum(axis=1, keepdims=True) / np.maximum(counts, 1)
    known = (known - means) * is_known
    if covariates:
        terms = covariate_rows(covariates, np.arange(x.shape[1]))
        terms -= terms[:, tumors].mean(axis=1, keepdims=True)
        effects = known @ np.linalg.pinv(terms[:, tumors]) @ terms
        x -= effects
        known -= effects[:, tumors] * is_known
    sds = np.sqrt(np.einsum("ij,ij->i", known, known)[:, np.newaxis] / np.maximum(counts - 1, 1))
    return np.asarray((x[:, places] - means) / np.where(sds > 1e-10, sds, np.inf) + 0.0)


def clustered_values(request: CohortRequest, genes: Sequence[str], places: Ints) -> Floats:
    """The z-scores by which tumors are clustered: adjusted, and 0 where a value is missing."""
    z = z_scores(request, genes, places, known_covariates(request, ""))
    return np.nan_to_num(z, copy=False)


def of_whole_cohort(request: CohortRequest) -> CohortRequest:
    """A sample's score is relative to its cohort, whichever samples are asked for."""
    return request.with_arguments(subset=ALL_PATIENTS, samples=ALL_SAMPLES)


@table_udf(struct(request_key=TEXT))
def choosing_genes(request: CohortRequest) -> Columns:
    """The choice that gives a signature its genes. The user's own need no adjustment."""
    if request["genes"] is None:
        return {"request_key": [request.key]}
    return {"request_key": [request.with_arguments(adjust_for=None, batch=None, subject=None).key]}


@table_udf(struct(request_key=TEXT, size=INTEGER))
def if_ranked(request: CohortRequest) -> Columns | None:
    """Unless the genes are the user's own, the choice that ranks them."""
    method = rules.one_of(*RANKING_METHODS).check("method", request["method"])
    if request["genes"] is not None:
        if idle := [name for name in _OF_RANKING if name in request and request.is_given(name)]:
            raise ComiError(f"{listed(idle)} would choose the genes, so leave that out, or genes.")
        return None
    return {
        "request_key": [request.with_arguments(methods=[method]).key],
        "size": [request["size"] or USUAL_SIZE],
    }


@table_udf(struct(gene=TEXT, rank=INTEGER))
def own_genes(request: CohortRequest) -> Columns | None:
    if not (given := given_signature(request)) or not request.is_chosen.any():
        return None
    genes = found(request, names := given.names)
    if missing := [name for name, gene in zip(names, genes, strict=True) if not gene]:
        raise UnknownError(
            f"Cohort {request.cohort.name!r} has no gene {listed(missing, 40)}. "
            "The choices are in: FROM genes."
        )
    ranks = {gene: rank for rank, gene in reversed(list(enumerate(genes, 1)))}
    return {"gene": list(ranks), "rank": list(ranks.values())}


@table_udf(struct(z=DOUBLES), genes=TEXTS)
def tumor_z_scores(request: CohortRequest, genes: list[str]) -> Columns:
    """A row for each gene, with 0 where a value is missing."""
    return {"z": lists_of_matrix(clustered_values(request, genes, independent_tumors(request)))}


def signature_scores(request: CohortRequest) -> Columns:
    if not (given := given_signature(request)):
        raise ComiError("genes must be a list with a gene or more, as in ['TP53', 'EGFR'].")
    genes, places = found(request, names := given.names), np.flatnonzero(request.is_chosen)
    check_once(genes)
    weights = given.weights or [1.0] * len(genes)
    used = {gene: weight for gene, weight in zip(genes, weights, strict=True) if gene}
    missing = [name for name, gene in zip(names, genes, strict=True) if not gene]
    if not used:
        raise InsufficientDataError(
            f"Cohort {request.cohort.name!r} has none of the genes {listed(missing, 40)}."
        )
    z = z_scores(of_whole_cohort(request), list(used), places)
    counts = np.count_nonzero(~np.isnan(z), axis=0)
    z *= np.array(list(used.values()))[:, np.newaxis]
    return {
        **samples_at(request, places),
        "score": np.where(counts > 0, np.nansum(z, axis=0), np.nan),
        "n_genes": counts,
        "missing_genes": [missing] * len(places),
    }


declare_default(
    GENES,
    topic="comi",
    description="The default of genes: the method's top genes, rather than a list of one's own.",
    example="FROM signature({cohort}, size := 5, genes := top_genes())",
)

declare(
    Analysis(
        name="signature",
        topic="comi",
        description="One row per gene of a signature: a method's top genes with their scores, or a "
        "list of one's own.",
        example="FROM signature({cohort}) ORDER BY rank",
        parameters=[
            parameters.COHORT_NAME,
            *SIGNATURE_OPTIONS,
            *parameters.TWO_GROUPS,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("coding"),
            parameters.ADJUST_FOR,
            parameters.PAIRED,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.RANK,
            columns.METHOD_SCORE,
            columns.DIRECTION,
            columns.LOG2_FC,
        ],
        rows=SqlRows(),
        has_view=True,
    )
)

declare(
    Analysis(
        name="signature_values",
        topic="comi",
        description="One row per gene of a signature and tumor: the z-score that is clustered, 0 "
        "if it is missing. The effects of any batches and of adjust_for are taken out.",
        example="FROM signature_values({cohort}, size := 3) ORDER BY rank, sample",
        parameters=[
            parameters.COHORT_NAME,
            *SIGNATURE_OPTIONS,
            *parameters.TWO_GROUPS,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("coding"),
            parameters.ADJUST_FOR,
            parameters.PAIRED,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.RANK,
            columns.SAMPLE,
            columns.PATIENT,
            Column("z", DOUBLE, "The log2 value in SDs from the tumors' mean."),
        ],
        rows=SqlRows(),
    )
)

declare(
    Analysis(
        name="signature_scores",
        topic="signatures",
        description="One row per sample: the weighted sum of the genes' z-scores, taken among all "
        "the cohort's tumors. Genes that the cohort lacks are left out, and listed in "
        "missing_genes; n_genes counts those that the sample has a value for.",
        example="FROM signature_scores({cohort}, [{gene}], [1.0]) ORDER BY score DESC LIMIT 10",
        parameters=[parameters.COHORT_NAME, GENES.required(), WEIGHTS, *parameters.SAMPLE_CHOICE],
        columns=[
            columns.COHORT,
            columns.SAMPLE,
            columns.PATIENT,
            columns.STATE,
            columns.SIGNATURE_SCORE,
            Column(
                "n_genes",
                BIGINT,
                "How many of the signature's genes were used, for the sample or in the test.",
            ),
            columns.MISSING_GENES,
        ],
        rows=Table(signature_scores),
    )
)
