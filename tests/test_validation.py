"""Fitting a signature, and testing it on patients whom it has not seen."""

import numpy as np
import polars as pl
import pytest
from helpers import column, floats, frame, reference, refuses, rows, value

import comi_sql
from comi_sql.simulate import simulate_cohort

R = reference("replication")
GIVEN = "genes := ['G01', 'G02', 'G03'], weights := [1, -0.5, 0.25]"
GROUPS = "group_by := 'response'"


def measured(con, arguments):
    return {
        row["measure"]: row
        for row in frame(con, f"FROM signature_validation({arguments})").to_dicts()
    }


def numbers(row, names="value lower upper"):
    return [row[name] for name in names.split()]


@pytest.mark.parametrize(
    ("outcome", "case"),
    [*(("seed := 1", own) for own in R["cox_net"]), *((GROUPS, own) for own in R["logistic_net"])],
)
def test_weights_match_glmnet(three, outcome, case):
    query = f"SELECT gene, weight FROM signature_fit('A', l1_ratio := ?, penalty := ?, {outcome})"
    found = dict(rows(three, query, case["l1_ratio"], case["penalty"]))
    ours = [found.get(f"G{number:02}", 0) for number in range(1, 41)]
    assert ours == pytest.approx(case["weights"], abs=1e-4)
    assert len(found) == np.count_nonzero(case["weights"])


@pytest.mark.parametrize("outcome", ["seed := 1", GROUPS])
def test_cross_validation_takes_the_penalty_with_the_least_deviance(three, outcome):
    path = frame(three, f"FROM signature_path('A', {outcome}) ORDER BY penalty DESC")
    fit = frame(three, f"FROM signature_fit('A', {outcome}) ORDER BY gene")
    (chosen,) = path.filter("is_chosen").to_dicts()
    assert path["penalty"][99] == pytest.approx(path["penalty"][0] / 10)
    assert (chosen["deviance"], chosen["penalty"]) == (path["deviance"].min(), fit["penalty"][0])
    assert (fit["gene"][0], fit["status"][0], len(fit)) == ("G01", "ok", chosen["n_genes"])
    again = f"SELECT gene, weight FROM signature_fit('A', penalty := ?, {outcome})"
    exact, found = dict(rows(three, again, chosen["penalty"])), dict(fit["gene", "weight"].rows())
    assert max(abs(exact.get(gene, 0) - found.get(gene, 0)) for gene in exact | found) < 2e-3


def test_the_measures_of_survival_match_r(three):
    found = measured(three, f"'A', 'B', {GIVEN}, adjust_for := ['age', 'grade'], times := [12, 36]")
    wanted = R["tested"]
    assert numbers(found["concordance"], "value se") == pytest.approx(
        wanted["concordance"], abs=1e-6
    )
    assert numbers(found["hazard_ratio_per_sd"]) == pytest.approx(wanted["per_sd"], abs=1e-5)
    assert numbers(found["adjusted_hazard_ratio_per_sd"]) == pytest.approx(
        wanted["adjusted"], abs=1e-5
    )
    assert found["clinical_concordance"]["value"] == pytest.approx(wanted["clinical"], abs=1e-6)
    assert numbers(found["concordance_gain"], "value se") == pytest.approx(wanted["gain"], abs=1e-6)
    areas = [found[f"auc_at_{months}_months"] for months in (12, 36)]
    assert [own["value"] for own in areas] == pytest.approx(wanted["auc"], abs=1e-6)
    assert [own["se"] for own in areas] == pytest.approx(wanted["auc_se"], abs=1e-3)


def test_the_measures_of_two_groups_match_r(three):
    found, wanted = (
        measured(three, f"'A', 'B', {GIVEN}, {GROUPS}, adjust_for := 'age'"),
        R["tested"],
    )
    assert numbers(found["groups_auc"], "lower value upper") == pytest.approx(wanted["groups_auc"])
    odds = found["adjusted_odds_ratio_per_sd"]
    assert [np.log(odds["value"]), odds["se"]] == pytest.approx(wanted["odds"], abs=1e-4)
    assert odds["outcome"] == "response: yes against no"


def test_a_time_dependent_curve_has_its_area(three):
    for (months,), curve in frame(three, "FROM time_roc('B', 'G01')").group_by("months"):
        points = curve.sort("threshold", descending=True)
        area = np.trapezoid(points["sensitivity"], 1 - points["specificity"])
        assert months in (12, 36, 60)
        assert area == pytest.approx(curve["auc"][0])


