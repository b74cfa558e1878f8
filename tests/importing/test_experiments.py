"""Samples that are neither tumors nor normals."""

import re

import duckdb
import numpy as np
import polars as pl
import pytest
from helpers import column, matrix_frame, noise, rows, value

import comi_sql
from comi_sql.engine.catalog import public_analyses

NAMES = [f"s{i}" for i in range(8)]
GENES = noise(np.random.default_rng(0), 8, 40).tolist()
MATRIX = matrix_frame({f"G{i}": row for i, row in enumerate(GENES)}, NAMES)
TABLE = pl.DataFrame({"sample": NAMES, "arm": ["control", "drug"] * 4})
FOLLOW_UP = pl.DataFrame({"patient": NAMES, "OS_MONTHS": range(1, 9), "OS_STATUS": [1, 0] * 4})
CANCER = re.compile(r"tumou?r|\bnormals?\b", re.IGNORECASE)


def test_nothing_speaks_of_tumors_or_normals(lab):
    con = lab.load(MATRIX, samples=TABLE)
    said = [str(lab.report), *column(con, "SELECT DISTINCT state FROM samples")]
    for item in public_analyses().values():
        if [*item.signature.values()].count("") == 1:
            try:
                subject = "'G1'" if "gene_name" in item.signature else "'C'"
                said.append(str(rows(con, f"FROM {item.name}({subject})")))
            except duckdb.Error as error:
                said.append(str(error))
    page = (comi_sql.run(lab.study, lab.folder / "out") / "report.html").read_text()
    said.append(re.sub(r"(?s)<(style|script).*?</\1>|<[^>]*>", " ", page))
    assert len(said) > 25
    assert [
        text[max(m.start() - 50, 0) : m.end()] for text in said for m in CANCER.finditer(text)
    ] == []


def test_a_donor_may_have_several_samples(lab):
    con = lab.load(MATRIX, samples=TABLE.with_columns(patient=np.arange(8) // 2))
    assert not lab.report.exclusions
    query = "SELECT DISTINCT n_control, n_target FROM differential_expression('C', true, group_by := 'arm')"
    assert rows(con, query) == [(4, 4)]
    assert value(con, "SELECT count(*) FROM sample_pca WHERE component = 1") == 8


def test_survival_makes_them_tumors(lab):
    lab.load(MATRIX, samples=TABLE)
    con = lab.load(clinical=FOLLOW_UP)
    assert rows(con, "SELECT DISTINCT state, arm FROM samples ORDER BY 2") == [
        ("tumor", "control"),
        ("tumor", "drug"),
    ]
    assert rows(con, "SELECT tumors, patients_with_survival FROM cohorts") == [(8, 8)]


@pytest.mark.parametrize("is_later", [False, True])
def test_an_experiment_may_be_declared(lab, is_later):
    table = TABLE.with_columns(diet=pl.Series(["normal", "fatty"] * 4))
    lab.refuses("may mean normal tissue.*--experiment", MATRIX, samples=table)
    con = lab.load(MATRIX, samples=table, experiment=True, clinical=() if is_later else FOLLOW_UP)
    con = lab.load(clinical=FOLLOW_UP, experiment=True) if is_later else con
    assert column(con, "SELECT DISTINCT state FROM samples") == ["sample"]
    assert value(con, "SELECT max(n) FROM cox_scan") == 8
    query = "SELECT DISTINCT comparison FROM differential_expression('C', group_by := 'diet')"
    assert value(con, query) == "diet: fatty against normal"
    lab.refuses("--experiment alone", MATRIX, experiment=True, all_tumors=True)
