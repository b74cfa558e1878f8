import io
import runpy
from itertools import combinations
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from helpers import cli, column, frame, matrix_frame, rows, value
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.stats import gaussian_kde

import comi_sql
from comi_sql import ComiError, plots
from comi_sql.figures.plots import command, palette
from comi_sql.figures.plots.kinds import figure_kinds
from comi_sql.figures.words import decimal, probability, stated
from comi_sql.simulate import simulate_cohort

POOLED = """WITH s AS (FROM gene_summary('RISK01', ['age']))
    (SELECT cohort AS name, cox_p_value AS p_value, cox_q_across_cohorts AS q_value,
        sd_hazard_ratio AS hazard_ratio, sd_hr_lower AS hr_lower, sd_hr_upper AS hr_upper FROM s ORDER BY cohort)
    UNION ALL SELECT DISTINCT 'Pooled', pooled_p_value, NULL, pooled_hazard_ratio, pooled_hr_lower, pooled_hr_upper FROM s"""
SIDES = {1: "Low", 2: "High"}


def everything(figure, gid):
    return figure.findobj(lambda artist: artist.get_gid() == gid)


def only(figure, gid):
    (artist,) = everything(figure, gid)
    return artist


def texts(figure, gid):
    return [text.get_text() for text in everything(figure, gid)]


def notes(figure):
    return " ".join(" ".join(texts(figure, "notes")).split())


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def layout_faults(figure):
    """The labels that leave the figure or cover another."""
    boxes, draw = [], Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            boxes.append((text.get_text(), Text.get_window_extent(text, renderer).padded(-1)))

    figure.canvas.draw()
    with mock.patch.object(Text, "draw", record):
        figure.canvas.draw()
    assert len(boxes) > 5
    inside = figure.bbox.contains
    faults = [name for name, box in boxes if not (inside(*box.min) and inside(*box.max))]
    return faults + [(a, b) for (a, p), (b, q) in combinations(boxes, 2) if p.overlaps(q)]


def svg_texts(figure, folder):
    plots.save(figure, folder / "figure.svg")
    return [item.text for item in ElementTree.parse(folder / "figure.svg").findall(".//{*}text")]


RANKING = "SELECT gene, moderated_t AS score FROM differential_expression('A')"
EXAMPLES = {
    "density": ("A", "SWITCH1"),
    "bands": ("A", "UP01"),
    "fold-change": ("A",),
    "kaplan-meier": ("A", "RISK01"),
    "cluster-survival": ("A",),
    "heatmap": ("A",),
    "precision": ("A", "cancer-related"),
    "odds": ("A", "tissue-specific"),
    "odds-cohorts": ({"A": "tissue-specific", "B": "cancer-related"},),
    "subsystems": ("A",),
    "forest": ("A",),
    "forest-cohorts": ("RISK01",),
    "forest-model": ("A", "RISK01"),
    "recurrence": (),
    "bimodal-counts": (),
    "density-grid": (["A", "B"], ["SWITCH1", "UP01"]),
    "kaplan-meier-grid": ("A",),
    "volcano": ("A",),
    "box": ("A", "UP01"),
    "scatter": ("A", "UP01", "age"),
    "pca": ("A",),
    "roc": ("A", ["UP01", "RISK01"]),
    "gene-heatmap": ("A", ["UP01", "DOWN01", "RISK01"]),
    "replication": ("A", ["B", "NO_NORMALS"]),
    "risk-groups": ("A",),
    "time-roc": ("A", "RISK01"),
    "lasso-path": ("A",),
    "oncoprint": ("A",),
    "alterations": ("A", "BIMODAL01"),
    "gsea": ("A", "cancer-related", RANKING),
    "set-dots": ("A", ["UP01", "UP02", "UP03", "DOWN01"]),
}


@pytest.mark.parametrize("kind", figure_kinds())
def test_no_label_is_clipped_or_covered(con, kind):
    assert layout_faults(getattr(plots, kind.replace("-", "_"))(con, *EXAMPLES[kind])) == []


