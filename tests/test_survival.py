import numpy as np
import polars as pl
import pytest
from helpers import floats, frame, log2_matrix, matrix_frame, reference, refuses, rows, value
from lifelines import KaplanMeierFitter
from lifelines.statistics import logrank_test, multivariate_logrank_test
from scipy.stats import false_discovery_control

CASES = reference("survival")
LOGRANK = "SELECT logrank(?, ?, ?)"


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_logrank_matches_r(bare, case):
    test = value(bare, LOGRANK, case["time"], case["event"], case["group"])
    assert test["df"] == case["df"]
    assert test["chi2"] == pytest.approx(case["chi2"], rel=1e-9)
    assert test["p_model"] == pytest.approx(case["p_value"], rel=1e-8, abs=0)
    assert test["p_value"] >= test["p_model"]
    for ours, theirs in (("events", "observed"), ("expected", "expected"), ("median", "medians")):
        found = floats([group[ours] for group in test["groups"]])
        np.testing.assert_allclose(found, floats(case[theirs]), rtol=1e-9)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_curve_matches_r(bare, case):
    query = "SELECT km_curve(t, e) FROM (SELECT unnest(?) AS t, unnest(?) AS e)"
    steps = value(bare, query, case["time"], case["event"])
    assert steps[0]["time"] == 0
    steps = steps[-len(case["curve"]["time"]) :]
    # R leaves the interval out where the curve is at 0 or 1.
    inside = (floats(case["curve"]["survival"]) % 1) > 0
    for name, theirs in case["curve"].items():
        shown = inside if name in ("lower", "upper") else slice(None)
        ours = floats([step[name] for step in steps])
        np.testing.assert_allclose(ours[shown], floats(theirs)[shown], rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize("seed", range(10))
def test_the_aggregate_agrees_with_lifelines_for_any_group_type(bare, seed):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(
        {
            "trial": rng.integers(0, 3, 240),
            "t": rng.integers(0, 15, 240),
            "e": rng.random(240) < 0.6,
            "g": rng.choice([[True, False], ["a", "b", "c"], [1, 2, 10, 20]][seed % 3], 240),
        }
    )
    bare.register("trials", table)
    for trial, test in rows(bare, "SELECT trial, logrank_test(t, e, g) FROM trials GROUP BY trial"):
        own = table.filter(trial=trial).to_pandas()
        theirs = multivariate_logrank_test(own["t"], own["g"], own["e"])
        assert (test["chi2"], test["p_model"]) == pytest.approx(
            (theirs.test_statistic, theirs.p_value)
        )


def test_separated_groups(bare):
    test = value(bare, LOGRANK, [1, 2, 3, 4, 5, 6], [1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0])
    assert (round(test["chi2"], 5), round(test["p_model"], 6)) == (5.05166, 0.024602)


def test_a_group_that_expects_few_events_is_flagged(bare):
    times = list(range(1, 21))
    alone = value(bare, LOGRANK, times, [1] * 20, [1] + [0] * 19)
    assert (f"{alone['p_model']:.1e}", alone["few_events"]) == ("1.3e-05", True)
    # One of the twenty must die first.
    assert alone["p_value"] == pytest.approx(1 / 20, rel=0.35)
    assert value(bare, LOGRANK, times, [1] * 20, [0, 1] * 10)["few_events"] is False


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("NULL, NULL, NULL", "too_few_samples"),
        ("[1, 2, NULL], [1, NULL, 1], [1, 2, 2]", "too_few_samples"),
        ("[1, 2, 3], [1, 1, 1], ['a', 'a', NULL]", "one_group"),
        ("[1, 2], [0, 0], [1, 2]", "no_events"),
        ("[1, 2], [0, 1], [1, 2]", "not_comparable"),
    ],
)
def test_a_test_that_cannot_be_made_says_why(bare, arguments, status):
    test = value(bare, f"SELECT logrank({arguments})")
    assert (test["p_value"], test["status"]) == (None, status)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("[1, 2], [1, 2], [1, 2]", "0 or 1"),
        ("[-1, 2], [1, 1], [1, 2]", "must not be negative"),
        ("[1, 2], [1, 1], [1]", "same length"),
        ("range(300), repeat([1], 300), range(300)", "at most 200 groups"),
    ],
)
def test_bad_lists_are_refused(bare, arguments, message):
    refuses(bare, f"SELECT logrank({arguments})", message)


@pytest.mark.parametrize(
    ("arguments", "horizon", "least_age"),
    [
        ("", np.inf, 0),
        (", horizon := 24, subset := ARRAY(SELECT patient FROM patients WHERE age >= 60)", 24, 60),
    ],
)
def test_the_scan_agrees_with_lifelines_and_scipy(con, arguments, horizon, least_age):
    genes, samples, x = log2_matrix(con, "B")
    patients = frame(con, "FROM survival JOIN patients USING (cohort, patient) WHERE cohort = 'B'")
    used = samples.filter(state="tumor").join(
        patients.filter(pl.col("age") >= least_age), on="patient"
    )
    months, event = used["months"].to_numpy(), used["event"].to_numpy()
    months, event = np.minimum(months, horizon), event * (months <= horizon)

    scan = frame(con, f"FROM survival_scan('B'{arguments})").filter(status="ok")
    assert scan["q_value"].to_numpy() == pytest.approx(false_discovery_control(scan["p_value"]))
    for row in scan[::40].iter_rows(named=True):
        own = x[genes.index(row["gene"]), used["position"].to_numpy() - 1]
        high = own > np.median(own)
        theirs = logrank_test(months[high], months[~high], event[high], event[~high])
        assert (row["n"], row["n_high"], row["events"]) == (len(own), high.sum(), event.sum())
        assert row["chi2"] == pytest.approx(theirs.test_statistic)


