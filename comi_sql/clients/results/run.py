"""`comi-sql run`: every standard analysis, as tables and as a report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ... import progress
from ...engine.reuse import connect_reusing, cursors_of
from ...errors import ComiError
from ...figures.pages.context import PageContext
from ...figures.pages.page import report, report_chapter
from ...figures.pages.user_settings import page_context
from ...importing.studies import open_snapshot
from ...sqltext import literal, read_parquet
from ...study.folder import StrPath
from . import featured, provenance
from .compute import compute, views
from .export import DATABASE, export
from .publishing import folder_for, publishing

REPORT = "report.html"


def run(
    study: StrPath,
    out: StrPath,
    *,
    top: int = 10,
    cohorts: Sequence[str] | None = None,
    **settings: Any,
) -> Path:
    """Compute every standard analysis, and write Parquet files, results.duckdb and report.html.

    The `top` genes of each main analysis also get their curves and sample values. The settings go
    to every analysis that takes them.
    """
    if not 1 <= top <= 1000:
        raise ComiError(f"--top must be from 1 to 1000, not {top}.")
    snapshot = open_snapshot(study)
    folder = folder_for(study, out)
    if not snapshot.cohorts:
        raise ComiError(f"The study {study} has no cohort. Add one with comi-sql import.")
    tables = {view.name: view.description for view in views()} | featured.DESCRIPTIONS
    tables["provenance"] = provenance.DESCRIPTION

    names = [DATABASE, REPORT, *(f"{name}.parquet" for name in tables)]
    with connect_reusing(snapshot) as con:
        context = page_context(con, cohorts, settings)
        with publishing(folder, names) as draft:
            _write(context, tables, top, draft)
    return folder


def _write(context: PageContext, tables: dict[str, str], top: int, draft: Path) -> None:
    """Compute the `tables`, which map names to descriptions, and write them and the report.

    Another thread writes each chapter of the report while its cohort's analyses are computed. They
    are then still in the cache, and the thread uses the cores that they leave idle.
    """
    con = context.con
    chapters = []
    scratch = draft / "scratch"
    scratch.mkdir()
    con.execute(f"SET temp_directory = {literal(str(scratch))}")
    with cursors_of(con).beside(1) as start:

        def start_chapter(scope: PageContext) -> None:
            chapters.append(start(lambda cursor: report_chapter(replace(scope, con=cursor))))

        sources, not_analysed = compute(context, scratch, start_chapter)
        if len(context.cohorts) > 1:
            start_chapter(context)
        extra_tables = featured.feature(context, sources, top)
        extra_tables["provenance"] = provenance.provenance(context, top, not_analysed)
        for name, table in extra_tables.items():
            path = str(scratch / f"{name}.parquet")
            con.table(table).to_parquet(path)
            sources[name] = read_parquet([path])
        with progress.step("Writing the tables"):
            export(tables, sources, draft)
        with progress.step("Writing the report"):
            report(context, [chapter.result() for chapter in chapters]).write(draft / REPORT)
