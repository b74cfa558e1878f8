"""Counting lists of genes in pathways, and in the subsystems and systems above them."""

from collections import defaultdict
from typing import Any

import numpy as np

from comi_sql.catalog import INTEGER, TEXT, TEXTS
from comi_sql.design.cohort_errors import InsufficientDataError
from comi_sql.design.request import CohortRequest
from comi_sql.numerics.arrays import Ints, Labels, Lists, offsets_of

from ..core.declare import Columns
from .members import members_of, positions_in, requested_collections, sets_of
from .parameters import MIN_SIZE

OVERLAP_FIELDS = {
    "collection": TEXT,
    "gene_list": TEXT,
    "level": TEXT,  # 'pathway', 'subsystem' or 'system'.
    "name": TEXT,
    "size": INTEGER,  # The set's genes in the universe.
    "universe": INTEGER,  # The collection's genes that are in the background.
    "drawn": INTEGER,  # The list's genes in the universe.
    "genes": TEXTS,  # Those of them that are in the set.
}

# By a pathway's collection and name: the level and name of all that is above it.
Hierarchy = dict[tuple[str, str], list[tuple[str, str]]]


def count_overlaps(
    request: CohortRequest,
    background: list[str],
    gene_lists: dict[str, list[str | None]],
    with_systems: bool,
) -> Columns:
    """The columns of `OVERLAP_FIELDS`, with a row for each of the named lists and each pathway.

    `with_systems` adds the subsystems and systems, and takes only collections that have those.
    """
    members = members_of(request)
    gene_codes = np.arange(len(members.gene.names))
    background_codes = np.where(positions_in(members, background) < 0, -1, gene_codes)
    masks = {name: positions_in(members, genes) >= 0 for name, genes in gene_lists.items()}

    hierarchy: Hierarchy = {}
    available = members.collection.names
    if with_systems:
        hierarchy = _read_hierarchy(request)
        with_hierarchy = {collection for collection, _ in hierarchy}
        available = [name for name in available if name in with_hierarchy]

    rows: list[tuple[Any, ...]] = []
    for collection in requested_collections(request, available, needs_hierarchy=with_systems):
        pathways = sets_of(members, collection, background_codes)
        universe = np.unique(np.concatenate([np.empty(0, int), *pathways.values()]))
        sets = _pathways_and_systems(collection, pathways, hierarchy, request[MIN_SIZE])
        for list_name, is_listed in masks.items():
            drawn = is_listed[universe].sum()
            for (level, name), codes in sets.items():
                counts = len(codes), len(universe), drawn
                rows.append((collection, list_name, level, name, *counts, codes[is_listed[codes]]))
    if not rows:
        raise InsufficientDataError(
            f"No gene set matches {request[MIN_SIZE]} genes of the universe in cohort "
            f"{request.cohort.name!r}. Lower min_size or, if the cohort has only ids, import it "
            "with --genes."
        )

    table: Columns = dict(zip(OVERLAP_FIELDS, map(list, zip(*rows, strict=True)), strict=True))
    overlaps = table["genes"]
    names = Labels(np.concatenate(overlaps), members.gene.names)
    return table | {"genes": Lists(names, offsets_of([len(codes) for codes in overlaps]))}


def _pathways_and_systems(
    collection: str, pathways: dict[str, Ints], hierarchy: Hierarchy, min_size: int
) -> dict[tuple[str, str], Ints]:
    """By level and name: the genes of each large enough pathway, and of the systems these make."""
    leaves = defaultdict(list)
    for name, genes in pathways.items():
        if len(genes) >= min_size:
            for key in (("pathway", name), *hierarchy.get((collection, name), ())):
                leaves[key].append(genes)
    return {
        key: sets[0] if len(sets) == 1 else np.unique(np.concatenate(sets))
        for key, sets in leaves.items()
    }


def _read_hierarchy(request: CohortRequest) -> Hierarchy:
    snapshot = request.study.snapshot
    hierarchy = defaultdict(list)
    if snapshot.has("hierarchy"):
        for row in snapshot.table("hierarchy", None).to_pylist():
            hierarchy[row["collection"], row["gene_set"]].append((row["level"], row["name"]))
    return hierarchy
