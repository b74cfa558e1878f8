"""The CoMI paper's analyses: its ranking, and the clusters of its top genes."""

import polars as pl

from ....errors import ComiError
from ...plots.comi import PAPER_CUTOFF
from ...plots.pathways import DEFAULT_METHODS
from ...words import counted, series, stated
from ..context import PageContext
from ..parts import FDR, Panel
from ..pictures import add_figure
from ..shared import with_groups
from ..tables import add_table

_TOP = 200
_FEW_PATIENTS = 20
# The gene sets by which the paper judges a ranking, each with its figure and that one's analysis.
# Which tissue a cohort is of is not known, so only sets of just these names are drawn.
_REFERENCE_SETS = {
    "cancer-related": ("precision", "ranking_precision"),
    "tissue-specific": ("odds", "specificity_odds"),
}


def _ranked_genes(context: PageContext) -> tuple[PageContext, pl.DataFrame]:
    """The context with its groups, and the genes by their CoMI. Without groups there are no rows,
    and the panel of the differences says why."""
    try:
        context = with_groups(context)
        return context, context.rows("comi_scores").drop_nulls("comi").sort("rank")
    except ComiError:
        return context, pl.DataFrame()


def markers(panel: Panel, context: PageContext) -> None:
    context, scores = _ranked_genes(context)
    if scores.is_empty():
        return
    # In any two groups some genes rank first, so only those that clearly differ are named.
    differing = context.rows("differential_expression", where=f"q_value < {FDR}")["gene"]
    best = scores.head(_TOP).filter(pl.col("gene").is_in(differing.implode())).head(4)
    if names := [f"{gene} ({way or 'level'})" for gene, way in best["gene", "direction"].rows()]:
        text = f"The genes that tell the groups apart best are {series(names)}."
        panel.add_finding(text, "described")
    else:
        text = f"None of CoMI's top {_TOP} genes clearly differs between the groups."
        panel.add_finding(text, "none", is_main=False)
    passing = counted(int((scores["comi"] >= PAPER_CUTOFF).sum()), "gene")
    panel.paragraphs.append(
        "CoMI (consensus mutual information) is high for a gene whose values in the two groups "
        "barely overlap and lie far apart. It ranks genes, and is not a test. Its authors' cut-off "
        f"of {PAPER_CUTOFF} is reached by {passing}; with very uneven groups, few can."
    )
    panel.methods.append("Coding genes were ranked by consensus mutual information [comi].")
    if context.is_detailed:
        title = "Genes by CoMI"
        source = context.source("comi_scores", where="rank IS NOT NULL")
    else:
        title = f"The top {_TOP} genes by CoMI"
        source = context.source("comi_scores", where=f"rank <= {_TOP}")
    add_table(panel, context, title, "rank, gene, comi, direction", source, order="rank")
    if context.is_detailed:
        add_figure(panel, context, "fold-change", "comi_scores", "CoMI against fold change.")
        if len(context.cached_rows("FROM gene_sets LIMIT 1")):
            _add_gene_sets(panel, context)


def _add_gene_sets(panel: Panel, context: PageContext) -> None:
    sets = add_table(
        panel,
        context,
        f"Gene sets among the top {_TOP} by CoMI",
        columns="pathway, collection, size, overlap, expected, p_value, q_value",
        source=context.source("pathway_enrichment", where="method = 'comi'"),
        order="p_value, collection, pathway",
        note="Only top genes that differ between the groups count.",
    )
    panel.methods.append(
        f"Gene sets among the top {_TOP} of them were tested by the hypergeometric test."
    )
    for name, collection in sets["pathway", "collection"].sort(pl.all()).rows():
        if name in _REFERENCE_SETS:
            kind, macro = _REFERENCE_SETS[name]
            caption = f"How rich each ranking's top genes are in the {name} genes."
            options = {"collection": collection}
            add_figure(panel, context, kind, macro, caption, gene_sets=[name], options=options)
    if len(sets) and len(context.cached_rows("FROM pathway_hierarchy LIMIT 1")):
        _add_subsystems(panel, context)


def _add_subsystems(panel: Panel, context: PageContext) -> None:
    scores = context.rows("subsystem_scores").filter(pl.col("method").is_in(DEFAULT_METHODS))
    scores = scores.drop_nulls("meta_z").sort("collection")
    for (collection,), rows in scores.group_by("collection", maintain_order=True):
        level = "subsystem" if "subsystem" in rows["level"] else "system"
        caption = f"The {level}s that each ranking's top genes crowd. This is a score, not a test."
        options = {"collection": collection, "level": level}
        add_figure(panel, context, "subsystems", "subsystem_scores", caption, options=options)


def clusters(panel: Panel, context: PageContext) -> None:
    context, scores = _ranked_genes(context)
    is_too_small = context.cohort_row["patients"] < _FEW_PATIENTS
    if scores.is_empty() or is_too_small or not context.is_detailed:
        return
    counts = context.rows("signature_clusters").group_by("cluster").len().sort("cluster")["len"]
    sizes = ", ".join(map(str, counts))
    text = f"The top genes by CoMI cut the {context.sample_noun}s into clusters of {sizes}."
    caption = "The top genes by CoMI, and their clusters."
    add_figure(panel, context, "heatmap", "signature_clusters", caption)
    panel.methods.append("The top 50 of them were clustered by Ward's method.")
    if not context.endpoint:
        panel.add_finding(text, "described", is_main=False)
        return
    tests = add_table(
        panel,
        context,
        "Survival by cluster",
        columns="comparison, n, events, p_value, p_adjusted",
        source=context.source("cluster_survival"),
        order="comparison <> 'all', comparison",
    )
    panel.methods.append("Survival was compared between the clusters by the log-rank test.")
    p = next(iter(tests.filter(comparison="all")["p_value"]), None)
    differs = p is not None and p < FDR
    if p is not None:
        verdict = "differs" if differs else "shows no clear difference"
        text += f" Their survival {verdict} ({stated('p', p)})."
        panel.paragraphs.append(
            "This one p can change much with the number of genes and of clusters."
        )
        add_figure(panel, context, "cluster-survival", "cluster_survival", "Survival by cluster.")
    panel.add_finding(text, "nominal" if differs else "none", is_main=differs)
