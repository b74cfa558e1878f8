"""One query, with a parameter changed, gives the same rows in every client, to the last bit."""

import json

import notebooks
import pytest
from helpers import cli, rows
from serving import JOIN, jdbc, psql, serving

pytestmark = pytest.mark.slow

QUERY = JOIN.format("'A'", 24, "'A'")


@pytest.fixture(scope="module")
def server(study):
    with serving(study) as endpoint:
        yield endpoint


def typed(cells):
    gene, use_log, *numbers, sizes = cells
    return gene, use_log, *map(json.loads, numbers), json.loads(f"[{sizes[1:-1]}]")


def from_shell(study, server):
    done = cli("shell", study, "-no-init", "-no-agent", "-json", "-c", QUERY)
    assert done.returncode == 0, done.stderr
    yield [tuple(row.values()) for row in json.loads(done.stdout)]


def from_jupysql(study, server):
    yield notebooks.jupysql(study)["in_polars"]


def from_marimo(study, server):
    yield notebooks.marimo(study)["in_polars"]


def from_psql(study, server):
    yield list(map(typed, psql(server, QUERY)))


def from_psycopg(study, server):
    query = JOIN.format("%s", "%s", "%s")
    with server.connect(autocommit=False) as client:
        for binary, prepare in ((False, False), (True, False), (False, True), (True, True)):
            yield client.execute(query, ["A", 24, "A"], binary=binary, prepare=prepare).fetchall()


def from_jdbc(study, server):
    printed = jdbc(server, JOIN.format("?", "?", "?"), "A", "24")
    assert printed["columns"] == [["6"]]
    for number in range(7):
        yield list(map(typed, printed[f"run{number}"]))


@pytest.mark.parametrize(
    "answers", [from_shell, from_jupysql, from_marimo, from_psql, from_psycopg, from_jdbc]
)
def test_a_client_gives_pythons_rows(study, con, server, answers):
    expected = rows(con, QUERY)
    assert len(expected) > 10
    assert expected != rows(con, JOIN.format("'A'", "NULL", "'A'"))
    for found in answers(study, server):
        assert found == expected
