import numpy as np
import polars as pl
import pytest
from helpers import column, floats, frame, matrix_frame, reference, refuses, rows, value
from lifelines import CoxPHFitter
from lifelines.statistics import logrank_test

from comi_sql.design.follow_up import FollowUp
from comi_sql.udfs import lasso
from comi_sql.udfs.cox import fit_genes
from comi_sql.udfs.cox import model as cox_model
from comi_sql.udfs.cox.concordance import ComparablePairs
from comi_sql.udfs.cox.proportional_hazards import proportional_hazards_p_values
from comi_sql.udfs.lasso.likelihoods import Cox
from comi_sql.udfs.survival.logrank import logrank_of_groups, logrank_of_splits

FIT = "SELECT cox_fit(t, e, x) FROM (SELECT unnest(?) AS t, unnest(?) AS e, unnest(?) AS x)"


def load(lab, data, unit="log2", **others):
    genes = {"G": data["x"]} | others
    table = pl.DataFrame(data, strict=False).with_row_index("patient")
    names = [f"p{i:03}" for i in table["patient"]]
    clinical = table.drop("x").rename({"time": "OS_MONTHS", "event": "OS_STATUS"})
    clinical = clinical.with_columns(patient=pl.Series(names))
    return lab.load(matrix_frame(genes, names), clinical=clinical, unit=unit)


@pytest.mark.parametrize("case", reference("cox"))
def test_the_scan_and_the_aggregate_match_coxph(lab, case):
    con = load(lab, case["data"], H=[1] * 90)  # A sample with no value at all is not imported.
    adjust, site = [name.upper() for name in case["adjust"]], "site" if case["stratified"] else None
    fit = frame(con, "FROM cox_scan('C', ?, ?) WHERE gene = 'G'", adjust, site).row(0, named=True)
    assert (fit["n"], fit["n_dropped"], fit["status"]) == (case["n"], 90 - case["n"], "ok")
    assert (fit["beta"], fit["se"]) == pytest.approx((case["beta"][0], case["se"][0]), abs=1e-5)

    terms = ["age", "stage = 'II'", "stage = 'III'"][: len(case["beta"]) - 1]
    query = f"""SELECT cox_fit(months, event, log2_value, [{", ".join(f"({t})::DOUBLE" for t in terms)}],
        {site or 0}) FROM expression NATURAL JOIN survival NATURAL JOIN patients WHERE gene = 'G'"""
    own = value(con, query)
    assert (own["beta"], own["se"], own["n_dropped"]) == pytest.approx(
        (fit["beta"], fit["se"], fit["n_dropped"]), abs=1e-6
    )


@pytest.mark.parametrize("case", reference("cox")[1:7])
def test_the_model_summary_matches_coxph(lab, case):
    site = "site" if case["stratified"] else None
    model = frame(load(lab, case["data"]), "FROM cox_model('C', 'G', ?, ?)", case["adjust"], site)
    assert model["term"][:2].to_list() == ["G", "age"]
    assert model["beta"][:2].to_list() == pytest.approx(case["beta"][:2], abs=1e-4)
    assert model["se"][:2].to_list() == pytest.approx(case["se"][:2], abs=1e-4)
    assert len(model) == len(case["beta"])


@pytest.mark.parametrize("crossing", [False, True])
def test_the_summary_notices_hazards_that_cross(lab, crossing):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 300)
    time = 10 * rng.weibull(np.where(x & crossing, 3, 0.8))
    con = load(lab, {"x": x.tolist(), "time": time, "event": [1] * 300})
    assert (value(con, "SELECT ph_p_value FROM cox_model('C', 'G')") < 0.01) == crossing


def test_tied_times(bare):
    fit = value(bare, FIT, [1, 1, 6, 6, 8, 9], [1, 0, 1, 1, 0, 1], [1, 1, 1, 0, 0, 0])
    assert round(fit["beta"], 6) == 1.676857


@pytest.mark.parametrize(
    ("events", "x", "status"),
    [
        ([1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0], "unbounded"),
        ([1] * 6, [1, 2, 3, 3.001, 5, 60], "unbounded"),
        ([1] * 6, [2] * 6, "not_identifiable"),
        ([0] * 6, [1, 2, 3, 1, 2, 3], "no_events"),
        ([1] * 6, [1.0, *[None] * 5], "too_few_samples"),
    ],
)
def test_a_model_with_no_estimate_says_why(bare, events, x, status):
    fit = value(bare, FIT, [1, 2, 3, 4, 5, 6], events, x)
    assert (fit["hazard_ratio"], fit["p_value"], fit["status"]) == (None, None, status)


