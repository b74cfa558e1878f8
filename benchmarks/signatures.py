"""The lasso and `meta_scan` beside their yardsticks, and validation with survival shuffled."""

import os
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
from harness import Row, connect, query, seconds, within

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
_SHUFFLED = {"GBM": ("Freije", 200), "BRCA": ("SCANB", 40)}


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


def shuffled(study):
    """The study's follow-up is left shuffled. The test cohort's is too, which keeps it apart from
    the chance likeness of a shuffle to the truth."""
    for cohort, (test, count) in _SHUFFLED.items():
        tables = {
            name: connect(study).sql(_FOLLOWED, params=[name]).pl() for name in (cohort, test)
        }
        measures, replicating = {"lasso": [], "cox": []}, 0
        for seed in range(count):
            for name, table in tables.items():
                own = table.select(
                    pl.col("patient").shuffle(seed), OS_MONTHS="months", OS_STATUS="event"
                )
                comi_sql.import_cohort(study, name, clinical=own, replace=True)
            with connect(study) as con:
                for method, found in measures.items():
                    found.append(
                        con.sql(f"FROM signature_validation('{cohort}', method := '{method}')").pl()
                    )
                hits = f"FROM replication('{cohort}', '{test}', 100) WHERE replicated"
                replicating += bool(con.sql(hits).fetchall())
        for method, found in measures.items():
            table = pl.concat(found)
            c, ratio = (
                table.filter(measure=name) for name in ("concordance", "hazard_ratio_per_sd")
            )
            covering = ((c["lower"] < 0.5) & (c["upper"] > 0.5)).sum() / count
            cells = {
                "Cohort": cohort,
                "Method": method,
                "Shuffles": f"{count}",
                "Mean C": f"{c['value'].mean():.3f}",
                "Its interval covers 0.5": f"{covering:.1%}",
                "The hazard ratio has p < 0.05": f"{(ratio['p_value'] < 0.05).sum() / count:.1%}",
                "Any of 100 hits replicates": f"{replicating / count:.1%}",
            }
            is_met = abs(c["value"].mean() - 0.5) < 0.02 and covering >= 0.92
            yield Row(cells, is_met and replicating / count <= 0.08)
