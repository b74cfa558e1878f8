"""The stock DuckDB shell, driven as a user drives it."""

import json
import os
import pty
import select
import shutil
import subprocess
import sys
import sysconfig
import termios
import time
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest
from helpers import cli, rows

import comi_sql
from comi_sql.clients.shell import launch, loadable
from comi_sql.sqltext import literal

pytestmark = pytest.mark.slow

PROJECT = Path(__file__).parents[2]
SHELL = [sys.executable, "-m", "comi_sql", "shell"]

# Python imports this as it starts, so the shell takes these for declared UDFs.
EXTRA_UDFS = """
import sys, time
import pyarrow as pa
from comi_sql.udfs.core.declare import DECLARED, Udf

def slow(x):
    print("running", file=sys.stderr)
    time.sleep(0.05)
    return x

number = pa.int64()
leaf = pa.struct({"b": pa.bool_(), "i": pa.int32(), "n": number, "f": pa.float32(), "d": pa.float64(), "t": pa.string()})
nested = pa.struct({"leaves": pa.list_(leaf), "grid": pa.list_(pa.list_(number))})
functions = {
    "is_missing": lambda x: x.is_null().cast(number),
    "slow": slow,
    "raises": lambda x: 1 / 0,
    "exits": lambda x: sys.exit(3),
    "wrong_type": lambda x: x.cast(pa.string()),
    "wrong_length": lambda x: x[1:],
}
extra = (
    Udf("same", {"x": nested}, nested, lambda x: x),
    Udf("python_prefix", {"x": number}, pa.string(), lambda x: pa.repeat(sys.prefix, len(x))),
    *(Udf(name, {"x": number}, number, function) for name, function in functions.items()),
)
DECLARED.update({udf.run: udf for udf in extra})
"""


@pytest.fixture
def extra_udfs(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(EXTRA_UDFS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))


def shell(study, *arguments, **options):
    return cli("shell", study, "-no-init", "-no-agent", *arguments, timeout=600, **options)


def as_json(query):
    """Both clients print through DuckDB's own JSON, which keeps every digit and all nesting."""
    return f"SELECT to_json(q)::VARCHAR FROM ({query}) AS q"


def answers(study, *queries):
    """Each query's rows, from one shell."""
    script = "".join(f"{as_json(query)};\n.print ---\n" for query in queries)
    done = shell(study, "-bail", "-list", "-noheader", input=script)
    assert done.returncode == 0, done.stderr
    return [list(map(json.loads, part.splitlines())) for part in done.stdout.split("---\n")[:-1]]


def from_python(con, query):
    return [json.loads(text) for (text,) in rows(con, as_json(query))]


def test_a_join_of_two_analyses_gives_the_rows_that_python_gives(study, con):
    query = """
        FROM comi_scores('A') JOIN bimodal_survival('A', horizon := 24) USING (cohort, gene)
        ORDER BY gene, use_log
    """
    expected = from_python(con, query)
    assert len(expected) > 5
    assert expected != from_python(con, query.replace(", horizon := 24", ""))
    assert answers(study, query) == [expected]


def test_the_shell_has_every_function_macro_and_view(study):
    query = """
        SELECT function_name AS name, parameter_types, return_type FROM duckdb_functions()
        WHERE starts_with(function_name, '_comi_') OR NOT internal
        UNION ALL SELECT view_name, NULL, NULL FROM duckdb_views() WHERE NOT internal
        ORDER BY ALL
    """
    (found,) = answers(study, query)
    found = [row for row in found if row["name"] not in ("comi_study", "_comi_discard_script")]
    assert found == from_python(comi_sql.connect(study), query)


def test_nulls_lists_structs_and_empty_input_are_as_in_python(study, con):
    queries = [
        "SELECT logrank([1, 2, NULL, 4, 5], [1, 1, 1, NULL, 0], ['a', 'é', 'a', 'é', NULL])",
        "SELECT logrank(NULL, NULL, NULL), comi(NULL, NULL, 1.0)",
        "SELECT logrank([], [], []), discretize([], [], 1.0)",
        "SELECT discretize([10.8, NULL, 5.9], [false, true, true], 1.04)",
        "SELECT logrank_test(months, event, patient) FROM survival WHERE months < 0",
        "SELECT logrank([months], [event], [patient]) FROM survival WHERE months < 0",
        "SELECT cohort, km_curve(months, event) FROM survival WHERE endpoint = 'OS' GROUP BY ALL ORDER BY 1",
    ]
    assert answers(study, *queries) == [from_python(con, query) for query in queries]


