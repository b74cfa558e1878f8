"""Bimodal genes, and whether their modes differ in survival."""

import polars as pl

from ....errors import ComiError
from ....sqltext import constant
from ...plots.bimodality import clearest
from ...plots.words import cause_name, counted, series
from ..methods import SURVIVAL_TESTS, adjustment, modes_sentence
from ..parts import FDR, Panel
from ..question import Question
from ..shared import add_mirrors, coding_first, draw_density, draw_survival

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
    causes = genes.drop_nulls("explained_by")["gene", "explained_by"].rows()
    named = {gene: cause_name(cause) for gene, cause in causes}
    return dict.fromkeys(sorted(of_sex), "sex") | named


def fill(panel: Panel, question: Question) -> None:
    least = question.analysis("bimodality").setting("min_sample_size")
    if (count := question.facts["patients" if question.is_experiment else "tumors"]) < least:
        raise ComiError(f"that takes {least} {question.noun}s, and there are {count}")
    genes, explained = clearest(question.rows("bimodal_genes")), confounded(question)
    panel.methods.append(modes_sentence(question))
    if genes.is_empty():
        panel.find(
            f"No gene splits the {question.noun}s into two large groups, low and high.", "none"
        )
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

    found = _test(panel, question, explained) if question.endpoint else plain.clear()
    for row in (found if len(found) else plain).head(question.is_full).to_dicts():
        draw_density(panel, question, row["gene"], scale=row["use_log"])
        if len(found):
            draw_survival(panel, question, row["gene"], row["use_log"])


def _test(panel: Panel, question: Question, explained: dict[str, str]) -> pl.DataFrame:
    """Returns the rows of the genes that the finding names."""
    about = question.rows("bimodal_survival").row(0, named=True)
    panel.methods.append(
        f"In {question.cohort}, survival was compared between each bimodal gene's modes by "
        f"{SURVIVAL_TESTS[about['test']]}{adjustment(about)}."
    )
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
    found = (plain if len(plain) else found).unique("gene", keep="first", maintain_order=True)
    named = [
        f"{gene} ({'worse' if ratio > 1 else 'better'} when high)" if ratio else gene
        for gene, ratio in found["gene", "hazard_ratio"].rows()
    ]
    panel.findings[0] = panel.findings[0]._replace(is_main=False)
    text = f"Tumors fall into a low and a high group that differ in survival by {series(named, 2)}."
    panel.find(text, "corrected")
    found = found.head(2 if len(found) > 3 else 3)
    add_mirrors(panel, found["gene"], explained)
    if len(weak := found.filter(pl.col("p_all_samples") >= FDR)):
        names = series(weak["gene"])
        panel.caveats.append(f"The difference for {names} is lost when every tumor is counted.")
    return found
