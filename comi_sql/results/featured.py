"""The curve points and sample values that a dashboard needs to draw the top genes."""

from importlib import resources

import duckdb

from .. import progress

# Each table's description, and the queries for one gene's rows. With all_cohorts(), a gene that
# has no such curve gives no rows, where its cohort's name would give an error.
_PER_GENE = {
    "expression": (
        "One row per featured gene and sample: the linear value and its log2.",
        ["FROM expression WHERE gene = $gene"],
    ),
    "comi_symbols": (
        "One row per featured gene and tumor or normal: CoMI's symbol.",
        ["FROM comi_symbols WHERE gene = $gene"],
    ),
    "density": (
        "One row per featured gene, scale and point of its density in the tumors.",
        ["FROM density(all_cohorts(), $gene)"],
    ),
    "kaplan_meier": (
        "One row per featured gene, split, group and step of its overall survival curve.",
        [
            "SELECT *, 'median' AS split FROM kaplan_meier(all_cohorts(), $gene)",
            "SELECT *, 'mode' AS split FROM kaplan_meier(all_cohorts(), $gene, split := 'mode')",
        ],
    ),
}

DESCRIPTIONS = {
    "featured_genes": "One row per gene that has curves and sample values here, and reason.",
    **{name: description for name, (description, _) in _PER_GENE.items()},
}


def feature(con: duckdb.DuckDBPyConnection, top: int) -> dict[str, str]:
    """Make a temporary table for each of DESCRIPTIONS, and return their names."""
    tables = {name: f"_comi_featured_{name}" for name in DESCRIPTIONS}
    choice = (resources.files(__package__) / "featured.sql").read_text(encoding="utf-8")
    con.execute(f"CREATE TEMP TABLE {tables['featured_genes']} AS {choice}", {"top": top})
    genes = con.sql(f"SELECT DISTINCT cohort, gene FROM {tables['featured_genes']} ORDER BY ALL")
    pairs = genes.fetchall()

    for name, (_, queries) in _PER_GENE.items():
        con.execute(f"CREATE TEMP TABLE {tables[name]} AS {queries[0]} LIMIT 0", {"gene": ""})
    with progress.step("Tracing the top genes' curves", len(pairs)) as advance:
        for done, (cohort, gene) in enumerate(pairs, 1):
            for name, (_, queries) in _PER_GENE.items():
                for query in queries:
                    insert = f"INSERT INTO {tables[name]} FROM ({query}) WHERE cohort = $cohort"
                    con.execute(insert, {"cohort": cohort, "gene": gene})
            advance(done)
    return tables