@pytest.mark.parametrize("seed", range(6))
def test_groups_of_any_size_agree_with_lifelines(bare, seed):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame(
        {"g": rng.integers(0, 3, 200), "x": rng.lognormal(0, 1, 200), "z": rng.normal(size=200)}
    )
    table = table.with_columns(
        t=pl.Series(rng.exponential(9 / table["x"]).round()), e=pl.Series(rng.random(200) < 0.7)
    )
    bare.register("cox_rows", table)
    for g, fit in rows(bare, "SELECT g, cox_fit(t, e, x, [z, 2 * z, 1]) FROM cox_rows GROUP BY g"):
        own = table.filter(g=g).drop("g").to_pandas()
        theirs = (
            CoxPHFitter()
            .fit(own, "t", "e", fit_options={"precision": 1e-9, "r_precision": 1e-14})
            .summary.loc["x"]
        )
        assert (fit["beta"], fit["se"], fit["p_model"]) == pytest.approx(
            tuple(theirs[["coef", "se(coef)", "p"]]), abs=1e-4
        )
        if fit["p_value"] < 0.05:
            assert fit["hr_lower"] == pytest.approx(theirs["exp(coef) lower 95%"], abs=1e-4)
        assert (fit["hr_lower"] <= 1 <= fit["hr_upper"]) == (fit["p_value"] >= 0.05)


def test_a_gene_that_repeats_a_covariate_is_not_identifiable(lab):
    data = reference("cox")[0]["data"]
    con = load(lab, data | {"x": [age / 8 for age in data["age"]]})
    assert value(con, "SELECT status FROM cox_scan('C', ['age'])") == "not_identifiable"


def test_a_numeric_column_with_many_words_is_not_taken_for_categories(lab):
    data = reference("cox")[0]["data"]
    ages = [">89" if place % 3 else str(age) for place, age in enumerate(data["age"])]
    con = load(lab, data | {"age": ages})
    refuses(con, "FROM cox_scan('C', ['age'])", "mostly numbers, but also has '>89'")


@pytest.mark.parametrize("case", reference("maxstat"))
def test_the_best_cut_matches_maxstat(lab, case):
    con = load(lab, case["data"], "tpm")
    ((cutoff, chi2, p, high),) = rows(
        con, "SELECT cutoff, chi2, p_value, n_high FROM survival_scan('C', 'best')"
    )
    assert (cutoff, chi2**0.5) == pytest.approx((case["cutoff"], case["statistic"]))
    assert p == pytest.approx(min(case["lau92"], case["lau94"], 1))
    query = "SELECT max(at_risk) FROM kaplan_meier('C', 'G', 'best') WHERE stratum = 'high'"
    assert value(con, query) == high == (floats(case["data"]["x"]) > case["cutoff"]).sum()


def test_the_quartile_split_agrees_with_lifelines(lab):
    data = reference("maxstat")[1]["data"]
    x, time, event = (floats(data[name]) for name in ("x", "time", "event"))
    low, high = x <= np.quantile(x, 0.25), x > np.quantile(x, 0.75)
    theirs = logrank_test(time[low], time[high], event[low], event[high]).test_statistic
    con = load(lab, data, "tpm")
    assert value(con, "SELECT chi2 FROM survival_scan('C', 'quartile')") == pytest.approx(theirs)
    query = "SELECT max(at_risk) FROM kaplan_meier('C', 'G', 'quartile') GROUP BY stratum ORDER BY stratum"
    assert column(con, query) == [high.sum(), low.sum()]


@pytest.mark.parametrize(
    "scan", ["cox_scan('DEMO_A')", "survival_scan('DEMO_A', 'best')", "comi_significance('DEMO_A')"]
)
def test_about_a_twentieth_of_noise_genes_reach_p_005(demo, scan):
    share = value(demo, f"SELECT avg((p_value < 0.05)::INT) FROM {scan} WHERE gene LIKE 'GENE%'")
    assert 0.03 < share < 0.07


def test_planted_risk_genes_are_found(demo):
    found = column(
        demo, "SELECT gene FROM cox_scan('DEMO_A', ['age', 'stage']) WHERE q_value < 0.05"
    )
    assert sum(gene.startswith("RISK") for gene in found) == 20
    assert sum(gene.startswith("GENE") for gene in found) <= 4


def test_gbm_matches_coxph(real, expected):
    theirs = expected("survival")
    both = theirs.join(frame(real, "FROM cox_scan('GBM')").filter(status="ok"), on="gene")
    assert len(both) > 0.95 * len(theirs)
    assert (both["beta"] - both["cox_beta"]).abs().max() < 1e-4
    assert (both["se"] - both["cox_se"]).abs().max() < 1e-4


