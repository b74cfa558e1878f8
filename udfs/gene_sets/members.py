"""Finding gene sets, and matching their members to a cohort's genes."""

from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

import numpy as np

from comi_sql.catalog import TEXT
from comi_sql.design.cohort_errors import InsufficientDataError, NoMatchingSetError, UnknownError
from comi_sql.design.request import CohortRequest
from comi_sql.errors import ComiError, all_are_in, choices, listed
from comi_sql.numerics import interrupts
from comi_sql.numerics.arrays import Flags, Floats, Ints, Labels, labels_of
from comi_sql.numerics.arrow import from_arrow

from ..core.declare import Columns, struct, table_udf
from .parameters import COLLECTION, GENE_SET_NAME, MAX_SIZE, MIN_SIZE

BUILT_IN = "mcp_counter"

_STORED_COLUMNS = ("collection", "gene_set", "id_key", "symbol_key")


class Members(NamedTuple):
    """Columns with a row for each gene that a set lists.

    gene: The cohort's name for the gene, or NULL if the cohort lacks it.
    listed_as: That name too, or else the set's name for the gene in capitals.
    """

    collection: Labels
    gene_set: Labels
    gene: Labels
    listed_as: Labels


def members_of(request: CohortRequest) -> Members:
    """The members of the study's collections or, if the request names it, of the built-in one."""
    assay = request.assay
    stored = assay.cached("gene sets", lambda: _match(request, *_read_stored(request)))
    if request[COLLECTION] == BUILT_IN and BUILT_IN not in stored.collection.names:
        return assay.cached("built-in gene sets", lambda: _match(request, *_read_built_in()))
    return stored


def _read_stored(request: CohortRequest) -> list[Labels]:
    snapshot = request.study.snapshot
    if not snapshot.has("gene_sets"):
        return [labels_of([])] * len(_STORED_COLUMNS)
    return list(map(from_arrow, snapshot.table("gene_sets", None, *_STORED_COLUMNS).columns))


def _read_built_in() -> list[Labels]:
    lines = (resources.files(__package__) / f"{BUILT_IN}.tsv").read_text("utf-8").splitlines()
    sets, symbols, ids = zip(*(line.split("\t") for line in lines[1:]), strict=True)
    return list(map(labels_of, ([BUILT_IN] * len(sets), sets, ids, symbols)))


def _match(
    request: CohortRequest, collections: Labels, sets: Labels, ids: Labels, symbols: Labels
) -> Members:
    """Look each listed gene up in the cohort: by its id, and failing that by its symbol."""
    # The last item is NULL, and answers for a row that has no id or no symbol.
    matches = labels_of([*request.assay.genes.measured([*ids.names, *symbols.names]), None])
    by_id = matches.codes[_as_index(ids.codes)]
    by_symbol = matches.codes[_as_index(symbols.codes + len(ids.names))]
    genes = Labels(np.where(np.isnan(by_id), by_symbol, by_id), matches.names)

    unmatched = np.where(np.isnan(symbols.codes), ids.codes + len(symbols.names), symbols.codes)
    codes = np.where(np.isnan(genes.codes), unmatched + len(genes.names), genes.codes)
    listed_as = Labels(codes, [*genes.names, *symbols.names, *ids.names])
    return Members(collections, sets, genes, listed_as)


def _as_index(codes: Floats) -> Ints:
    """Codes as integers, where NULL is -1 and so picks an array's last item."""
    return np.nan_to_num(codes, nan=-1).astype(int)


def requested_collections(
    request: CohortRequest, available: Sequence[str], needs_hierarchy: bool = False
) -> list[str]:
    """The available collection that the request names or, if it names none, all of them."""
    name = request[COLLECTION]
    if name is None and available:
        return list(available)
    if name is not None and name in available:
        return [name]
    what = "collection of gene sets" if name is None else f"collection {name!r} of gene sets"
    if needs_hierarchy:
        what += " with a hierarchy"
    else:
        available = [*available, BUILT_IN]
    raise InsufficientDataError(
        f"There is no {what}. The choices are: {choices(name, available)}. "
        "Add one with comi-sql annotate."
    )


def positions_in(members: Members, genes: Sequence[str | None]) -> Ints:
    """For each of `members.gene.names`, its position in `genes`, or -1."""
    positions = {gene: position for position, gene in enumerate(genes)}
    return np.array([positions.get(gene, -1) for gene in members.gene.names], int)