@pytest.mark.parametrize(("cohort", "gene"), [("GBM", "EGFR"), ("BRCA", "ESR1")])
def test_nor_in_real_cohorts(real, cohort, gene):
    for figure in (
        plots.density(real, cohort, gene),
        plots.bands(real, cohort, gene),
        plots.kaplan_meier(real, cohort, gene, split="mode"),
        plots.fold_change(real, cohort),
        plots.heatmap(real, cohort),
        plots.forest(real, cohort),
    ):
        assert layout_faults(figure) == []


def test_a_density_is_the_sqls_with_its_peaks_threshold_and_modes(con):
    before, _ = plots.density(con, "A", "SWITCH1", threshold_down=0.15).axes
    curve = frame(con, "FROM density('A', 'SWITCH1', use_log := 'log2p1') ORDER BY x")
    assert_array_equal(only(before, "density").get_xydata(), curve["x", "height"])
    assert_array_equal(only(before, "peaks").get_xydata(), curve.filter("is_peak")["x", "height"])
    assert only(before, "floor").get_ydata() == [0.15, 0.15]
    pseudocount = value(con, "SELECT pseudocount FROM cohorts WHERE cohort = 'A'")
    assert (pseudocount, before.get_xlabel()) == (1, "Expression, log₂(normalised count + 1)")
    for mode, colour in ((1, palette.LOW), (2, palette.HIGH)):
        expected = column(
            con,
            "SELECT log2_value FROM expression JOIN strata('A') USING (cohort, gene, sample)"
            " WHERE gene = 'SWITCH1' AND use_log = 'log2p1' AND mode = ? ORDER BY sample",
            mode,
        )
        dots = only(before, f"{SIDES[mode]} mode")
        assert_array_equal(dots.get_offsets()[:, 0], expected)
        assert to_hex(dots.get_facecolor()[0]) == colour.lower()


def test_after_stratification_the_density_is_of_the_kept_tumors(con):
    ((gene, aside, sizes),) = rows(
        con,
        "SELECT gene, n_set_aside, mode_sizes FROM bimodal_genes('A', use_log := 'none')"
        " ORDER BY n_set_aside DESC, gene LIMIT 1",
    )
    before, after = plots.density(con, "A", gene, scale="none").axes
    assert len(only(before, "Set aside").get_offsets()) == aside > 10
    assert everything(after, "Set aside") == []
    kept = np.concatenate(
        [only(after, f"{SIDES[mode]} mode").get_offsets()[:, 0] for mode in (1, 2)]
    )
    assert len(kept) == sum(sizes)
    sd, iqr = kept.std(ddof=1), np.subtract(*np.percentile(np.asarray(kept), [75, 25]))
    x, height = only(after, "density").get_data()
    exact = gaussian_kde(kept, 0.9 * min(sd, iqr / 1.34) * len(kept) ** -0.2 / sd)(x)
    # The SQL bins the values, as R does.
    assert_allclose(height, (exact - exact.min()) / np.ptp(exact), atol=0.002)


def test_the_dots_are_the_tumors_under_the_curve(con):
    subset = column(con, "SELECT patient FROM patients WHERE cohort = 'A' AND age > 55")
    figure = plots.density(con, "A", "UP01", use_log="log10", min_expression=9000, subset=subset)
    expected = column(
        con,
        "SELECT value FROM expression WHERE cohort = 'A' AND gene = 'UP01'"
        " AND state = 'tumor' AND value >= 9000 AND patient IN ? ORDER BY sample",
        subset,
    )
    assert 50 < len(expected) < len(subset)
    assert_array_equal(only(figure, "Tumors").get_offsets()[:, 0], pl.Series(expected).log10())
    assert notes(figure).startswith(f"{len(expected)} tumors Not bimodal on the log10 scale")
    assert figure.axes[0].get_title("left") == "UP01 in A (subset)"


