"""The samples' principal components, and the columns that these follow."""

from typing import Any

import numpy as np

from comi_sql.catalog import DOUBLE, INTEGER, TEXT, TEXTS
from comi_sql.design import rules
from comi_sql.design.columns import association_of, column_of, combined_codes, pillai_p_value
from comi_sql.design.designs import Design, design
from comi_sql.design.parameters import parameter
from comi_sql.design.request import CohortRequest
from comi_sql.design.subjects import independent_units
from comi_sql.design.variables import column_names
from comi_sql.numerics.arrays import Floats, lists_of_matrix, midranks

from ..comi.kernel import sd_rows
from ..core.declare import Columns, struct, table_udf
from ..core.scan import Genes, scan_udf
from ..groups import SAMPLE, samples_at
from ..signatures.standardising import check_size

COMPONENTS = parameter(
    "components", 10, rules.whole(1, 50), "How many principal components, at most."
)

_MOST_SIDE = 5000


@design
def pca_design(request: CohortRequest) -> Design:
    """The chosen samples of every state."""
    if len(places := np.flatnonzero(request.is_chosen)) < 3:
        raise request.lacks("fewer than 3 samples to compare with one another.")
    return Design(request, request["universe"] or "expressed", places)


@scan_udf(DOUBLE)
def scan_sd(genes: Genes) -> Floats:
    """The SD of a gene's log2 values."""
    return sd_rows(*lists_of_matrix(genes.log2()))


@table_udf(struct(**SAMPLE, component=INTEGER, score=DOUBLE, variance_share=DOUBLE), genes=TEXTS)
def principal_scores(request: CohortRequest, genes: list[str]) -> Columns:
    places, (scores, shares) = request.cached(pca_design).sample_index, _components(request, genes)
    return samples_at(request, np.tile(places, len(shares))) | {
        "component": np.repeat(np.arange(len(shares)) + 1, len(places)),
        "score": scores.ravel(),
        "variance_share": np.repeat(shares, len(places)),
    }


@table_udf(
    struct(
        component=INTEGER,
        variance_share=DOUBLE,
        name=TEXT,
        r_squared=DOUBLE,
        n=INTEGER,
        p_value=DOUBLE,
    ),
    genes=TEXTS,
)
def principal_associations(request: CohortRequest, genes: list[str]) -> Any:
    """A component is often one outlier, so the p is no smaller than that of its ranks."""
    places, (scores, shares) = request.cached(pca_design).sample_index, _components(request, genes)
    both, rows = np.vstack([scores, *map(midranks, scores)]), []
    subjects = independent_units(
        request, places, np.zeros(len(request.is_chosen)), {}
    ).unit_of_sample
    for name in sorted(set(column_names(request)) - {"original_state"}):
        column = column_of(request, name)
        # A subject counts once for each value that it has.
        cells = combined_codes([subjects, column.levels.codes[places]])
        firsts = np.sort(np.unique(cells, return_index=True)[1])
        found = association_of(both[:, firsts], column.modelled, places[firsts])
        if found and 2 * found.df < found.n:
            explained = np.diag(found.explained) / np.maximum(np.diag(found.total), 1e-300)
            p_values = pillai_p_value(explained, 1, found).reshape(2, -1).max(axis=0)
            adjusted = 1 - (1 - explained) * (found.n - 1) / (found.n - 1 - found.df)
            rows += [
                {
                    "component": place + 1,
                    "variance_share": share,
                    "name": name,
                    "r_squared": max(adjusted[place], 0),
                    "n": found.n,
                    "p_value": p_values[place],
                }
                for place, share in enumerate(shares)
            ]
    return rows or None


def _components(request: CohortRequest, genes: list[str]) -> tuple[Floats, Floats]:
    """Components by samples, and each one's share of these genes' variance.

    A missing value is its gene's mean. The sample that lies farthest out has a positive score.
    """
    from scipy.linalg import eigh

    places, assay = request.cached(pca_design).sample_index, request.assay
    check_size(request, genes)
    if min(len(genes), len(places)) > _MOST_SIDE:
        raise rules.broken("top", f"up to {_MOST_SIDE} with so many samples", len(genes))
    x = assay.log2(assay.values.read(sorted(genes))[:, places].astype(float))
    x = np.nan_to_num(x - np.nanmean(x, axis=1, keepdims=True), copy=False)
    is_wide = len(x) < len(places)
    products = x @ x.T if is_wide else x.T @ x
    total, size = np.trace(products), len(products)
    sizes, axes = eigh(products, subset_by_index=(max(size - request["components"], 0), size - 1))
    is_real = sizes[::-1] > 1e-10 * total
    sizes, axes = sizes[::-1][is_real], axes.T[::-1][is_real]
    scores = axes @ x if is_wide else axes * np.sqrt(sizes)[:, np.newaxis]
    farthest = scores[np.arange(len(scores)), abs(scores).round(9).argmax(axis=1)]
    return scores * np.sign(farthest)[:, np.newaxis], sizes / total
