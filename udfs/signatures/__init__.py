"""UDFs for gene signatures: their genes, their z-scores, and a score for each sample."""

from typing import Any

import numpy as np

from comi_sql.catalog import DOUBLES, INTEGER, TEXT, TEXTS
from comi_sql.design import rules
from comi_sql.design.cohort_errors import InsufficientDataError, UnknownError
from comi_sql.design.parameters import ADJUST_FOR, BATCH, PAIRED, TWO_GROUPS, Parameter
from comi_sql.design.request import CohortRequest
from comi_sql.design.subjects import independent_tumors
from comi_sql.errors import ComiError, listed
from comi_sql.numerics.arrays import lists_of_matrix

from ..core.declare import Columns, struct, table_udf
from ..groups import samples_at
from ..rankings import RANKING_METHODS
from .given import check_no_repeats, given_signature, missing_names, names_in_cohort
from .parameters import DEFAULT_SIZE, GENES, METHOD, SIZE
from .standardising import clustering_z_scores, of_whole_cohort, z_scores

_RANKING_PARAMETERS: tuple[Parameter[Any], ...] = (
    SIZE,
    METHOD,
    *TWO_GROUPS,
    PAIRED,
    ADJUST_FOR,
    BATCH,
)


@table_udf(struct(request_key=TEXT))
def gene_choice_request(request: CohortRequest) -> Columns:
    """One row, with the request by which `signature` gives another analysis its genes.

    With the user's genes it has no covariates. Those then only adjust the z-scores.
    """
    if request[GENES] is not None:
        request = request.with_arguments(adjust_for=None, batch=None, subject=None)
    return {"request_key": [request.key]}


@table_udf(struct(request_key=TEXT, size=INTEGER))
def ranking_request(request: CohortRequest) -> Columns | None:
    """One row, with the request that ranks the genes and how many to take; none if given."""
    method = rules.one_of(*RANKING_METHODS).check("method", request[METHOD])
    if request[GENES] is None:
        return {
            "request_key": [request.with_arguments(methods=[method]).key],
            "size": [request[SIZE] or DEFAULT_SIZE],
        }
    unused = [
        parameter.name
        for parameter in _RANKING_PARAMETERS
        if parameter in request and request.is_given(parameter)
    ]
    if unused:
        raise ComiError(f"{listed(unused)} would choose the genes, so leave that out, or genes.")
    return None


@table_udf(struct(gene=TEXT, rank=INTEGER))
def given_genes(request: CohortRequest) -> Columns | None:
    """A row for each of the user's genes, with its first position in their list as its rank."""
    given = given_signature(request)
    if not given or not request.is_chosen.any():
        return None
    genes = names_in_cohort(request, given.names)
    if missing := missing_names(given.names, genes):
        raise UnknownError(
            f"Cohort {request.cohort.name!r} has no gene {listed(missing, 40)}. "
            "The choices are in: FROM genes."
        )
    ranks = {gene: rank for rank, gene in reversed(list(enumerate(genes, 1)))}
    return {"gene": list(ranks), "rank": list(ranks.values())}


@table_udf(struct(z=DOUBLES), genes=TEXTS)
def tumor_z_scores(request: CohortRequest, genes: list[str]) -> Columns:
    """A row for each gene, with the list of its tumors' z-scores as they are clustered."""
    return {"z": lists_of_matrix(clustering_z_scores(request, genes, independent_tumors(request)))}


def signature_scores(request: CohortRequest) -> Columns:
    """A row for each sample, with the weighted sum of the z-scores that it has."""
    given = given_signature(request)
    if not given:
        raise ComiError("genes must be a list with a gene or more, as in ['TP53', 'EGFR'].")
    genes = names_in_cohort(request, given.names)
    sample_index = np.flatnonzero(request.is_chosen)
    check_no_repeats(genes)
    pairs = zip(genes, given.weights_or_ones, strict=True)
    weights = {gene: weight for gene, weight in pairs if gene}
    missing = missing_names(given.names, genes)
    if not weights:
        raise InsufficientDataError(
            f"Cohort {request.cohort.name!r} has none of the genes {listed(missing, 40)}."
        )
    z = z_scores(of_whole_cohort(request), list(weights), sample_index)
    n_genes = np.count_nonzero(~np.isnan(z), axis=0)
    z *= np.array(list(weights.values()))[:, np.newaxis]
    return {
        **samples_at(request, sample_index),
        "score": np.where(n_genes > 0, np.nansum(z, axis=0), np.nan),
        "n_genes": n_genes,
        "missing_genes": [missing] * len(sample_index),
    }
