"""A cohort's samples, and what the import left out."""

import polars as pl

from ...plots.words import counted, series
from ..parts import FDR, Panel
from ..question import Question, size_of


def fill(panel: Panel, question: Question) -> None:
    facts = question.facts
    text = f"{size_of(question)}, imported as {facts['unit']}."
    if not question.is_experiment and (n := facts["samples"] - facts["tumors"] - facts["normals"]):
        text += f" Besides, {n:,} repeats or samples of other states are not analysed."
    panel.find(text, "described", False)
    if facts["endpoints"]:
        columns = "endpoint, count(*) AS patients, count(*) FILTER (event = 1) AS events"
        source = f"{question.source('survival')}\nGROUP BY endpoint"
        panel.add(question.table("Follow-up", columns, source, "endpoint"))
    columns, source = "kind, endpoint, reason, count(*) AS left_out", question.source("exclusions")
    left = question.table("Left out by the import", columns, f"{source}\nGROUP BY ALL", "ALL")
    panel.paragraphs.append(
        "Each sample, gene and follow-up that the import left out is listed, with its reason, in "
        "the table exclusions: exclusions.parquet beside this report, or the study's view."
        if len(panel.add(left))
        else "The import left nothing out."
    )
    panel.add(
        question.table("Files", "role, file, sha256", question.source("sources"), "role, file")
    )

    _add_doubts(panel, question)
    if question.is_full and facts["samples"] > 2:
        links = question.rows("pca_associations").filter(pl.col("component") <= 2)
        links = links.filter(pl.col("q_value") < FDR).sort("r_squared", "name", descending=True)
        colour = {"color_by": f"column:{links['name'][0]}"} if len(links) else {}
        caption = "The samples along their two main directions of variation."
        caption += f" These follow {series(links['name'], 3)}." if len(links) else ""
        question.draw(panel, "pca", "sample_pca", caption, **colour)


def _add_doubts(panel: Panel, question: Question) -> None:
    """The page names no sample, so it counts them by their problems."""
    question.rows("sample_quality")
    where = "problems IS NOT NULL AND state IN ('tumor', 'normal', 'sample')"
    source = f"{question.source('sample_quality', where=where)}\nGROUP BY ALL"
    note = "Their ids are in sample_quality: a file beside the report, and a view of the study."
    columns = "state, problems, count(*) AS samples"
    doubts = panel.add(question.table("Doubtful samples", columns, source, "ALL", note))
    if count := int(doubts["samples"].sum()):
        panel.caveats.append(
            f"The analyses include {counted(count, 'sample')} that may be swapped or poor."
        )
