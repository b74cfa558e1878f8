"""A damaged file is an error that names it, and it harms no other cohort."""

import re
import shutil

import duckdb
import numpy as np
import pytest
from helpers import cli, column, refuses, rows

import comi_sql
from comi_sql.engine.messages import plain_message
from comi_sql.study.snapshot import ASSAY_TABLES
from comi_sql.study.tables import SCHEMAS

READS = {
    "assays": "FROM comi_scores('B')",
    "values": "SELECT count(*) FROM cox_scan('B')",
    "scales": "FROM expression WHERE cohort = 'B' AND gene = 'UP01'",
    "genes": "FROM kaplan_meier('B', 'UP01')",
    "samples": "FROM bimodality('B')",
    "patients": "FROM patients",
    "attributes": "FROM cox_scan('B', ['age'])",
    "survival": "FROM survival_scan",
    "exclusions": "SELECT count(*) FROM exclusions",
    "sources": "FROM sources WHERE cohort = 'B'",
}
OF_A = [
    "FROM biomarkers('A', ['age'], subset := ARRAY(SELECT patient FROM patients WHERE cohort = 'A'))",
    "FROM cox_scan WHERE cohort = 'A'",
    "FROM differential_expression WHERE cohort = 'A'",
    "FROM pathway_enrichment('A')",
    "FROM kaplan_meier('A', 'up01')",
    "FROM expression WHERE cohort = 'A' AND gene = 'UP01'",
    "FROM signature_validation('A', size := 3)",
    "SELECT name FROM comi_help",
]


@pytest.fixture
def copy(study, lab):
    shutil.copytree(study, lab.study)
    return lab.study


def file_of(study, table, cohort="B", assay="expression"):
    folder = f"cohort={cohort}" if cohort else "."
    folder += f"/assay={assay}" * (table in ASSAY_TABLES)
    (path,) = study.glob(f"snapshots/*/{table}/{folder}/*.parquet")
    return path


def flip(path, place, bit=0):
    content = bytearray(path.read_bytes())
    content[place] ^= 1 << bit
    path.write_bytes(content)


HARMS = {
    "is missing": lambda path: path.unlink(),
    r"has [\d,]+ bytes, not": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "has changed": lambda path: flip(path, 20),
}


@pytest.mark.parametrize("table", SCHEMAS)
@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_table_is_named(copy, table, harm):
    path = file_of(copy, table)
    HARMS[harm](path)
    refuses(comi_sql.connect(copy), READS[table], f"damaged: {re.escape(str(path))} {harm}")


@pytest.mark.parametrize(
    ("table", "query"),
    [("mutations", "FROM mutations"), ("values", "FROM mutation_counts('B')")],
)
@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_further_assay_is_named_and_can_be_removed(copy, table, query, harm):
    path = file_of(copy, table, assay="mutation")
    HARMS[harm](path)
    refuses(comi_sql.connect(copy), query, f"damaged: {re.escape(str(path))} {harm}")
    comi_sql.remove_assay(copy, "B", "mutation")
    assert rows(comi_sql.connect(copy), "FROM cox_scan('B')")


def test_a_lost_cohort_harms_no_other_and_can_be_removed(copy, con):
    for table in SCHEMAS:
        file_of(copy, table).unlink()
    harmed = comi_sql.connect(copy)
    for query in OF_A:
        assert rows(harmed, f"FROM ({query}) ORDER BY ALL") == rows(
            con, f"FROM ({query}) ORDER BY ALL"
        )
    comi_sql.remove_cohort(copy, "B")
    assert len(rows(comi_sql.connect(copy), "FROM cohorts")) == 4


def test_no_view_passes_over_a_damaged_cohort(copy):
    file_of(copy, "survival").unlink()
    harmed = comi_sql.connect(copy)
    for name in column(harmed, "SELECT name FROM comi_help WHERE kind = 'view'"):
        if name not in ("gene_sets", "pathway_hierarchy", "comi_help"):
            last = harmed.sql(f"FROM {name}").columns[-1]
            query = f'FROM {name} WHERE "{last}" IS NOT NULL'
            is_by_cohort = name not in ("bimodal_recurrence", "chromosome_bias")
            refuses(harmed, query + " AND cohort = 'B'" * is_by_cohort, "is missing")
    refuses(harmed, "FROM gene_summary('UP01')", "is missing")


def test_a_later_change_does_not_bless_the_damage(copy, lab):
    flip(file_of(copy, "survival"), 20)
    refuses(lab.load("gene a b\n X 1 2"), "FROM cox_scan('B')", "survival/cohort=B.* has changed")
    lab.refuses("has changed", cohort="B", clinical="patient age\n S2-P00001 3")


@pytest.mark.parametrize("table", ["gene_sets", "hierarchy"])
def test_deleted_gene_sets_are_named_and_can_be_added_again(copy, lab, table):
    shutil.rmtree(file_of(copy, table, None).parent)
    con = comi_sql.connect(copy)
    refuses(con, "FROM subsystem_scores('A')", f"{table}/data.parquet is missing.*annotate")
    assert rows(con, "FROM comi_scores('A')")
    panel = lab.write("panel.txt", "UP01\nUP02")
    with pytest.raises(comi_sql.ComiError, match="is missing"):
        comi_sql.annotate(copy, panel)
    comi_sql.annotate(copy, panel, replace=True)
    assert len(rows(comi_sql.connect(copy), "FROM gene_sets")) == 2


@pytest.mark.parametrize("name", ["comi-study.json", "snapshots/*/checksums.json"])
def test_the_list_of_cohorts_and_files_is_checked_too(copy, name):
    (path,) = copy.glob(name)
    path.write_text(path.read_text().replace("NO_NORMALS", "NO_NORMALT"))
    with pytest.raises(comi_sql.ComiError, match="damaged.*checksums.json"):
        comi_sql.connect(copy)


def test_no_flipped_bit_of_the_values_changes_a_result(copy, con):
    path, rng = file_of(copy, "values", "SMALL"), np.random.default_rng(0)
    query, whole = "FROM cox_scan('SMALL', universe := 'all') ORDER BY gene", path.read_bytes()
    right, messages = rows(con, query), []
    for place, bit in rng.integers(0, (len(whole), 8), (40, 2)).tolist():
        flip(path, place, bit)
        try:
            assert rows(comi_sql.connect(copy), query) == right
        except duckdb.Error as error:
            messages.append(plain_message(error))
        path.write_bytes(whole)
    assert len(messages) > 30
    assert all(f"damaged: {path}" in message for message in messages)


def test_the_command_line_names_the_file(copy):
    path = file_of(copy, "values")
    flip(path, path.stat().st_size // 3)
    done = cli("sql", copy, "SELECT sum(value) FROM expression")
    assert done.stderr.startswith(f"Error: The study is damaged: {path} has changed")
