"""Bimodal genes, and whether their modes differ in survival."""

import polars as pl

from ....engine.sqltext import constant
from ....errors import ComiError
from ...plots.bimodality import clearest
from ...plots.words import counted, series
from ..methods import MODES
from ..parts import FDR, Panel
from ..question import Question
from ..shared import add_mirrors, coding_first, draw_density

LEVELS_NOTE = (
    "A row for each scale that confirms a gene: 'none' is the linear scale, and 'log2p1' the log."
)
MODE_COLUMNS = (
    # A run's database has a column for each mode where the views have a list.
    "gene, use_log, bimodality_index, COLUMNS('mode_sizes'), n_set_aside, explained_by, driven_by"
)


def confounded(question: Question) -> dict[str, str]:
    """The bimodal genes whose modes follow a column or, unrecorded, the patients' sex."""
    try:
        genes = question.rows("bimodal_genes")
    except ComiError:
        return {}
    query = f"""SELECT gene FROM genes WHERE cohort = {constant(question.cohort)}
        AND (chromosome = 'Y' OR symbol IN ('XIST', 'TSIX'))"""
    is_recorded = {"sex", "gender"} & set(question.columns)
    of_sex = set() if is_recorded else set(question.small(query)["gene"]) & set(genes["gene"])
    named = genes.drop_nulls("explained_by").select(
        "gene", pl.col("explained_by").str.replace_all("_", " ")
    )
    return dict.fromkeys(sorted(of_sex), "sex") | dict(named.rows())


def fill(panel: Panel, question: Question) -> None:
    least = question.analysis("bimodality").setting("min_sample_size")
    if (count := question.facts["patients" if question.is_experiment else "tumors"]) < least:
        raise ComiError(f"that takes {least} {question.noun}s, and there are {count}")
    genes, explained = clearest(question.rows("bimodal_genes")), confounded(question)
    panel.methods.append(MODES)
    if genes.is_empty():
        panel.find(f"No gene splits the {question.noun}s into a low and a high group.", "none")
        return
    order = "n_set_aside > n / 10, bimodality_index DESC, gene, use_log"
    source = question.source("bimodal_genes")
    panel.add(question.table("Genes with two levels", MODE_COLUMNS, source, order, LEVELS_NOTE))
    is_plain, count = ~pl.col("gene").is_in(list(explained)), genes["gene"].n_unique()
    plain = genes.filter(is_plain).unique("gene", keep="first", maintain_order=True)
    plain = coding_first(question, plain)
    text = (
        f"{counted(count, 'gene')} split{'s' * (count == 1)} the {question.noun}s into low and high"
    )
    text += f", such as {series(plain['gene'].head(3))}." if len(plain) else "."
    if explained:
        text += f" {len(explained):,} only mirror {series(explained.values(), 2)}."
    panel.find(text, "described")

    found = (
        _test(panel, question, explained).filter(is_plain) if question.endpoint else plain.clear()
    )
    for row in (found if len(found) else plain).head(question.is_full).to_dicts():
        gene, scale = row["gene"], row["use_log"]
        draw_density(panel, question, gene, scale=scale)
        if len(found):
            caption, more = f"Survival by the levels of {gene}.", {"split": "mode", "scale": scale}
            question.draw(
                panel, "kaplan-meier", "survival_summary", caption, gene, genes=[gene], **more
            )


def _test(panel: Panel, question: Question, explained: dict[str, str]) -> pl.DataFrame:
    """Returns the rows that survive correction."""
    question.rows("bimodal_survival")
    tests = panel.add(
        question.table(
            "Survival by level",
            "gene, use_log, hazard_ratio, p_value, q_value, p_all_samples, explained_by",
            question.source("bimodal_survival"),
            "p_value, gene, use_log",
            "The hazard ratio is the high level's against the low one's.",
        )
    )
    found = tests.filter(pl.col("q_value") < FDR)
    if found.is_empty():
        panel.find("In none of them do the levels clearly differ in survival.", "none", False)
        return found
    plain = found.filter(~pl.col("gene").is_in(list(explained)))
    ratios = dict((plain if len(plain) else found)["gene", "hazard_ratio"].rows())
    named = (
        f"{gene} ({'worse' if ratio > 1 else 'better'} when high)" if ratio else gene
        for gene, ratio in ratios.items()
    )
    panel.findings[0] = panel.findings[0]._replace(is_main=False)
    text = f"Tumors fall into a low and a high group that differ in survival by {series(named, 2)}."
    panel.find(text, "corrected")
    add_mirrors(panel, found["gene"], explained)
    if len(weak := found.filter(pl.col("p_all_samples") >= FDR)):
        names = series(weak["gene"], 3)
        panel.caveats.append(f"The difference for {names} is lost when every tumor is counted.")
    return found
