import csv
import io
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from helpers import cli, rows

import comi_sql

pytestmark = pytest.mark.slow


def test_the_version_is_the_changelogs_latest():
    changes = (Path(__file__).parents[2] / "CHANGELOG.md").read_text(encoding="utf-8")
    latest = re.search(r"^## (\d.*)", changes, re.MULTILINE)[1]
    assert cli("--version").stdout.startswith(f"comi-sql {latest}, on DuckDB 2.")


def test_import_then_sql_then_remove(lab):
    done = cli(
        *("import", lab.study, "--cohort", "X", "--unit", "rsem", "--state", "edge=normal"),
        *("--expression", lab.write("e.tsv", "gene a b c d e\n G 3 3 7 31 50")),
        *("--samples", lab.write("s.tsv", "sample state\n a edge\n b normal\n c tumor\n d tumor")),
        *("--clinical", lab.write("c.tsv", "patient OS_MONTHS OS_STATUS\n c 4 1\n d NA 0")),
    )
    for line in (
        "2 tumor, 2 normal",
        "OS: 1 patient, 1 event",
        "1 sample: not in the sample table",
    ):
        assert line in done.stdout
    assert "Reading e.tsv" in done.stderr
    done = cli("sql", lab.study, "SELECT gene, log2_fc FROM comi_scores('X')")
    assert done.stdout == "gene  log2_fc\n----  -------\nG           2\n"
    assert cli("remove", lab.study, "X").stdout == "Removed cohort X.\n"


def test_formats(study, tmp_path):
    query = "CREATE TABLE t AS SELECT 'a,\"b' AS x, 0.1::DOUBLE + 0.2 AS y, NULL::INT AS z;"
    query += "FROM t; -- end"
    expected = [{"x": 'a,"b', "y": 0.1 + 0.2, "z": None}]
    assert json.loads(cli("sql", study, query, "--format", "json").stdout) == expected
    for name, read in (("it's.csv", pl.read_csv), ("r.parquet", pl.read_parquet)):
        assert cli("sql", study, query, "--output", tmp_path / name).stdout == ""
        assert read(tmp_path / name).to_dicts() == expected


def test_csv_keeps_formulas_as_text(study):
    cells = ["=1+1", "@SUM(A1)", "+A1", "-2+3", "-", "-2.5", "HER2+"]
    query = f'SELECT unnest({cells}) AS "=x", -1 AS n'
    table = list(csv.reader(io.StringIO(cli("sql", study, query, "--format", "csv").stdout)))
    assert [row[0] for row in table] == ["'=x", *(f"'{cell}" for cell in cells[:4]), *cells[4:]]
    assert table[1][1] == "-1"


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("FROM comi_scores('Z')", "There is no cohort 'Z'."),
        ("SELECT logrank([1], [2], [1])", "An event must be 0 or 1"),
        ("FROM comi_scores('NO_NORMALS')", "Cohort 'NO_NORMALS' has no sample"),
        ("FROM cox_scan('A', horizon := [1])", "horizon must be above 0 months"),
        ("FROM cox_scan('A', adjust := [])", "cox_scan has no parameter 'adjust'."),
    ],
)
def test_a_failed_query_gives_one_line_and_keeps_the_output_file(study, tmp_path, query, message):
    output = tmp_path / "kept.csv"
    output.write_text("earlier")
    done = cli("sql", study, query, "--output", output)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith(f"Error: {message}")
    assert "Traceback" not in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_ctrl_c_inside_a_udf_ends_quietly(study):
    script = """import comi_sql.clients.cli, comi_sql.udfs.core.declare
def interrupted(*batch): raise KeyboardInterrupt
comi_sql.udfs.core.declare.Udf.run = interrupted
comi_sql.clients.cli.main()"""
    command = [sys.executable, "-c", script, "sql", study, "FROM comi_scores('A')"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "")


def test_a_missing_file_or_study_gives_one_line(tmp_path):
    done = cli(
        "import", tmp_path / "s", "--cohort", "X", "--unit", "tpm", "--expression", "nope.tsv"
    )
    assert (done.returncode, done.stderr) == (1, "Error: There is no file nope.tsv.\n")
    assert "is not a study" in cli("sql", tmp_path / "s", "SELECT 1").stderr


def test_the_demo_replaces_an_earlier_one_and_its_next_commands_work(demo_study, demo, tmp_path):
    shutil.copytree(demo_study, tmp_path / "demo-study")
    first = cli("demo", cwd=tmp_path)
    assert first.returncode == 0, first.stderr
    assert "SIMULATED" in first.stdout
    assert rows(comi_sql.connect(tmp_path / "demo-study"), "FROM cohorts ORDER BY ALL") == rows(
        demo, "FROM cohorts ORDER BY ALL"
    )
    report = re.search(r"report, with figures, is in (\S+)\. ", first.stdout)[1]
    assert "SIMULATED" in (tmp_path / report).read_text(encoding="utf-8")
    commands = first.stdout.split("Try next:\n")[1].splitlines()
    assert len(commands) >= 3
    for command in commands:
        done = cli(*shlex.split(command)[3:], cwd=tmp_path)
        assert (done.returncode, bool(done.stdout)) == (0, True)


def test_the_demo_does_not_enter_a_real_study(study):
    assert "Give the demo another folder" in cli("demo", study).stderr


def test_kernels_say_that_they_compile_and_are_then_cached(study, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    first, second = (cli("sql", study, "SELECT discretize([1, 2], [0, 1], 1)") for _ in range(2))
    assert first.stderr.count("Compiling kernels") == 1
    assert (second.stderr, second.stdout) == ("", first.stdout)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"duckdb", "numpy", "polars", "numba", "scipy", "sklearn", "matplotlib"}),
        (["sql", "STUDY", "FROM expression LIMIT 1"], {"numba", "scipy", "sklearn", "pandas"}),
        (["sql", "STUDY", "FROM comi_scores('B') LIMIT 1"], {"sklearn", "pandas", "polars"}),
    ],
)
def test_heavy_libraries_load_only_when_needed(study, arguments, unwanted):
    arguments = [str(study) if word == "STUDY" else word for word in arguments]
    command = [sys.executable, "-X", "importtime", "-m", "comi_sql", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "typer" in loaded
    assert loaded & unwanted == set()