def test_planted_risk_genes_lead_and_a_filter_keeps_their_q(con):
    top = rows(con, "SELECT gene, worse, q_value FROM survival_scan('A') ORDER BY p_value LIMIT 10")
    assert all(gene.startswith(("RISK", "SWITCH")) and worse == "high" for gene, worse, _ in top)
    assert (
        value(con, "SELECT q_value FROM survival_scan('A') WHERE gene = ?", top[3][0]) == top[3][2]
    )


def test_genes_that_cannot_be_tested_stay_out_of_the_fdr(lab):
    samples = list("abcdef")
    genes = {
        "ORDINARY": [1, 2, 90, 3, 80, 70],
        "ZERO": [0] * 6,
        "EARLY": [1, 1, 50, 50, 50, 50],
        "UNCOMPARED": [1, 2, None, 50, None, 60],
        "GONE": [None] * 6,
    }
    clinical = pl.DataFrame(
        {"patient": samples, "OS_MONTHS": range(1, 7), "OS_STATUS": [0, 0, 1, 1, 1, 1]}
    )
    con = lab.load(matrix_frame(genes, samples), clinical=clinical)
    assert rows(con, "SELECT gene, status, p_value = q_value FROM survival_scan ORDER BY gene") == [
        ("EARLY", "not_comparable", None),
        ("GONE", "too_few_samples", None),
        ("ORDINARY", "ok", True),
        ("UNCOMPARED", "not_comparable", None),
        ("ZERO", "not_expressed", None),
    ]


def test_curves_are_those_of_the_tested_groups(con):
    patients = frame(
        con,
        """FROM expression JOIN survival USING (cohort, patient)
        WHERE cohort = 'A' AND gene = 'RISK01' AND state = 'tumor'""",
    )
    high = patients.filter(pl.col("value") > pl.col("value").median())
    theirs = KaplanMeierFitter().fit(high["months"].to_list(), high["event"].to_list())
    ours = frame(con, "FROM kaplan_meier('A', 'RISK01') WHERE stratum = 'high' ORDER BY months")
    assert ours["survival"].to_numpy() == pytest.approx(theirs.survival_function_.iloc[:, 0])
    assert ours["lower"][:-1].to_numpy() == pytest.approx(theirs.confidence_interval_.iloc[:-1, 0])


def test_bimodal_survival_tests_the_strata_and_matches_its_curves(con):
    options = "use_log := 'log2p1', horizon := 36"
    tests = frame(con, f"FROM bimodal_survival('A', {options}) ORDER BY p_value")
    assert tests["gene"][:2].str.starts_with("SWITCH").all()
    assert tests["q_value"].to_numpy() == pytest.approx(false_discovery_control(tests["p_value"]))

    row = tests.row(0, named=True)
    query = """SELECT mode, least(months, 36) AS t, event = 1 AND months <= 36 AS e
        FROM strata('A', use_log := 'log2p1') JOIN survival USING (cohort, patient)
        WHERE gene = ? AND mode IS NOT NULL"""
    own = frame(con, query, row["gene"]).to_pandas()
    theirs = multivariate_logrank_test(own["t"], own["mode"], own["e"])
    assert row["chi2"] == pytest.approx(theirs.test_statistic)
    query = f"""SELECT max(at_risk), sum(events)
        FROM kaplan_meier('A', ?, split := 'mode', {options})
        GROUP BY stratum ORDER BY stratum DESC"""
    assert rows(con, query, row["gene"]) == list(
        zip(row["mode_sizes"], row["mode_events"], strict=True)
    )


def test_gbm_median_splits_match_r(real, expected):
    theirs = expected("survival")
    both = theirs.join(frame(real, "FROM survival_scan('GBM')"), on="gene")
    assert len(both) == len(theirs) > 1000
    tested = both.filter(pl.col("status") != "not_expressed")
    assert len(tested) > 0.95 * len(both)
    assert ((tested["chi2"] - tested["logrank_chi2"]).abs().fill_null(1) < 1e-4).all()
    assert set(tested.select("n", "events").rows()) == {(152, 121)}


def test_gbm_modes_match_r(real, expected):
    options = "use_log := 'none', threshold_down := 0, smooth := false"
    ours = frame(real, f"FROM bimodal_survival('GBM', {options})")
    same = expected("bimodal_logrank").join(ours, on=["gene", "n", "events"])
    assert len(same) >= 32
    assert (same["chi2"] - same["chi2_right"]).abs().max() < 1e-4


@pytest.mark.parametrize("split", ["median", "mode"])
def test_curves_never_pair_every_patient_with_every_other(lab, split):
    """6,000 patients squared would take far more than the memory allowed."""
    rng, names = np.random.default_rng(0), [f"p{i}" for i in range(6000)]
    x = 2 ** rng.normal(4 + 5 * (rng.random(6000) < 0.4), 0.7)
    clinical = pl.DataFrame({"patient": names, "OS_MONTHS": rng.random(6000) * 99, "OS_STATUS": 1})
    con = lab.load(matrix_frame({"G": x}, names), clinical=clinical)
    con.execute("SET memory_limit = '200MB'; SET temp_directory = ''; SET threads = 2")
    assert value(con, "SELECT sum(events) FROM kaplan_meier('C', 'G', ?, 'log2p1')", split) > 5900