@pytest.mark.parametrize(
    ("gene", "options"),
    [
        ("UP01", {}),
        ("DOWN01", {"sigma": 0.4}),
        ("MALE1", {"group_by": "Sex", "control": "female", "target": "MALE"}),
    ],
)
def test_every_dot_lies_in_the_band_of_its_symbol(con, gene, options):
    figure = plots.bands(con, "A", gene, **options)
    named = "".join(f", {name} := {setting!r}" for name, setting in options.items())
    samples = frame(
        con,
        f"SELECT log2_value, symbol FROM comi_symbols('A'{named})"
        " JOIN expression USING (cohort, gene, sample) WHERE gene = ? ORDER BY log2_value",
        gene,
    )
    control, target = (only(figure, side).get_offsets()[:, 1] for side in ("control", "target"))
    dots = np.sort(np.r_[control, target])
    cuts = [only(figure, f"band {symbol}").get_y() for symbol in range(1, 7)]
    assert_array_equal(dots, samples["log2_value"])
    assert_array_equal(np.searchsorted(cuts, dots), samples["symbol"])
    ((comi, rank, *sizes),) = rows(
        con,
        f"SELECT comi, rank, n_control, n_target FROM comi_scores('A'{named}) WHERE gene = ?",
        gene,
    )
    assert [len(control), len(target)] == sizes
    assert f"CoMI {comi:.2f}, rank {rank};" in notes(figure)


def test_tumors_keep_their_colour_when_the_comparison_is_turned(con):
    figure = plots.bands(con, "A", "UP01", control="tumor", target="normal")
    assert to_hex(only(figure, "control").get_facecolor()[0]) == palette.HIGH.lower()


def test_fold_change_has_every_gene_and_names_the_top(con):
    figure = plots.fold_change(con, "A", labels=7)
    scores = frame(
        con, "SELECT log2_fc, comi, gene FROM comi_scores('A') WHERE rank > 0 ORDER BY rank"
    )
    dots = {name: only(figure, name).get_xydata() for name in ("Under 0.6", "Lowered", "Raised")}
    assert sorted(map(tuple, np.vstack(list(dots.values())))) == sorted(scores[:, :2].rows())
    assert dots["Lowered"][:, 0].max() < 0 < dots["Raised"][:, 0].min()
    named = {(*label.xy, label.get_text()) for label in everything(figure, "gene")}
    assert named == set(scores.head(7).rows())


@pytest.mark.parametrize(
    ("gene", "split", "scan"),
    [
        ("RISK01", "median", "survival_scan('A', horizon := 60)"),
        ("RISK01", "quartile", "survival_scan('A', 'quartile', horizon := 60)"),
        ("RISK01", "best", "survival_scan('A', 'best', horizon := 60)"),
        ("SWITCH1", "mode", "bimodal_survival('A', horizon := 60)"),
    ],
)
def test_survival_curves_and_tests_are_the_sqls(con, gene, split, scan):
    figure = plots.kaplan_meier(con, "A", gene, split=split, horizon=60)
    steps = frame(
        con, "FROM kaplan_meier('A', ?, ?, 'log2p1', horizon := 60) ORDER BY months", gene, split
    )
    assert steps["stratum"].n_unique() == 2
    for (stratum,), curve in steps.group_by("stratum"):
        name = stratum.capitalize()
        assert_array_equal(only(figure, name).get_xydata()[1:], curve["months", "survival"])
        marks = curve.filter(pl.col("censored") > 0)["months", "survival"]
        assert_array_equal(only(figure, f"{name} censored").get_xydata(), marks)
        corners = set(map(tuple, only(figure, f"{name} interval").get_paths()[0].vertices))
        for bound in ("lower", "upper"):
            assert set(curve[:-1]["months", bound].rows()) <= corners
            assert set(zip(curve["months"][1:], curve[bound][:-1], strict=True)) <= corners

    tests = frame(con, f"FROM {scan} WHERE p_value IS NOT NULL")
    test = tests.filter(gene=gene, **({"use_log": "log2p1"} if split == "mode" else {})).to_dicts()[
        0
    ]
    numbers = f"p = {probability(test['p_value'])}, q = {probability(test['q_value'])}"
    assert f"Log-rank {numbers} ({len(tests):,} tests)" in notes(figure)


def test_the_numbers_at_risk_count_the_patients_still_followed(con):
    figure = plots.kaplan_meier(con, "A", "SWITCH1", split="mode")
    for mode in (1, 2):
        months = np.array(
            column(
                con,
                "SELECT months FROM strata('A') JOIN survival USING (cohort, patient)"
                " WHERE gene = 'SWITCH1' AND use_log = 'log2p1' AND mode = ?",
                mode,
            )
        )
        drawn = [(n.xy[0], int(n.get_text())) for n in everything(figure, f"{SIDES[mode]} at risk")]
        assert drawn == [(tick, (months >= tick).sum()) for tick in figure.axes[0].get_xticks()]
        assert len(drawn) > 3


