"""The genes and the gene sets that differ between two groups."""

from contextlib import suppress

import polars as pl

from ....errors import ComiError
from ...plots.words import counted
from ..parts import FDR, Panel
from ..question import Question
from ..shared import add_gene_sets, coding_first, describe_comparison, with_groups

_TEST = "differential_expression"


def _tests(question: Question) -> pl.DataFrame:
    tests = question.rows(_TEST).drop_nulls("p_value")
    if tests.is_empty():
        raise ComiError("no gene has enough values for a test")
    return tests.sort("p_value", -pl.col("log2_fc").abs(), "gene")


def differences(panel: Panel, question: Question) -> None:
    asked, question = question, with_groups(question)
    tests = _tests(question)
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
    """In the other cohorts that make the same comparison, and that share no patient with this."""
    alike, opposed, tried = set[str](), set[str](), []
    for other in (question.of(name) for name in question.cohorts if name != question.cohort):
        with suppress(ComiError):
            theirs = _tests(with_groups(other))
            if theirs["comparison"][0] == hits["comparison"][0] and _are_apart(question, other):
                both = hits.join(theirs.filter(pl.col("q_value") < FDR), "gene")
                agreement = pl.col("log2_fc") * pl.col("log2_fc_right")
                alike |= set(both.filter(agreement > 0)["gene"])
                opposed |= set(both.filter(agreement < 0)["gene"])
                tried.append(other.cohort)
    alike -= opposed
    genes, where = [gene for gene in hits["gene"] if gene in alike][:3], " or ".join(tried)
    if genes:
        text = f"In {where}, {len(alike):,} of them differ the same way ({', '.join(genes)})"
        text += f" and {len(opposed):,} the other way." if opposed else "."
        # Where very many genes differ in both, half of them agree by chance.
        panel.find(text, "replicated" if 4 * len(opposed) < len(alike) else "described")
    elif tried:
        panel.find(f"None of them differs that way in {where}.", "none")


def _are_apart(*questions: Question) -> bool:
    ours, theirs = (
        set(own.small(f"SELECT sample FROM {own.source('samples')}")["sample"].str.head(15))
        for own in questions
    )
    return not any(name.startswith(("TCGA-", "GSM")) for name in ours & theirs)


def pathways(panel: Panel, question: Question) -> None:
    try:
        tests = _tests(question := with_groups(question))
    except ComiError:  # The panel of the differences says why.
        return
    if not (tests["q_value"] < FDR).any():
        raise ComiError("no gene differs between the groups, so no gene set was tested")
    target = describe_comparison(Panel(""), question, tests)[1]
    score = "moderated_t" if tests["moderated_t"].count() else "log2_fc / se"
    ranking = f"SELECT gene, {score} AS score FROM {question.call(_TEST)}"
    add_gene_sets(panel, question, ranking, (f"Higher in {target}", f"Lower in {target}"))
