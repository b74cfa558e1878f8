"""The figures of comparisons draw what the SQL gives."""

import numpy as np
import pytest
from helpers import cli, frame, value

from comi_sql import ComiError, plots
from comi_sql.figures.words import probability


def drawn(figure, gid):
    return [artist for ax in figure.axes for artist in ax.get_children() if artist.get_gid() == gid]


def notes(figure):
    return " ".join(drawn(figure, "notes")[0].get_text().split())


def test_a_volcano_colours_the_calls(con):
    figure = plots.volcano(con, "A", adjust_for="age", min_log2_fc=1, labels=5)
    query = """FROM differential_expression('A', adjust_for := 'age')
        WHERE q_value < 0.05 AND abs(log2_fc) >= 1 ORDER BY p_value, gene"""
    calls = frame(con, query)
    raised = calls.filter(calls["log2_fc"] > 0)
    assert drawn(figure, "Raised")[0].get_xydata() == pytest.approx(
        np.column_stack([raised["log2_fc"], -np.log10(raised["p_value"])])
    )
    assert {label.get_text() for label in drawn(figure, "gene")} == set(calls["gene"][:5])
    assert "Voom, adjusted for age" in notes(figure)
    assert [label.get_text() for label in drawn(plots.volcano(con, "A", ["risk01"]), "gene")] == [
        "RISK01"
    ]


def test_a_volcano_without_calls_names_no_gene(con):
    assert drawn(plots.volcano(con, "B", group_by="sex", target="Male", fdr=0), "gene") == []


def test_a_box_plot_has_every_point_and_the_scans_p_and_q(con):
    figure = plots.box(con, "A", "risk01", group_by="stage")
    groups = frame(con, "FROM group_summary('A', 'RISK01', 'stage')")
    for place, group in enumerate(groups.to_dicts(), 1):
        points = drawn(figure, f"group {place}")[0].get_offsets()[:, 1]
        assert (len(points), np.ma.median(points)) == pytest.approx((group["n"], group["median"]))
    scan = frame(con, "FROM group_scan('A', 'stage') WHERE gene = 'RISK01'")
    assert f"p = {probability(scan['p_value'][0])}; q = {probability(scan['q_value'][0])}" in notes(
        figure
    )
    assert "Rank-sum test" in notes(plots.box(con, "A", "age", group_by="sex"))


def test_a_scatter_plot_has_the_tumors_and_their_correlation(con):
    figure = plots.scatter(con, "A", "UP01", "age", color_by="stage")
    points = np.asarray(drawn(figure, "tumor")[0].get_offsets())
    r = value(con, "SELECT r FROM correlation_scan('A', 'age') WHERE gene = 'UP01'")
    assert np.corrcoef(points.T)[0, 1] == pytest.approx(r, abs=1e-5)
    assert f"r = {r:.2f}" in notes(figure)


def test_a_pca_shows_each_state(con):
    figure = plots.pca(con, "B", x=2, y=1)
    scores = frame(
        con, "FROM sample_pca('B', 2) WHERE state = 'normal' ORDER BY component DESC, sample"
    )
    assert np.asarray(drawn(figure, "normal")[0].get_offsets()).T.ravel() == pytest.approx(
        scores["score"].to_numpy()
    )


def test_a_roc_curve_encloses_its_area(con):
    x, y = drawn(plots.roc(con, "A", ["UP01", "RISK01"]), "curve 2")[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(
        value(con, "SELECT auc FROM roc_scan('A') WHERE gene = 'RISK01'")
    )


def test_a_heat_map_keeps_the_normals_apart(con):
    genes = ["UP01", "down01", "age"]
    figure = plots.gene_heatmap(
        con, "B", genes, group_by="sex", tracks=["gene:RISK01"], cluster=False
    )
    blocks = [np.asarray(image.get_array()) for image in drawn(figure, "z")]
    assert [image.axes.get_xlabel().split()[0] for image in drawn(figure, "z")] == [
        "normal",
        "Female",
        "Male",
    ]
    assert np.hstack(blocks).shape == (3, 135)
    assert np.nanstd(np.hstack(blocks), axis=1, ddof=1) == pytest.approx(1)
    assert blocks[0][0].mean() < 0 < blocks[0][1].mean()
    assert len(drawn(figure, "RISK01")) == 3


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda con: plots.gene_heatmap(con, "B", ["sex"]), "'sex' is not a number"),
        (lambda con: plots.gene_heatmap(con, "B", ["UP01"], group_by="age"), "Give it as a track"),
        (lambda con: plots.pca(con, "SMALL", y=20), "only 15 components"),
        (lambda con: plots.bands(con, "A", "UP01", paired=True), "adjusted values"),
        (lambda con: plots.volcano(con, "A", fdr=5), "fdr must be"),
    ],
)
def test_a_figure_that_cannot_be_drawn_says_why(con, draw, message):
    with pytest.raises(ComiError, match=message):
        draw(con)


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("volcano --set group_by=stage --set target=III --set target=IV", "III or IV"),
        ("box --gene UP01 --set paired=true", "paired"),
        ("scatter --gene UP01 --gene age --set method=spearman", "Spearman"),
    ],
)
def test_the_command_draws_them(study, tmp_path, words, text):
    done = cli("plot", study, *words.split(), "--cohort", "A", "-o", tmp_path / "x.svg")
    assert done.returncode == 0, done.stderr
    assert text in (tmp_path / "x.svg").read_text()
