"""The UDF that counts each method's top genes in pathways, and in the systems above them."""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from comi_sql.design import rules
from comi_sql.design.choice import Choice
from comi_sql.design.lacking import LackingError
from comi_sql.design.parameters import parameter
from comi_sql.errors import choices

from .core.arrays import Ints, Labels, Lists, offsets_of
from .core.declare import BOOLEAN, INTEGER, TEXT, TEXTS, Columns, struct, table_udf
from .gene_sets import Members, is_among, members_of

parameter(
    "min_size", 10, rules.whole(1, 100_000), "The fewest genes of the universe that a pathway has."
)
parameter(
    "max_q",
    0.05,
    rules.SHARE,
    "A top gene counts for a pathway only if its moderated t has this q or less. 1 counts all.",
)

_NAMES = ("owner", "method", "level", "name")
_COUNTS = ("size", "universe", "drawn")
_OVERLAP = struct(**dict.fromkeys(_NAMES, TEXT), **dict.fromkeys(_COUNTS, INTEGER), genes=TEXTS)

Hierarchy = dict[tuple[str, str], list[tuple[str, str]]]


@table_udf(
    _OVERLAP, with_systems=BOOLEAN, ranked=TEXTS, hits=pa.list_(struct(method=TEXT, gene=TEXT))
)
def overlaps(
    choice: Choice, with_systems: bool, ranked: list[str], hits: list[dict[str, str]] | None
) -> Columns:
    """A row for each method and group of genes. A collection's universe is its ranked genes."""
    members, hierarchy = members_of(choice), _hierarchy(choice) if with_systems else {}
    codes = {gene: code for code, gene in enumerate(members.gene.names)}
    is_ranked = np.zeros(len(codes) + 1, bool)
    is_ranked[[codes[gene] for gene in ranked if gene in codes]] = True
    is_hit = {method: np.zeros(len(codes), bool) for method in choice["methods"]}
    for hit in hits or ():
        if hit["gene"] in codes:
            is_hit[hit["method"]][codes[hit["gene"]]] = True

    rows: list[tuple[Any, ...]] = []
    for owner in _collections(choice, members, hierarchy if with_systems else None):
        sets = _sets(members, owner, is_ranked)
        universe = np.unique(np.concatenate([np.empty(0, int), *sets.values()]))
        groups = _groups(owner, sets, hierarchy, choice["min_size"])
        for method, flags in is_hit.items():
            drawn = flags[universe].sum()
            for key, own in groups.items():
                rows.append((owner, method, *key, len(own), len(universe), drawn, own[flags[own]]))
    if not rows:
        raise LackingError(
            f"No gene set matches {choice['min_size']} genes of the universe in cohort "
            f"{choice.cohort.name!r}. Lower min_size or, if the cohort has only ids, import it "
            "with --genes."
        )
    *columns, genes = map(list, zip(*rows, strict=True))
    overlap = Lists(
        Labels(np.concatenate(genes), members.gene.names), offsets_of([*map(len, genes)])
    )
    return dict(zip((*_NAMES, *_COUNTS), columns, strict=True)) | {"genes": overlap}


def _collections(choice: Choice, members: Members, hierarchy: Hierarchy | None) -> list[str]:
    names, wanted = list(members.collection.names), choice["collection"]
    if hierarchy is not None:
        names = sorted({owner for owner, _ in hierarchy}.intersection(names))
    if names and wanted in (None, *names):
        return names if wanted is None else [wanted]
    raise LackingError(
        f"There is no collection {'' if wanted is None else f'{wanted!r} '}of gene sets"
        f"{'' if hierarchy is None else ' with a hierarchy'}. The choices are: "
        f"{choices(wanted, names)}. Add one with comi-sql annotate."
    )


def _sets(members: Members, owner: str, is_ranked: np.typing.NDArray[np.bool_]) -> dict[str, Ints]:
    """The ranked genes of each of a collection's sets."""
    genes = np.nan_to_num(members.gene.codes, nan=-1).astype(int)
    rows = is_among(members.collection, [owner]) & is_ranked[genes]
    keys = np.unique(members.gene_set.codes[rows].astype(int) * len(is_ranked) + genes[rows])
    sets, starts = np.unique(keys // len(is_ranked), return_index=True)
    parts = np.split(keys % len(is_ranked), starts[1:])
    return {members.gene_set.names[code]: own for code, own in zip(sets, parts, strict=False)}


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


def _hierarchy(choice: Choice) -> Hierarchy:
    snapshot, above = choice.study.snapshot, defaultdict(list)
    if snapshot.has("hierarchy"):
        for row in snapshot.table("hierarchy", None).to_pylist():
            above[row["collection"], row["gene_set"]].append((row["level"], row["name"]))
    return above
