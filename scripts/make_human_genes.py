"""Writes the built-in table of human genes.

    python scripts/make_human_genes.py HGNC TYPES CURRENT_MAP EARLIER_MAP

HGNC          HGNC's genes, with the columns symbol, ensembl_id, entrez_id, chromosome,
              alias_symbols and previous_symbols (lists split by |)
TYPES         Any STAR counts file of the GDC, for the gene types of GENCODE v36
CURRENT_MAP   UCSC Xena's probe map of GENCODE v36, for chromosomes
EARLIER_MAP   The same of GENCODE v22, for the ids and names that TCGA's older files use

HGNC (genenames.org) gives its data under CC0. GENCODE (gencodegenes.org) is open access.
"""

import gzip
import sys
from pathlib import Path

import polars as pl

TABLE = Path(__file__).parents[1] / "comi_sql/importing/human_genes.tsv.gz"
FACTS = ("symbol", "ensembl_id", "entrez_id", "chromosome", "gene_type")


def read(path):
    return pl.read_csv(
        path, separator="\t", infer_schema=False, comment_prefix="#", quote_char=None
    )


def gencode(path, id_column, **columns):
    """Read a GENCODE table's ids without versions, dropping the Y copies of genes that X shares."""
    rows = read(path).filter(pl.col(id_column).str.contains(r"^ENSG\d+\.\d+$"))
    return rows.select(ensembl_id=pl.col(id_column).str.extract(r"^\w+", 0), **columns)


def probe_map(path):
    chromosome = pl.col("chrom").str.strip_prefix("chr").replace("M", "MT")
    return gencode(path, "id", name="gene", gencode_chromosome=chromosome)


def current_genes(hgnc_path, types_path, current_path, earlier):
    """Join HGNC's genes to GENCODE's. HGNC's come first, so theirs is a symbol's first row."""
    known = probe_map(current_path).join(
        gencode(types_path, "gene_id", gene_type="gene_type"), "ensembl_id"
    )
    by_name = known.unique("name", keep="none").select(symbol="name", type_by_name="gene_type")
    genes = (
        read(hgnc_path)
        .join(known, "ensembl_id", "full", coalesce=True, maintain_order="left_right")
        .join(by_name, "symbol", "left", maintain_order="left")
        .join(earlier.select("ensembl_id", old="name"), "ensembl_id", "left", maintain_order="left")
    )
    previous = pl.col("previous_symbols").fill_null("").str.split("|")
    return genes.select(
        "ensembl_id",
        "entrez_id",
        symbol=pl.coalesce("symbol", "name"),
        chromosome=pl.coalesce(
            "gencode_chromosome", pl.col("chromosome").replace("mitochondria", "MT")
        ),
        gene_type=pl.coalesce("gene_type", "type_by_name"),
        previous_symbols=pl.concat_list(previous, "name", "old"),
        aliases=pl.col("alias_symbols").str.split("|"),
    )


def keep_unambiguous(genes, column, taken):
    """Keep the names that, in any letter case, lead to one gene and are not taken."""
    names = (
        genes.select("row", "symbol", name=column)
        .explode("name")
        .with_columns(key=pl.col("name").str.to_uppercase())
        .filter(pl.col("key") != "", ~pl.col("key").is_in(taken))
        .unique(["row", "key"], maintain_order=True)
    )
    clear = names.filter(pl.len().over("key") == 1)
    joined = clear.group_by("row").agg(pl.col("name").str.join("|").alias(column))
    return genes.drop(column).join(joined, "row", "left").sort("row"), taken | set(names["key"])


def retired_genes(genes, earlier):
    """Rows for the ids that GENCODE has dropped.

    An id that was replaced by a newer id of the same name is that gene. Any other keeps its name,
    unless that is now another gene's.
    """
    names = pl.concat_list("symbol", pl.col("previous_symbols").fill_null("").str.split("|"))
    named = genes.select("ensembl_id", "symbol", "gene_type", name=names).explode("name")
    successors = named.join(earlier, "ensembl_id", "anti").drop("ensembl_id")
    is_taken = pl.col("name").is_in(set(named["name"]))
    return (
        earlier.join(genes, "ensembl_id", "anti", maintain_order="left")
        .join(successors.unique("name", keep="none"), "name", "left", maintain_order="left")
        .select(
            "ensembl_id",
            symbol=pl.coalesce("symbol", pl.when(is_taken).then("ensembl_id").otherwise("name")),
            chromosome="gencode_chromosome",
            gene_type=pl.col("gene_type").fill_null("retired"),
        )
    )


def main(hgnc_path, types_path, current_path, earlier_path):
    earlier = probe_map(earlier_path)
    genes = current_genes(hgnc_path, types_path, current_path, earlier).with_row_index("row")
    taken = set(genes["symbol"].str.to_uppercase())
    for column in ("previous_symbols", "aliases"):
        genes, taken = keep_unambiguous(genes, column, taken)
    genes = genes.select(*FACTS, "previous_symbols", "aliases")
    genes = pl.concat([genes, retired_genes(genes, earlier)], how="diagonal")
    text = genes.write_csv(separator="\t", quote_style="never")
    TABLE.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