@pytest.mark.usefixtures("extra_udfs")
def test_every_type_comes_back_whole_over_many_batches(study):
    leaf = "{b: n % 2 = 0, i: n::INTEGER, n: n << 33, f: (n / 4)::FLOAT, d: nullif(n % 3, 0) / 7, t: repeat('é', n % 20)}"
    made = f"""
        SELECT n, CASE WHEN n % 7 > 0 THEN {{
            leaves: CASE WHEN n % 5 > 0 THEN [{leaf}, NULL, {leaf}][1:n % 4] END,
            grid: [range(n % 6), NULL, [n, NULL]]
        }} END AS x FROM range(9000) AS t(n)
    """
    sent, returned, missing = answers(
        study,
        f"SELECT x FROM ({made}) WHERE n % 11 > 0 ORDER BY n DESC",
        f"SELECT same(x) AS x FROM ({made}) WHERE n % 11 > 0 ORDER BY n DESC",
        "SELECT is_missing(NULL) AS constant, list(is_missing(x) ORDER BY x) AS each FROM (VALUES (1), (NULL)) AS t(x)",
    )
    assert len(sent) > 8000
    assert returned == sent
    assert missing == [{"constant": 1, "each": [0, 1]}]


@pytest.mark.usefixtures("extra_udfs")
def test_a_python_error_is_an_sql_error_and_the_shell_goes_on(study):
    errors = {
        "logrank([1], [1, 1], ['a'])": "The lists must have the same length",
        "raises(n)": "raises failed: ZeroDivisionError",
        "exits(n)": "exits failed: SystemExit",
        "wrong_type(n)": "wrong_type failed: TypeError",
        "wrong_length(n)": "wrong_length failed: TypeError",
    }
    script = "".join(f"CREATE TABLE t AS SELECT {call} FROM range(9) AS r(n);\n" for call in errors)
    done = shell(study, "-csv", "-noheader", input=script + "SELECT is_missing(NULL);\n")
    assert (done.returncode, done.stdout) == (1, "1\n")
    assert "Traceback" not in done.stderr
    for message in errors.values():
        assert f"Invalid Input Error: {message}" in done.stderr


@contextmanager
def terminal(study):
    """A shell on a terminal of its own, and a function that types and waits for some output."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 200))
    on_terminal = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", on_terminal, *SHELL, study, "-no-init", "-dark-mode", "-csv"]
    process = subprocess.Popen(command, stdin=theirs, env=os.environ | {"TERM": "dumb"})
    os.close(theirs)

    def send(keys, until):
        os.write(ours, keys.encode())
        seen, deadline = b"", time.monotonic() + 120
        while until.encode() not in seen:
            assert time.monotonic() < deadline, seen[-500:]
            if select.select([ours], [], [], 1)[0]:
                seen += os.read(ours, 4096)

    try:
        yield process, send
    finally:
        process.kill()
        process.wait()
        os.close(ours)


@pytest.mark.usefixtures("extra_udfs")
def test_ctrl_c_stops_the_query_and_keeps_the_shell(study):
    with terminal(study) as (process, send):
        send("", until=" D ")
        for _ in range(3):
            send("SELECT max(slow(n)) FROM range(1e12::BIGINT) AS t(n);\n", until="running")
            send("\x03", until=" D ")
            send("SELECT is_missing(NULL) + 4710 AS x;\n", until="4711")
        send(".exit 7\n", until="")
        assert process.wait(60) == 7


def test_arguments_go_to_the_shell_and_its_exit_code_comes_back(study, tmp_path):
    (tmp_path / "q.sql").write_text("SELECT cohort, tumors FROM cohorts WHERE cohort = 'B';")
    assert shell(study, "-csv", "-f", tmp_path / "q.sql").stdout == "cohort,tumors\nB,120\n"
    done = shell(
        study, "-csv", "-c", "-- a = b\nSELECT 1 AS x", "-c", "SELECT gene FROM comi_scores('Z')"
    )
    assert (done.returncode, done.stdout.removesuffix("gene\n")) == (1, "x\n1\n")
    assert "'Z'" in done.stderr


def test_other_unsigned_extensions_need_the_users_own_flag(study):
    query = ("-csv", "-noheader", "-c", "SELECT current_setting('allow_unsigned_extensions')")
    assert shell(study, *query).stdout == "false\n"
    assert shell(study, "-unsigned", *query).stdout == "true\n"


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_odd_paths_stay_data(study, tmp_path, locale):
    odd = tmp_path / "it's \"my\" é $(x) [1]'));\n.exit 9\n--"
    shutil.copytree(study, odd / "study")
    environment = os.environ | {"XDG_CACHE_HOME": str(odd), "TMPDIR": str(odd), "LC_ALL": locale}
    query = "SELECT count(*) FROM gene_vectors WHERE cohort = 'A'"
    done = shell(odd / "study", "-csv", "-noheader", "-c", query, env=environment)
    assert (done.returncode, done.stdout, done.stderr) == (0, "1000\n", "")
    assert not list(odd.glob("comi-sql-*")), "the shell left its script behind"


@pytest.mark.usefixtures("extra_udfs")
@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_the_shell_runs_the_python_environment_that_started_it(study, tmp_path, locale):
    prefix = tmp_path / "José's environment"
    prefix.symlink_to(sys.prefix)
    python = prefix / Path(sys.executable).relative_to(sys.prefix)
    command = [python, *SHELL[1:], study, "-list", "-noheader", "-c", "SELECT python_prefix(1)"]
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "LC_ALL": locale}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.stdout == f"{prefix}\n", done.stderr


def test_the_shell_keeps_its_snapshot_until_the_study_is_loaded_again(study, tmp_path):
    copy = shutil.copytree(study, tmp_path / "study")
    count = "SELECT count(*) FROM gene_vectors WHERE cohort = 'B';\n"
    command = [*SHELL, copy, "-no-init", "-csv", "-noheader"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        print(".print ready", file=process.stdin, flush=True)
        assert process.stdout.readline() == "ready\n"
        comi_sql.remove_cohort(copy, "B")
        reload = f"PRAGMA import_database(comi_study({literal(str(copy))}));\n"
        assert process.communicate(count + reload + count, timeout=120)[0] == "800\n0\n"


def test_a_database_file_keeps_its_tables_and_gets_none_of_ours(study, tmp_path):
    file = tmp_path / "own.duckdb"
    with duckdb.connect(file) as database:
        database.execute("CREATE TABLE samples AS SELECT 'mine' AS note")
    script = "CREATE TABLE kept AS FROM comi_scores('A'); FROM samples"
    done = shell(study, file, "-csv", "-noheader", "-c", script)
    assert done.stdout == "mine\n"
    assert "Your own 'samples' stay" in done.stderr
    assert list(tmp_path.iterdir()) == [file], "the database was not closed"
    with duckdb.connect(file) as database:
        assert rows(database, "SHOW TABLES") == [("kept",), ("samples",)]
        assert rows(database, "FROM duckdb_functions() WHERE NOT internal") == []
        assert rows(database, "SELECT count(*) FROM kept") == [(1000,)]


def test_a_shell_that_the_user_started_loads_the_printed_setup(study, tmp_path):
    setup = cli("shell", study.name, "--print-setup", cwd=study.parent).stdout
    (tmp_path / "setup.sql").write_text(setup)
    script = """
        PRAGMA import_database(comi_study('nowhere'));
        SELECT count(*) FROM comi_scores('A');