def test_an_adjusted_or_missing_test_is_named_as_such(con):
    figure = plots.kaplan_meier(con, "A", "SWITCH1", split="mode", adjust_for=["age"])
    p = value(
        con,
        "SELECT p_value FROM bimodal_survival('A', adjust_for := ['age'])"
        " WHERE gene = 'SWITCH1' AND use_log = 'log2p1'",
    )
    assert notes(figure).startswith(f"Cox {stated('p', p)}")
    assert "The test is adjusted for age, and the curves are not" in notes(figure)
    silent = value(con, "SELECT min(gene) FROM survival_scan('A') WHERE status = 'not_expressed'")
    p = value(
        con, "SELECT p_value FROM survival_scan('A', universe := 'all') WHERE gene = ?", silent
    )
    assert notes(plots.kaplan_meier(con, "A", silent.lower())).startswith(
        f"Log-rank {stated('p', p)}; no q"
    )
    assert "not among the ranked genes" in notes(plots.bands(con, "A", silent))
    assert len(only(plots.forest(con, "A", [silent]), "ratios").get_offsets()) == 1


def test_cluster_curves_lead_with_the_test_of_all_and_correct_the_best_pair(con):
    figure = plots.cluster_survival(con, "A", clusters=3, horizon=None)
    call = "('A', clusters := 3, horizon := NULL)"
    for (cluster,), curve in frame(con, f"FROM cluster_curves{call} ORDER BY months").group_by(
        "cluster"
    ):
        line = only(figure, f"Cluster {cluster}")
        assert_array_equal(line.get_xydata()[1:], curve["months", "survival"])
        assert line.get_color() == palette.category(cluster)
    overall, best, *_ = rows(
        con,
        f"SELECT comparison, p_adjusted FROM cluster_survival{call}"
        " ORDER BY comparison <> 'all', p_value",
    )
    assert notes(figure) == (
        f"Log-rank {stated('p', overall[1])} across all clusters"
        f" Best pair, {best[0]}: Holm's {stated('p', best[1])}"
    )


def test_the_heat_map_has_the_clustered_values_their_tree_and_their_tracks(con):
    figure = plots.heatmap(con, "B", size=12, linkage="average", tracks=["sex"])
    leaves = frame(
        con,
        "FROM signature_clusters('B', size := 12, linkage := 'average')"
        " JOIN patients USING (cohort, patient) ORDER BY leaf_order",
    )
    image = only(figure, "z")
    cells = rows(con, "SELECT (gene, sample), z FROM signature_values('B', size := 12)")
    z = [[dict(cells)[g, s] for s in leaves["sample"]] for g in row_names(image.axes)]
    assert_array_equal(image.get_array(), z)
    assert np.shape(z) == (12, 120)

    # scipy's own drawing of the tree, whose leaves stand at 5, 15, 25 and so on.
    by_name = np.argsort(leaves["sample"].to_numpy())
    tree = hierarchy.dendrogram(
        hierarchy.linkage(np.transpose(z)[by_name], "average"), no_plot=True
    )
    links = np.stack([(np.array(tree["icoord"]) - 5) / 10, tree["dcoord"]], axis=2)
    drawn = only(figure, "tree").get_segments()
    assert_allclose(drawn, links[np.argsort(links[:, 1, 1])], atol=1e-9)

    clusters = [to_hex(colour) for colour in only(figure, "cluster").get_array()[0].data]
    assert clusters == [palette.category(cluster).lower() for cluster in leaves["cluster"]]
    (legend,) = figure.findobj(matplotlib.legend.Legend)
    key = {
        to_hex(patch.get_facecolor()): text.get_text()
        for patch, text in zip(legend.get_patches(), legend.get_texts(), strict=True)
    }
    sexes = [key[to_hex(colour)] for colour in only(figure, "sex").get_array()[0].data]
    assert sexes == leaves["sex"].to_list()


def test_precision_is_the_mean_over_the_cohorts(con):
    figure = plots.precision(con, ["A", "B"], "cancer-related", cutoffs=[20, 100])
    expected = rows(
        con,
        "SELECT k, avg(precision) FROM ranking_precision(all_cohorts(), 'cancer-related', [20, 100])"
        " WHERE cohort IN ('A', 'B') AND method = 'sam' GROUP BY k ORDER BY k",
    )
    assert_allclose(only(figure, "SAM").get_xydata(), expected, rtol=1e-14)


