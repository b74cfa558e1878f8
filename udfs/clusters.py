"""The UDF that clusters tumors by a signature."""

from typing import Any

import numpy as np

from comi_sql.catalog import (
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
from comi_sql.numerics.arrays import Floats, fields, record

from .core.declare import Columns, struct, table_udf
from .signatures import SIGNATURE_OPTIONS, clustered_values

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
CLUSTERING: tuple[Parameter[Any], ...] = (CLUSTERS, LINKAGE)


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
            *parameters.TWO_GROUPS,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("coding"),
            parameters.ADJUST_FOR,
            parameters.PAIRED,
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
            columns.FEW_EVENTS,
            columns.TEST_STATUS,
            Column(
                "p_chi2",
                DOUBLE,
                "The p of chi2 by the chi-square distribution, as R's survdiff gives it.",
            ),
            Column(
                "p_shuffled",
                DOUBLE,
                "Where a cluster expects under 20 events, the share of 20,000 shuffles of the "
                "clusters that give as large a chi2. NULL if none does.",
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
            columns.EVENTS,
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
