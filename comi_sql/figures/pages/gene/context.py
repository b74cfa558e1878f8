"""The genes, pathways and cells that go with a gene."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from ....design.cohort_errors import NoMatchingSetError
from ....errors import ComiError
from ....sqltext import constant
from ...plots.query import Row
from ...plots.words import decimal, series
from ..methods import adjustment
from ..parts import FDR, Panel
from ..question import Question, Sql
from ..shared import (
    add_gene_sets,
)
from .rows import is_gene


def _own_row(question: Question) -> Row:
    """A barely expressed gene goes with nothing."""
    (row,) = question.rows("correlation_scan", question.gene, where=is_gene(question)).to_dicts()
    if row["status"] == "not_expressed":
        raise ComiError(f"{question.gene} was not tested: it is barely expressed")
    return row


def companions(panel: Panel, question: Question) -> None:
    about = _own_row(question)
    gene, where = question.gene, f"r IS NOT NULL AND NOT {is_gene(question)}"
    source, title = (
        question.source("correlation_scan", gene, where=where),
        "Correlation with every gene",
    )
    if not question.is_full:
        source, title = f"{source} AND abs(r) >= 0.5", "Genes with a correlation of 0.5 or more"
    genes = panel.add(
        question.table(title, "gene, r, p_value, q_value", source, "abs(r) DESC, gene")
    )
    panel.methods.append(
        f"In {question.cohort}, co-expression was measured by {about['method'].capitalize()}'s "
        f"correlation{adjustment(about)}."
    )
    hits = genes.filter(pl.col("q_value") < FDR)
    up, down = (hits.filter(side * pl.col("r") > 0)["gene"].head(3) for side in (1, -1))
    parts = [
        f"{words} {series(own)}" for words, own in (("with", up), ("against", down)) if len(own)
    ]
    if not parts:
        panel.find(f"No gene goes closely with {gene}.", "none", False)
        return
    panel.find(f"{gene} moves most closely {', and '.join(parts)}.", "corrected", False)
    if question.is_full:
        pair = [gene, hits["gene"][0]]
        question.draw(
            panel, "scatter", "correlation_points", "Its closest gene.", *pair, genes=pair
        )


def pathways(panel: Panel, question: Question) -> None:
    _own_row(question)
    of_groups = dict.fromkeys(("group_by", "target", "control", "paired", "test", "split"))
    question = question.amended(**of_groups, variable=question.gene)
    add_gene_sets(panel, question, (f"With {question.gene}", "Against it"))


def cells(panel: Panel, question: Question) -> None:
    about, marked = _own_row(question), []
    with suppress(ComiError):
        own = replace(question, settings={}, subset=None)
        sets = own.rows("enrichment", genes=[question.gene], collection="mcp_counter", min_size=1)
        marked = sets.filter(pl.col("overlap") > 0)["gene_set"].to_list()
    if marked:
        panel.paragraphs.append(
            f"{question.gene} is a marker of {series(marked)}, which is left out."
        )
    others = "".join(f" AND gene_set <> {constant(name)}" for name in marked)
    scores = question.amended(assay=None, universe=None).call("gene_set_scores", "mcp_counter")
    test = question.call(
        "correlation_points", "score", question.gene, method="spearman", variables=Sql("rows")
    )
    sql = f"""WITH scores AS (
    SELECT gene_set, list({{'sample': sample, 'score': score}}) AS rows
    FROM {scores}
    WHERE state IN ('tumor', 'sample'){others}
    GROUP BY gene_set
), tests AS (
    SELECT DISTINCT gene_set AS cell_type, r, lower, upper, p_value
    FROM scores, {test}
)
SELECT *, fdr(list(p_value) OVER every)[row_number() OVER every] AS q_value
FROM tests
WINDOW every AS (ORDER BY cell_type ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
ORDER BY r DESC, cell_type"""
    note = "Each type's score is the mean of its marker genes. Impure tumors raise them all."
    meaning = "A type of immune or stromal cell."
    try:
        table = question.table_of(
            "Immune and stromal cells", sql, "correlation_points", note, cell_type=meaning
        )
    except NoMatchingSetError:
        raise ComiError("the cohort lacks their marker genes") from None
    hits = panel.add(table).filter(pl.col("q_value") < FDR).sort(-pl.col("r").abs())
    panel.methods.append(
        "Immune and stromal cells were scored by MCP-counter's markers [cells], and related to the "
        f"gene by Spearman's correlation{adjustment(about)}."
    )
    if named := [f"{name} ({decimal(r)})" for name, r in hits["cell_type", "r"].head(3).rows()]:
        panel.find(f"{question.gene} correlates most with {series(named)}.", "corrected", False)
    else:
        panel.find(f"No type of cell clearly goes with {question.gene}.", "none", False)
