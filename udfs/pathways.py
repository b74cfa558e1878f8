"""The CoMI paper's pathway analysis: each method's top genes in pathways and the systems above."""

import pyarrow as pa

from comi_sql.catalog import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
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
from comi_sql.design.parameters import parameter
from comi_sql.design.request import CohortRequest

from .core.declare import Columns, struct, table_udf
from .gene_sets.overlaps import OVERLAP_FIELDS, count_overlaps
from .gene_sets.parameters import COLLECTION, MIN_SIZE
from .rankings import METHODS, TOP

MAX_Q = parameter(
    "max_q",
    0.05,
    rules.SHARE,
    "A top gene counts for a pathway only if its moderated t has this q or less. So with "
    "`enrichment` of groups, and with a hit of `replication` and its Cox model. 1 counts all.",
)


@table_udf(
    struct(**OVERLAP_FIELDS),
    with_systems=BOOLEAN,
    ranked=TEXTS,
    hits=pa.list_(struct(method=TEXT, gene=TEXT)),
)
def method_overlaps(
    request: CohortRequest, with_systems: bool, ranked: list[str], hits: list[dict[str, str]] | None
) -> Columns:
    """A row for each ranking method and pathway or system. `gene_list` names the method."""
    hits_by_method: dict[str, list[str | None]] = {method: [] for method in request[METHODS]}
    for hit in hits or ():
        hits_by_method[hit["method"]].append(hit["gene"])
    return count_overlaps(request, ranked, hits_by_method, with_systems)


_SIZE = Column("size", BIGINT, "The set's genes that are in the universe.")
_OVERLAP = Column(
    "overlap", BIGINT, "How many of the set's genes are among the method's top genes that differ."
)

declare(
    Analysis(
        name="pathway_enrichment",
        topic="comi",
        description="One row per method and pathway: its overlap with those of the method's top "
        "genes that differ between the groups (the moderated t's q is max_q or less), as a z-score "
        "and a hypergeometric test. q_value is within the method and collection.",
        example="FROM pathway_enrichment({cohort}, methods := ['comi']) ORDER BY z DESC LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            COLLECTION,
            TOP,
            MIN_SIZE,
            METHODS,
            *parameters.TWO_GROUPS,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("coding"),
            MAX_Q,
            parameters.ADJUST_FOR,
            parameters.PAIRED,
        ],
        columns=[
            columns.COHORT,
            columns.COLLECTION,
            columns.RANKING_METHOD,
            Column("pathway", TEXT, "The gene set's name."),
            _SIZE,
            _OVERLAP,
            Column("expected", DOUBLE, "The overlap that chance would give."),
            Column("z", DOUBLE, "(overlap - expected) / SD, under the hypergeometric law."),
            columns.P_VALUE,
            Column(
                "q_value",
                DOUBLE,
                "p_value, corrected by Benjamini-Hochberg within the method and collection.",
            ),
            Column("genes", TEXTS, "The pathway's genes among the method's top genes that differ."),
        ],
        rows=SqlRows(),
        has_view=True,
        methods="Gene sets were tested among each method's top genes that differ between the "
        "groups, by the hypergeometric test. P values were corrected by the method of Benjamini "
        "and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)

declare(
    Analysis(
        name="subsystem_scores",
        topic="comi",
        description="One row per method and subsystem or system: meta_z, the sum of its k leaf "
        "pathways' z over sqrt(k). Pathways overlap, so p_value tests the union of their genes "
        "instead.",
        example="FROM subsystem_scores({cohort}, methods := ['comi']) ORDER BY meta_z DESC LIMIT "
        "10",
        parameters=[
            parameters.COHORT_NAME,
            COLLECTION,
            TOP,
            MIN_SIZE,
            METHODS,
            *parameters.TWO_GROUPS,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("coding"),
            MAX_Q,
            parameters.ADJUST_FOR,
            parameters.PAIRED,
        ],
        columns=[
            columns.COHORT,
            columns.COLLECTION,
            columns.RANKING_METHOD,
            columns.LEVEL,
            columns.SYSTEM_NAME,
            Column("pathways", BIGINT, "The number of leaf pathways in the subsystem or system."),
            Column(
                "meta_z",
                DOUBLE,
                "The sum of the leaf pathways' z over the root of their number. A score, not a "
                "test.",
            ),
            _SIZE,
            _OVERLAP,
            columns.P_VALUE,
            Column(
                "q_value",
                DOUBLE,
                "p_value, corrected by Benjamini-Hochberg within the method, collection and level.",
            ),
        ],
        rows=SqlRows(),
        has_view=True,
        figure=StandardFigure("subsystems"),
        methods="The genes of each subsystem and system were tested among each method's top genes "
        "that differ between the groups, by the hypergeometric test. P values were corrected by "
        "the method of Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)
