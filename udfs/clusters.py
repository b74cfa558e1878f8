"""The UDF that clusters tumors by a signature."""

from typing import Any

import numpy as np

from comi_sql.design import rules
from comi_sql.design.cohort_errors import InsufficientDataError
from comi_sql.design.parameters import group, parameter
from comi_sql.design.request import CohortRequest
from comi_sql.design.subjects import independent_tumors
from comi_sql.numerics.arrays import Floats, fields, record

from .core.declare import DOUBLE, INTEGER, TEXT, TEXTS, Columns, struct, table_udf
from .signatures import clustered_values

_MOST_TUMORS = 12_000
_LEAF = record("cluster", "leaf_order", "join_height")

CLUSTERS = parameter(
    "clusters",
    4,
    rules.whole(2, _MOST_TUMORS),
    "How many clusters. Clustering holds every pair's distance, so it takes up to "
    f"{_MOST_TUMORS:,} tumors.",
)
LINKAGE = parameter(
    "linkage",
    "ward",
    rules.one_of("ward", "complete", "average", "single"),
    "`'ward'`, `'complete'`, `'average'` or `'single'`.",
)
CLUSTERING = group("clustering", CLUSTERS, LINKAGE)


@table_udf(
    struct(sample=TEXT, patient=TEXT, cluster=INTEGER, leaf_order=INTEGER, join_height=DOUBLE),
    genes=TEXTS,
)
def cluster(request: CohortRequest, genes: list[str]) -> Columns:
    """Each tumor's cluster (1 is the largest), its place in the dendrogram, and the height at
    which it joins the next leaf."""
    samples, places, k = request.cohort.samples, independent_tumors(request), request["clusters"]
    if len(places) > _MOST_TUMORS:
        raise InsufficientDataError(
            "Clustering holds the distance of every pair of tumors, so its limit is "
            f"{_MOST_TUMORS:,}. Choose some with subset."
        )
    # By name, so that ties do not depend on the order of a file.
    places = places[np.argsort(samples["sample"][places])]
    z = clustered_values(request, sorted(genes), places)
    if k > len(places):
        raise InsufficientDataError(
            f"There are more clusters ({k}) than patients ({len(places)}) in cohort "
            f"{request.cohort.name!r}."
        )
    named = {name: samples[name][places].tolist() for name in ("sample", "patient")}
    return named | fields(_leaves(z.T, k, request["linkage"]))


def _leaves(z: Floats, k: int, method: str) -> Any:
    from scipy.cluster import hierarchy

    n, tree = len(z), hierarchy.linkage(z, method)
    order = hierarchy.leaves_list(tree)
    # Each merge closes the gap after the last leaf of its left branch.
    last, merge_after = list(range(n)), np.full(n, -1)
    for merge, (left, right) in enumerate(tree[:, :2].astype(int).tolist()):
        merge_after[last[left]] = merge
        last.append(last[right])
    run = np.r_[0, np.cumsum(merge_after[order[:-1]] >= n - k)]
    by_size = np.argsort(np.argsort(-np.bincount(run), kind="stable"))

    leaves = np.empty(n, _LEAF)
    leaves["cluster"][order], leaves["leaf_order"][order] = by_size[run] + 1, np.arange(1, n + 1)
    leaves["join_height"] = np.where(merge_after < 0, np.nan, tree[merge_after, 2])
    return leaves
