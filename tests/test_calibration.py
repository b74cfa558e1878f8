"""A quick round of the calibration suite, and that no analysis escapes it."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from calibration import nulls
from calibration.checks import CHECKS
from calibration.judging import Tally, tallies
from calibration.tumors import simulated_tumors

from comi_sql.engine.catalog import public_entries

DRAWS = len(nulls.ENDPOINTS)
NULLS = list(dict.fromkeys(null for check in CHECKS for null in check.nulls))
FINDING = re.compile(
    r"\b(\w*[pq]_value|\w*lower|replicated|recurrent|prognostic\w*|is_outlier|bimodality_index)\b"
)

# The nulls that a parameter calls for, and the analyses that another one faces them for.
NULL_OF_PARAMETER = {"batch": nulls.confounded_batch, "subject": nulls.repeated_subjects}
TESTED_BY = {
    "kaplan_meier": "survival_summary",
    "cluster_curves": "cluster_survival",
    "bimodal_genes": "bimodality",
    "bimodal_recurrence": "bimodality",
    "chromosome_bias": "bimodality",
}
# These give an interval about a curve, and no test that could find an effect.
CURVES = {"kaplan_meier", "cluster_curves", "km_curve"}
# The analyses whose own tests plant an effect, and say so with the marker `planted`.
PLANTED_ELSEWHERE = {
    name
    for path in Path(__file__).parent.glob("test_*.py")
    for name in re.findall(r'^@pytest.mark.planted\("(\w+)"\)', path.read_text("utf-8"), re.M)
}


@pytest.fixture(scope="module")
def tumors():
    return simulated_tumors()


def gives_findings(con, item):
    required = ["NULL" for default in item.signature.values() if not default]
    query = f"FROM {item.name}({', '.join(required)})"
    if item.kind == "function":
        query = re.sub(r"\{\w+\}", "'A'", item.example)
    described = con.sql(f"DESCRIBE {query}").fetchall()
    return any(FINDING.search(f"{name} {kind}") for name, kind, *_ in described)


def test_whatever_gives_a_finding_faces_its_nulls_and_a_planted_effect(con):
    public = [item for item in public_entries() if item.kind != "view"]
    # That one is only a parameter's default, and its example is of gsea.
    judged = [item for item in public if item.name != "no_ranking" and gives_findings(con, item)]
    assert len(judged) > 35
    lacking = []
    for item in judged:
        checks = [check for check in CHECKS if check.analysis == item.name]
        if not any(check.nulls for check in checks):
            lacking.append(f"{item.name} has no null")
        is_planted = any(check.least_found for check in checks) or item.name in PLANTED_ELSEWHERE
        if not is_planted and item.name not in CURVES:
            lacking.append(f"{item.name} has no planted effect")
        tester = TESTED_BY.get(item.name, item.name)
        faced = {null for check in CHECKS if check.analysis == tester for null in check.nulls}
        for parameter, null in NULL_OF_PARAMETER.items():
            if parameter in item.signature and null not in faced:
                lacking.append(f"{item.name} does not face {null.__name__}")
    assert lacking == []


@pytest.mark.parametrize("null", NULLS, ids=lambda null: null.__name__)
def test_nothing_is_found_in_a_null(null, tumors, tmp_path):
    facing = [check for check in CHECKS if null in check.nulls]
    found = tallies(null, facing, tumors, tmp_path, DRAWS)
    assert {title: tally.faults for title, tally in found.items() if tally.faults} == {}
    assert [title for title, tally in found.items() if not tally.tests] == []


def test_what_is_planted_is_found(tumors, tmp_path):
    powered = [check for check in CHECKS if check.least_found]
    found = tallies(nulls.planted, powered, tumors, tmp_path, 1)
    assert [
        check.title for check in powered if found[check.title].calls[0] < check.least_found
    ] == []


@pytest.mark.parametrize(
    ("null", "title", "careless"),
    [
        (nulls.confounded_batch, "differential_expression", "batch := []"),
        (nulls.repeated_subjects, "cox_scan", "subject := 'sample'"),
    ],
)
def test_a_null_catches_a_careless_analysis(null, title, careless, tumors, tmp_path):
    (check,) = (check for check in CHECKS if check.title == title)
    check = replace(check, sql=check.sql.replace("{adjusting}", f", {careless}"))
    assert tallies(null, [check], tumors, tmp_path, DRAWS)[title].faults


def test_small_p_that_are_too_many_are_a_fault_without_any_call():
    assert Tally([0] * 8, [0.05] * 8, [0.001] * 8, [0.05] * 8, 8000).faults == []
    assert len(Tally([0] * 8, [0.08] * 8, [0.004] * 8, [0.12] * 8, 8000).faults) == 3
