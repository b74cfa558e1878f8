"""A figure comes from its declaration alone, and fetches all its rows before it draws."""

import shlex
from dataclasses import replace
from unittest import mock
from xml.etree import ElementTree

import matplotlib
import pytest
from helpers import frame
from polars.testing import assert_frame_equal
from test_plots import EXAMPLES
from typer.testing import CliRunner

from comi_sql import ComiError, plots
from comi_sql.catalog import RowsFigure, StandardFigure
from comi_sql.clients.cli import app
from comi_sql.engine.catalog import public_analyses
from comi_sql.figures import query
from comi_sql.figures.pages.analysis import panel_of
from comi_sql.figures.plots.declared import analyses_with_figures, standard_kind
from comi_sql.figures.plots.kinds import Subjects, figure_kinds
from comi_sql.figures.plots.style import FONT_SIZE


@pytest.fixture
def drawn():
    """The rows of each call of the RowsFigure that two analyses have during the test."""
    calls = []

    def draw(ax, rows):
        assert matplotlib.rcParams["font.size"] == FONT_SIZE
        calls.append(rows)
        ax.plot(rows["r"])

    analyses = public_analyses()
    changed = {
        name: replace(analyses[name], figure=RowsFigure(draw))
        for name in ("cis_scan", "correlation_points")
    }
    with mock.patch.dict(analyses, changed):
        yield calls


@pytest.fixture
def plot(con, tmp_path):
    """Runs comi-sql plot with these words, and gives the texts of the figure."""

    def run(words):
        path = tmp_path / "figure.svg"
        with mock.patch("comi_sql.figures.plots.command.connect", return_value=con):
            command = ["plot", "STUDY", *shlex.split(words), "-o", str(path)]
            CliRunner().invoke(app, command, catch_exceptions=False)
        return [item.text for item in ElementTree.parse(path).findall(".//{*}text")]

    return run


@pytest.fixture
def queries():
    """The text of each query that a figure runs."""
    with mock.patch.object(query, "_run", wraps=query._run) as run:
        yield lambda: [call.args[1] for call in run.call_args_list]


def test_every_standard_figure_that_an_analysis_names_exists():
    figures = [analysis.figure for analysis in analyses_with_figures().values()]
    assert all(standard_kind(each) for each in figures if isinstance(each, StandardFigure))
    with pytest.raises(ValueError, match="not 'pie'"):
        standard_kind(StandardFigure("pie"))


def test_every_kind_is_a_public_function():
    names = {kind.replace("-", "_") for kind in figure_kinds()}
    assert names == set(plots.__all__) - {"panels", "save"}


@pytest.mark.parametrize("kind", figure_kinds())
def test_a_figure_runs_no_query_twice_and_draws_without_a_connection(con, kind, queries):
    with con.cursor() as cursor, query.logging_queries():
        draw = figure_kinds()[kind].prepare(cursor, *EXAMPLES[kind])
    calls = [text for text in queries() if "?" not in text]
    assert len(set(calls)) == len(calls)
    assert draw().axes


@pytest.mark.parametrize(
    ("analysis", "kind", "words"),
    [
        ("cox-scan", "forest", "--cohort A --set horizon=60 --set rows=3"),
        ("correlation-points", "scatter", "--cohort A --gene UP01 --gene age"),
        ("cox-model", "forest-model", "--cohort A --gene RISK01 --gene UP01"),
        ("bimodal-survival", "kaplan-meier-grid --set split=mode", "--cohort A --set each=1"),
    ],
)
def test_an_analysis_is_drawn_by_its_standard_figure(plot, analysis, kind, words):
    assert plot(f"{analysis} {words}") == plot(f"{kind} {words}")


def test_the_command_gives_a_rows_figure_every_argument(con, plot, drawn):
    texts = plot(
        "correlation-points --cohort A --gene UP01 --gene age --set method=spearman "
        "--set adjust_for=stage,RISK01 --subset 'SELECT patient FROM patients WHERE age > 50'"
    )
    expected = frame(
        con,
        "FROM correlation_points('A', 'UP01', 'age', method := 'spearman', adjust_for := "
        "['stage', 'RISK01'], subset := ARRAY(SELECT patient FROM patients WHERE age > 50))",
    )
    assert_frame_equal(drawn[0], expected, check_row_order=False)
    assert "Correlation points in A (subset)" in texts


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("cis-scan --cohort A", "needs assay. Give it with --set assay=VALUE"),
        ("cis-scan --set assay=copy_number", "needs cohort_name. Give it with --cohort"),
        ("cis-scan --cohort A --gene UP01", "cis-scan takes no --gene"),
        ("correlation-points --cohort A --gene UP01", "needs gene_name. Give it with --gene"),
        ("cis-scan --cohort A --set assay=copy_number --set metod=x", "no option 'metod'"),
        ("cox-model --cohort A", "needs gene_name. Give it with --gene"),
        ("cis-skan", "The kinds are: .*'cis-scan'"),
    ],
)
def test_a_missing_or_wrong_argument_is_named(plot, drawn, words, message):
    with pytest.raises(ComiError, match=message):
        plot(words)


def test_the_explorer_gives_a_rows_figure_every_argument_and_shows_its_command(con, plot, drawn):
    arguments = {"cohort_name": "A", "assay": "copy_number", "method": "pearson"}
    panel = panel_of(con, public_analyses()["cis_scan"], arguments | {"only": "sex=male"})
    (picture,) = panel.pictures
    plot(shlex.join(shlex.split(picture.command)[3:-2]))
    for rows in (*drawn, frame(con, picture.sql)):
        assert_frame_equal(rows, panel.tables[0].rows, check_row_order=False)
    assert len(drawn) == 2
    assert "method := 'pearson'" in picture.sql


@pytest.mark.parametrize("name", ["cox_scan", "bimodal_genes"])
def test_the_sql_under_a_figure_is_a_query_that_it_ran(con, queries, name):
    panel = panel_of(con, public_analyses()[name], {"cohort_name": "A", "only": "sex=male"})
    assert panel.pictures[0].sql in queries()


def test_a_value_with_no_plain_literal_is_bound(con):
    variables = frame(con, "SELECT sample, random() AS noise FROM samples WHERE cohort = 'A'")
    fetched = figure_kinds()["box"].fetch(con, Subjects(["A"], ["noise"]), {"variables": variables})
    assert fetched.calls["group_summary"] == "FROM group_summary('A', 'noise', variables := ?)"
