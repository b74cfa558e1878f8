"""UDFs that find gene sets, and match them to a cohort's genes."""

from typing import NamedTuple

import numpy as np

from comi_sql.design import rules
from comi_sql.design.choice import Choice
from comi_sql.design.lacking import LackingError
from comi_sql.design.parameters import REQUIRED, parameter
from comi_sql.design.passes import Pass
from comi_sql.errors import ComiError, choices, listed

from .core.arrays import Flags, Labels, labels_of
from .core.arrow import from_arrow
from .core.declare import TEXT, Columns, struct, table_udf

parameter("gene_set_name", REQUIRED, rules.TEXT, "A gene set's name, in any letter case.")
parameter("collection", None, rules.or_null(rules.TEXT), "A collection of gene sets. NULL is any.")


class Members(NamedTuple):
    """A row for each gene that a set lists, with the cohort's name for it, if it has the gene."""

    collection: Labels
    gene_set: Labels
    gene: Labels


def members_of(choice: Choice) -> Members:
    found: Members = choice.assay.summary("gene sets", lambda: Pass([], lambda _: _match(choice)))
    return found


def _match(choice: Choice) -> Members:
    snapshot, names = choice.study.snapshot, ("collection", "gene_set", "id_key", "symbol_key")
    if not snapshot.has("gene_sets"):
        return Members(*[labels_of([])] * 3)
    collection, gene_set, ids, symbols = map(
        from_arrow, snapshot.table("gene_sets", None, *names).columns
    )
    found = labels_of([*choice.assay.genes.measured([*ids.names, *symbols.names]), None])
    by_id = found.codes[np.nan_to_num(ids.codes, nan=-1).astype(int)]
    by_symbol = found.codes[np.nan_to_num(symbols.codes + len(ids.names), nan=-1).astype(int)]
    return Members(
        collection, gene_set, Labels(np.where(np.isnan(by_id), by_symbol, by_id), found.names)
    )


def is_among(labels: Labels, names: list[str]) -> Flags:
    return np.isin(labels.codes, [code for code, name in enumerate(labels.names) if name in names])


@table_udf(struct(collection=TEXT, gene_set=TEXT, gene=TEXT))
def set_members(choice: Choice) -> Columns:
    return members_of(choice)._asdict()


@table_udf(struct(gene=TEXT))
def set_genes(choice: Choice) -> Columns:
    """The cohort's genes in the one set that has the name."""
    members, name, collection = members_of(choice), choice["gene_set_name"], choice["collection"]
    titles = members.gene_set.names
    is_named = is_among(members.gene_set, [own for own in titles if own.lower() == name.lower()])
    if collection is not None:
        is_named &= is_among(members.collection, [collection])
    owners = _present(members.collection, is_named)
    if not owners:
        where = "" if collection is None else f" in collection {collection!r}"
        raise ComiError(
            f"There is no gene set {name!r}{where}. The nearest are: {choices(name, titles, 8)}. "
            "All are in: FROM gene_sets. Add more with comi-sql annotate."
        )
    if len(owners) > 1 or len(_present(members.gene_set, is_named)) > 1:
        raise ComiError(
            f"There is a gene set {name!r} in each of {listed(owners)}. Choose with collection."
        )
    if not (genes := _present(members.gene, is_named)):
        raise LackingError(
            f"Gene set {name!r} matches no gene of cohort {choice.cohort.name!r}. "
            "If the cohort has only ids, import it with --genes."
        )
    return {"gene": genes}


def _present(labels: Labels, rows: Flags) -> list[str]:
    return [labels.names[int(code)] for code in np.unique(labels.codes[rows]) if code >= 0]
