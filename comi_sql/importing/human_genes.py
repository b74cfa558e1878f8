"""The built-in table of human genes, which scripts/make_human_genes.py makes.

Its facts are those of HGNC (genenames.org) and GENCODE (gencodegenes.org). An earlier symbol or
an alias is listed only if it leads to one gene.
"""

import functools
from collections.abc import Sequence
from importlib import resources

import polars as pl


@functools.cache
def table() -> pl.DataFrame:
    """The table of genes, all as text.

    Its columns are symbol, ensembl_id, entrez_id, chromosome, gene_type, previous_symbols and
    aliases. The last two are lists joined by |. Of rows that share a symbol, the first is the
    current gene.
    """
    packed = (resources.files(__package__) / "human_genes.tsv.gz").read_bytes()
    return pl.read_csv(packed, separator="\t", infer_schema=False, quote_char=None)


def rows_of(names: Sequence[str | None] | pl.Series) -> pl.Series:
    """The table's row for each Ensembl id (unversioned), Entrez id, symbol or earlier symbol.

    It is null for an unknown name. Unlike the look-up of a cohort's genes, this heeds letter case,
    which tells a mouse's Foxm1 from FOXM1.
    """
    wanted = pl.DataFrame({"name": pl.Series(names, dtype=pl.String)})
    # A join to all of the table would take most of a small import's time.
    known = _names().filter(pl.col("name").is_in(wanted["name"].implode()))
    return wanted.join(known, "name", "left", maintain_order="left")["row"]


def symbols_of(names: Sequence[str | None]) -> list[str | None]:
    """The present symbol for each name that `rows_of` finds."""
    return table()["symbol"].gather(rows_of(names)).to_list()


@functools.cache
def _names() -> pl.DataFrame:
    genes = table().with_row_index("row")
    previous = genes.select("row", name=pl.col("previous_symbols").str.split("|")).explode("name")
    current = [genes.select("row", name=kind) for kind in ("ensembl_id", "entrez_id", "symbol")]
    return pl.concat([*current, previous]).drop_nulls().unique("name", keep="first")