def test_odds_ratios_are_of_comi_over_the_rival(con):
    expected = frame(
        con,
        "SELECT k, odds_ratio FROM specificity_odds('A', 'tissue-specific')"
        " WHERE method = 'comi' AND rival = 't_test' ORDER BY k",
    )
    assert expected["odds_ratio"].n_unique() > 2
    by_rival = only(plots.odds(con, "A", "tissue-specific"), "Moderated t")
    by_cohort = plots.odds_cohorts(con, {"A": "tissue-specific"}).axes[0].lines[0]
    assert_array_equal(by_rival.get_xydata(), expected)
    assert_array_equal(by_cohort.get_xydata(), expected)


def test_each_meta_z_stands_in_its_own_row(con):
    figure = plots.subsystems(con, "A", rows=4, top=100)
    scores = frame(con, "FROM subsystem_scores('A', top := 100) WHERE level = 'subsystem'")
    names = row_names(figure.axes[0])
    assert sorted(names) == ["Growth A", "Growth B", "Tissue function A", "Tissue function B"]
    for method, label in (("comi", "CoMI"), ("fold_change", "Fold change")):
        drawn = {names[round(y)]: x for x, y in only(figure, label).get_xydata()}
        expected = dict(scores.filter(method=method)["name", "meta_z"].rows())
        assert drawn == {name: expected[name] for name in names}


@pytest.mark.parametrize(
    ("draw", "arguments", "query"),
    [
        (plots.forest, ["A"], "SELECT gene AS name, * FROM cox_scan('A', ['age']) ORDER BY p_value LIMIT 15"),
        (plots.forest, ["A", ["UP01", "RISK01"]], "SELECT gene AS name, * FROM cox_scan('A', ['age']) WHERE gene IN ('UP01', 'RISK01') ORDER BY gene DESC"),
        (plots.forest_model, ["A", "RISK01"], "SELECT term AS name, * FROM cox_model('A', 'RISK01', ['age'])"),
        (plots.forest_cohorts, ["RISK01"], POOLED),
    ],
)  # fmt: skip
def test_forests_draw_and_print_the_sqls_ratios(con, draw, arguments, query):
    figure, expected = draw(con, *arguments, adjust_for=["age"]), frame(con, query)
    assert row_names(figure.axes[0]) == expected["name"].to_list()
    fitted = expected.with_row_index().drop_nulls("hazard_ratio")
    assert_array_equal(only(figure, "ratios").get_offsets(), fitted["hazard_ratio", "index"])
    ends = np.array(only(figure, "intervals").get_segments())[:, :, 0]
    assert_array_equal(ends, fitted["hr_lower", "hr_upper"])
    printed = texts(figure, "Hazard ratio (95% CI)")
    for row in fitted.to_dicts():
        text = f"{row['hazard_ratio']:.2f} ({row['hr_lower']:.2f} to {row['hr_upper']:.2f})"
        assert printed[row["index"]] == text
    for letter in ("p", "q") if "q_value" in expected else ("p",):
        tests = expected[f"{letter}_value"]
        assert texts(figure, letter) == ["" if p is None else probability(p) for p in tests]
    assert "adjusted for age" in notes(figure)


def test_recurrence_marks_the_cohorts_of_each_gene(con):
    (ax,) = plots.recurrence(con, rows=200).axes
    cohorts, genes = [label.get_text() for label in ax.get_xticklabels()], row_names(ax)
    drawn = {(genes[int(y)], cohorts[int(x)]) for x, y in only(ax, "Bimodal").get_xydata()}
    assert drawn == set(
        rows(con, "SELECT gene, unnest(cohorts) FROM bimodal_recurrence WHERE recurrent")
    )


def test_bimodal_counts_are_the_sqls(con):
    (ax,) = plots.bimodal_counts(con).axes
    drawn = zip(row_names(ax), *(bars.datavalues for bars in ax.containers), strict=True)
    assert list(drawn) == rows(
        con,
        "SELECT cohort, bimodal, coalesce(prognostic_p05, 0), coalesce(prognostic_q05, 0)"
        " FROM bimodal_counts ORDER BY bimodal DESC, cohort",
    )
    assert sum("no survival data" in text.get_text() for text in ax.texts) == 1