@pytest.mark.parametrize(("name", "term"), [("grade", "factor(Grade)"), ("Batch_ID", "batch_id")])
def test_categories_coded_as_numbers(lab, name, term):
    rng = np.random.default_rng(0)
    code = rng.integers(1, 4, 150)
    data = {"x": rng.normal(8 + (code == 2)), "time": rng.exponential(20 - 15 * (code == 2))}
    con = load(lab, data | {"event": np.ones(150, int), name: code})
    table = pl.DataFrame(data | {"two": code == 2, "three": code == 3}).cast(float).to_pandas()
    theirs = CoxPHFitter().fit(table, "time", fit_options={"precision": 1e-9}).params_["x"]
    assert value(con, "SELECT beta FROM cox_scan('C', [?])", term) == pytest.approx(
        theirs, abs=1e-4
    )


def test_a_level_with_no_events_has_no_estimate_in_the_summary(lab):
    case = reference("cox")[7]
    query = "SELECT beta FROM cox_model('C', 'G', ['age', 'stage'])"
    con = load(lab, case["data"])
    betas = column(con, query)
    assert betas[:2] == pytest.approx(case["beta"][:2], abs=1e-4)
    assert None in betas[2:]


@pytest.mark.parametrize(("case", "stratify_by"), [("plain", None), ("stratified", "ward")])
def test_several_variables_match_coxph_and_cox_zph(three, case, stratify_by):
    wanted = reference("replication")["models"][case]
    found = frame(three, "FROM cox_model('A', ['G01', 'G02'], ['age', 'grade'], ?)", stratify_by)
    assert found["term"].to_list() == ["G01", "G02", "age", "grade = Mid", "grade = Top"]
    assert found["level", "reference"].rows()[2:] == [(None, None), ("Mid", "Low"), ("Top", "Low")]
    assert floats(found["beta"]) == pytest.approx(wanted["beta"], abs=1e-5)
    trends = [*found["ph_p_value"][:4], found["ph_global_p_value"][0]]
    assert trends == pytest.approx(wanted["zph"], rel=1e-4)
    assert floats(found["variable_p_value"][:4]) == pytest.approx(
        wanted["likelihood_p"][:4], rel=1e-4
    )
    assert found["concordance", "concordance_se"].row(0) == pytest.approx(
        wanted["concordance"], abs=1e-6
    )


def test_a_categorys_groups_match_r(three):
    wanted = reference("replication")
    groups = frame(three, "FROM survival_summary('A', 'grade')")
    assert groups["stratum", "reference"].rows() == [
        (name, "Low") for name in ("Low", "Mid", "Top")
    ]
    medians = floats(groups["median_months", "median_lower", "median_upper"])
    assert medians == pytest.approx(floats(wanted["medians"]), nan_ok=True)
    assert groups["p_model"][0] == pytest.approx(wanted["logrank"])
    model = frame(three, "FROM cox_model('A', 'grade', ['age'])")
    for ratios in (groups["hazard_ratio"][1:], model["alone_hazard_ratio"][:2]):
        assert np.log(floats(ratios)) == pytest.approx(wanted["alone"], abs=1e-5)


def test_the_hazard_ratio_of_a_split_is_coxs(three):
    query = "SELECT hazard_ratio, hr_lower, hr_upper FROM survival_scan('A') ORDER BY gene"
    ours, theirs = floats(rows(three, query)), floats(reference("replication")["halves"])
    assert ours[:, 0] == pytest.approx(theirs[:, 0], abs=1e-5)
    # The interval is widened where the p is larger than Wald's.
    assert np.median(abs(ours - theirs)) < 1e-5
    assert (ours[:, 1] < theirs[:, 1] + 1e-5).all()
    assert (ours[:, 2] > theirs[:, 2] - 1e-5).all()


@pytest.mark.parametrize("split", ["median", "quartile", "best"])
@pytest.mark.parametrize("cohort", ["A", "SMALL"])
def test_a_genes_groups_have_the_numbers_of_its_scan(con, cohort, split):
    names = "gene, hazard_ratio, hr_lower, p_value"
    scan = f"SELECT {names} FROM survival_scan(?, ?) WHERE gene LIKE 'RISK0%' ORDER BY gene"
    for gene, *wanted in rows(con, scan, cohort, split):
        query = f"SELECT {names[6:]} FROM survival_summary(?, ?, ?) WHERE stratum = 'high'"
        found = floats(rows(con, query, cohort, gene, split)[0])
        assert found == pytest.approx(floats(wanted), rel=1e-4, nan_ok=True)


