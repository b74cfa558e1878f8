"""The genes and the gene sets that differ between two groups."""

import polars as pl

from ....errors import ComiError
from ...plots.words import counted
from ..parts import FDR, Panel
from ..question import Question
from ..shared import (
    add_gene_sets,
    coding_first,
    describe_comparison,
    independent_cohorts,
    with_groups,
)

_TEST = "differential_expression"


def tested_genes(question: Question) -> pl.DataFrame:
    tests = question.rows(_TEST).drop_nulls("p_value")
    if tests.is_empty():
        raise ComiError("no gene has enough values for a test")
    return tests.sort("p_value", -pl.col("log2_fc").abs(), "gene")


def differences(panel: Panel, question: Question) -> None:
    asked, question = question, with_groups(question)
    tests = tested_genes(question)
    control, target = describe_comparison(panel, question, tests)
    panel.add(
        question.table(
            "Differences by gene",
            "gene, log2_fc, lower, upper, p_value, q_value",
            question.source(_TEST, where="p_value IS NOT NULL"),
            "p_value, abs(log2_fc) DESC, gene",
            f"A positive fold change is higher in {target} than in {control}.",
            role=f"difference:{target} over {control}",
        )
    )
    question.draw(panel, "volcano", _TEST, "Each gene's p against its fold change.")
    hits, among = tests.filter(pl.col("q_value") < FDR), counted(len(tests), "gene")
    if hits.is_empty():
        panel.find(f"None of {among} clearly differs between {target} and {control}.", "none")
        return
    # The largest changes that are sure.
    hits = hits.sort(-pl.min_horizontal(pl.col("lower", "upper").abs()), maintain_order=True)
    hits = coding_first(question, hits)
    # The gene that makes the groups differs between them by design, so it is named last.
    own = str(question.settings.get("group_by")).removeprefix("gene:").upper()
    hits = hits.sort(pl.col("gene").str.to_uppercase() == own, maintain_order=True)
    count = f"{len(hits):,} of {among} {'differs' if len(hits) == 1 else 'differ'}"
    panel.find(f"{count} between {target} and {control}. {_sides(hits, target)}", "corrected")
    if question.is_full:
        gene = hits["gene"][0]
        question.draw(
            panel, "box", "group_summary", f"{gene}, which differs most.", gene, genes=[gene]
        )
        _add_replication(panel, asked, hits)


def _sides(hits: pl.DataFrame, target: str) -> str:
    up, down = (hits.filter(side * pl.col("log2_fc") > 0)["gene"].head(3) for side in (1, -1))
    parts = [f"Higher in {target}: {', '.join(up)}."] * bool(len(up))
    return " ".join(
        parts + [f"Lower{f' in {target}' * (not parts)}: {', '.join(down)}."] * bool(len(down))
    )


def _add_replication(panel: Panel, question: Question, hits: pl.DataFrame) -> None:
    """In each other cohort of the disease that makes the same comparison."""
    for other in independent_cohorts(question):
        try:
            theirs = tested_genes(with_groups(other))
        except ComiError:
            continue
        if theirs["comparison"][0] != hits["comparison"][0]:
            continue
        both = hits.join(theirs.filter(pl.col("q_value") < FDR), "gene", maintain_order="left")
        alike = both.filter(pl.col("log2_fc") * pl.col("log2_fc_right") > 0)["gene"]
        if alike.is_empty():
            panel.find(f"None of them differs that way in {other.cohort}.", "none")
            continue
        opposed = len(both) - len(alike)
        named = ", ".join(alike[:3])
        text = f"In {other.cohort}, {len(alike):,} of them differ the same way ({named})"
        text += f" and {opposed:,} the other way." if opposed else "."
        # Two lists share some genes by chance, and half of those agree.
        their_share = len(theirs.filter(pl.col("q_value") < FDR)) / len(theirs)
        by_chance = len(hits.join(theirs, "gene", "semi")) * their_share / 2
        is_clear = 4 * opposed < len(alike) and len(alike) > by_chance + 2 * by_chance**0.5
        panel.find(text, "replicated" if is_clear else "described")


def pathways(panel: Panel, question: Question) -> None:
    try:
        tests = tested_genes(question := with_groups(question))
    except ComiError:  # The panel of the differences says why.
        return
    target = describe_comparison(Panel(""), question, tests)[1]
    add_gene_sets(panel, question, (f"Higher in {target}", f"Lower in {target}"))