def test_a_grid_takes_each_cohorts_best_genes(con):
    figure = plots.kaplan_meier_grid(con, ["A", "B"], each=1)
    assert [ax.get_title("left") for ax in figure.axes] == column(
        con,
        "SELECT arg_min(gene, p_value) || ' in ' || cohort FROM survival_scan"
        " WHERE cohort IN ('A', 'B') GROUP BY cohort ORDER BY cohort",
    )


def test_a_panel_goes_into_the_users_axes_and_changes_no_setting(con):
    figure, before = Figure(), dict(matplotlib.rcParams)
    left, right = figure.subfigures(1, 2)[0].subplots(1, 2)
    assert plots.density(con, "A", "SWITCH1", ax=left) is figure
    assert plots.kaplan_meier(con, "A", "SWITCH1", ax=right) is figure
    assert (only(figure, "density").axes, only(figure, "High").axes) == (left, right)
    assert dict(matplotlib.rcParams) == before


def test_the_readmes_picture_can_be_drawn(demo):
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs/demo_figure.py"))
    assert layout_faults(script["draw"](demo)) == []


def test_values_imported_as_log2_are_drawn_as_they_came(lab):
    logs, samples = np.linspace(-9, 3, 61), [f"S{number:02}" for number in range(61)]
    clinical = pl.DataFrame({"patient": samples, "OS_MONTHS": range(61), "OS_STATUS": 1})
    con = lab.load(matrix_frame({"G": logs.tolist()}, samples), unit="log2", clinical=clinical)
    figure = plots.density(con, "C", "G")
    assert_allclose(only(figure, "Tumors").get_offsets()[:, 0], logs, atol=1e-6)
    assert figure.axes[0].get_xlabel() == "Expression, log₂ as imported"
    figure = plots.kaplan_meier(con, "C", "G")
    assert "Split at the median: -3.00 (log₂)" in notes(figure)
    # The first patient died at time zero, and was at risk until then.
    assert_allclose(only(figure, "Low").get_xydata()[[0, -31]], [(0, 1), (0, 30 / 31)])
    assert texts(figure, "Low at risk")[0] == "31"


def test_names_stay_text(tmp_path):
    names = {"SWITCH1": "$x$", "UP01": r"$\frac{$", "UP02": "<script>", "RISK01": "=1+1'"}
    simulated, cohort = simulate_cohort(80, 10, 1, 200), "_$c$'"
    comi_sql.import_cohort(
        tmp_path / "study",
        cohort,
        simulated.expression.with_columns(pl.col("gene").replace(names)),
        unit="counts",
        samples=simulated.samples,
        clinical=simulated.clinical.with_columns(
            pl.col("sex").replace({"Male": "$m$", "Female": "_f"})
        ),
    )
    con, genes = comi_sql.connect(tmp_path / "study"), list(names.values())
    for draw in (plots.density, plots.bands, plots.kaplan_meier):
        assert f"$x$ in {cohort}" in svg_texts(draw(con, cohort, "$x$"), tmp_path)
    assert {*genes, "$m$", "_f"} <= {*svg_texts(plots.heatmap(con, cohort, genes=genes), tmp_path)}
    assert cohort in svg_texts(plots.bimodal_counts(con), tmp_path)
    # The user's own savefig runs outside our settings.
    figure, file = plots.forest(con, cohort, genes), io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    assert set(genes) <= set(ElementTree.fromstring(file.getvalue()).itertext())


