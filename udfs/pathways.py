"""UDFs that count top genes in pathways, and in the systems above them."""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from comi_sql.catalog import (
    BIGINT,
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
from comi_sql.design.parameters import parameter
from comi_sql.design.request import CohortRequest
from comi_sql.numerics.arrays import Ints, Labels, Lists, offsets_of

from .core.declare import Columns, struct, table_udf
from .gene_sets.members import COLLECTION, MIN_SIZE, collections_of, members_of, places_in, sets_of
from .rankings import METHODS, TOP

MAX_Q = parameter(
    "max_q",
    0.05,
    rules.SHARE,
    "A top gene counts for a pathway only if its moderated t has this q or less. So with "
    "`enrichment` of groups, and with a hit of `replication` and its Cox model. 1 counts all.",
)

_NAMES = ("owner", "method", "level", "name")
_COUNTS = ("size", "universe", "drawn")
_OVERLAP = struct(**dict.fromkeys(_NAMES, TEXT), **dict.fromkeys(_COUNTS, INTEGER), genes=TEXTS)

Hierarchy = dict[tuple[str, str], list[tuple[str, str]]]


@table_udf(
    _OVERLAP, with_systems=BOOLEAN, ranked=TEXTS, hits=pa.list_(struct(method=TEXT, gene=TEXT))
)
def overlaps(
    request: CohortRequest, with_systems: bool, ranked: list[str], hits: list[dict[str, str]] | None
) -> Columns:
    """A row for each method and group of genes."""
    by_method: dict[str, list[str | None]] = {method: [] for method in request["methods"]}
    for hit in hits or ():
        by_method[hit["method"]].append(hit["gene"])
    return counted_overlaps(request, with_systems, ranked, by_method)


def counted_overlaps(
    request: CohortRequest, with_systems: bool, ranked: list[str], hits: dict[str, list[str | None]]
) -> Columns:
    """The columns of `_OVERLAP`, for each list of `hits`. A collection's universe is its ranked
    genes."""
    members, hierarchy = members_of(request), _hierarchy(request) if with_systems else {}
    places = np.where(places_in(members, ranked) < 0, -1, np.arange(len(members.gene.names)))
    is_hit = {method: places_in(members, genes) >= 0 for method, genes in hits.items()}
    owners = [
        own
        for own in members.collection.names
        if not with_systems or any(own == key[0] for key in hierarchy)
    ]

    rows: list[tuple[Any, ...]] = []
    for owner in collections_of(request, owners, " with a hierarchy" * with_systems):
        sets = sets_of(members, owner, places)
        universe = np.unique(np.concatenate([np.empty(0, int), *sets.values()]))
        groups = _groups(owner, sets, hierarchy, request["min_size"])
        for method, flags in is_hit.items():
            drawn = flags[universe].sum()
            for key, own in groups.items():
                rows.append((owner, method, *key, len(own), len(universe), drawn, own[flags[own]]))
    if not rows:
        raise InsufficientDataError(
            f"No gene set matches {request['min_size']} genes of the universe in cohort "
            f"{request.cohort.name!r}. Lower min_size or, if the cohort has only ids, import it "
            "with --genes."
        )
    *columns, genes = map(list, zip(*rows, strict=True))
    overlap = Lists(
        Labels(np.concatenate(genes), members.gene.names), offsets_of([*map(len, genes)])
    )
    return dict(zip((*_NAMES, *_COUNTS), columns, strict=True)) | {"genes": overlap}


def _groups(
    owner: str, sets: dict[str, Ints], hierarchy: Hierarchy, least: int
) -> dict[tuple[str, str], Ints]:
    """By level and name: the pathways that are large enough, and the systems that they make."""
    parts = defaultdict(list)
    for name, own in sets.items():
        if len(own) >= least:
            for key in (("pathway", name), *hierarchy.get((owner, name), ())):
                parts[key].append(own)
    return {
        key: own[0] if len(own) == 1 else np.unique(np.concatenate(own))
        for key, own in parts.items()
    }


def _hierarchy(request: CohortRequest) -> Hierarchy:
    snapshot, above = request.study.snapshot, defaultdict(list)
    if snapshot.has("hierarchy"):
        for row in snapshot.table("hierarchy", None).to_pylist():
            above[row["collection"], row["gene_set"]].append((row["level"], row["name"]))
    return above


_OVERLAP_COLUMN = Column(
    "overlap", BIGINT, "How many of its genes are among the top genes that differ."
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
            columns.SIZE,
            _OVERLAP_COLUMN,
            columns.EXPECTED,
            Column("z", DOUBLE, "(overlap - expected) / SD, under the hypergeometric law."),
            columns.P_VALUE,
            columns.Q_VALUE,
            Column("genes", TEXTS, "Its genes that are among the top genes that differ."),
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
            Column("pathways", BIGINT, "The number of leaf pathways under it."),
            Column(
                "meta_z",
                DOUBLE,
                "The sum of the leaf pathways' z over the root of their number. A score, not a "
                "test.",
            ),
            columns.SIZE,
            _OVERLAP_COLUMN,
            columns.P_VALUE,
            columns.Q_VALUE,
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
