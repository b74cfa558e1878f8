"""A declaration with a clash or a gap is an error on loading, and a sound one is true."""

import json
from dataclasses import replace

import duckdb
import pytest
from calls import ANALYSES, call
from helpers import column

from comi_sql.catalog import DOUBLE, Column, columns, declare
from comi_sql.design import designs, parameters, rules
from comi_sql.design.resolver import find_request
from comi_sql.design.survival_model import cox_design
from comi_sql.engine.catalog import views
from comi_sql.engine.connection import study_of
from comi_sql.engine.macros import Statement, _statements, check_names, read_statements
from comi_sql.numerics.arrow import sql_type
from comi_sql.udfs.core.rows import Scan
from comi_sql.udfs.core.scan import over_universe

COX = ANALYSES["cox_scan"]
NEW = {"name": "new_scan", "example": "FROM new_scan({cohort})"}


def unmarked_design(request):
    return cox_design(request)


def new_scan(genes):
    return {}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "Cox_Scan"}, "declared twice"),
        ({"topic": "hazards"}, "one of the topics"),
        ({"example": "FROM cox_scan"}, "an example that calls it"),
        ({"columns": [*COX.columns, columns.N]}, "lists the column 'n' twice"),
        ({"nulls": []}, "gives 'hr_lower', 'p_value', 'q_value', so it needs nulls"),
        ({"nulls": ["shufled"]}, "has the null 'shufled'"),
        ({"nulls": ["shuffled"]}, "needs the nulls 'confounded_batch', 'repeated_subjects'"),
        (
            {"parameters": [parameters.COHORT_NAME, *parameters.TWO_GROUPS, parameters.UNIVERSE]},
            "needs the parameters SAMPLING or ADJUST_FOR",
        ),
        ({"methods": ""}, "needs a methods sentence"),
        ({"parameters": [*COX.parameters, parameters.VARIABLE]}, "required parameters first"),
        (
            {"parameters": [parameters.VARIABLE, *COX.parameters]},
            "can have no view, since it has a required argument",
        ),
        (
            {"parameters": [*COX.parameters, parameters.Parameter("x", 1, rules.SHARE, "Any.")]},
            r"'x', which parameter\(\) did not make",
        ),
        ({"parameters": COX.parameters[:-1]}, "must list the parameter UNIVERSE"),
        ({"columns": [c for c in COX.columns if c.name != "status"]}, "the column 'status'"),
        ({}, "Two UDFs have the function name"),
        ({"rows": Scan(new_scan, unmarked_design)}, "unmarked_design must be marked @design"),
    ],
)
def test_a_faulty_declaration_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        declare(replace(COX, **NEW | changes))


def test_a_second_design_of_a_name_does_not_replace_the_first():
    def cox_design(request):
        raise AssertionError

    with pytest.raises(ValueError, match="Two designs have the name cox_design"):
        designs.design(cox_design)


def test_a_parameter_is_declared_once():
    with pytest.raises(ValueError, match="horizon is declared twice"):
        parameters.parameter("horizon", 1, rules.SHARE, "Another meaning.")


def test_a_column_needs_a_meaning():
    with pytest.raises(ValueError, match="needs a meaning"):
        Column("beta", DOUBLE, "")


def test_a_meaning_belongs_to_its_table():
    assert "CoMI" in ANALYSES["comi_symbols"].meanings["symbol"]
    assert "present symbol" in views()["features"].meanings["symbol"]


@pytest.mark.parametrize(
    ("added", "removed", "message"),
    [
        (Statement(False, "_comi_field", ""), None, "_comi_field is defined twice"),
        (Statement(False, "helper", ""), None, "declares 'helper'"),
        (None, "_comi_rows_of_biomarkers", "defines '_comi_rows_of_biomarkers'"),
    ],
)
def test_sql_and_the_declarations_must_agree(added, removed, message):
    statements = [each for each in [*_statements(), added] if each and each.name != removed]
    with pytest.raises(ValueError, match=message):
        check_names(statements)


def test_a_file_of_sql_is_read_by_duckdb(tmp_path):
    path = tmp_path / "topic.sql"
    path.write_text("-- One; two.\nCREATE MACRO _comi_f(x) AS ';' || x; -- Ends in a comment.\n")
    assert list(read_statements(path)) == [(False, "_comi_f", "(x) AS ';' || x")]
    path.write_text("SET threads = 1;")
    with pytest.raises(ValueError, match="may only have CREATE MACRO and CREATE VIEW"):
        list(read_statements(path))
    path.write_text("CREATE MACRO _comi_f(x) AS x\n\nCREATE MACRO _comi_g(x) AS x;")
    with pytest.raises(duckdb.ParserException):
        list(read_statements(path))


@pytest.mark.parametrize("name", views())
def test_a_view_has_its_declared_columns(con, name):
    relation = con.sql(f"FROM {name}")
    actual = list(zip(relation.columns, map(str, relation.types), strict=True))
    declared = [(each.name, sql_type(each.type)) for each in views()[name].columns]
    has_imported_columns = name in ("samples", "patients")
    assert (actual[: len(declared)] if has_imported_columns else actual) == declared


@pytest.mark.parametrize("name", ANALYSES)
def test_an_analysis_has_its_declared_columns(con, name):
    assert con.sql(call(name)).columns == list(ANALYSES[name].meanings)


def test_the_help_leads_with_the_questions_that_most_studies_ask(con):
    questions = column(con, "SELECT question FROM comi_help")
    leading = questions.index(None)
    assert 15 <= leading <= 30
    assert not any(questions[leading:])
    assert "cox_scan" in column(con, "SELECT name FROM comi_help WHERE topic = 'survival'")


def test_a_summary_of_all_genes_is_not_handed_to_a_call_with_other_arguments(con):
    def horizon_times_genes(horizon):
        ((_, key),) = study_of(con).ask(json.dumps({"cohort_name": "B", "horizon": horizon}))
        design = designs.all_samples_design(find_request(key))
        return over_universe(design, "total", lambda genes: horizon * len(genes), sum)

    assert [horizon_times_genes(horizon) for horizon in (1, 2)] == [800, 1600]
