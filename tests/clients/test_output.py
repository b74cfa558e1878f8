"""Results as files, through links and pipes, and in amounts that do not fit in memory."""

import errno
import gzip
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import duckdb
import fastexcel
import openpyxl
import pytest
from helpers import cli, rows

import comi_sql
from comi_sql import ComiError
from comi_sql.clients.output import table, workbook, write_result
from comi_sql.engine.catalog import column_meanings

posix = pytest.mark.skipif(os.name == "nt", reason="Windows has no such files")


@pytest.fixture
def fresh_con(study):
    return comi_sql.connect(study)


@pytest.fixture
def plain():
    return duckdb.connect()


def book(con, query, folder):
    write_result(con, query, None, folder / "r.xlsx")
    return openpyxl.load_workbook(folder / "r.xlsx")


def explained(con, query, folder):
    found = list(book(con, query, folder)["Columns"].values)[1:]
    return [(name, meaning or "", source or "") for name, meaning, source in found]


def test_a_workbook_has_the_rows_their_meanings_and_the_query(study, con, tmp_path):
    query = "SELECT gene, rank, comi FROM comi_scores('A') WHERE rank > 0 ORDER BY rank, gene"
    assert cli("sql", study, query, "--output", tmp_path / "r.xlsx").returncode == 0
    sheets = openpyxl.load_workbook(tmp_path / "r.xlsx")
    assert sheets.sheetnames == ["Results", "Columns", "About"]
    names, *found = sheets["Results"].values
    assert names == ("gene", "rank", "comi")
    assert found == [(g, r, pytest.approx(c, rel=1e-15, abs=0)) for g, r, c in rows(con, query)]
    assert list(sheets["Columns"].values)[1:] == [
        (name, column_meanings("comi_scores")[name], "comi_scores") for name in names
    ]
    assert dict(sheets["About"].values)["query"] == query
    assert [path.name for path in tmp_path.iterdir()] == ["r.xlsx"]


def test_a_workbooks_text_stays_text(plain, tmp_path):
    texts = ["=1+1", "{=A1}", "@x", "SEPT2", "1-Mar", "007", "2310009E13", "TRUE", "#N/A", " é "]
    texts += ["mailto:a", "<r><t>a</t></r>", "a & <b>", "two\nlines"]
    plain.execute('CREATE TABLE t AS SELECT unnest(?) AS "=A1"', [texts])
    cells = [cell for (cell,) in book(plain, "FROM t", tmp_path)["Results"]]
    assert [cell.value for cell in cells] == ["=A1", *texts]
    assert {(c.data_type, c.number_format, c.hyperlink) for c in cells} == {("s", "@", None)}
    second_reader = fastexcel.read_excel(tmp_path / "r.xlsx").load_sheet(0).to_polars()
    assert second_reader["=A1"].to_list() == texts


def test_a_workbooks_values(plain, tmp_path):
    cases = {
        "NULL": None,
        "true": True,
        "1e-300": 1e-300,
        "1.25": 1.25,
        "'nan'::DOUBLE": None,
        "'-inf'::DOUBLE": "-Infinity",
        "1234567890123456789": "1234567890123456789",
        "DATE '2020-02-29'": datetime(2020, 2, 29),
        "DATE '1899-01-01'": "1899-01-01",
        "TIMESTAMP '2020-01-01 02:03:04'": datetime(2020, 1, 1, 2, 3, 4),
        "['a', NULL]": "a, NULL",
        "[0.5::DOUBLE, 2]": "0.5, 2.0",
        "{'a': [1]}": '{"a": [1]}',
        "MAP {DATE '2020-01-01': 1}": '{"2020-01-01": 1}',
    }
    _, found = book(plain, f"SELECT {', '.join(cases)}", tmp_path)["Results"].values
    assert dict(zip(cases, found, strict=True)) == cases


