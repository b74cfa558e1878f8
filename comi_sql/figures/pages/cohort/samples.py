"""A cohort's samples, and what the import left out."""

import polars as pl

from ...words import counted, series
from ..context import PageContext
from ..parts import FDR, Panel
from ..pictures import add_figure
from ..tables import add_table


def overview(panel: Panel, context: PageContext) -> None:
    cohort = context.cohort_row
    text = f"{context.describe_size()}, imported as {cohort['unit']}."
    n_others = cohort["samples"] - cohort["tumors"] - cohort["normals"]
    if n_others and not context.is_experiment:
        text += f" Besides, {n_others:,} repeats or samples of other states are not analysed."
    panel.add_finding(text, "described", is_main=False)
    if cohort["endpoints"]:
        add_table(
            panel,
            context,
            "Follow-up",
            columns="endpoint, count(*) AS patients, count(*) FILTER (event = 1) AS events",
            source=f"{context.source('survival')}\nGROUP BY endpoint",
            order="endpoint",
        )
    _add_exclusions(panel, context)
    add_table(
        panel, context, "Files", "role, file, sha256", context.source("sources"), "role, file"
    )
    _add_doubtful_samples(panel, context)
    if context.is_detailed and cohort["samples"] > 2:
        _add_pca(panel, context)


def _add_exclusions(panel: Panel, context: PageContext) -> None:
    exclusions = add_table(
        panel,
        context,
        "Left out by the import",
        columns="kind, endpoint, reason, count(*) AS left_out",
        source=f"{context.source('exclusions')}\nGROUP BY ALL",
        order="ALL",
    )
    if exclusions.is_empty():
        panel.paragraphs.append("The import left nothing out.")
        return
    panel.paragraphs.append(
        "Each sample, gene and follow-up that the import left out is listed, with its reason, in "
        "the table exclusions: exclusions.parquet beside this report, or the study's view."
    )


def _add_doubtful_samples(panel: Panel, context: PageContext) -> None:
    """Count the samples that fail a quality check by problem, as the page names no sample."""
    context.rows("sample_quality")  # Unlike the view, this says why a cohort cannot be checked.
    where = "problems IS NOT NULL AND state IN ('tumor', 'normal', 'sample')"
    problems = add_table(
        panel,
        context,
        "Doubtful samples",
        columns="state, problems, count(*) AS samples",
        source=f"{context.source('sample_quality', where=where)}\nGROUP BY ALL",
        order="ALL",
        note="Their ids are in sample_quality: a file beside the report, and a view of the study.",
    )
    if count := int(problems["samples"].sum()):
        panel.caveats.append(
            f"The analyses include {counted(count, 'sample')} that may be swapped or poor."
        )


def _add_pca(panel: Panel, context: PageContext) -> None:
    """Add the first two components, coloured by the column that they follow most closely."""
    associations = context.rows("pca_associations")
    associations = associations.filter(pl.col("component") <= 2, pl.col("q_value") < FDR)
    columns = associations.sort("r_squared", "name", descending=True)["name"].to_list()
    caption = "The samples along their two main directions of variation."
    options = {}
    if columns:
        caption += f" These follow {series(columns, 3)}."
        options["color_by"] = f"column:{columns[0]}"
    add_figure(panel, context, "pca", "sample_pca", caption, options=options)