def test_a_tiny_level_does_not_make_a_categorys_p(con):
    patients, rng = (
        column(con, "SELECT patient FROM patients WHERE cohort = 'A'"),
        np.random.default_rng(0),
    )
    query, levels = (
        "SELECT max(p_value) FROM survival_summary('A', 'x', variables := ?)",
        "aabbb" + "c" * 195,
    )
    p = [
        value(
            con,
            query,
            [
                {"patient": str(own), "x": x}
                for own, x in zip(rng.permutation(patients), levels, strict=True)
            ],
        )
        for _ in range(200)
    ]
    assert (floats(p) < 0.05).mean() <= 0.06


@pytest.fixture
def unsorted():
    """Follow-up with ties and strata, and two terms, in no order."""
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(80, 2))
    time = rng.exponential(9 / np.exp(terms[:, 0])).round()
    return np.column_stack([time, rng.random(80) < 0.7, rng.integers(0, 2, 80)]), terms


def test_the_cox_fits_take_patients_in_any_order(unsorted):
    follow_up, terms = unsorted
    table = pl.DataFrame(np.c_[follow_up, terms], ["t", "e", "s", "x", "z"], orient="row")
    theirs = CoxPHFitter().fit(table.to_pandas(), "t", "e", strata="s").params_.to_numpy()

    fit = cox_model.fit(follow_up, terms)
    assert fit.beta == pytest.approx(theirs, abs=1e-4)
    assert fit.linear_predictor == pytest.approx((terms - terms.mean(axis=0)) @ fit.beta)
    genes = fit_genes(terms[np.newaxis, :, 0], follow_up, terms[:, 1:])
    assert (genes["beta"][0], genes["se"][0]) == pytest.approx((fit.beta[0], fit.se[0]), abs=1e-5)


def ph_test(follow_up, terms):
    fit = cox_model.fit(follow_up, terms)
    return proportional_hazards_p_values(follow_up, terms, fit, [np.array([True, False])])


def lasso_weights(follow_up, terms):
    z = np.ascontiguousarray(terms.T, np.float32)
    return lasso.at_penalty(z, Cox(follow_up[:, 0], follow_up[:, 1]), 1.0, 0.01)


def concordance(follow_up, terms):
    return ComparablePairs(follow_up).concordance(terms[:, 0])


def median_split(follow_up, terms):
    tests = logrank_of_splits(terms.T, FollowUp(*follow_up.T), "median")
    return [*tests["chi2"], *tests["beta"]]


def logrank_of_signs(follow_up, terms):
    return logrank_of_groups((terms.T > 0) * 1.0, 2, FollowUp(*follow_up.T))[0]["chi2"]


@pytest.mark.parametrize(
    "statistic", [ph_test, lasso_weights, concordance, median_split, logrank_of_signs]
)
def test_no_survival_statistic_depends_on_the_order_of_the_patients(unsorted, statistic):
    follow_up, terms = unsorted
    time, event, stratum = follow_up.T
    for order in (np.lexsort((event, -time, stratum)), np.lexsort((time, stratum))):
        in_order = statistic(follow_up[order], terms[order])
        assert statistic(follow_up, terms) == pytest.approx(in_order, abs=1e-5)


def test_a_splits_hazard_ratio_is_that_of_the_cox_kernel(unsorted):
    follow_up, terms = unsorted
    is_high = (terms.T > 0) * 1.0
    split = logrank_of_splits(is_high, FollowUp(*follow_up.T), "zero")
    cox = fit_genes(is_high, follow_up, np.empty((len(follow_up), 0)))
    assert split["beta"] == pytest.approx(cox["beta"], abs=1e-6)


@pytest.mark.parametrize(("noise", "is_unbounded"), [(0.05, False), (0.003, True)])
def test_the_kernel_and_the_model_agree_on_what_is_unbounded(unsorted, noise, is_unbounded):
    follow_up, terms = unsorted
    covariate = terms[:, :1]
    near_copy = terms[:, 0] + noise * terms[:, 1]
    by_kernel = fit_genes(near_copy[np.newaxis], follow_up, covariate)["beta"][0]
    by_model = cox_model.fit(follow_up, np.c_[near_copy, covariate]).beta[0]
    assert np.isnan(by_kernel) == np.isnan(by_model) == is_unbounded


def test_groups_may_differ_in_their_number_of_covariates(bare, unsorted):
    table = pl.DataFrame(np.hstack(unsorted), ["t", "e", "s", "x", "z"], orient="row")
    bare.register("ragged_rows", table)
    query = "SELECT cox_fit(t, e, x, {}).beta FROM ragged_rows GROUP BY s ORDER BY s"
    adjusted, plain, mixed = (
        column(bare, query.format(covariates))
        for covariates in ("[z]", "[]", "CASE WHEN s = 0 THEN [z] ELSE [] END")
    )
    assert mixed == pytest.approx([adjusted[0], plain[1]])
