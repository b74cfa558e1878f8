"""The genes and the gene sets that differ between two groups."""

import polars as pl

from ....errors import ComiError
from ...words import counted
from ..context import PageContext
from ..parts import FDR, Panel
from ..pictures import add_figure
from ..shared import (
    add_gene_sets,
    coding_first,
    compared_groups,
    describe_comparison,
    independent_cohorts,
    leading_genes,
    with_groups,
)
from ..tables import add_table


def _tested_genes(context: PageContext) -> pl.DataFrame:
    """The rows of `differential_expression` that have a p, the smallest first."""
    tests = context.rows("differential_expression").drop_nulls("p_value")
    if tests.is_empty():
        raise ComiError("no gene has enough values for a test")
    return tests.sort("p_value", -pl.col("log2_fc").abs(), "gene")


def differences(panel: Panel, context: PageContext) -> None:
    grouped = with_groups(context)
    tests = _tested_genes(grouped)
    control, target = describe_comparison(panel, grouped, tests)
    add_table(
        panel,
        grouped,
        "Differences by gene",
        columns="gene, log2_fc, lower, upper, p_value, q_value",
        source=grouped.source("differential_expression", where="p_value IS NOT NULL"),
        order="p_value, abs(log2_fc) DESC, gene",
        note=f"A positive fold change is higher in {target} than in {control}.",
        role=f"difference:{target} over {control}",
    )
    caption = "Each gene's p against its fold change."
    add_figure(panel, grouped, "volcano", "differential_expression", caption)
    hits = _most_telling_first(grouped, tests.filter(pl.col("q_value") < FDR))
    tested = counted(len(tests), "gene")
    if hits.is_empty():
        text = f"None of {tested} clearly differs between {target} and {control}."
        panel.add_finding(text, "none")
        return
    count = f"{len(hits):,} of {tested} {'differs' if len(hits) == 1 else 'differ'}"
    text = f"{count} between {target} and {control}. {_examples(hits, target)}"
    panel.add_finding(text, "corrected")
    if context.is_detailed:
        gene = hits["gene"][0]
        caption = f"{gene}, which differs most."
        add_figure(panel, grouped, "box", "group_summary", caption, genes=[gene])
        for other in independent_cohorts(context):
            _add_replication(panel, other, hits)


def _most_telling_first(context: PageContext, hits: pl.DataFrame) -> pl.DataFrame:
    """The hits by the end of their interval that is nearer to zero, the coding genes first. A gene
    that makes the groups differs between them by design, so it comes last."""
    hits = hits.sort(-pl.min_horizontal(pl.col("lower", "upper").abs()), maintain_order=True)
    hits = coding_first(context, hits)
    grouping_gene = str(context.settings.get("group_by")).removeprefix("gene:").upper()
    return hits.sort(pl.col("gene").str.to_uppercase() == grouping_gene, maintain_order=True)


def _examples(hits: pl.DataFrame, target: str) -> str:
    higher, lower = leading_genes(hits, "log2_fc")
    sentences = []
    if higher:
        sentences.append(f"Higher in {target}: {', '.join(higher)}.")
    if lower:
        start = "Lower" if higher else f"Lower in {target}"
        sentences.append(f"{start}: {', '.join(lower)}.")
    return " ".join(sentences)


def _add_replication(panel: Panel, other: PageContext, hits: pl.DataFrame) -> None:
    """Add how many of the hits are hits in another cohort, if that makes the same comparison."""
    try:
        other_tests = _tested_genes(with_groups(other))
    except ComiError:
        return
    if other_tests["comparison"][0] != hits["comparison"][0]:
        return
    other_hits = other_tests.filter(pl.col("q_value") < FDR)
    shared = hits.join(other_hits, "gene", maintain_order="left")
    agreeing = shared.filter(pl.col("log2_fc") * pl.col("log2_fc_right") > 0)["gene"]
    if agreeing.is_empty():
        panel.add_finding(f"None of them differs that way in {other.cohort}.", "none")
        return
    n_agreeing = len(agreeing)
    n_opposed = len(shared) - n_agreeing
    examples = ", ".join(agreeing[:3])
    text = f"In {other.cohort}, {n_agreeing:,} of them differ the same way ({examples})"
    text += f" and {n_opposed:,} the other way." if n_opposed else "."
    # Two lists share some genes by chance, and half of those agree.
    other_share = len(other_hits) / len(other_tests)
    by_chance = len(hits.join(other_tests, "gene", "semi")) * other_share / 2
    is_clear = 4 * n_opposed < n_agreeing and n_agreeing > by_chance + 2 * by_chance**0.5
    panel.add_finding(text, "replicated" if is_clear else "described")


def pathways(panel: Panel, context: PageContext) -> None:
    try:
        context = with_groups(context)
        _tested_genes(context)
    except ComiError:  # The panel of the differences says why.
        return
    _, target = compared_groups(context)
    add_gene_sets(panel, context, f"Higher in {target}", f"Lower in {target}")
