"""The study folder: atomic changes, concurrent use, and names that stay data."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from helpers import Lab, cli, column, matrix_frame, rows, value

import comi_sql
from comi_sql import ComiError

OLD, NEW = "gene a b\n G 10 50", "gene a b c\n G 70 80 90"
STATE = 'SELECT cohort, samples, "values" FROM cohorts JOIN gene_vectors USING (cohort) ORDER BY 1'


def snapshots(lab):
    return list((lab.study / "snapshots").iterdir())


def test_cohorts_come_and_go(lab):
    lab.load(OLD, "A")
    assert rows(lab.load(NEW, "B"), STATE) == [("A", 2, [10, 50]), ("B", 3, [70, 80, 90])]
    comi_sql.remove_cohort(lab.study, "A")
    assert rows(comi_sql.connect(lab.study), STATE) == [("B", 3, [70, 80, 90])]
    with pytest.raises(ComiError, match="no cohort 'A'. The cohorts are: 'B'"):
        comi_sql.remove_cohort(lab.study, "A")
    comi_sql.remove_cohort(lab.study, "B")
    assert rows(comi_sql.connect(lab.study), "FROM comi_scores") == []


def test_a_cohort_is_overwritten_only_with_replace(lab):
    lab.load(OLD)
    before = lab.files()
    lab.refuses("already has a cohort 'C'.*--replace", NEW, replace=False)
    lab.refuses("already has a cohort 'C'", NEW, cohort="c")
    lab.refuses("not a number", "gene a\n G high")
    assert lab.files() == before
    assert rows(lab.load(NEW), STATE) == [("C", 3, [70, 80, 90])]


def test_a_failed_first_import_leaves_nothing(lab):
    lab.refuses("not a number", "gene a\n G high")
    assert not lab.study.exists()


def test_a_folder_that_is_not_a_study_is_left_alone(lab):
    lab.write("study/snapshots/0123456789abcdef/thesis.txt", "mine")
    before = lab.files()
    lab.refuses("holds other files", OLD)
    for act in (comi_sql.connect, lambda study: comi_sql.remove_cohort(study, "C")):
        with pytest.raises(ComiError, match="is not a study"):
            act(lab.study)
    assert lab.files() == before


def test_a_connection_keeps_its_state_until_it_registers_again(lab):
    con = lab.load(OLD)
    assert cli("remove", lab.study, "C").returncode == 0
    lab.load(NEW, "D")
    assert rows(con, STATE) == [("C", 2, [10, 50])]
    comi_sql.register(con, lab.study)
    assert rows(con, STATE) == [("D", 3, [70, 80, 90])]


def test_snapshots_that_no_one_reads_are_deleted(lab):
    for _ in range(3):
        comi_sql.import_cohort(lab.study, "C", lab.write("e.tsv", OLD), unit="tpm", replace=True)
    assert len(snapshots(lab)) == 1


def test_a_study_can_be_moved_and_is_read_without_being_written_to(lab):
    lab.load(OLD)
    moved = Lab(lab.folder / "elsewhere")
    shutil.copytree(lab.study, moved.study)
    shutil.rmtree(lab.study)
    before = moved.files()
    assert rows(comi_sql.connect(moved.study), STATE) == [("C", 2, [10, 50])]
    assert moved.files() == before


def test_other_tools_read_the_parquet(lab):
    lab.load(OLD, "A/1")
    (snapshot,) = snapshots(lab)
    values, scales = (
        pl.read_parquet(snapshot / table, hive_partitioning=True) for table in ("values", "scales")
    )
    assert values.select("cohort", "assay", "gene").rows() == [("A/1", "expression", "G")]
    measured = np.frombuffer(values["packed"][0], "<f4")
    assert (measured * scales["scale_factor"].to_numpy()).tolist() == [10, 50]


@pytest.mark.parametrize("state", [{"format": 5, "anything": "else"}, [], "cut off"])
def test_a_newer_or_damaged_study_is_refused_and_untouched(lab, state):
    lab.load(OLD)
    (lab.study / "comi-study.json").write_text(json.dumps(state))
    before, message = lab.files(), "format 5.*Upgrade" if isinstance(state, dict) else "damaged"
    with pytest.raises(ComiError, match=message):
        comi_sql.connect(lab.study)
    lab.refuses(message, NEW)
    assert lab.files() == before


@pytest.mark.parametrize(
    "name",
    [
        "001",
        "NULL",
        "*",
        "..",
        "a/../b",
        'it\'s "x"',
        "a b%20c",
        "é?[1]",
        "a\\b",
        "cohort=Z",
        "{x}",
    ],
)
def test_names_stay_data(lab, name):
    lab.load(OLD, "other")
    samples = pl.DataFrame({"sample": [name, "z"], f"{name} column": [f"{name}!", "x"]})
    con = lab.load(matrix_frame({name: [1, 99]}, [name, "z"]), name, samples=samples)
    query = "SELECT cohort, gene, sample, value FROM expression WHERE cohort = ? AND sample <> 'z'"
    assert rows(con, query, name) == [(name, name, name, 1)]
    query = "SELECT gene FROM comi_scores(?, group_by := ?, control := ?, target := 'x')"
    assert value(con, query, name, f"{name} column", f"{name}!") == name
    assert {path.name for path in lab.folder.iterdir()} == {"study", "expression.tsv"}
    comi_sql.remove_cohort(lab.study, name)
    assert column(comi_sql.connect(lab.study), "SELECT cohort FROM cohorts") == ["other"]


@pytest.mark.parametrize("name", ["", " ", "a\nb", "x" * 300])
def test_impossible_cohort_names_are_refused(lab, name):
    lab.refuses("name", OLD, cohort=name)


@pytest.mark.parametrize(
    "folder", ["st[1]", "st*", "st?", "cohort=Z", "it's é", "st{1,2}", "st%31", "s\\t1"]
)
def test_paths_stay_paths(tmp_path, folder):
    Lab(tmp_path / "st1").load(NEW)
    assert rows(Lab(tmp_path / folder).load(OLD), STATE) == [("C", 2, [10, 50])]


def test_imports_at_once_all_land(lab):
    path = lab.write("e.tsv", OLD)

    def load(name):
        return cli("import", lab.study, "--cohort", name, "--expression", path, "--unit", "tpm")

    with ThreadPoolExecutor() as pool:
        assert [done.returncode for done in pool.map(load, "ABC")] == [0, 0, 0]
    assert column(comi_sql.connect(lab.study), "SELECT cohort FROM cohorts") == ["A", "B", "C"]
