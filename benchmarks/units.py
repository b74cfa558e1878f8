"""Whether one cohort gives the same findings as counts, FPKM and TPM."""

import polars as pl
from harness import Row, connect

import comi_sql

_TOP = "SELECT gene FROM gene_rankings(?, [?]) WHERE rank <= 200"
_CALLS = "SELECT gene, log2_fc, q_value FROM differential_expression(?)"


def rows(data, scratch):
    counts = pl.read_csv(data / "cohorts/TCGA-CHOL.htseq_counts.tsv.gz", separator="\t")
    counts = counts.with_columns(gene=pl.nth(0).str.extract(r"^ENSG\d+", 0)).drop(counts.columns[0])
    counts, values = counts.join(_lengths(data), "gene"), pl.exclude("gene", "length")
    rates = values / pl.col("length")
    units = {
        "counts": values,
        "fpkm": rates / values.sum() * 1e9,
        "tpm": rates / rates.sum() * 1e6,
    }
    for unit, own in units.items():
        comi_sql.import_cohort(scratch / "units", unit, counts.select("gene", own), unit=unit)

    con = connect(scratch / "units")
    for one, other in (("counts", "fpkm"), ("counts", "tpm"), ("fpkm", "tpm")):
        cells = {"Units": f"{one} and {other}"}
        for title, method in (("CoMI", "comi"), ("the moderated t", "t_test")):
            a, b = (set(con.execute(_TOP, [unit, method]).fetchall()) for unit in (one, other))
            cells[f"Shared of the top 200 by {title}"] = str(len(a & b))
        a, b = (
            con.sql(_CALLS, params=[unit]).pl().filter(pl.col("q_value") < 0.05)
            for unit in (one, other)
        )
        both = a.join(b, "gene")
        reversed_calls = (both["log2_fc"] * both["log2_fc_right"] < 0).sum()
        cells["Calls in both"], cells["Reversed"] = f"{len(both):,}", str(reversed_calls)
        yield Row(cells, reversed_calls == 0)


def _lengths(data):
    """Genes' lengths, from the ratio of count to FPKM in the GDC's files."""
    parts = []
    for path in (data / "formats/gdc_star").glob("*/*.gz"):
        genes = pl.read_csv(path, separator="\t", comment_prefix="#").drop_nulls()
        reads = genes.filter(gene_type="protein_coding")["unstranded"].sum()
        parts.append(
            genes.filter(pl.col("fpkm_unstranded") > 0).select(
                gene=pl.col("gene_id").str.extract(r"^ENSG\d+", 0),
                length=1e9 * pl.col("unstranded") / pl.col("fpkm_unstranded") / reads,
            )
        )
    return pl.concat(parts).group_by("gene").median().sort("gene")