def test_what_a_sheet_cannot_hold_is_an_error_and_not_cut(plain, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "_MOST_ROWS", 3)
    assert book(plain, "FROM range(3)", tmp_path)["Results"].max_row == 4
    before = (tmp_path / "r.xlsx").read_bytes()
    for query, message in (("FROM range(4)", "3 rows"), ("SELECT repeat('x', 32768) t", "'t' has")):
        with pytest.raises(ComiError, match=f"{message}.*Select less"):
            book(duckdb.connect(), query, tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_column_is_explained_by_where_it_came_from(fresh_con, tmp_path):
    query = """
        CREATE TABLE mine AS SELECT gene, 0.5 AS q_value FROM genes WHERE cohort = 'A';
        WITH tested AS (SELECT * RENAME (p_value AS p) FROM survival_scan('A'))
        SELECT t.p, m.q_value, b.status AS kind, -log(t.p) AS p_value, t.p * 2
        FROM mine AS m JOIN tested AS t USING (gene) JOIN (FROM bimodality('A')) AS b USING (gene)
        LIMIT 0"""
    assert [row[1:] for row in explained(fresh_con, query, tmp_path)] == [
        (column_meanings("survival_scan")["p_value"], "survival_scan"),
        ("", "mine"),
        (column_meanings("bimodality")["status"], "bimodality"),
        ("Computed by the query.", ""),
        ("Computed by the query.", ""),
    ]


@pytest.mark.parametrize(
    ("query", "meaning"),
    [
        ("SELECT * REPLACE (1 AS comi) FROM comi_scores", "Computed by the query."),
        ("WITH comi_scores AS (SELECT 1 AS comi) FROM comi_scores", "Computed by the query."),
        ("SELECT comi FROM comi_scores UNION ALL SELECT rank FROM comi_scores", ""),
        ("SELECT comi FROM (SELECT rank FROM comi_scores) AS t(comi)", ""),
        ("FROM comi_scores('A') UNION ALL FROM comi_scores('B')", None),
        ("WITH c AS (SELECT 'A' AS name) FROM comi_scores((SELECT name FROM c))", None),
    ],
)
def test_a_name_alone_does_not_give_a_column_our_meaning(fresh_con, tmp_path, query, meaning):
    found = {name: text for name, text, _ in explained(fresh_con, f"{query} LIMIT 0", tmp_path)}
    assert found["comi"] == (column_meanings("comi_scores")["comi"] if meaning is None else meaning)


@pytest.mark.parametrize(
    "query", ["DESCRIBE cohorts", "PIVOT cohorts ON cohort", "EXPLAIN FROM cohorts"]
)
def test_any_statement_with_rows_makes_a_workbook(fresh_con, tmp_path, query):
    assert book(fresh_con, query, tmp_path)["Results"].max_row > 1


def test_a_pivot_can_be_written(plain, tmp_path):
    write_result(plain, "PIVOT (SELECT 'a' AS x) ON x", None, tmp_path / "r.csv")
    assert (tmp_path / "r.csv").read_text() == "a\n1\n"


@pytest.mark.parametrize("name", ["r.json", "raw", "r.json.gz"])
def test_json_has_no_bare_nan(plain, tmp_path, name):
    query = r"""SELECT 'nan'::DOUBLE AS "NaN", ['inf'::FLOAT, 1] AS l, {'x': '-inf'::DOUBLE} AS s,
        MAP {'inf': 'nan'::DOUBLE} AS m, '[NaN]'::JSON AS j, 'a" NaN \' AS t, '-inf'::DOUBLE AS z"""
    write_result(plain, query, "json", tmp_path / name)
    data = (tmp_path / name).read_bytes()
    text = gzip.decompress(data) if name.endswith(".gz") else data
    assert json.loads(text, parse_constant=pytest.fail) == [
        {
            "NaN": None,
            "l": ["Infinity", 1],
            "s": {"x": "-Infinity"},
            "m": {"inf": None},
            "j": [None],
            "t": 'a" NaN \\',
            "z": "-Infinity",
        }
    ]


@posix
@pytest.mark.parametrize("kind", ["symbolic", "dangling", "hard"])
def test_a_link_is_written_through(plain, tmp_path, kind):
    link, target = tmp_path / "latest.csv", tmp_path / "runs" / "first"
    target.parent.mkdir()
    if kind != "dangling":
        target.write_text("a longer text than the result")
    link.hardlink_to(target) if kind == "hard" else link.symlink_to("runs/first")
    write_result(plain, "SELECT 1 AS x", None, link)
    with pytest.raises(duckdb.Error, match="late"):
        write_result(plain, "SELECT error('late')", None, link)
    assert target.read_text() == "x\n1\n"
    assert link.samefile(target)
    assert link.is_symlink() == (kind != "hard")


@posix
def test_a_private_file_stays_private(plain, tmp_path):
    (tmp_path / "r.csv").touch(0o600)
    write_result(plain, "SELECT 1", None, tmp_path / "r.csv")
    assert (tmp_path / "r.csv").stat().st_mode & 0o777 == 0o600


@posix
@pytest.mark.parametrize(
    ("form", "start"), [("csv", b"x\n1\n"), ("parquet", b"PAR1"), ("xlsx", b"PK")]
)
def test_a_named_pipe_is_written_through(plain, tmp_path, form, start):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write_result, plain, "SELECT 1 AS x", form, pipe)
        assert pipe.read_bytes().startswith(start)
        writing.result()
    assert pipe.is_fifo()


