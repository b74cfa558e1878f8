"""UDFs that find gene sets, and match them to a cohort's genes."""

from collections.abc import Callable, Sequence
from importlib import resources
from typing import NamedTuple

import numpy as np

from comi_sql.catalog import TEXT
from comi_sql.design import rules
from comi_sql.design.cohort_errors import InsufficientDataError, NoMatchingSetError, UnknownError
from comi_sql.design.parameters import REQUIRED, parameter
from comi_sql.design.request import CohortRequest
from comi_sql.design.shared_pass import SharedPass
from comi_sql.errors import ComiError, all_are_in, choices, listed
from comi_sql.numerics import interrupts
from comi_sql.numerics.arrays import Flags, Ints, Labels, labels_of
from comi_sql.numerics.arrow import from_arrow

from ..core.declare import Columns, struct, table_udf

GENE_SET_NAME = parameter(
    "gene_set_name", REQUIRED, rules.TEXT, "A gene set's name, in any letter case."
)
COLLECTION = parameter(
    "collection", None, rules.or_null(rules.TEXT), "A collection of gene sets. NULL is any."
)
MIN_SIZE = parameter(
    "min_size", 10, rules.whole(1, 100_000), "The fewest genes of the universe that a set has."
)
MAX_SIZE = parameter(
    "max_size", 500, rules.whole(1, 5000), "The most genes of the universe that a set has."
)

BUILT_IN = "mcp_counter"


class Members(NamedTuple):
    """A row for each gene that a set lists, with the cohort's name for it, if it has the gene.
    `listed_as` has that name too, and else the set's own in capitals."""

    collection: Labels
    gene_set: Labels
    gene: Labels
    listed_as: Labels


def members_of(request: CohortRequest) -> Members:
    """Of the study's collections or, if it is the one that is asked for, of the built-in one."""
    snapshot, names = request.study.snapshot, ("collection", "gene_set", "id_key", "symbol_key")

    def stored() -> list[Labels]:
        if not snapshot.has("gene_sets"):
            return [labels_of([])] * len(names)
        return list(map(from_arrow, snapshot.table("gene_sets", None, *names).columns))

    def matched(read: Callable[[], list[Labels]]) -> Members:
        plan = lambda: SharedPass([read], lambda parts: _match(request, *parts[0]))  # noqa: E731
        found: Members = request.assay.cached_pass(read.__name__, plan)
        return found

    own = matched(stored)
    is_built_in = request["collection"] == BUILT_IN and BUILT_IN not in own.collection.names
    return matched(_built_in) if is_built_in else own


def _built_in() -> list[Labels]:
    lines = (resources.files(__package__) / f"{BUILT_IN}.tsv").read_text("utf-8").splitlines()
    sets, symbols, ids = zip(*(line.split("\t") for line in lines[1:]), strict=True)
    return list(map(labels_of, ([BUILT_IN] * len(sets), sets, ids, symbols)))


def _match(
    request: CohortRequest, collection: Labels, sets: Labels, ids: Labels, symbols: Labels
) -> Members:
    found = labels_of([*request.assay.genes.measured([*ids.names, *symbols.names]), None])
    by_id = found.codes[np.nan_to_num(ids.codes, nan=-1).astype(int)]
    by_symbol = found.codes[np.nan_to_num(symbols.codes + len(ids.names), nan=-1).astype(int)]
    genes = Labels(np.where(np.isnan(by_id), by_symbol, by_id), found.names)
    by_list = np.where(np.isnan(symbols.codes), ids.codes + len(symbols.names), symbols.codes)
    codes = np.where(np.isnan(genes.codes), by_list + len(genes.names), genes.codes)
    return Members(
        collection, sets, genes, Labels(codes, [*genes.names, *symbols.names, *ids.names])
    )


def collections_of(request: CohortRequest, names: Sequence[str], kind: str = "") -> list[str]:
    """Those that are asked for. `kind` says in words what sets `names` apart from any others."""
    if names and request["collection"] in (None, *names):
        return [request["collection"]] if request["collection"] else list(names)
    wanted = request["collection"]
    raise InsufficientDataError(
        f"There is no collection {'' if wanted is None else f'{wanted!r} '}of gene sets{kind}. "
        f"The choices are: {choices(wanted, [*names, *[BUILT_IN] * (not kind)])}. "
        "Add one with comi-sql annotate."
    )


