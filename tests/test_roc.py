import numpy as np
import pytest
from helpers import experiment, floats, frame, log2_matrix, noise, reference, refuses, rows, value
from scipy import stats
from sklearn import metrics

R = reference("groups")
ARMS = "group_by := 'arm', target := 'b', batch := []"


@pytest.mark.parametrize("cohort", ["whole", "gaps"])
def test_the_area_its_interval_and_p_match_r(trial, cohort):
    ours = frame(trial, f"FROM roc_scan(?, {ARMS}, universe := 'all') ORDER BY gene", cohort)
    theirs = {name: floats(values) for name, values in R["roc"][cohort].items()}
    assert ours["auc"].to_numpy() == pytest.approx(theirs["auc"], rel=1e-6)
    assert ours["p_model"].to_numpy() == pytest.approx(theirs["p_value"], rel=1e-6)
    # Groups of twelve are too small for DeLong's interval alone.
    assert (ours["lower"].to_numpy() <= theirs["lower"] + 1e-7).all()
    assert (ours["upper"].to_numpy() >= theirs["upper"] - 1e-7).all()


def test_large_groups_have_delongs_interval():
    rng, is_b = np.random.default_rng(0), np.arange(90) >= 40
    con = experiment(noise(rng, 90, 20, 1.0 * is_b), "rsem", arm=np.where(is_b, "b", "a"))
    ours = frame(con, f"FROM roc_scan('data', {ARMS}, universe := 'all') ORDER BY gene")
    x = log2_matrix(con, "data")[2]
    wins = (np.sign(x[:, is_b, np.newaxis] - x[:, np.newaxis, ~is_b]) + 1) / 2
    variance = (
        wins.mean(axis=2).var(axis=1, ddof=1) / 50 + wins.mean(axis=1).var(axis=1, ddof=1) / 40
    )
    lower = wins.mean(axis=(1, 2)) - stats.norm.ppf(0.975) * np.sqrt(variance)
    is_clear = ours["p_value"].to_numpy() < 0.05
    assert ours["lower"].to_numpy()[is_clear] == pytest.approx(lower[is_clear])
    assert is_clear.sum() > 5


@pytest.mark.parametrize("area", [0.5, 0.8, 0.95])
def test_the_interval_of_five_against_many_holds_the_true_area(area):
    rng, is_b = np.random.default_rng(0), np.arange(155) >= 150
    x = rng.normal(10, 1, (2000, 155)) + np.sqrt(2) * stats.norm.ppf(area) * is_b
    con = experiment(x, "log2", arm=np.where(is_b, "b", "a"))
    query = f"SELECT avg((? BETWEEN lower AND upper)::INTEGER) FROM roc_scan('data', {ARMS})"
    assert 0.945 < value(con, query, area) < 0.998


@pytest.mark.parametrize(
    ("unit", "sizes"), [("rsem", (7, 60)), ("rsem", (55, 50)), ("intensity", (9, 9))]
)
def test_ties_and_negative_values_agree_with_scipy(unit, sizes):
    rng = np.random.default_rng(sizes[0])
    x = 50.0 * rng.integers(-2 * (unit == "intensity"), 6, (30, sum(sizes)))
    con, is_b = (
        experiment(x, unit, arm=np.repeat(["a", "b"], sizes)),
        np.arange(x.shape[1]) >= sizes[0],
    )
    x = log2_matrix(con, "data")[2]
    ours = frame(con, f"FROM roc_scan('data', {ARMS}, universe := 'all') ORDER BY gene")
    theirs = stats.mannwhitneyu(x[:, is_b], x[:, ~is_b], axis=1, method="asymptotic")
    assert ours["auc"].to_numpy() == pytest.approx(theirs.statistic / np.prod(sizes))
    assert ours["p_model"].to_numpy() == pytest.approx(theirs.pvalue)


@pytest.mark.parametrize("name", ["G007", "age"])
def test_a_curve_agrees_with_scikit_learn(trial, name):
    query = "SELECT coalesce(log2_value, value) AS x FROM sample_values('gaps', ?) ORDER BY sample"
    x, is_b = frame(trial, query, name)["x"].to_numpy(), np.array(R["samples"]["arm"]) == "b"
    false, true, _ = metrics.roc_curve(is_b[x == x], x[x == x], drop_intermediate=False)
    ours = frame(
        trial, f"FROM roc_curve('gaps', ?, {ARMS}) ORDER BY threshold DESC NULLS FIRST", name
    )
    assert ours["sensitivity"].to_numpy() == pytest.approx(true)
    assert 1 - ours["specificity"].to_numpy() == pytest.approx(false)
    assert ours["auc"][0] == pytest.approx(metrics.auc(false, true))


def test_an_adjusted_curve_is_that_of_the_values_that_limma_leaves(trial):
    arguments, is_b = f"{ARMS}, adjust_for := ['lot', 'age']", np.array(R["samples"]["arm"]) == "b"
    scan = frame(
        trial, f"FROM roc_scan('whole', {arguments}, universe := 'all') ORDER BY gene LIMIT 40"
    )
    assert scan["auc"].to_list() == pytest.approx(
        [metrics.roc_auc_score(is_b, x) for x in R["removed"]]
    )
    curve = rows(
        trial, f"SELECT DISTINCT auc, p_value FROM roc_curve('whole', 'G003', {arguments})"
    )
    assert curve == [pytest.approx(scan.select("auc", "p_value").row(3))]


def test_genes_without_a_curve_have_a_status():
    x = floats([[50] * 6, [20, np.nan, np.nan, 40, 50, 60], [20, 30, 40, 50, 60, 70]])
    con = experiment(x, "rsem", arm=list("aaabbb"))
    query = f"SELECT status, auc, lower, p_value FROM roc_scan('data', {ARMS}) ORDER BY gene"
    assert rows(con, query) == [
        ("constant", None, None, None),
        ("too_few_samples", None, None, None),
        ("ok", 1, 0.5, pytest.approx(0.1)),
    ]
    refuses(con, f"FROM roc_curve('data', 'G0000', {ARMS})", "too few samples that differ in G0000")


def test_a_few_samples_above_a_pile_of_zeros_are_no_discovery():
    """The normal approximation gives 2 of 5 against 0 of 150 a p of 1e-14."""
    rng, arm = np.random.default_rng(1), np.repeat(["a", "b"], [150, 5])
    counts = noise(rng, 155)
    counts[0] = np.r_[np.zeros(153), 40, 70]
    query = "SELECT p_model FROM roc_scan('data', 'arm', target := 'b', universe := 'all')"
    p = value(experiment(counts, arm=arm), f"{query} WHERE gene = 'G0000'")
    assert p == pytest.approx(5 * 4 / (155 * 154), rel=0.05)


def test_a_covariate_that_goes_with_the_groups_makes_no_false_area():
    rng, is_target = np.random.default_rng(2), np.arange(120) >= 60
    dose = rng.normal(1.5 * is_target, 1)
    counts = noise(rng, 120, shift=rng.normal(0, 1, (1500, 1)) * dose)
    con = experiment(counts, arm=np.where(is_target, "b", "a"), dose=dose)
    scan = frame(con, "FROM roc_scan('data', 'arm', target := 'b', adjust_for := 'dose')")
    assert (scan["p_value"] < 0.05).mean() < 0.075
    assert ((scan["lower"] > 0.5) | (scan["upper"] < 0.5)).mean() < 0.09
