"""The CoMI paper's own analyses: its ranking, and the clusters of its top genes."""

import polars as pl

from ....errors import ComiError
from ...plots.comi import PAPER_CUTOFF
from ...plots.pathways import USUAL_METHODS
from ...plots.words import counted, series, stated
from ..parts import FDR, Panel
from ..question import Question
from ..shared import with_groups

_TOP, _FEW_PATIENTS = 200, 20
# Which tissue a cohort is of is not known, so only sets of these names are drawn.
_JUDGES = {
    "cancer-related": ("precision", "ranking_precision"),
    "tissue-specific": ("odds", "specificity_odds"),
}


def _ranked(question: Question) -> tuple[Question, pl.DataFrame]:
    """No rows without groups, of which the panel of the differences says why."""
    try:
        question = with_groups(question)
        return question, question.rows("comi_scores").drop_nulls("comi").sort("rank")
    except ComiError:
        return question, pl.DataFrame()


def markers(panel: Panel, question: Question) -> None:
    question, scores = _ranked(question)
    if scores.is_empty():
        return
    # In any two groups some genes rank first, so only those that clearly differ are named.
    differing = question.rows("differential_expression", where=f"q_value < {FDR}")["gene"]
    best = scores.head(_TOP).filter(pl.col("gene").is_in(differing.implode())).head(4)
    top = series(f"{gene} ({side or 'level'})" for gene, side in best["gene", "direction"].rows())
    if top:
        panel.find(f"The genes that tell the groups apart best are {top}.", "described")
    else:
        panel.find(
            f"None of CoMI's top {_TOP} genes clearly differs between the groups.", "none", False
        )
    passing = counted(int((scores["comi"] >= PAPER_CUTOFF).sum()), "gene")
    panel.paragraphs.append(
        "CoMI (consensus mutual information) is high for a gene whose values in the two groups "
        "barely overlap and lie far apart. It ranks genes, and is not a test. Its authors' cut-off "
        f"of {PAPER_CUTOFF} is reached by {passing}; with very uneven groups, few can."
    )
    panel.methods.append("Coding genes were ranked by consensus mutual information [comi].")
    title, where = "Genes by CoMI", "rank IS NOT NULL"
    if not question.is_full:
        title, where = f"The top {_TOP} genes by CoMI", f"rank <= {_TOP}"
    source = question.source("comi_scores", where=where)
    panel.add(question.table(title, "rank, gene, comi, direction", source, "rank"))
    if question.is_full:
        question.draw(panel, "fold-change", "comi_scores", "CoMI against fold change.")
        if not question.small("FROM gene_sets LIMIT 1").is_empty():
            _add_sets(panel, question)


def _add_sets(panel: Panel, question: Question) -> None:
    sets = panel.add(
        question.table(
            f"Gene sets among the top {_TOP} by CoMI",
            "pathway, collection, size, overlap, expected, p_value, q_value",
            question.source("pathway_enrichment", where="method = 'comi'"),
            "p_value, collection, pathway",
            "Only top genes that differ between the groups count.",
        )
    )
    panel.methods.append(
        f"Gene sets among the top {_TOP} of them were tested by the hypergeometric test."
    )
    for name, collection in sets["pathway", "collection"].sort(pl.all()).rows():
        if name in _JUDGES:
            caption = f"How rich each ranking's top genes are in the {name} genes."
            question.draw(
                panel, *_JUDGES[name], caption, name, gene_sets=[name], collection=collection
            )
    if question.small("FROM pathway_hierarchy LIMIT 1").is_empty() or sets.is_empty():
        return
    scores = question.rows("subsystem_scores").filter(pl.col("method").is_in(USUAL_METHODS))
    for (collection,), own in (
        scores.drop_nulls("meta_z").sort("collection").group_by("collection", maintain_order=True)
    ):
        level = "subsystem" if "subsystem" in own["level"] else "system"
        caption = f"The {level}s that each ranking's top genes crowd. This is a score, not a test."
        question.draw(
            panel, "subsystems", "subsystem_scores", caption, collection=collection, level=level
        )


def clusters(panel: Panel, question: Question) -> None:
    question, scores = _ranked(question)
    if scores.is_empty() or not question.is_full or question.facts["patients"] < _FEW_PATIENTS:
        return
    sizes = question.rows("signature_clusters").group_by("cluster").len().sort("cluster")["len"]
    each = ", ".join(map(str, sizes))
    text = f"The top genes by CoMI cut the {question.noun}s into clusters of {each}."
    question.draw(
        panel, "heatmap", "signature_clusters", "The top genes by CoMI, and their clusters."
    )
    panel.methods.append("The top 50 of them were clustered by Ward's method.")
    if not question.endpoint:
        panel.find(text, "described", False)
        return
    columns, source = (
        "comparison, n, events, p_value, p_adjusted",
        question.source("cluster_survival"),
    )
    tests = panel.add(
        question.table("Survival by cluster", columns, source, "comparison <> 'all', comparison")
    )
    panel.methods.append("Survival was compared between the clusters by the log-rank test.")
    for p in tests.filter(comparison="all")["p_value"].drop_nulls():
        verdict = "differs" if p < FDR else "shows no clear difference"
        text += f" Their survival {verdict} ({stated('p', p)})."
        panel.paragraphs.append(
            "This one p can change much with the number of genes and of clusters."
        )
        question.draw(panel, "cluster-survival", "cluster_survival", "Survival by cluster.")
    p = tests.filter(comparison="all")["p_value"].fill_null(1).to_list() or [1]
    panel.find(text, "nominal" if p[0] < FDR else "none", is_main=p[0] < FDR)
