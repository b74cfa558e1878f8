"""Tumors against normals."""

import polars as pl

from ..plots.comi import PAPER_CUTOFF, draw_bands, draw_fold_change
from ..plots.words import counted, decimal
from .parts import Section, picture
from .results import Results, series
from .verdicts import FDR

_TOPIC = "Tumor against normal"
_FEW_NORMALS = 10


def describe(results: Results) -> Section:
    cohort, section = results.cohort, Section("Tumors against normals")
    if results.is_experiment:
        return Section("Groups").lack(
            "Groups",
            "This is an experiment, and the report does not know its groups. Name them with "
            "group_by, as in differential_expression or the volcano plot.",
        )
    if not cohort["normals"] or not cohort["tumors"]:
        missing = "tumors" if cohort["normals"] else "normal samples"
        return section.lack(
            _TOPIC, f"There are no {missing}, so there is no CoMI, signature or pathway analysis."
        )
    scores = results.rows("comi_scores").drop_nulls("comi").sort("rank")
    if scores.is_empty():
        if results.rows("comi_scores").is_empty():
            return section.lack(
                _TOPIC,
                "The tumors and the normals cannot be told from their batches, so they were not "
                "compared. adjust_for := [] ignores the batches.",
            )
        return section.lack(_TOPIC, "There are too few samples for any gene to have a CoMI.")

    _conclude(section, results, scores)
    analysis = results.analysis("comi_scores")
    caption = "CoMI against fold change for the expressed coding genes. The top genes are named."
    figure = draw_fold_change(analysis, scores)
    section.pictures.append(picture(figure, caption, "fold-change", cohort=results.name))
    unadjusted = scores.filter(pl.col("adjusted_for").is_null())
    for score in unadjusted.head(results.depth.genes).to_dicts():
        gene = score["gene"]
        caption = f"{gene} in each sample, over the seven bands that give CoMI its symbols."
        figure = draw_bands(analysis, score)
        section.pictures.append(picture(figure, caption, "bands", cohort=results.name, gene=gene))
    section.tables.append(
        results.table(
            "Genes by CoMI",
            "comi_scores",
            "rank, gene, comi, direction, log2_fc, s_mi, s_dist, comi_normalized",
            "rank",
            where="rank IS NOT NULL",
            note="direction is in the tumors. CoMI is s_mi times the size of s_dist.",
        )
    )
    return section


def _conclude(section: Section, results: Results, scores: pl.DataFrame) -> None:
    cohort = results.cohort
    tests = results.rows("differential_expression")
    q_values = tests["q_value"].drop_nulls()
    different, passing = (q_values < FDR).sum(), (scores["comi"] >= PAPER_CUTOFF).sum()
    top = series(
        f"{row['gene']} ({row['direction'] or 'level'})" for row in scores.head(5).to_dicts()
    )
    text = f"The highest CoMI is that of {top}; the CoMI paper's cut-off of {PAPER_CUTOFF} is "
    text += f"reached by {counted(int(passing), 'gene') if passing else 'none'}. "
    tested = f"{counted(len(q_values), 'gene')} at a false discovery rate of {FDR:.0%}"
    if different:
        text += f"The moderated t-test finds a difference in {different:,} of {tested}."
    elif len(q_values):
        text += f"Nothing survives correction: the moderated t-test finds none of {tested}."
    else:
        text += "There are too few samples for a t-test."
    if batches := scores["adjusted_for"][0]:
        text += f" All of this is adjusted for {batches}."
    section.find(_TOPIC, text, different)

    for columns in tests["confounded_by"].drop_nulls().head(1):
        section.caveats.append(
            f"The tumors and the normals also differ in {series(columns.split(', '))}, which is "
            "not adjusted for."
        )
    if cohort["normals"] < _FEW_NORMALS:
        section.caveats.append(
            f"CoMI, the signature and the pathways rest on {counted(cohort['normals'], 'normal')}."
        )
    if cohort["max_comi"] < 2 * PAPER_CUTOFF:
        section.caveats.append(
            f"With this share of normals no CoMI can exceed {decimal(cohort['max_comi'])}, so go "
            f"by the ranks rather than by the cut-off of {PAPER_CUTOFF}."
        )
