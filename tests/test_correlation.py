import itertools

import numpy as np
import pytest
from helpers import experiment, floats, frame, log2_matrix, noise, refuses, rows, value
from scipy import stats


@pytest.fixture(scope="module")
def gapped():
    rng = np.random.default_rng(0)
    x = noise(rng, 60, 40)
    x[10:][rng.random((30, 60)) < 0.1] = np.nan
    age = np.where(np.arange(60) < 3, np.nan, rng.integers(30, 60, 60))
    return experiment(
        x, "rsem", age=age, dose=rng.lognormal(size=60), lot=list("abc") * 20, same=[1] * 60
    )


@pytest.mark.parametrize(
    ("method", "test"), [("pearson", stats.pearsonr), ("spearman", stats.spearmanr)]
)
@pytest.mark.parametrize("variable", ["age", "g0001"])
def test_correlations_agree_with_scipy(gapped, method, test, variable):
    _, samples, x = log2_matrix(gapped, "data")
    other = floats(samples["age"]) if variable == "age" else x[1]
    ours = frame(gapped, "FROM correlation_scan('data', ?, ?, []) ORDER BY gene", variable, method)
    for row, y in list(zip(ours.to_dicts(), x, strict=True))[2:]:
        known = ~np.isnan(y + other)
        theirs = test(y[known], other[known])
        assert (row["r"], row["p_value"], row["n"]) == pytest.approx(
            (*theirs, known.sum()), abs=1e-5
        )
        if method == "pearson":
            assert (row["lower"], row["upper"]) == pytest.approx(
                theirs.confidence_interval(), abs=1e-5
            )


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_a_partial_correlation_is_that_of_the_residuals(gapped, method):
    _, samples, x = log2_matrix(gapped, "data")
    known = ~np.isnan(x[20] + floats(samples["age"]))
    y, age, dose = (floats(values)[known] for values in (x[20], samples["age"], samples["dose"]))
    if method == "spearman":
        y, age, dose = map(stats.rankdata, (y, age, dose))
    terms = np.column_stack([dose, samples["lot"].to_dummies().to_numpy()[known]])
    r = np.corrcoef([values - terms @ np.linalg.lstsq(terms, values)[0] for values in (y, age)])[
        0, 1
    ]
    df = len(y) - 5
    theirs = r, 2 * stats.t.sf(abs(r) * np.sqrt(df / (1 - r * r)), df)
    for query in (
        "SELECT r, p_value FROM correlation_scan('data', 'age', $1, ['dose', 'lot']) WHERE gene = 'G0020'",
        "SELECT DISTINCT r, p_value FROM correlation_points('data', 'age', 'G0020', $1, ['dose', 'lot'])",
    ):
        assert rows(gapped, query, method) == [pytest.approx(theirs, abs=1e-5)]


@pytest.mark.parametrize("n", [5, 6, 7])
def test_few_ranks_have_nearly_their_exact_p(n):
    """The genes are every order of the samples, so each p should be its own share of them."""
    orders = 100 + 10 * floats(list(itertools.permutations(range(n))))
    ours = frame(
        experiment(orders, "rsem", z=range(n)), "FROM correlation_scan('data', 'z', 'spearman')"
    )
    size = abs(ours["r"].to_numpy()).round(9)
    ratios = ours["p_value"].to_numpy() / (size >= size[:, np.newaxis]).mean(axis=1)
    assert 0.6 < ratios.min() <= np.quantile(ratios, 0.95) < 1.2
    assert ours["q_value"].min() > 0.5


def test_only_tumors_are_correlated(con):
    assert value(con, "SELECT max(n) FROM correlation_scan('B', 'UP01')") == 120


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'lot'", "words for lot, not numbers. Use group_scan"),
        ("'same'", "too few samples that differ in same"),
        ("'age', 'kendall'", "method must be one of 'pearson', 'spearman'"),
        ("'age', adjust_for := 'age'", "cannot be adjusted for itself"),
        ("'agee'", "no gene 'agee'. The nearest are: 'age'"),
    ],
)
def test_a_wrong_variable_is_an_error(gapped, arguments, message):
    refuses(gapped, f"FROM correlation_scan('data', {arguments})", message)


def test_one_far_sample_does_not_make_pearsons_p():
    rng = np.random.default_rng(3)
    counts, load = noise(rng, 60), np.r_[50.0, rng.normal(size=59)]
    counts[:100, 0] *= 200
    scan = frame(experiment(counts, load=load), "FROM correlation_scan('data', 'load', 'pearson')")
    assert scan["r"].max() > 0.7
    assert scan["q_value"].min() > 0.05


def test_a_very_skewed_variable_is_ranked_and_the_result_says_so():
    rng = np.random.default_rng(4)
    age = rng.normal(60, 10, 80)
    load = np.r_[90_000, np.exp(age / 20 + rng.normal(0, 0.5, 80))[1:]]
    con = experiment(noise(rng, 80), age=age, load=load)
    query = "SELECT DISTINCT method, r FROM correlation_points('data', ?, 'age')"
    assert rows(con, query, "load") == [("spearman", pytest.approx(stats.spearmanr(load, age)[0]))]
    assert rows(con, query, "G0001")[0][0] == "pearson"
