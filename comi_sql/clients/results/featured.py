"""The curve points and sample values that a dashboard needs to draw the top genes."""

from importlib import resources
from typing import NamedTuple

from ... import progress
from ...figures.pages.context import PageContext
from ...sqltext import constant

DESCRIPTIONS = {
    "featured_genes": "One row per gene that has curves and sample values here, and reason.",
    "expression": "One row per featured gene and sample: the linear value and its log2.",
    "comi_symbols": "One row per featured gene and tumor or normal: CoMI's symbol.",
    "density": "One row per featured gene, scale and point of its density in the tumors.",
    "kaplan_meier": "One row per featured gene, split, group and step of its survival curve.",
}


class _FeaturedRows(NamedTuple):
    """Rows of `table` for the featured genes that are in the view `genes_in` and meet `condition`.
    `split` is that of a Kaplan-Meier curve."""

    table: str
    genes_in: str
    condition: str = "true"
    split: str | None = None


_FEATURED_ROWS = (
    _FeaturedRows("expression", "genes"),
    _FeaturedRows("comi_symbols", "comi_scores"),
    _FeaturedRows("density", "genes"),
    _FeaturedRows("kaplan_meier", "survival_scan", "n >= 2", "median"),
    _FeaturedRows("kaplan_meier", "bimodal_survival", "n > 0", "mode"),
)


def feature(context: PageContext, sources: dict[str, str], top: int) -> dict[str, str]:
    """Create a table for each of DESCRIPTIONS, and return their names in the database. `sources`
    has the SQL that reads each computed view."""
    con = context.con
    tables = {name: f"_comi_featured_{name}" for name in DESCRIPTIONS}
    top_genes = (resources.files(__package__) / "featured.sql").read_text(encoding="utf-8")
    con.execute(
        f"CREATE TABLE {tables['featured_genes']} AS {top_genes.format(top=top, **sources)}"
    )

    with progress.step("Tracing the top genes' curves", len(_FEATURED_ROWS)) as advance:
        for done, (name, source, condition, split) in enumerate(_FEATURED_ROWS, 1):
            no_rows = _query_for_gene(context.for_cohort(context.cohorts[0]), name, "", split)
            con.execute(f"CREATE TABLE IF NOT EXISTS {tables[name]} AS {no_rows} LIMIT 0")
            genes = con.sql(
                f"SELECT DISTINCT cohort, gene FROM {tables['featured_genes']} SEMI JOIN "
                f"(FROM {sources[source]} WHERE {condition}) USING (cohort, gene) ORDER BY ALL"
            )
            for cohort, gene in genes.fetchall():
                query = _query_for_gene(context.for_cohort(cohort), name, gene, split)
                con.execute(f"INSERT INTO {tables[name]} {query}")
            advance(done)
    return tables


def _query_for_gene(context: PageContext, name: str, gene: str, split: str | None) -> str:
    if split:
        call = context.call(name, gene, split=split)
        return f"SELECT *, '{split}' AS split FROM {call}"
    if name == "density":
        return f"FROM {context.call(name, gene)}"
    return f"FROM {context.source(name, where=f'gene = {constant(gene)}')}"