def test_a_saved_signature_is_tested_unchanged_in_another_study(three, lab):
    path = lab.folder / "signature.csv"
    three.sql("FROM signature_fit('A', ['B', 'C'])").write_csv(str(path))
    table = f"genes := ARRAY(SELECT s FROM '{path}' AS s)"
    direct = measured(three, "'A', 'B', method := 'lasso'")
    expression = comi_sql.matrix(three, "B")
    clinical = frame(
        three,
        "SELECT patient, months AS OS_MONTHS, event AS OS_STATUS FROM survival WHERE cohort = 'B'",
    )
    con = lab.load(expression, "ELSEWHERE", unit="log2", clinical=clinical)
    saved = measured(con, f"'ELSEWHERE', {table}")
    for name in ("concordance", "hazard_ratio_per_sd", "auc_at_12_months"):
        assert numbers(saved[name]) == pytest.approx(numbers(direct[name]), abs=0.01)
    scores = f"SELECT score FROM signature_scores('B', {table}) ORDER BY sample"
    unseen = "SELECT score FROM validation_scores('A', 'B', method := 'lasso') ORDER BY sample"
    assert column(three, scores) == pytest.approx(column(three, unseen))
    refuses(three, f"FROM signature_validation('A', {table})", "always look good in 'A'")
    refuses(three, f"FROM signature_validation('B', 'A', {table})", "always look good in 'A'")


@pytest.mark.parametrize("test_cohort", ["NULL", "'A'", "['B', 'A']"])
def test_genes_that_may_have_been_chosen_here_are_not_tested_here(con, test_cohort):
    own = "genes := ARRAY(SELECT gene FROM cox_scan('A') ORDER BY p_value LIMIT 5)"
    query = f"FROM signature_validation('A', {test_cohort}, {own}"
    refuses(con, f"{query})", "Give another test_cohort.*prespecified := true")
    assert rows(con, f"{query}, prespecified := true)")


@pytest.mark.parametrize(
    ("missing", "weights", "status"),
    [
        (0, "NULL", "ok"),
        (3, "NULL", "genes_missing"),
        (11, "NULL", "too_many_genes_missing"),
        (1, [1] * 19 + [30], "too_many_genes_missing"),
    ],
)
def test_a_signature_with_genes_missing_is_never_ok(con, missing, weights, status):
    genes = [f"RISK{n:02}" for n in range(1, 21 - missing)] + [
        f"GENE{n}" for n in range(800, 800 + missing)
    ]
    found = measured(con, f"'A', 'B', genes := {genes}, weights := {weights}")["concordance"]
    assert (found["status"], len(found["missing_genes"])) == (status, missing)
    assert (found["value"] is None) == status.startswith("too_many")


@pytest.mark.parametrize("method", ["lasso", "cox", "comi"])
def test_what_is_validated_is_what_is_fitted_among_the_test_cohorts_genes(con, method):
    tests, options = "['B', 'NO_NORMALS']", f"method := '{method}', size := 150"
    fit = frame(con, f"FROM signature_fit('A', {tests}, {options}) ORDER BY gene")
    tested = frame(
        con, f"FROM signature_validation('A', {tests}, {options}) WHERE measure = 'logrank'"
    )
    assert tested["tested_on"].sort().to_list() == ["B", "NO_NORMALS"]
    assert tested["genes"].to_list() == [fit["gene"].to_list()] * 2
    assert floats(tested["weights"][0]) == pytest.approx(floats(fit["weight"]))
    assert set(tested["status"]) == {"ok"}


def test_the_planted_signature_beats_random_ones_and_noise_does_not(con):
    found = measured(con, "'A', 'B', method := 'lasso', adjust_for := ['age']")
    assert found["concordance"]["lower"] > 0.6
    assert found["concordance_gain"]["lower"] > 0
    assert found["share_of_random_as_good"]["value"] < 0.05
    noise = measured(con, f"'A', 'B', genes := {[f'GENE{n}' for n in range(100, 120)]}")
    assert noise["share_of_random_as_good"]["value"] > 0.2


def test_a_score_that_points_the_wrong_way_gains_nothing(con):
    found = measured(con, "'A', 'B', genes := ['RISK01'], weights := [-1], adjust_for := 'age'")
    assert found["concordance"]["upper"] < 0.5
    assert found["concordance_gain"]["value"] == 0


@pytest.mark.parametrize(("method", "tumors"), [("lasso", 60), ("cox", 120)])
def test_with_survival_shuffled_the_interval_covers_a_half(lab, method, tumors):
    cohort, found = simulate_cohort(tumors, 0, 1, 400), []
    lab.load(cohort.expression, unit="counts", samples=cohort.samples)
    for seed in range(20):
        con = lab.load(
            clinical=cohort.clinical.with_columns(pl.col("patient").shuffle(seed)), replace=True
        )
        found.append(
            numbers(measured(con, f"'C', size := 10, method := '{method}'")["concordance"])
        )
    values, lower, upper = floats(found).T
    assert values.mean() == pytest.approx(0.5, abs=0.03)
    assert ((lower < 0.5) & (upper > 0.5)).sum() >= 18