.open
.read setup.sql
        SET GLOBAL arrow_lossless_conversion = true;
        SELECT count(comi) > 0 FROM comi_scores('B');
        PRAGMA import_database(comi_study(NULL));
        SELECT count(*), logrank([1, 2], [1, 1], [0, 1]).n FROM cohorts;
    """
    command = [launch.stock_shell(), "-unsigned", "-init", "setup.sql", "-csv", "-noheader"]
    environment = {key: value for key, value in os.environ.items() if key != "VIRTUAL_ENV"}
    options = {"cwd": tmp_path, "env": environment | {"PATH": ""}, "timeout": 600}
    done = subprocess.run(command, input=script, capture_output=True, text=True, **options)
    assert done.stdout == "1000\ntrue\n0,2\n", done.stderr
    assert "nowhere is not a study" in done.stderr


def test_only_the_extensions_own_scripts_can_be_discarded(study, tmp_path):
    done = shell(study, "-c", f"SELECT _comi_discard_script({literal(str(tmp_path))})")
    assert done.returncode == 0
    assert tmp_path.exists()


def test_a_wrong_study_is_refused_before_the_shell_starts(tmp_path):
    done = shell(tmp_path, "-c", "SELECT 1")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"Error: {tmp_path} is not a study.")


def test_a_python_that_is_gone_is_an_sql_error(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone"))
    load = f"LOAD {literal(str(loadable.extension_file()))}"
    command = [launch.stock_shell(), "-unsigned", "-no-init", "-c", load]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "Its Python is gone" in done.stderr


def test_libpython_is_found_in_a_python_that_was_moved_after_its_build(tmp_path, monkeypatch):
    built = {"LDVERSION": "3.13", "LIBDIR": str(tmp_path / "install/lib")}
    monkeypatch.setattr(sysconfig, "get_config_var", built.get)
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    with pytest.raises(comi_sql.ComiError, match="needs Python's shared library, libpython3.13"):
        loadable.libpython()
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libpython3.13.so.1.0").touch()
    assert loadable.libpython() == tmp_path / "lib/libpython3.13.so.1.0"


@pytest.mark.parametrize("has_compiler", [True, False])
def test_the_package_installs_with_or_without_a_compiler(study, tmp_path, has_compiler):
    source, installed = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(
        PROJECT,
        source,
        symlinks=True,
        ignore=shutil.ignore_patterns(".*", "*.so", "build", "*.egg-info"),
    )
    environment = os.environ | ({} if has_compiler else {"CC": str(tmp_path / "no-compiler")})
    build = ["uv", "build", "--quiet", "--python", sys.executable, source]
    subprocess.run(build, env=environment, check=True)  # The wheel is built from the sdist.
    shutil.unpack_archive(*source.glob("dist/*.whl"), installed, "zip")

    environment = os.environ | {"PYTHONPATH": str(installed), "XDG_CACHE_HOME": str(tmp_path)}
    done = shell(
        study, "-csv", "-c", "SELECT count(*) AS n FROM cohorts", cwd=installed, env=environment
    )
    if has_compiler:
        assert done.stdout == "n\n5\n", done.stderr
    else:
        assert done.returncode == 1
        assert "there was no C compiler" in done.stderr
