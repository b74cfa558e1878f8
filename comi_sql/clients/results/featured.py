"""The curve points and sample values that a dashboard needs to draw the top genes."""

from importlib import resources

from ... import progress
from ...figures.pages.question import Question
from ...sqltext import constant

DESCRIPTIONS = {
    "featured_genes": "One row per gene that has curves and sample values here, and reason.",
    "expression": "One row per featured gene and sample: the linear value and its log2.",
    "comi_symbols": "One row per featured gene and tumor or normal: CoMI's symbol.",
    "density": "One row per featured gene, scale and point of its density in the tumors.",
    "kaplan_meier": "One row per featured gene, split, group and step of its survival curve.",
}

# A table, the table and condition of the genes that can have rows in it, and its curves' split.
_PARTS = (
    ("expression", "genes", "true", None),
    ("comi_symbols", "comi_scores", "true", None),
    ("density", "genes", "true", None),
    ("kaplan_meier", "survival_scan", "n >= 2", "median"),
    ("kaplan_meier", "bimodal_survival", "n > 0", "mode"),
)


def feature(question: Question, sources: dict[str, str], top: int) -> dict[str, str]:
    """Make a table for each of DESCRIPTIONS, and return their names."""
    con, tables = question.con, {name: f"_comi_featured_{name}" for name in DESCRIPTIONS}
    choice = (resources.files(__package__) / "featured.sql").read_text(encoding="utf-8")
    con.execute(f"CREATE TABLE {tables['featured_genes']} AS {choice.format(top=top, **sources)}")

    with progress.step("Tracing the top genes' curves", len(_PARTS)) as advance:
        for done, (name, source, condition, split) in enumerate(_PARTS, 1):
            no_rows = _rows(question.of(question.cohorts[0]), name, "", split)
            con.execute(f"CREATE TABLE IF NOT EXISTS {tables[name]} AS {no_rows} LIMIT 0")
            genes = con.sql(
                f"SELECT DISTINCT cohort, gene FROM {tables['featured_genes']} SEMI JOIN "
                f"(FROM {sources[source]} WHERE {condition}) USING (cohort, gene) ORDER BY ALL"
            )
            for cohort, gene in genes.fetchall():
                own = _rows(question.of(cohort), name, gene, split)
                con.execute(f"INSERT INTO {tables[name]} {own}")
            advance(done)
    return tables


def _rows(question: Question, name: str, gene: str, split: str | None) -> str:
    if split:
        call = question.call(name, gene, split=split)
        return f"SELECT *, '{split}' AS split FROM {call}"
    if name == "density":
        return f"FROM {question.call(name, gene)}"
    return f"FROM {question.source(name, where=f'gene = {constant(gene)}')}"
