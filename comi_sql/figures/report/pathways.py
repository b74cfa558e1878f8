"""What the top genes are, by gene set, and how CoMI compares with other rankings."""

import polars as pl

from ..plots.pathways import USUAL_METHODS, draw_subsystems
from ..plots.query import fetch
from ..plots.rankings import odds, precision
from ..plots.words import counted
from .parts import Section, picture
from .results import Results, series
from .verdicts import FDR

_TOPIC = "Pathways"
# Which tissue a cohort is of is not known, so only sets of these names are drawn.
_JUDGES = {"cancer-related": precision, "tissue-specific": odds}


def describe(results: Results) -> Section:
    section = Section("Pathways and rankings")
    if results.rows("signature").is_empty():
        return section
    if fetch(results.con, "FROM gene_sets LIMIT 1").is_empty():
        section.lack(_TOPIC, "The study has no gene sets. comi-sql annotate adds some.")
    else:
        _add_pathways(section, results)
        _add_subsystems(section, results)
        if results.depth.is_full:
            _add_curves(section, results)
    if results.depth.is_full:
        section.tables.append(
            results.table(
                "CoMI's agreement with other rankings",
                "ranking_agreement",
                "rival, spearman, shared",
                "spearman DESC, rival",
                where="method = 'comi' AND k = 200",
                note="spearman is over all genes; shared counts those in both top 200.",
            )
        )
    return section


def _add_pathways(section: Section, results: Results) -> None:
    tests = results.rows("pathway_enrichment").filter(method="comi").drop_nulls("p_value")
    if tests.is_empty():
        section.lack(_TOPIC, "No gene set matches enough of the cohort's genes to be tested.")
        return
    found = tests.filter(pl.col("q_value") < FDR).sort("p_value", "pathway")
    top = results.analysis("pathway_enrichment").setting("top")
    claim = f"enriched among the top {top} genes by CoMI at a false discovery rate of {FDR:.0%}"
    among = counted(len(tests), "gene set")
    text = f"Nothing survives correction: of {among}, none is {claim}."
    if len(found):
        names = series((f"“{name}”" for name in found["pathway"].head(3)), 3)
        verb = "is" if len(found) == 1 else "are"
        text = f"{len(found):,} of {among} {verb} {claim}, led by {names}."
    section.find(_TOPIC, text, len(found))
    section.tables.append(
        results.table(
            f"Gene sets among the top {top} genes by CoMI",
            "pathway_enrichment",
            "pathway, collection, size, overlap, expected, z, p_value, q_value",
            "p_value, collection, pathway",
            where="method = 'comi'",
            note="Only top genes that differ between tumors and normals count. q_value is within "
            "each collection.",
        )
    )


def _add_subsystems(section: Section, results: Results) -> None:
    scores = results.rows("subsystem_scores").filter(pl.col("method").is_in(USUAL_METHODS))
    scores = scores.drop_nulls("meta_z")
    for collection in scores["collection"].unique().sort():
        own = scores.filter(collection=collection)
        level = "subsystem" if "subsystem" in own["level"] else "system"
        section.pictures.append(
            picture(
                draw_subsystems(results.analysis("subsystem_scores"), own, level),
                f"The {level}s that each method's top genes crowd. Pathways overlap, so a meta-z "
                "is a score, not a test.",
                *("subsystems", f"collection={collection}", f"level={level}"),
                cohort=results.name,
            )
        )


def _add_curves(section: Section, results: Results) -> None:
    tested = results.rows("pathway_enrichment").filter(pl.col("pathway").is_in(list(_JUDGES)))
    sets = tested.select("pathway", "collection").unique().sort(pl.all())
    for gene_set, collection in sets.rows():
        draw = _JUDGES[gene_set]
        section.pictures.append(
            picture(
                draw(results.con, results.name, gene_set, collection=collection),
                f"How rich each method's top genes are in the {gene_set} genes of {collection}.",
                *(draw.__name__, f"collection={collection}"),
                cohort=results.name,
                gene_set=gene_set,
            )
        )
