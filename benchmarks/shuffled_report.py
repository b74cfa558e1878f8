"""What tops the report when the groups and the follow-up of real tumors are dealt at random."""

from collections import Counter

import polars as pl
from harness import Row, connect

import comi_sql
from comi_sql.engine.reuse import reusing
from comi_sql.figures.pages.page import report_chapter
from comi_sql.figures.pages.user_settings import page_context

TRIES, MOST_SHARE = 40, 0.1
_GROUP_SIZES = (3, 5, 10, 20, 76)
# The badges of a finding that claims something.
_CLAIMS = ("replicated", "corrected", "validated", "nominal")
_FOLLOW_UP = """SELECT patient, months AS OS_MONTHS, event AS OS_STATUS
    FROM survival WHERE cohort = 'GBM' AND endpoint = 'OS' ORDER BY patient"""
_TUMORS = "SELECT sample FROM samples WHERE cohort = 'GBM' AND state = 'tumor' ORDER BY sample"


def rows(data, scratch):
    """Freije's gliomas keep their real follow-up, so a chance hit has every means to replicate."""
    study = _load(data, scratch / "shuffled report")
    with connect(study) as con:
        follow_up, tumors = con.sql(_FOLLOW_UP).pl(), con.sql(_TUMORS).pl()
    tries_with_claim = Counter()
    for seed in range(TRIES):
        size = _GROUP_SIZES[seed % len(_GROUP_SIZES)]
        is_target = pl.int_range(pl.len()).shuffle(seed) < size
        groups = tumors.with_columns(
            pl.when(is_target).then(pl.lit("a")).otherwise(pl.lit("b")).alias("arm")
        )
        clinical = follow_up.with_columns(pl.col("patient").shuffle(seed))
        comi_sql.import_cohort(study, "GBM", clinical=clinical, samples=groups, replace=True)
        for panel in _panels(study):
            claims = (each.is_main and each.trust in _CLAIMS for each in panel.findings)
            tries_with_claim[panel.title] += any(claims)
    for title, count in tries_with_claim.items():
        cells = {"Panel": title, f"Tries of {TRIES} with a claim at the top": str(count)}
        yield Row(cells, count <= MOST_SHARE * TRIES)


def _load(data, study):
    counts = data / "cohorts/TCGA-GBM.htseq_counts.tsv.gz"
    clinical = data / "clinical/gbm_clinical_patient.txt"
    comi_sql.import_cohort(study, "GBM", counts, unit="counts", clinical=clinical)
    comi_sql.import_cohort(
        study,
        "Freije",
        data / "validation/glioma_Freije.expr.tsv.gz",
        unit="log2",
        disease="GBM",
        clinical=data / "validation/glioma_Freije.clinical.tsv",
        time="survival",
        event="status",
        time_unit="months",
    )
    comi_sql.annotate(study, data / "annotation/h.all.v7.0.symbols.gmt")
    return study


def _panels(study):
    with connect(study) as plain, reusing(plain) as con:
        context = page_context(con, None, {"group_by": "arm", "target": "a"})
        return report_chapter(context.for_cohort("GBM")).panels
