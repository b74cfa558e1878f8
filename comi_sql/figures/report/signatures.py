"""The signature of the top CoMI genes, its clusters, and their survival."""

import polars as pl

from ..plots.signatures import draw_heatmap
from ..plots.survival import draw_cluster_survival
from ..plots.words import counted, stated
from .parts import Section, picture
from .results import Results
from .verdicts import FDR

_TOPIC = "Signature"


def describe(results: Results) -> Section:
    section, genes = Section(_TOPIC), results.rows("signature")
    if genes.is_empty():
        return section
    leaves = results.rows("signature_clusters")
    if leaves.is_empty():
        tumors = counted(results.cohort["tumors"], "tumor")
        return section.lack(_TOPIC, f"Not clustered: {tumors} are too few, or too many.")

    figure = draw_heatmap(results.analysis("signature_clusters"), genes, leaves)
    caption = "The signature's genes in the tumors, with the clusters that they give."
    section.pictures.append(picture(figure, caption, "heatmap", cohort=results.name))
    sizes = leaves.group_by("cluster").len().sort("cluster")["len"]
    text = (
        f"The top {counted(len(genes), 'gene')} by CoMI cut the tumors into clusters of "
        f"{', '.join(f'{size:,}' for size in sizes[:-1])} and {sizes[-1]:,}."
    )
    has_tests = results.endpoint and len(results.rows("cluster_survival")) > 0
    if has_tests:
        _add_survival(section, results, text)
    else:
        section.lack(_TOPIC, f"{text} Their survival was not compared.")
    section.tables.append(
        results.table("Signature", "signature", "rank, gene, score, direction, log2_fc", "rank")
    )
    return section


def _add_survival(section: Section, results: Results, text: str) -> None:
    analysis, tests = results.analysis("cluster_survival"), results.rows("cluster_survival")
    (overall,) = tests.filter(pl.col("comparison") == "all").to_dicts()
    if (p := overall["p_value"]) is None:
        reason = overall["status"].replace("_", " ")
        section.lack(_TOPIC, f"{text} Their survival could not be compared ({reason}).")
        return
    verdict = "differs" if p < FDR else "shows no clear difference"
    section.find(_TOPIC, f"{text} Their survival {verdict} ({stated('p', p)}).", p < FDR)
    section.caveats.append(
        "The clusters' p can change much with the signature's size, the linkage and the number "
        "of clusters. Vary them in cluster_survival before relying on it."
    )
    figure = draw_cluster_survival(analysis, results.rows("cluster_curves"), tests)
    caption = "Survival by cluster, with 95% intervals."
    section.pictures.append(picture(figure, caption, "cluster-survival", cohort=results.name))
    section.tables.append(
        results.table(
            "Survival by cluster",
            "cluster_survival",
            "comparison, n, events, chi2, p_value, p_adjusted",
            "comparison <> 'all', comparison",
            note="p_adjusted is Holm's, over the pairs.",
        )
    )
