"""Hierarchical clustering of tumors by a signature, and the clusters' survival."""

from typing import Any

import numpy as np

from comi_sql.catalog import (
    BOOLEAN,
    DOUBLE,
    INTEGER,
    TEXT,
    TEXTS,
    Analysis,
    Column,
    SqlRows,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.design import parameters, rules
from comi_sql.design.cohort_errors import InsufficientDataError
from comi_sql.design.parameters import Parameter, parameter
from comi_sql.design.request import CohortRequest
from comi_sql.design.subjects import independent_tumors
from comi_sql.numerics.arrays import Floats, Records, fields, record

from .core.declare import Columns, struct, table_udf
from .signatures.parameters import SIGNATURE_OPTIONS
from .signatures.standardising import clustering_z_scores

_MAX_TUMORS = 12_000
_LEAF = record("cluster", "leaf_order", "join_height")

CLUSTERS = parameter(
    "clusters",
    4,
    rules.whole(2, _MAX_TUMORS),
    "How many clusters. Clustering holds every pair's distance, so it takes up to "
    f"{_MAX_TUMORS:,} tumors.",
)
LINKAGE = parameter(
    "linkage",
    "ward",
    rules.one_of("ward", "complete", "average", "single"),
    "`'ward'`, `'complete'`, `'average'` or `'single'`.",
)
CLUSTERING: tuple[Parameter[Any], ...] = (CLUSTERS, LINKAGE)


@table_udf(
    struct(sample=TEXT, patient=TEXT, cluster=INTEGER, leaf_order=INTEGER, join_height=DOUBLE),
    genes=TEXTS,
)
def cluster(request: CohortRequest, genes: list[str]) -> Columns:
    """A row for each tumor, clustered hierarchically by its z-scores in these genes."""
    samples = request.cohort.samples
    tumors = independent_tumors(request)
    if len(tumors) > _MAX_TUMORS:
        raise InsufficientDataError(
            "Clustering holds the distance of every pair of tumors, so its limit is "
            f"{_MAX_TUMORS:,}. Choose some with subset."
        )
    # By name, so that ties do not depend on the order of a file.
    tumors = tumors[np.argsort(samples["sample"][tumors])]
    z = clustering_z_scores(request, sorted(genes), tumors)
    n_clusters = request[CLUSTERS]
    if n_clusters > len(tumors):
        raise InsufficientDataError(
            f"There are more clusters ({n_clusters}) than patients ({len(tumors)}) in cohort "
            f"{request.cohort.name!r}."
        )
    return {
        "sample": samples["sample"][tumors].tolist(),
        "patient": samples["patient"][tumors].tolist(),
        **fields(_cut_dendrogram(z.T, n_clusters, request[LINKAGE])),
    }


def _cut_dendrogram(z: Floats, n_clusters: int, linkage: str) -> Records:
    """For each row of `z` (tumors by genes): its cluster, from 1 by falling size; its position in
    the dendrogram, from 1; and the height at which it joins the next leaf."""
    from scipy.cluster import hierarchy

    n = len(z)
    merges = hierarchy.linkage(z, linkage)
    leaf_order = hierarchy.leaves_list(merges)
    # Each merge closes the gap after the last leaf of its left branch.
    last_leaf_of_node = list(range(n))
    merge_after_leaf = np.full(n, -1)
    for merge, (left, right) in enumerate(merges[:, :2].astype(int).tolist()):
        merge_after_leaf[last_leaf_of_node[left]] = merge
        last_leaf_of_node.append(last_leaf_of_node[right])
    # The gaps of the last merges divide the leaves into clusters.
    ends_cluster = merge_after_leaf[leaf_order[:-1]] >= n - n_clusters
    cluster_from_left = np.r_[0, np.cumsum(ends_cluster)]
    rank_by_size = np.argsort(np.argsort(-np.bincount(cluster_from_left), kind="stable"))

    leaves = np.empty(n, _LEAF)
    leaves["cluster"][leaf_order] = rank_by_size[cluster_from_left] + 1
    leaves["leaf_order"][leaf_order] = np.arange(1, n + 1)
    leaves["join_height"] = np.where(merge_after_leaf < 0, np.nan, merges[merge_after_leaf, 2])
    return leaves


_CLUSTER = Column("cluster", INTEGER, "The tumor's cluster, from 1 by falling size.")

declare(
    Analysis(
        name="signature_clusters",
        topic="comi",
        description="One row per tumor: its cluster by the signature's z-scores, numbered by "
        "falling size, and its place in the dendrogram with the height at which it joins the next "
        "leaf.",
        example="SELECT cluster, count(*) FROM signature_clusters({cohort}) GROUP BY ALL ORDER BY "
        "ALL",
        parameters=[
            parameters.COHORT_NAME,
            *SIGNATURE_OPTIONS,
            *CLUSTERING,
            *parameters.RANKED_COMPARISON,
        ],
        columns=[
            columns.COHORT,
            columns.SAMPLE,
            columns.PATIENT,
            _CLUSTER,
            Column("leaf_order", INTEGER, "The tumor's place in the dendrogram, from 1."),
            Column(
                "join_height",
                DOUBLE,
                "The height at which the leaf joins the next one in the dendrogram.",
            ),
        ],
        rows=SqlRows(),
        has_view=True,
        figure=StandardFigure("heatmap"),
    )
)

declare(
    Analysis(
        name="cluster_survival",
        topic="comi",
        description="One row per comparison: the log-rank test across all clusters, then each "
        "pair, whose p_adjusted is Holm's over the pairs. Patients are compared within any "
        "batches.",
        example="FROM cluster_survival({cohort})",
        parameters=[
            parameters.COHORT_NAME,
            *SIGNATURE_OPTIONS,
            *CLUSTERING,
            *parameters.FOLLOW_UP,
            *parameters.TWO_GROUPS,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("coding"),
            parameters.SEED,
        ],
        columns=[
            columns.COHORT,
            Column(
                "comparison",
                TEXT,
                "'all' for the test across all clusters, else the pair compared.",
            ),
            columns.N,
            columns.EVENTS,
            columns.CHI2,
            columns.DF,
            columns.P_VALUE,
            Column("p_adjusted", DOUBLE, "Holm's p over the pairs; for 'all', p_value itself."),
            Column(
                "few_events",
                BOOLEAN,
                "Whether a cluster expects under 5 events, so that p_chi2 is too small.",
            ),
            columns.TEST_STATUS,
            Column(
                "p_chi2",
                DOUBLE,
                "The p of chi2 by the chi-square distribution, as R's survdiff gives it.",
            ),
            Column(
                "p_shuffled",
                DOUBLE,
                "Where a cluster expects under 20 events, the share of up to 20,000 shuffles of "
                "the clusters that give as large a chi2. NULL if none does.",
            ),
        ],
        rows=SqlRows(),
        has_view=True,
        figure=StandardFigure("cluster-survival"),
        methods="Tumors were clustered hierarchically by the signature's z-scores, and the "
        "clusters' survival was compared by the log-rank test, with Holm's correction over the "
        "pairs.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)

declare(
    Analysis(
        name="cluster_curves",
        topic="comi",
        description="One row per cluster and step of its Kaplan-Meier curve.",
        example="FROM cluster_curves({cohort}) ORDER BY cluster, months",
        parameters=[
            parameters.COHORT_NAME,
            *SIGNATURE_OPTIONS,
            *CLUSTERING,
            *parameters.FOLLOW_UP,
            *parameters.TWO_GROUPS,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("coding"),
        ],
        columns=[
            columns.COHORT,
            _CLUSTER,
            columns.MONTHS,
            columns.AT_RISK,
            Column("events", INTEGER, "The cluster's events at this time."),
            columns.CENSORED,
            columns.SURVIVAL,
            columns.STD_ERROR,
            columns.SURVIVAL_LOWER,
            columns.SURVIVAL_UPPER,
        ],
        rows=SqlRows(),
        has_view=True,
        figure=StandardFigure("cluster-survival"),
        methods="Tumors were clustered hierarchically by the signature's z-scores, and each "
        "cluster's survival was estimated by the Kaplan-Meier method.",
        nulls=["shuffled"],
    )
)
