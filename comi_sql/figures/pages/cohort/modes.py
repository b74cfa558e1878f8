"""Bimodal genes, and whether their modes differ in survival."""

import polars as pl

from ....errors import ComiError
from ....sqltext import constant
from ...plots.bimodality import clearest_first
from ...words import cause_name, counted, series
from ..context import PageContext
from ..methods import SURVIVAL_TESTS, adjustment, modes_sentence
from ..parts import FDR, Panel
from ..shared import add_density, add_kaplan_meier, add_mirror_caveats, coding_first
from ..tables import add_table

SCALES_NOTE = (
    "A row for each scale that confirms a gene: 'none' is the linear scale, and 'log2p1' the log."
)
MODE_COLUMNS = (
    # A run's database has a column for each mode where the views have a list.
    "gene, use_log, bimodality_index, COLUMNS('mode_sizes'), n_set_aside, explained_by, driven_by"
)


def explained_modes(context: PageContext) -> dict[str, str]:
    """Each bimodal gene whose modes follow a column, with that column in words. Where sex is not
    recorded, the genes that depend on it are known by their chromosome."""
    try:
        genes = context.rows("bimodal_genes")
    except ComiError:
        return {}
    explained = {}
    if not {"sex", "gender"} & set(context.columns):
        query = f"""SELECT gene FROM genes WHERE cohort = {constant(context.cohort)}
            AND (chromosome = 'Y' OR symbol IN ('XIST', 'TSIX'))"""
        sex_genes = set(context.cached_rows(query)["gene"]) & set(genes["gene"])
        explained = dict.fromkeys(sorted(sex_genes), "sex")
    for gene, cause in genes.drop_nulls("explained_by")["gene", "explained_by"].rows():
        explained[gene] = cause_name(cause)
    return explained


def bimodal_genes(panel: Panel, context: PageContext) -> None:
    samples = f"{context.sample_noun}s"
    least = context.analysis("bimodality").setting("min_sample_size")
    n_samples = context.cohort_row["patients" if context.is_experiment else "tumors"]
    if n_samples < least:
        raise ComiError(f"that takes {least} {samples}, and there are {n_samples}")
    genes = clearest_first(context.rows("bimodal_genes"))
    explained = explained_modes(context)
    panel.methods.append(modes_sentence(context))
    if genes.is_empty():
        text = f"No gene splits the {samples} into two large groups, low and high."
        panel.add_finding(text, "none")
        return
    add_table(
        panel,
        context,
        "Genes with two levels",
        columns=MODE_COLUMNS,
        source=context.source("bimodal_genes"),
        order="n_set_aside > n / 10, bimodality_index DESC, gene, use_log",
        note=SCALES_NOTE,
    )
    unexplained = genes.filter(~pl.col("gene").is_in(list(explained)))
    unexplained = coding_first(
        context, unexplained.unique("gene", keep="first", maintain_order=True)
    )
    n_genes = genes["gene"].n_unique()
    verb = "splits" if n_genes == 1 else "split"
    text = f"{counted(n_genes, 'gene')} {verb} the {samples} into low and high"
    text += f", such as {series(unexplained['gene'].head(3))}." if len(unexplained) else "."
    if explained:
        text += f" {len(explained):,} only mirror {series(explained.values(), 2)}."
    panel.add_finding(text, "described")

    prognostic = _add_survival(panel, context, explained) if context.endpoint else pl.DataFrame()
    if not context.is_detailed:
        return
    if len(prognostic):
        gene, scale = prognostic["gene", "use_log"].row(0)
        add_density(panel, context, gene, scale)
        add_kaplan_meier(panel, context, gene, scale)
    elif len(unexplained):
        add_density(panel, context, *unexplained["gene", "use_log"].row(0))


def _add_survival(panel: Panel, context: PageContext, explained: dict[str, str]) -> pl.DataFrame:
    """Add the tests of survival between modes, and return the rows of the genes that are named."""
    first = context.rows("bimodal_survival").row(0, named=True)
    panel.methods.append(
        f"In {context.cohort}, survival was compared between each bimodal gene's modes by "
        f"{SURVIVAL_TESTS[first['test']]}{adjustment(first)}."
    )
    tests = add_table(
        panel,
        context,
        "Survival by level",
        columns="gene, use_log, hazard_ratio, p_value, q_value, p_all_samples, explained_by",
        source=context.source("bimodal_survival"),
        order="p_value, gene, use_log",
        note="The hazard ratio is the high level's against the low one's.",
    )
    hits = tests.filter(pl.col("q_value") < FDR)
    if hits.is_empty():
        text = "In none of them do the levels clearly differ in survival."
        panel.add_finding(text, "none", is_main=False)
        return hits
    unexplained = hits.filter(~pl.col("gene").is_in(list(explained)))
    if len(unexplained):
        hits = unexplained
    hits = hits.unique("gene", keep="first", maintain_order=True)
    names = [
        f"{gene} ({'worse' if ratio > 1 else 'better'} when high)" if ratio else gene
        for gene, ratio in hits["gene", "hazard_ratio"].rows()
    ]
    # In the summary, this finding takes the place of the count of bimodal genes.
    panel.findings[0] = panel.findings[0]._replace(is_main=False)
    text = f"Tumors fall into a low and a high group that differ in survival by {series(names, 2)}."
    panel.add_finding(text, "corrected")
    named = hits.head(2 if len(hits) > 3 else 3)  # As `series` cuts the list.
    add_mirror_caveats(panel, named["gene"], explained)
    if fragile := series(named.filter(pl.col("p_all_samples") >= FDR)["gene"]):
        panel.caveats.append(f"The difference for {fragile} is lost when every tumor is counted.")
    return named