@pytest.mark.parametrize(
    ("draw", "arguments", "options", "message"),
    [
        (plots.density, ["Z", "UP01"], {}, "no cohort 'Z'. The cohorts are: 'A'"),
        (plots.bands, ["A", "up01x"], {}, "no gene 'up01x'. The nearest are: 'UP01'"),
        (plots.bands, ["NO_NORMALS", "UP01"], {}, "no sample whose state is 'normal'"),
        (plots.density, ["SMALL", "UP01"], {}, "has 12 tumors to screen"),
        (plots.density, ["A", "UP01"], {"stage": "after"}, "its status is unimodal"),
        (plots.density, ["A", "UP01"], {"scale": "log10"}, "scale must be one of"),
        (plots.density, ["A", "UP01"], {"subset": []}, "subset is empty"),
        (plots.kaplan_meier, ["NO_SURVIVAL", "UP01"], {}, "has no survival data"),
        (plots.kaplan_meier, ["A", "UP01"], {"split": "mode"}, "not a confirmed bimodal gene"),
        (plots.kaplan_meier, ["A", "UP01"], {"split": "mean"}, "split must be"),
        (plots.kaplan_meier, ["A", "UP01"], {"paired": True}, "no option 'paired'"),
        (plots.kaplan_meier, ["A", "UP01"], {"horizon": "soon"}, "'soon'"),
        (plots.heatmap, ["A"], {"tracks": ["grade"]}, "no column 'grade'"),
        (plots.precision, ["A", "cancer"], {}, "no gene set 'cancer'"),
        (plots.odds, ["A", "cancer-related"], {"method": "magic"}, "methods must be one of"),
        (plots.subsystems, ["A"], {"level": "organ"}, "level must be one of"),
        (plots.forest, ["A", []], {}, "genes is empty"),
        (plots.forest, ["A"], {"rows": 0}, "rows must be a whole number"),
        (plots.recurrence, [], {"min_cohorts": 9}, "No gene is bimodal in 9 cohorts"),
    ],
)
def test_bad_input_is_one_clear_error(con, draw, arguments, options, message):
    with pytest.raises(ComiError, match=message):
        draw(con, *arguments, **options)


def test_rounding_never_moves_a_p_across_a_threshold():
    shown = [probability(p) for p in (0.04996, 0.05004, 0.009999, 0.5, 1.0, 3.14e-12, 0.0)]
    assert shown == ["0.04996", "0.050", "0.009999", "0.50", "1.0", "3.1 × 10⁻¹²", "< 10⁻³⁰⁰"]
    assert [decimal(x) for x in (1234.567, 0.00042, 0.0)] == ["1,234.57", "0.00042", "0.00"]


@pytest.mark.parametrize(
    ("form", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")]
)
def test_each_format_is_written_the_same_every_time(con, tmp_path, form, start):
    for name in "ab":
        plots.save(plots.density(con, "B", "UP01"), tmp_path / f"{name}.{form}")
    first, second = (path.read_bytes() for path in tmp_path.iterdir())
    assert first.startswith(start)
    assert first == second


def test_a_failed_save_keeps_the_earlier_file(tmp_path):
    path, figure = tmp_path / "figure.png", Figure()
    path.write_text("earlier")
    with (
        mock.patch.object(figure, "savefig", side_effect=OSError("full")),
        pytest.raises(OSError, match="full"),
    ):
        plots.save(figure, path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "earlier")]


def test_the_command_passes_settings_and_a_subset_to_the_sql(study, con, tmp_path):
    subset = "SELECT patient FROM patients WHERE sex = 'Male'"
    done = cli(
        *("plot", study, "forest", "--cohort", "A", "--gene", "RISK01", "--gene", "UP01"),
        *("--set", "adjust_for=age,stage", "--set", "horizon=60", "--subset", f"{subset};"),
        *("-o", tmp_path / "forest.svg"),
    )
    assert done.returncode == 0, done.stderr
    q = value(
        con,
        f"SELECT q_value FROM cox_scan('A', ['age', 'stage'], horizon := 60, subset := ARRAY({subset}))"
        " WHERE gene = 'RISK01'",
    )
    shown = set(ElementTree.parse(tmp_path / "forest.svg").getroot().itertext())
    assert {"Overall survival to 60 months in A (subset)", "UP01", probability(q)} <= shown