def test_each_patient_is_held_out_once(con):
    scores = frame(con, "FROM validation_scores('A', method := 'cox', size := 5, folds := 4)")
    assert scores["patient"].n_unique() == len(scores) == 200
    assert set(scores["fold", "risk_group"].group_by("fold", "risk_group").len()["len"]) <= {
        24,
        25,
        26,
    }


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("signature_fit('NO_SURVIVAL')", "no survival data"),
        ("signature_fit('A', penalty := 9)", "penalty must be under"),
        ("signature_fit('A', l1_ratio := 0)", "l1_ratio must be from"),
        ("signature_fit('A', genes := ['UP01', 'TP53'])", "no gene 'TP53'"),
        ("signature_fit('SMALL', group_by := 'state')", "fewer than 5 samples in a group"),
        ("signature_fit('A', method := 'cox', group_by := 'state')", "'cox' is for survival"),
        ("signature_fit(all_cohorts())", "one cohort"),
        ("signature_path('A', penalty := 0.1)", "only if no penalty"),
        ("signature_validation('A', method := 'cox', l1_ratio := 0.5)", "need method := 'lasso'"),
        ("signature_validation('A', 'B', adjust_for := 'colour')", "'B' has no column 'colour'"),
        ("signature_scores('A', [{'gene': 'UP01'}])", "rows with gene and weight"),
        ("signature_scores('A', [{'gene': 'UP01', 'weight': NULL}])", "one number for each"),
        ("signature_validation('A', 'B', genes := ['os_months', 'UP01'])", "the outcome itself"),
        (
            "signature_scores('A', [{'gene': 'UP01', 'weight': 1, 'assay': 'copy_number'}])",
            "is of copy_number",
        ),
        ("time_roc('A', 'UP01', 1000)", "2 patients past them"),
    ],
)
def test_a_wrong_question(con, query, message):
    refuses(con, f"FROM {query}", message)


def test_a_test_cohort_without_survival_says_so(con):
    query = "SELECT status FROM signature_validation('A', 'NO_SURVIVAL', method := 'comi') WHERE measure = ?"
    assert value(con, query, "concordance") == "needs_survival"
    assert value(con, query, "tumor_normal_auc") == "ok"


def test_the_gene_that_makes_the_groups_is_no_candidate(con):
    assert (
        column(con, "SELECT gene FROM signature_fit('A', group_by := 'gene:SWITCH1')")[0]
        == "SWITCH2"
    )


def test_a_gene_that_is_constant_in_the_test_cohort_is_missing(lab):
    cohort = simulate_cohort(60, 0, 1, 300)
    flat = cohort.expression.with_columns(
        pl.when(pl.col("gene") == "UP01").then(0).otherwise(pl.col(name)).alias(name)
        for name in cohort.samples["sample"]
    )
    con = lab.load(flat, samples=cohort.samples, clinical=cohort.clinical)
    found = measured(
        con, "'C', genes := ['UP01', 'RISK01'], weights := [1, 0.01], prespecified := true"
    )
    assert (found["logrank"]["status"], found["logrank"]["missing_genes"]) == (
        "too_many_genes_missing",
        ["UP01"],
    )


def test_a_late_auc_of_noise_covers_a_half(con):
    last = column(
        con, "SELECT months FROM survival WHERE cohort = 'A' ORDER BY months DESC LIMIT 8"
    )[-1]
    query = f"""SELECT DISTINCT g.gene, t.lower < 0.5 AND t.upper > 0.5
        FROM (FROM genes WHERE cohort = 'A' AND gene LIKE 'GENE%' AND mean > 50 LIMIT 300) AS g, time_roc('A', g.gene, {last}) AS t"""
    assert np.mean([covers for _, covers in rows(con, query)]) > 0.92


def test_signatures_of_random_groups_are_seldom_ok(con):
    patients, rng = (
        column(con, "SELECT patient FROM patients WHERE cohort = 'B' ORDER BY 1"),
        np.random.default_rng(0),
    )
    query = "SELECT DISTINCT status FROM signature_fit('B', group_by := 'x', variables := ?)"
    deals = (
        [{"patient": own, "x": bool(rng.random() < 0.5)} for own in patients] for _ in range(20)
    )
    assert [value(con, query, deal) for deal in deals].count("ok") <= 2
