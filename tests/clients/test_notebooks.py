"""The example notebooks. test_same_rows.py compares their join with every other client's."""

import duckdb
import nbformat
import notebooks
import pytest
from helpers import rows

import comi_sql
from comi_sql.sqltext import literal

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("run", [notebooks.jupysql, notebooks.marimo])
def test_a_notebook_runs_and_its_frames_are_whole(study, con, run):
    frames = run(study)
    assert frames["in_pandas"] == frames["in_polars"]
    gene, use_log, *_ = frames["in_polars"][0]
    query = (
        "SELECT stratum, months, survival"
        " FROM kaplan_meier('A', ?, split := 'mode', use_log := ?, horizon := 24) ORDER BY 1, 2"
    )
    assert len(frames["curves"]) > 10  # JupySQL displays ten rows.
    assert frames["curves"] == rows(con, query, gene, use_log)


def test_the_jupyter_notebook_stores_no_output():
    notebook = nbformat.read(notebooks.JUPYTER, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


def test_a_cursor_joins_an_attached_database_to_the_study(study, tmp_path):
    """JupySQL runs each cell on a cursor of its own."""
    with duckdb.connect(tmp_path / "own.duckdb") as setup:
        setup.execute("CREATE TABLE panel AS SELECT 'BIMODAL01' AS gene")
    con = comi_sql.connect(study)
    con.execute(f"ATTACH {literal(str(tmp_path / 'own.duckdb'))} AS own")
    query = "SELECT gene FROM comi_scores('B') JOIN own.panel USING (gene)"
    assert rows(con.cursor(), query) == [("BIMODAL01",)]