def test_the_help_names_every_kind():
    assert set(figure_kinds()) <= set(cli("plot", "--help").stdout.replace(",", " ").split())


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        ("pie", {}, "The kinds are: 'alterations', 'bands'"),
        ("density", {"cohorts": ["A"]}, "density needs --gene"),
        ("bands", {"cohorts": ["A", "B"], "genes": ["UP01"]}, "takes one --cohort"),
        ("fold-change", {"cohorts": ["A"], "genes": ["UP01"]}, "takes no --gene"),
        ("odds-cohorts", {"cohorts": ["A", "B"], "gene_sets": ["x"]}, "with a --gene-set"),
        ("recurrence", {"settings": ["rows"]}, "as in horizon=12"),
        ("recurrence", {"settings": ["gene=UP01"]}, "Give gene with --gene"),
        ("recurrence", {"subset": "FROM patients"}, "one column of patients"),
        ("recurrence", {"output": "figure.jpg"}, "must end in .png, .svg or .pdf"),
        ("recurrence", {"output": "nowhere/figure.png"}, "no folder"),
    ],
)
def test_a_wrong_command_says_what_mends_it(study, tmp_path, kind, given, message):
    flags = {"cohorts": [], "genes": [], "gene_sets": [], "settings": [], "subset": None} | given
    output = tmp_path / flags.pop("output", "figure.png")
    with pytest.raises(ComiError, match=message):
        command.write_plot(study, kind, output, dpi=100, **flags)
    assert list(tmp_path.iterdir()) == []


def test_a_density_is_of_its_own_cohort_where_cohorts_share_ids(lab):
    cohort = simulate_cohort(120, 0, 1, 200)
    for name in ("X", "Y"):
        con = lab.load(cohort.expression, name, samples=cohort.samples)
    chosen = column(con, "SELECT 'X/' || patient FROM patients WHERE cohort = 'X' LIMIT 90")
    figure = plots.density(con, "X", "SWITCH1", subset=chosen)
    assert "90 tumors" in notes(figure)
    assert len(figure.axes) == 2


def test_curves_by_stage_have_the_summarys_numbers_and_the_datas_spelling(con):
    figure, groups = (
        plots.kaplan_meier(con, "A", "stage"),
        frame(con, "FROM survival_summary('A', 'stage')"),
    )
    labels = [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    for label, row in zip(labels, groups.to_dicts(), strict=True):
        assert label.startswith(f"Stage {row['stratum']} ({row['events']} events)")
        assert f"Median {row['median_months']:.1f} months" in label
        assert (
            label.endswith("Reference")
            or f"HR {row['hazard_ratio']:.2f} ({row['hr_lower']:.2f}" in label
        )
    assert stated("p", groups["p_value"][0]) in notes(figure)
    assert layout_faults(figure) == []


def test_a_signatures_figures_have_its_validations_numbers(con):
    options = {"method": "cox", "size": 5}
    measures = frame(con, "FROM signature_validation('B', method := 'cox', size := 5)")
    shown = {
        m: f"{x:.2f} ({a:.2f} to {b:.2f})"
        for m, x, a, b in measures["measure", "value", "lower", "upper"].drop_nulls().rows()
    }
    said = notes(plots.risk_groups(con, "B", **options))
    assert f"C {shown['concordance']}" in said
    assert f"Hazard ratio {shown['hazard_ratio_high_vs_low']}" in said
    legend = plots.time_roc(con, "B", **options).axes[0].get_legend().get_texts()
    assert legend[0].get_text().startswith(f"12 months: {shown['auc_at_12_months']}")


def test_an_oncoprint_and_a_running_score_have_their_sqls_numbers(con):
    share = value(con, "SELECT share FROM mutation_counts('A') WHERE gene = 'SWITCH1'")
    assert row_names(plots.oncoprint(con, "A", rows=2).axes[0])[0].startswith("SWITCH1")
    assert value(con, "SELECT max(share) FROM mutation_counts('A')") == share
    running = only(plots.gsea(con, "A", "cancer-related", RANKING), "running").get_ydata()
    sets = f"gsea('A', ARRAY(SELECT t FROM ({RANKING}) t))"
    assert max(running) == pytest.approx(
        value(con, f"SELECT es FROM {sets} WHERE gene_set = 'cancer-related'")
    )


def test_every_gene_that_replication_tests_has_a_dot(con):
    genes = ["RISK01", "UP01", "UP02", "DOWN01"]
    statuses = column(con, "SELECT status FROM replication('A', ['B'], genes := ?)", genes)
    assert "not_discovered" in statuses
    dots = plots.replication(con, "A", ["B"], genes=genes).axes[0].collections
    assert sum(len(collection.get_offsets()) for collection in dots) == len(genes)


def test_the_counts_of_bimodal_genes_name_their_endpoint(con):
    assert "Overall survival between the modes" in notes(plots.bimodal_counts(con))
