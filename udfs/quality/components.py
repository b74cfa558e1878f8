"""The samples' principal components, and their association with each clinical column."""

import numpy as np

from comi_sql.catalog import DOUBLE, INTEGER, TEXT, TEXTS
from comi_sql.design import parameters, rules
from comi_sql.design.columns import association_of, column_of, combined_codes, pillai_p_value
from comi_sql.design.designs import Design, design
from comi_sql.design.parameters import parameter
from comi_sql.design.request import CohortRequest
from comi_sql.design.subjects import independent_units
from comi_sql.design.variables import column_names
from comi_sql.numerics.arrays import Floats, midranks

from ..comi.kernel import sd_rows
from ..core.declare import Columns, struct, table_udf
from ..core.scan import Genes, scan_udf
from ..groups import SAMPLE_FIELDS, samples_at
from ..rankings import TOP
from ..signatures.standardising import check_size

COMPONENTS = parameter(
    "components", 10, rules.whole(1, 50), "How many principal components, at most."
)

# Of the genes and the samples, the fewer may be this many.
_LARGEST_EIGENPROBLEM = 5000


@design
def pca_design(request: CohortRequest) -> Design:
    """The chosen samples of every state."""
    sample_index = np.flatnonzero(request.is_chosen)
    if len(sample_index) < 3:
        raise request.lacks("fewer than 3 samples to compare with one another.")
    return Design(request, request[parameters.UNIVERSE] or "expressed", sample_index)


@scan_udf(DOUBLE)
def scan_sd(genes: Genes) -> Floats:
    """The SD of each gene's log2 values."""
    return sd_rows(genes.log2())


@table_udf(
    struct(**SAMPLE_FIELDS, component=INTEGER, score=DOUBLE, variance_share=DOUBLE), genes=TEXTS
)
def principal_scores(request: CohortRequest, genes: list[str]) -> Columns:
    """A row for each principal component of these genes and each sample."""
    sample_index = request.cached(pca_design).sample_index
    scores, shares = _principal_components(request, genes)
    return samples_at(request, np.tile(sample_index, len(shares))) | {
        "component": np.repeat(np.arange(len(shares)) + 1, len(sample_index)),
        "score": scores.ravel(),
        "variance_share": np.repeat(shares, len(sample_index)),
    }


_ASSOCIATION = struct(
    component=INTEGER, variance_share=DOUBLE, name=TEXT, r_squared=DOUBLE, n=INTEGER, p_value=DOUBLE
)


@table_udf(_ASSOCIATION, genes=TEXTS)
def principal_associations(request: CohortRequest, genes: list[str]) -> list[Columns] | None:
    """A row for each column and component, with the adjusted R squared and the p of their model.

    A component is often one outlier, so the p is no smaller than that of its ranks.
    """
    sample_index = request.cached(pca_design).sample_index
    scores, shares = _principal_components(request, genes)
    scores_and_ranks = np.vstack([scores, *map(midranks, scores)])
    one_group = np.zeros(len(request.is_chosen))
    subjects = independent_units(request, sample_index, one_group, {}).unit_of_sample

    rows = []
    for name in sorted(set(column_names(request)) - {"original_state"}):
        column = column_of(request, name)
        # A subject counts once for each value that it has.
        cells = combined_codes([subjects, column.levels.codes[sample_index]])
        firsts = np.sort(np.unique(cells, return_index=True)[1])
        fit = association_of(scores_and_ranks[:, firsts], column.modelled, sample_index[firsts])
        if not fit or 2 * fit.df >= fit.n:
            continue
        r_squared = np.diag(fit.explained) / np.maximum(np.diag(fit.total), 1e-300)
        p_values = pillai_p_value(r_squared, 1, fit).reshape(2, -1).max(axis=0)
        adjusted = 1 - (1 - r_squared) * (fit.n - 1) / (fit.n - 1 - fit.df)
        rows += [
            {
                "component": component + 1,
                "variance_share": share,
                "name": name,
                "r_squared": max(adjusted[component], 0),
                "n": fit.n,
                "p_value": p_values[component],
            }
            for component, share in enumerate(shares)
        ]
    return rows or None


def _principal_components(request: CohortRequest, genes: list[str]) -> tuple[Floats, Floats]:
    """The scores (components by samples), and each component's share of these genes' variance.

    A missing value is its gene's mean. The sample that lies farthest out has a positive score.
    """
    from scipy.linalg import eigh

    assay = request.assay
    sample_index = request.cached(pca_design).sample_index
    check_size(request, genes)
    if min(len(genes), len(sample_index)) > _LARGEST_EIGENPROBLEM:
        raise rules.broken(
            TOP.name, f"up to {_LARGEST_EIGENPROBLEM} with so many samples", len(genes)
        )
    x = assay.log2(assay.values.read(sorted(genes))[:, sample_index].astype(float))
    x = np.nan_to_num(x - np.nanmean(x, axis=1, keepdims=True), copy=False)

    has_fewer_genes = len(x) < len(sample_index)
    products = x @ x.T if has_fewer_genes else x.T @ x
    total = np.trace(products)
    largest = max(len(products) - request[COMPONENTS], 0), len(products) - 1
    eigenvalues, eigenvectors = eigh(products, subset_by_index=largest)
    is_nonzero = eigenvalues[::-1] > 1e-10 * total
    eigenvalues = eigenvalues[::-1][is_nonzero]
    axes = eigenvectors.T[::-1][is_nonzero]

    scores = axes @ x if has_fewer_genes else axes * np.sqrt(eigenvalues)[:, np.newaxis]
    farthest = scores[np.arange(len(scores)), abs(scores).round(9).argmax(axis=1)]
    return scores * np.sign(farthest)[:, np.newaxis], eigenvalues / total
