"""The curve points and sample values that a dashboard needs to draw the top genes."""

from importlib import resources

import duckdb

from ... import progress

DESCRIPTIONS = {
    "featured_genes": "One row per gene that has curves and sample values here, and reason.",
    "expression": "One row per featured gene and sample: the linear value and its log2.",
    "comi_symbols": "One row per featured gene and tumor or normal: CoMI's symbol.",
    "density": "One row per featured gene, scale and point of its density in the tumors.",
    "kaplan_meier": "One row per featured gene, split, group and step of its survival curve.",
}

# A table, the genes that can have rows in it, and one such gene's rows.
_PARTS = (
    ("expression", "genes", "FROM expression WHERE cohort = $cohort AND gene = $gene"),
    ("comi_symbols", "comi_scores", "FROM comi_symbols($cohort) WHERE gene = $gene"),
    ("density", "genes", "FROM density($cohort, $gene)"),
    (
        "kaplan_meier",
        "survival_scan WHERE n >= 2",
        "SELECT *, 'median' AS split FROM kaplan_meier($cohort, $gene)",
    ),
    (
        "kaplan_meier",
        "bimodal_survival WHERE n > 0",
        "SELECT *, 'mode' AS split FROM kaplan_meier($cohort, $gene, split := 'mode')",
    ),
)


def feature(con: duckdb.DuckDBPyConnection, top: int) -> dict[str, str]:
    """Make a table for each of DESCRIPTIONS, and return their names."""
    tables = {name: f"_comi_featured_{name}" for name in DESCRIPTIONS}
    choice = (resources.files(__package__) / "featured.sql").read_text(encoding="utf-8")
    con.execute(f"CREATE TABLE {tables['featured_genes']} AS {choice}", {"top": top})

    with progress.step("Tracing the top genes' curves", len(_PARTS)) as advance:
        for done, (name, eligible, query) in enumerate(_PARTS, 1):
            no_rows = query.replace("$cohort", "all_cohorts()").replace("$gene", "''") + " LIMIT 0"
            con.execute(f"CREATE TABLE IF NOT EXISTS {tables[name]} AS {no_rows}")
            genes = con.sql(
                f"SELECT DISTINCT cohort, gene FROM {tables['featured_genes']}"
                f" SEMI JOIN (FROM {eligible}) USING (cohort, gene) ORDER BY ALL"
            )
            for cohort, gene in genes.fetchall():
                con.execute(f"INSERT INTO {tables[name]} {query}", {"cohort": cohort, "gene": gene})
            advance(done)
    return tables
