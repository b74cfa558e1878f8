"""The genes, pathways and types of cell that correlate with a gene."""

from dataclasses import replace

import polars as pl

from ....design.cohort_errors import NoMatchingSetError
from ....engine.catalog import column_meanings
from ....errors import ComiError
from ....sqltext import constant
from ...calls import Sql
from ...query import Row
from ...words import decimal, series
from ..context import PageContext
from ..methods import adjustment
from ..parts import FDR, Panel
from ..pictures import add_figure
from ..shared import add_gene_sets, leading_genes
from ..tables import add_query_table, add_table
from .rows import gene_filter

_CELL_TYPES_SQL = """WITH scores AS (
    SELECT gene_set, list({{'sample': sample, 'score': score}}) AS rows
    FROM {scores}
    WHERE state IN ('tumor', 'sample'){exclusions}
    GROUP BY gene_set
), tests AS (
    SELECT DISTINCT gene_set AS cell_type, r, lower, upper, p_value
    FROM scores, {test}
)
SELECT *, fdr(list(p_value) OVER every)[row_number() OVER every] AS q_value
FROM tests
WINDOW every AS (ORDER BY cell_type ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
ORDER BY r DESC, cell_type"""


def _require_expressed(context: PageContext) -> Row:
    """The gene's row in the scan of its correlations. A barely expressed gene is an error."""
    (row,) = context.rows("correlation_scan", context.gene, where=gene_filter(context)).to_dicts()
    if row["status"] == "not_expressed":
        raise ComiError(f"{context.gene} was not tested: it is barely expressed")
    return row


def coexpressed_genes(panel: Panel, context: PageContext) -> None:
    scan = _require_expressed(context)
    gene = context.gene
    title = "Correlation with every gene"
    where = f"r IS NOT NULL AND NOT {gene_filter(context)}"
    if not context.is_detailed:
        title = "Genes with a correlation of 0.5 or more"
        where += " AND abs(r) >= 0.5"
    genes = add_table(
        panel,
        context,
        title,
        columns="gene, r, p_value, q_value",
        source=context.source("correlation_scan", gene, where=where),
        order="abs(r) DESC, gene",
    )
    panel.methods.append(
        f"In {context.cohort}, co-expression was measured by {scan['method'].capitalize()}'s "
        f"correlation{adjustment(scan)}."
    )
    hits = genes.filter(pl.col("q_value") < FDR)
    positive, negative = leading_genes(hits, "r")
    phrases = []
    if positive:
        phrases.append(f"with {series(positive)}")
    if negative:
        phrases.append(f"against {series(negative)}")
    if not phrases:
        panel.add_finding(f"No gene goes closely with {gene}.", "none", is_main=False)
        return
    text = f"{gene} moves most closely {', and '.join(phrases)}."
    panel.add_finding(text, "corrected", is_main=False)
    if context.is_detailed:
        pair = [gene, hits["gene"][0]]
        add_figure(panel, context, "scatter", "correlation_points", "Its closest gene.", genes=pair)


def pathways(panel: Panel, context: PageContext) -> None:
    _require_expressed(context)
    context = context.without_settings("group_by", "target", "control", "paired", "test", "split")
    context = context.with_settings(variable=context.gene)
    add_gene_sets(panel, context, f"With {context.gene}", "Against it")


def cell_types(panel: Panel, context: PageContext) -> None:
    scan = _require_expressed(context)
    gene = context.gene
    marked = _cell_types_marked_by_gene(context)
    if marked:
        panel.paragraphs.append(f"{gene} is a marker of {series(marked)}, which is left out.")
    sql = _CELL_TYPES_SQL.format(
        scores=context.without_settings("assay", "universe").call("gene_set_scores", "mcp_counter"),
        exclusions="".join(f" AND gene_set <> {constant(name)}" for name in marked),
        test=context.call(
            "correlation_points", "score", gene, method="spearman", variables=Sql("rows")
        ),
    )
    meanings = column_meanings("correlation_points") | {
        "cell_type": "A type of immune or stromal cell.",
        "q_value": column_meanings("correlation_scan")["q_value"],
    }
    note = "Each type's score is the mean of its marker genes. Impure tumors raise them all."
    try:
        tests = add_query_table(panel, context, "Immune and stromal cells", sql, meanings, note)
    except NoMatchingSetError:
        raise ComiError("the cohort lacks their marker genes") from None
    panel.methods.append(
        "Immune and stromal cells were scored by MCP-counter's markers [cells], and related to the "
        f"gene by Spearman's correlation{adjustment(scan)}."
    )
    hits = tests.filter(pl.col("q_value") < FDR).sort(-pl.col("r").abs())
    if names := [f"{name} ({decimal(r)})" for name, r in hits["cell_type", "r"].head(3).rows()]:
        text = f"{gene} correlates most with {series(names)}."
        panel.add_finding(text, "corrected", is_main=False)
    else:
        panel.add_finding(f"No type of cell clearly goes with {gene}.", "none", is_main=False)


def _cell_types_marked_by_gene(context: PageContext) -> list[str]:
    """The types of cell whose score includes the gene, and so correlates with it by design."""
    plain = replace(context, settings={}, subset=None)
    try:
        sets = plain.rows("enrichment", genes=[context.gene], collection="mcp_counter", min_size=1)
    except ComiError:
        return []
    return sets.filter(pl.col("overlap") > 0)["gene_set"].to_list()
