"""A gene between groups, and its low and high modes."""

import re

import polars as pl

from ....errors import ComiError
from ...words import counted, is_logged, level_name, stated
from ..cohort.modes import MODE_COLUMNS, SCALES_NOTE, explained_modes
from ..context import PageContext
from ..methods import adjustment, guard_sentences, modes_sentence
from ..parts import Panel
from ..pictures import add_figure
from ..shared import add_confounders, add_density, describe_comparison, with_groups
from ..tables import add_table
from .rows import gene_filter, gene_phrase, tested_row, trust_of

_STAGE_OR_SUBTYPE = re.compile(r"^stage$|^(\w+_)?subtype$")
_FEW_SAMPLES = 10


def difference(panel: Panel, context: PageContext) -> None:
    context = with_groups(context)
    gene = context.gene
    scan = "differential_expression"
    test = tested_row(context, scan)
    context.rows("group_summary", gene)  # It refuses the gene that makes the groups.
    control, target = describe_comparison(panel, context, context.rows(scan).drop_nulls("p_value"))
    add_table(
        panel,
        context,
        "Difference",
        columns="gene, log2_fc, lower, upper, p_value, q_value, n_target, n_control",
        source=context.source(scan, where=gene_filter(context)),
    )
    trust = trust_of(test)
    if trust == "none":
        text = f"does not clearly differ between {target} and {control}"
    else:
        change = "higher" if test["log2_fc"] > 0 else "lower"
        size = abs(test["log2_fc"])
        if size >= 0.1 and is_logged(context.analysis(scan).assay_row(context.cohort)):
            change = f"{2**size:,.1f} times {change}"
        text = f"is {change} in {target} than in {control}"
    panel.add_finding(f"{gene_phrase(context)} {text} ({stated('p', test['p_value'])}).", trust)
    add_figure(panel, context, "box", "group_summary", f"{gene} in each sample.", genes=[gene])


def stage_and_subtype(panel: Panel, context: PageContext) -> None:
    columns = [name for name in context.columns if _STAGE_OR_SUBTYPE.match(name)]
    for column in columns[:3]:
        if column != context.settings.get("group_by"):
            _add_comparison(panel, _grouped_by(context, column), column)


def _grouped_by(context: PageContext, column: str) -> PageContext:
    """The context with all of a column's levels for its groups, and without it as a covariate."""
    given = context.settings.get("adjust_for") or []
    covariates = [given] if isinstance(given, str) else given
    context = context.without_settings("target", "control", "paired", "split", "test")
    context = context.with_settings(group_by=column)
    if others := [name for name in covariates if name.lower() != column]:
        return context.with_settings(adjust_for=others)
    return context.without_settings("adjust_for")


def _add_comparison(panel: Panel, context: PageContext, column: str) -> None:
    gene = context.gene
    words = column.replace("_", " ")
    try:
        test = tested_row(context, "group_scan")
    except ComiError as error:
        panel.paragraphs.append(f"It was not compared by {words}: {error}")
        return
    trust = trust_of(test)
    if trust == "none":
        text = f"does not clearly differ by {words}"
    else:
        text = f"differs by {words}: highest in {test['highest']}, lowest in {test['lowest']}"
    panel.add_finding(f"{gene_phrase(context)} {text} ({stated('p', test['p_value'])}).", trust)
    panel.methods.append(
        f"In {context.cohort}, the groups by {words} were compared by the moderated F test "
        f"[limma]{adjustment(test)}."
    )
    panel.methods += guard_sentences(context.rows("group_scan").drop_nulls("p_value"))
    groups = add_table(
        panel,
        context,
        f"By {words}",
        columns='"group", n, q1, median, q3, p_value',
        source=context.source("group_summary", gene),
    )
    if trust != "none":
        add_confounders(panel, f"The groups by {words}", test)
        extremes = groups.filter(pl.col("group").is_in((test["highest"], test["lowest"])))
        for group, n in extremes.filter(pl.col("n") < _FEW_SAMPLES)["group", "n"].rows():
            panel.caveats.append(f"{level_name(column, group)} has only {counted(n, 'sample')}.")
    caption = f"{gene} by {words}."
    options = {"group_by": column}
    add_figure(panel, context, "box", "group_summary", caption, genes=[gene], options=options)


def modes(panel: Panel, context: PageContext) -> None:
    gene = context.gene
    samples = f"{context.sample_noun}s"
    context.rows("bimodal_genes")  # Unlike the view, this says why a cohort cannot be screened.
    source = context.source("bimodal_genes", where=gene_filter(context))
    rows = add_table(panel, context, "Its levels", MODE_COLUMNS, source, "use_log", SCALES_NOTE)
    panel.methods.append(modes_sentence(context))
    if rows.is_empty():
        least = float(context.analysis("bimodality").setting("min_cluster_size"))
        text = (
            f"No two levels of {gene} were confirmed that each hold {least:.0%} of the {samples}. "
            "A smaller group, such as of amplified tumors, is not sought."
        )
        panel.add_finding(text, "none", is_main=False)
    else:
        sizes = rows["mode_sizes"][0]
        text = f"{gene} splits the {samples} into {len(sizes)} levels; "
        text += f"{sizes[-1]:,} of {sizes.sum():,} are high."
        if drivers := rows["driven_by"].drop_nulls().to_list():
            text += f" They follow its own {drivers[0].replace('_', ' ')}."
        if column := explained_modes(context).get(gene):
            text += f" They mirror {column}."
        panel.add_finding(text, "described")
    add_density(panel, context, gene)
