"""The lasso and `meta_scan` beside their yardsticks."""

import os
import subprocess
from pathlib import Path

import numpy as np
from harness import connect, query, seconds, within

import comi_sql

# Each cohort's file, and how its follow-up is read.
_TESTS = {
    "SCANB": ("breast_SCANB_GSE96058", "overall_survival_days", "overall_survival_event", "days"),
    "GSE3143": ("breast_GSE3143", "time", "event", "months"),
    "Freije": ("glioma_Freije", "survival", "status", "months"),
}
_FOLLOWED = """SELECT patient, sample, s.months, s.event
    FROM samples JOIN survival AS s USING (cohort, patient)
    WHERE cohort = ? AND state = 'tumor' AND endpoint = 'OS' ORDER BY sample"""


def with_tests(data, study):
    for name, (file, time, event, unit) in _TESTS.items():
        expression, clinical = (
            data / f"validation/{file}.{end}" for end in ("expr.tsv.gz", "clinical.tsv")
        )
        options = {"time": time, "event": event, "time_unit": unit, "replace": True}
        options |= {"patient_column": "title"} if name == "SCANB" else {}
        comi_sql.import_cohort(study, name, expression, unit="log2", clinical=clinical, **options)
    return study


def rows(study, scratch):
    """COMI_SQL_GLMNET names an Rscript that has glmnet 5, if the usual one has not."""
    con = connect(study)
    followed = con.sql(_FOLLOWED, params=["BRCA"]).pl()
    varying = """SELECT gene
        FROM expression JOIN cox_scan('BRCA', universe := 'coding') USING (cohort, gene)
        WHERE cohort = 'BRCA' AND status = 'ok' AND sample IN ? GROUP BY gene
        ORDER BY var_pop(log2_value) DESC LIMIT 5000"""
    genes = con.sql(varying, params=[followed["sample"].to_list()]).pl()["gene"].to_list()
    values = comi_sql.matrix(con, "BRCA", genes).select(followed["sample"].to_list()).to_numpy()
    np.ascontiguousarray(values, float).tofile(scratch / "values")
    followed.write_csv(scratch / "samples.csv")
    command = [
        os.environ.get("COMI_SQL_GLMNET", "Rscript"),
        Path(__file__).with_name("glmnet.R"),
        scratch,
    ]
    version, theirs = subprocess.check_output(command, text=True).split()
    (ours,) = seconds(query(con, "FROM signature_path('BRCA')"), rounds=3)
    yield within(
        "`signature_path`, 5,000 genes", f"`cv.glmnet` {version}", ours, float(theirs), 0.5
    )

    cohorts = ["BRCA", "SCANB", "GSE3143"]
    scans = (query(con, f"FROM cox_scan('{name}')") for name in cohorts)
    pooled, *each = seconds(query(con, f"FROM meta_scan({cohorts})"), *scans, rounds=9)
    yield within("`meta_scan` of 3 cohorts", "Their `cox_scan`s", pooled, sum(each), 1.3)