@posix
def test_an_open_file_of_the_shell_is_added_to(study, tmp_path):
    command = '"$0" -m comi_sql sql "$1" "SELECT 1 AS x" --format csv --output'
    script = (
        f"{{ echo before; {command} /dev/stdout; echo after; }} > log; {command} /dev/fd/3 3>> log"
    )
    subprocess.run(["sh", "-c", script, sys.executable, study], cwd=tmp_path, check=True)
    assert (tmp_path / "log").read_text() == "before\nx\n1\nafter\nx\n1\n"


def test_an_endless_table_ends_quietly_when_its_reader_does(study):
    query = "SELECT range AS n, repeat('x', 99) AS t FROM range(1000000000000)"
    command = [sys.executable, "-m", "comi_sql", "sql", study, query]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            lines = [process.stdout.readline().split() for _ in range(400_000)]
            process.stdout.close()
            assert (process.wait(120), process.stderr.read()) == (0, b"")
        finally:
            process.kill()
    assert [int(number) for number, _ in lines[2:]] == list(range(399_998))


def test_a_streamed_table_loses_nothing_of_later_and_wider_cells(plain, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "_CHARACTERS_MEASURED", 10)
    query = "SELECT range AS n, if(n = 12000, NULL, n / 8) AS x, if(n = 12000, 'a' || chr(10), 'b') AS t FROM range(12001)"
    write_result(plain, query, None, tmp_path / "t.txt")
    lines = (tmp_path / "t.txt").read_text().splitlines()
    assert lines[:4] == [
        "   n        x  t",
        "----  -------  -",
        "   0        0  b",
        "   1    0.125  b",
    ]
    assert lines[-2:] == ["11999  1499.88  b", "12000     NULL  a\\n"]
    assert len(lines) == 12003


def test_an_empty_table_has_its_heading_and_a_late_error_is_an_error(study):
    assert cli("sql", study, "SELECT 1 AS n, 2 AS n WHERE false").stdout == "n  n\n-  -\n"
    late = "SELECT if(range < 900000, repeat('x', 99), error('late')) FROM range(1000000)"
    done = cli("sql", study, late)
    assert (done.returncode, done.stderr) == (1, "Error: late\n")


def test_a_workbook_on_a_full_disk_is_one_error_and_leaves_nothing(plain, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("xlsxwriter.packager.Packager._create_package", fail)
    with pytest.raises(ComiError, match="r.xlsx could not be written.*No space"):
        book(plain, "SELECT 1", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_the_next_file_takes_away_the_draft_of_a_killed_process_and_no_other(plain, tmp_path):
    script = (
        "import sys, pathlib; from comi_sql.files import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path / "a.csv"], **pipes) as writer:
        writer.stdout.readline()
        book(plain, "SELECT 1", tmp_path)
        assert len(list(tmp_path.iterdir())) == 2
        writer.kill()
    book(plain, "SELECT 1", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["r.xlsx"]