def sets_of(members: Members, owner: str, places: Ints) -> dict[str, Ints]:
    """For each of a collection's sets, its genes' `places`, rising. -1 is no place."""
    own = np.append(places, -1)[np.nan_to_num(members.gene.codes, nan=-1).astype(int)]
    rows, stride = is_among(members.collection, [owner]) & (own >= 0), places.max(initial=0) + 1
    interrupts.check()
    # np.unique hashes, which takes seconds for MSigDB's members.
    keys = np.sort(members.gene_set.codes[rows].astype(int) * stride + own[rows])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    sets, starts = np.unique(keys // stride, return_index=True)
    parts = np.split(keys % stride, starts[1:])
    return {members.gene_set.names[code]: part for code, part in zip(sets, parts, strict=False)}


def places_in(members: Members, genes: Sequence[str | None]) -> Ints:
    """Where each of the members' genes is among these, or -1."""
    places = {gene: place for place, gene in enumerate(genes)}
    return np.array([places.get(gene, -1) for gene in members.gene.names], int)


def sized_sets(request: CohortRequest, genes: Sequence[str | None]) -> dict[tuple[str, str], Ints]:
    """By collection and name, the places among `genes` of each set of a size that is asked for. A
    gene that the cohort lacks goes by its name in capitals."""
    members, found = members_of(request), dict[tuple[str, str], Ints]()
    members = members._replace(gene=members.listed_as)
    least = 1 if request["collection"] == BUILT_IN else request["min_size"]
    places, most = places_in(members, genes), min(request["max_size"], len(genes) - 1)
    for owner in collections_of(request, members.collection.names):
        sets = sets_of(members, owner, places).items()
        found |= {(owner, name): own for name, own in sets if least <= len(own) <= most}
    if not found:
        raise NoMatchingSetError(
            f"Cohort {request.cohort.name!r} has no gene set that matches {least} to {most} of "
            "these genes. Change min_size or max_size or, if the cohort has only ids, import it "
            "with --genes."
        )
    return found


def is_among(labels: Labels, names: list[str]) -> Flags:
    return np.isin(labels.codes, [code for code, name in enumerate(labels.names) if name in names])


@table_udf(struct(collection=TEXT, gene_set=TEXT, gene=TEXT))
def set_members(request: CohortRequest) -> Columns:
    return members_of(request)._asdict()


@table_udf(struct(gene=TEXT))
def set_genes(request: CohortRequest) -> Columns:
    """The cohort's genes in the one set that has the name."""
    if not (genes := _present(members_of(request).gene, rows_of_set(request))):
        raise InsufficientDataError(
            f"Gene set {request['gene_set_name']!r} matches no gene of cohort "
            f"{request.cohort.name!r}. If the cohort has only ids, import it with --genes."
        )
    return {"gene": genes}


def listed_names(request: CohortRequest) -> list[str]:
    """`Members.listed_as` of the one set that has the name."""
    return _present(members_of(request).listed_as, rows_of_set(request))


def rows_of_set(request: CohortRequest) -> Flags:
    """Which rows of the `Members` are of the one set that has the name."""
    members, name, collection = members_of(request), request["gene_set_name"], request["collection"]
    titles = members.gene_set.names
    is_named = is_among(members.gene_set, [own for own in titles if own.lower() == name.lower()])
    if collection is not None:
        is_named &= is_among(members.collection, [collection])
    owners = _present(members.collection, is_named)
    if not owners:
        where = "" if collection is None else f" in collection {collection!r}"
        raise ComiError(
            f"There is no gene set {name!r}{where}. The nearest are: {choices(name, titles, 8)}. "
            f"{all_are_in('gene_sets')} Add more with comi-sql annotate."
        )
    if len(owners) > 1 or len(_present(members.gene_set, is_named)) > 1:
        raise ComiError(
            f"There is a gene set {name!r} in each of {listed(owners)}. Choose with collection."
        )
    return is_named


def _present(labels: Labels, rows: Flags) -> list[str]:
    return [labels.names[int(code)] for code in np.unique(labels.codes[rows]) if code >= 0]


def mostly_found(request: CohortRequest, names: Sequence[str], what: str) -> list[str | None]:
    """The cohort's name for each gene. To lack most is an error, whose words end with `what`."""
    found = request.assay.genes.find(names)
    if 2 * found.count(None) > len(found):
        unknown = [name for name, gene in zip(names, found, strict=True) if gene is None]
        raise UnknownError(
            f"Cohort {request.cohort.name!r} lacks most {what}: {listed(unknown, 5)}."
        )
    return found