def sets_of(members: Members, collection: str, positions: Ints) -> dict[str, Ints]:
    """For each set of a collection, its genes' positions in rising order.

    `positions` is as `positions_in` gives it. A set with no gene that has one is left out.
    """
    position_of_row = np.append(positions, -1)[_as_index(members.gene.codes)]
    is_wanted = _is_among(members.collection, [collection]) & (position_of_row >= 0)
    interrupts.check()
    # One integer holds the set and the position. They are sorted to drop those listed twice, since
    # np.unique hashes, which takes seconds for MSigDB's members.
    stride = positions.max(initial=0) + 1
    set_codes = members.gene_set.codes[is_wanted].astype(int)
    keys = np.sort(set_codes * stride + position_of_row[is_wanted])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    codes, starts = np.unique(keys // stride, return_index=True)
    names = [members.gene_set.names[code] for code in codes]
    return dict(zip(names, np.split(keys % stride, starts[1:]), strict=False))


def sized_sets(request: CohortRequest, genes: Sequence[str | None]) -> dict[tuple[str, str], Ints]:
    """The positions in `genes` of each set of a requested size, by its collection and name.

    In `genes`, one that the cohort lacks goes by its name in capitals.
    """
    members = members_of(request)
    members = members._replace(gene=members.listed_as)
    positions = positions_in(members, genes)
    least = 1 if request[COLLECTION] == BUILT_IN else request[MIN_SIZE]
    most = min(request[MAX_SIZE], len(genes) - 1)
    sets = {
        (collection, name): set_positions
        for collection in requested_collections(request, members.collection.names)
        for name, set_positions in sets_of(members, collection, positions).items()
        if least <= len(set_positions) <= most
    }
    if not sets:
        raise NoMatchingSetError(
            f"Cohort {request.cohort.name!r} has no gene set that matches {least} to {most} of "
            "these genes. Change min_size or max_size or, if the cohort has only ids, import it "
            "with --genes."
        )
    return sets


@table_udf(struct(collection=TEXT, gene_set=TEXT, gene=TEXT))
def set_members(request: CohortRequest) -> Columns:
    return members_of(request)._asdict()


@table_udf(struct(gene=TEXT))
def set_genes(request: CohortRequest) -> Columns:
    """The cohort's genes that are in the set that `gene_set_name` names."""
    genes = _distinct(members_of(request).gene, _rows_of_named_set(request))
    if not genes:
        raise InsufficientDataError(
            f"Gene set {request[GENE_SET_NAME]!r} matches no gene of cohort "
            f"{request.cohort.name!r}. If the cohort has only ids, import it with --genes."
        )
    return {"gene": genes}


def listed_names(request: CohortRequest) -> list[str]:
    """The `Members.listed_as` of the set that `gene_set_name` names."""
    return _distinct(members_of(request).listed_as, _rows_of_named_set(request))


def _rows_of_named_set(request: CohortRequest) -> Flags:
    """Which rows of the `Members` are of the set that `gene_set_name` names. There must be one."""
    members = members_of(request)
    name = request[GENE_SET_NAME]
    collection = request[COLLECTION]
    set_names = members.gene_set.names
    spellings = [set_name for set_name in set_names if set_name.lower() == name.lower()]
    is_named = _is_among(members.gene_set, spellings)
    if collection is not None:
        is_named &= _is_among(members.collection, [collection])
    collections = _distinct(members.collection, is_named)
    if not collections:
        where = "" if collection is None else f" in collection {collection!r}"
        raise ComiError(
            f"There is no gene set {name!r}{where}. "
            f"The nearest are: {choices(name, set_names, 8)}. "
            f"{all_are_in('gene_sets')} Add more with comi-sql annotate."
        )
    if len(collections) > 1 or len(_distinct(members.gene_set, is_named)) > 1:
        raise ComiError(
            f"There is a gene set {name!r} in each of {listed(collections)}. "
            "Choose with collection."
        )
    return is_named


def _is_among(labels: Labels, names: list[str]) -> Flags:
    return np.isin(labels.codes, [code for code, name in enumerate(labels.names) if name in names])


def _distinct(labels: Labels, mask: Flags) -> list[str]:
    """The different texts in the rows of `mask`, but for NULL."""
    return [labels.names[int(code)] for code in np.unique(labels.codes[mask]) if code >= 0]


def find_listed_genes(request: CohortRequest, names: Sequence[str]) -> list[str | None]:
    """The cohort's name for each gene of a user's list, or None. To lack most is an error."""
    genes = request.assay.genes.find(names)
    unknown = [name for name, gene in zip(names, genes, strict=True) if gene is None]
    if 2 * len(unknown) > len(genes):
        raise UnknownError(
            f"Cohort {request.cohort.name!r} lacks most of genes: {listed(unknown, 5)}."
        )
    return genes
