"""What comi-sql adds to the least that a job could cost, on the BRCA counts."""

from functools import partial

import polars as pl
from harness import afresh, bare_scan, comi_sql_command, connect, seconds, timed, within
from interfaces import shell

import comi_sql
from comi_sql.clients.results.compute import compute
from comi_sql.engine.reuse import connect_reusing
from comi_sql.figures.pages.user_settings import page_context
from comi_sql.importing.studies import open_snapshot
from comi_sql.report import write_report

_LIGHT = {
    "CoMI": "comi_scores('BRCA')",
    "The moderated t": "differential_expression('BRCA', test := 'limma')",
    "Pearson's r": "correlation_scan('BRCA', 'FOXM1')",
}


def rows(study, expressed, expression, scratch):
    con, narrow = connect(study), connect(expressed)
    for name, call in _LIGHT.items():
        times = seconds(afresh(narrow, f"FROM {call}"), bare_scan(narrow, "BRCA"), rounds=15)
        yield within(name, "A no-op UDF over the same packed genes", *times, 2)
    for name in ("comi_scores", "differential_expression", "survival_scan", "cox_scan"):
        times = seconds(*(afresh(own, f"FROM {name}('BRCA')") for own in (con, narrow)), rounds=15)
        yield within(f"`{name}` of all 60,483 rows", "Of the expressed genes alone", *times, 1.2)
    for name in ("comi_scores", "survival_scan", "cox_scan"):
        times = seconds(
            afresh(con, f"FROM {name}('BRCA')"), bare_scan(con, "BRCA", False), rounds=9
        )
        yield within(f"`{name}`", "`gene_vectors` through a no-op UDF", *times, 2)

    with shell(study) as ask_shell:
        for name in ("comi_scores", "bimodality"):
            # Both compute every column into a table, so that neither is timed printing.
            sql = f"CREATE OR REPLACE TEMP TABLE timed AS FROM {name}('BRCA')"
            times = seconds(partial(ask_shell, sql), partial(con.execute, sql))
            yield within(f"`{name}` in the shell", "From Python", *times, 1.3)

    clinical, folders = expression.parents[1] / "clinical/brca_clinical_patient.txt", []

    def import_anew():
        folders.append(scratch / f"alone {len(folders)}")
        comi_sql.import_cohort(folders[-1], "BRCA", expression, unit="counts", clinical=clinical)

    times = seconds(import_anew, lambda: pl.read_csv(expression, separator="\t"))
    yield within("Import", "polars reading the file", *times, 3)

    alone = folders[0]
    con = connect_reusing(open_snapshot(alone))
    (scratch / "computed").mkdir()
    analyses, _ = timed(lambda: compute(page_context(con, None, {}), scratch / "computed", id))
    report, _ = timed(lambda: write_report(con, scratch / "report.html"))
    size = (scratch / "report.html").stat().st_size / 1e6
    yield within(f"The report ({size:.1f} MB)", "The analyses of `run`", report, analyses, 1)

    comi_sql.annotate(alone, expression.parents[1] / "annotation/reactome_2025-01.symbols.gmt")
    peaks = [
        comi_sql_command(
            "sql", alone, f"SELECT count(z) FROM pathway_enrichment('BRCA', top := {top})"
        )[1]
        for top in (5000, 200)
    ]
    yield within("`pathway_enrichment`'s memory at `top := 5000`, in GB", "At 200", *peaks, 1.5)
