"""Variables, groups and the choice of samples, against SciPy and lifelines on the same samples."""

import numpy as np
import polars as pl
import pytest
from helpers import column, frame, refuses, rows, value
from lifelines import CoxPHFitter, KaplanMeierFitter
from scipy.stats import ttest_ind

USER_VARIABLES = (
    "variables := ARRAY(SELECT {{'patient': patient, {}}} FROM patients WHERE cohort = 'A')"
)


@pytest.fixture(scope="module")
def tumors(con):
    return frame(
        con,
        """SELECT patient, sample, age, sex, stage, months, event,
            max(log2_value) FILTER (gene = 'RISK01') AS "RISK01",
            max(log2_value) FILTER (gene = 'SWITCH1') AS "SWITCH1"
        FROM expression NATURAL JOIN patients NATURAL JOIN survival
        WHERE cohort = 'A' AND state = 'tumor' AND gene IN ('RISK01', 'SWITCH1')
        GROUP BY ALL ORDER BY patient""",
    )


STAGE, SWITCH, AGE = pl.col("stage"), pl.col("SWITCH1"), pl.col("age")


@pytest.mark.parametrize(
    ("asked", "is_target", "is_control"),
    [
        ("group_by := 'stage', target := 'I'", STAGE == "I", STAGE != "I"),
        ("group_by := 'stage', target := ['iii', 'IV']", STAGE.is_in(["III", "IV"]), STAGE < "III"),
        (
            "group_by := 'stage', target := 'IV', control := ['I', 'II']",
            STAGE == "IV",
            STAGE < "III",
        ),
        ("group_by := 'gene:switch1'", SWITCH.median() < SWITCH, SWITCH.median() >= SWITCH),
        (
            "group_by := 'SWITCH1', target := 'low'",
            SWITCH.median() >= SWITCH,
            SWITCH.median() < SWITCH,
        ),
        (
            "group_by := 'expression:SWITCH1', split := 'quartile'",
            SWITCH.quantile(0.75, "linear") < SWITCH,
            SWITCH.quantile(0.25, "linear") >= SWITCH,
        ),
        ("group_by := 'column:age', split := 70", AGE > 70, AGE <= 70),
        (
            f"""group_by := 'old', target := true, {USER_VARIABLES.format("'Old': age > 60")}""",
            AGE > 60,
            AGE <= 60,
        ),
        (
            f"""group_by := 'sex', target := 'x', {USER_VARIABLES.format("'sex': CASE WHEN age > 65 THEN 'x' WHEN age < 55 THEN 'y' END")}""",
            AGE > 65,
            AGE < 55,
        ),
    ],
)
def test_groups_are_the_samples_that_were_meant(con, tumors, asked, is_target, is_control):
    target, control = tumors.filter(is_target), tumors.filter(is_control)
    sides = dict(rows(con, f"SELECT sample, side FROM compared_samples('A', {asked})"))
    assert sides == dict.fromkeys(target["sample"], "target") | dict.fromkeys(
        control["sample"], "control"
    )
    t = value(
        con,
        f"SELECT t FROM differential_expression('A', test := 'limma', {asked}) WHERE gene = 'RISK01'",
    )
    assert t == pytest.approx(ttest_ind(target["RISK01"], control["RISK01"]).statistic, abs=1e-4)


@pytest.mark.parametrize("size", [8, 100])
def test_groups_of_ones_own_at_random_find_nothing(demo, size):
    query = """SELECT count(*) FILTER (q_value < 0.05), avg((p_value < 0.05)::INT)
        FROM differential_expression('DEMO_A', permutations := 0, group_by := 'lot', target := true,
            variables := ARRAY(
                SELECT {'patient': patient, 'lot': row_number() OVER (ORDER BY md5(patient || $1)) <= $2}
                FROM patients WHERE cohort = 'DEMO_A'))"""
    found, shares = zip(*(rows(demo, query, str(seed), size)[0] for seed in range(5)), strict=True)
    assert np.median(found) == 0
    assert 0.03 < np.mean(shares) < 0.07


def test_a_model_takes_genes_own_variables_and_a_reference_as_lifelines_does(con, tumors):
    table = (
        tumors.select(
            "RISK01",
            "SWITCH1",
            "months",
            "event",
            old=AGE > 60,
            decades=AGE / 10,
            **{f"stage = {level}": level == STAGE for level in ("I", "II", "III")},
        )
        .cast(float)
        .to_pandas()
    )
    options = {"precision": 1e-10, "r_precision": 1e-15}
    model = CoxPHFitter().fit(table, "months", "event", strata=["old"], fit_options=options)
    asked = f"""adjust_for := ['stage', 'gene:SWITCH1', 'decades'], stratify_by := 'old',
        reference := {{'Stage': 'IV'}}, {USER_VARIABLES.format("'old': age > 60, 'decades': age / 10")}"""
    ours = frame(con, f"FROM cox_model('A', 'RISK01', {asked})")
    terms = ours["term"].to_list()
    assert sorted(terms) == sorted(model.params_.index)
    assert ours["beta"].to_list() == pytest.approx(model.params_[terms].to_list(), abs=1e-4)
    assert ours["se"].to_list() == pytest.approx(model.standard_errors_[terms].to_list(), abs=1e-4)
    assert ours["concordance"][0] == pytest.approx(model.concordance_index_, abs=1e-4)
    beta = value(con, f"SELECT beta FROM cox_scan('A', {asked}) WHERE gene = 'RISK01'")
    assert beta == pytest.approx(ours["beta"][0], abs=1e-6)


def test_curves_and_models_of_a_column(con, tumors):
    curves = frame(con, "FROM kaplan_meier('A', 'stage')")
    assert set(curves["stratum"]) == {"I", "II", "III", "IV"}
    patients = tumors.filter(stage="IV")
    late = curves.filter(stratum="IV")
    theirs = KaplanMeierFitter().fit(patients["months"].to_numpy(), patients["event"].to_numpy())
    assert late["survival"].to_list() == pytest.approx(
        theirs.predict(late["months"].to_list()).to_list()
    )
    query = "SELECT max(at_risk) FROM kaplan_meier('A', 'age', 70) WHERE stratum = 'high'"
    assert value(con, query) == (tumors["age"] > 70).sum()
    terms = column(
        con, "SELECT term FROM cox_model('A', 'stage', 'age', reference := {'stage': 'I'})"
    )
    assert terms == ["stage = II", "stage = III", "stage = IV", "age"]
    assert column(con, "SELECT DISTINCT use_log FROM density('A', 'age')") == ["none"]


def test_a_signature_may_hold_a_column(con, tumors):
    query = "SELECT score FROM signature_scores('A', ['risk01', 'age'], [1, 2]) WHERE state = 'tumor' ORDER BY patient"
    z = tumors.select(
        (pl.col("RISK01", "age") - pl.col("RISK01", "age").mean()) / pl.col("RISK01", "age").std()
    )
    assert column(con, query) == pytest.approx((z["RISK01"] + 2 * z["age"]).to_list(), abs=1e-5)


def test_samples_can_set_some_tumors_against_all_normals(con):
    chosen = """ARRAY(SELECT sample FROM samples NATURAL JOIN patients
        WHERE cohort = 'A' AND (state = 'normal' OR stage = 'I'))"""
    early = value(con, "SELECT count(*) FROM patients WHERE cohort = 'A' AND stage = 'I'")
    query = f"SELECT DISTINCT n_control, n_target FROM comi_scores('A', samples := {chosen}) WHERE status = 'ok'"
    assert rows(con, query) == [(30, early)]


def test_a_repeat_stands_in_for_a_sample_that_is_not_listed(lab):
    con = lab.load(
        "gene a1 a2 b1 b2 c1 c2\n G 10 90 50 20 30 40",
        samples="sample patient state\n"
        + "\n".join(f"{s} {s[0]} tumor" for s in ["a1", "a2", "b1", "b2", "c1", "c2"]),
        clinical="patient OS_MONTHS OS_STATUS\n a 1 1\n b 2 1\n c 3 1",
    )
    query = "SELECT n, cutoff FROM survival_scan('C'{})"
    assert rows(con, query.format("")) == [(3, 30)]
    assert rows(con, query.format(", samples := ['a2', 'b2', 'c2']")) == [(3, 40)]
    assert rows(con, query.format(", samples := ['a1', 'a2', 'b2']")) == [(2, 15)]


def test_a_column_is_never_taken_for_a_genes_alias(lab):
    """RACE is an alias of AMACR."""
    genes = "gene a b c d\n AMACR 10 90 50 20\n TP53 40 30 20 10\n EGFR 15 25 35 45"
    follow_up = "patient OS_MONTHS OS_STATUS{}\n a 1 1{}\n b 2 1{}\n c 3 1{}\n d 4 0{}"
    con = lab.load(genes, clinical=follow_up.format(*[""] * 5))
    refuses(
        con, "FROM cox_scan('C', ['race'])", "no column 'race'. For the gene, write 'gene:AMACR'"
    )
    con = lab.load(genes, clinical=follow_up.format(" race", " x", " y", " x", " y"))
    assert column(con, "SELECT DISTINCT gene FROM kaplan_meier('C', 'RACE')") == ["race"]
    assert column(con, "SELECT DISTINCT gene FROM kaplan_meier('C', 'gene:RACE')") == ["AMACR"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (
            "comi_scores('A', group_by := 'stage', target := ['I', 'V'])",
            "no sample whose stage is 'V'",
        ),
        (
            "comi_scores('A', group_by := 'stage', target := ['I', 'II'], control := 'ii')",
            "different values",
        ),
        (
            "comi_scores('A', group_by := 'sex', target := ['male', 'female'])",
            "other than 'male', 'female'",
        ),
        ("comi_scores('A', group_by := 'gene:UP01', split := 'best')", "split must be 'median'"),
        ("comi_scores('A', group_by := 'gene:UP1')", "no gene 'UP1'"),
        ("comi_scores('A', group_by := 'stag')", "Its columns are: 'stage'"),
        (
            "comi_scores('A', group_by := 'protein:UP01')",
            "no assay 'protein'. Its assays are: 'expression'",
        ),
        ("comi_scores(all_cohorts(), assay := 'protein')", "no assay 'protein'"),
        ("comi_scores('A', samples := ['nobody'])", "samples has 1 that the study lacks: 'nobody'"),
        ("comi_scores('A', samples := [])", "samples is empty"),
        ("cox_scan('A', ['stage'], reference := {'stage': 'V'})", "levels are: .*'IV'"),
        (
            "cox_scan('A', ['stage'], reference := {'sex': 'male'})",
            "'sex', which is not in the model",
        ),
        ("cox_scan('A', ['stage'], reference := 'I')", "reference must be"),
        ("cox_model('A', 'UP01', ['gene:up01'])", "adjusted for itself"),
        (
            "cox_scan('A', ['x'], variables := [{'id': 'p', 'x': 1}])",
            "need a field 'patient' or 'sample'",
        ),
        ("cox_scan('A', ['x'], variables := [{'patient': 'p', 'x': 1}])", "No row of variables"),
        (
            "cox_scan('A', ['x'], variables := [{'patient': 'S1-P00001', 'x': i} FOR i IN [1, 2]])",
            "several values of 'x'",
        ),
        (
            "cox_scan('A', ['x'], variables := [{'patient': 'S1-P00001', 'x': [1]}])",
            "text or a finite number",
        ),
        ("cox_scan('A', ['x'], variables := ['S1-P00001'])", "a list of rows"),
        ("cox_model('A', 'age', variables := [])", "variables is empty"),
        ("cox_scan('A', ['age'], split := 60)", "no number here for it to cut"),
        ("comi_scores('A', split := 'quartile')", "no number here for it to cut"),
        ("kaplan_meier('A', 'stage', 'quartile')", "no number here for it to cut"),
        ("kaplan_meier('A', 'age', 500)", r"only one side.*'factor\(age\)'"),
        (
            "compared_samples(all_cohorts(), 'sex', target := 'male', paired := true)",
            "cannot be paired",
        ),
        ("survival_scan('A', split := 5)", "split must be one of"),
        ("density('A', 'stage')", "'stage' is not a number"),
        ("gene_summary('age')", "takes a gene"),
        ("signature_scores('A', ['UP01'], (SELECT list(1.0) WHERE false))", "one number for each"),
    ],
)
def test_a_wrong_design_is_named(con, query, message):
    refuses(con, f"FROM {query}", message)


def test_own_variables_of_ids_that_cohorts_share_must_name_their_cohort(lab):
    for cohort, sexes in (("X", "mmmf"), ("Y", "fmfm")):
        clinical = "patient sex" + "".join(f"\n p{i} {sex}" for i, sex in enumerate(sexes))
        con = lab.load("gene p0 p1 p2 p3\n G 10 50 20 40", cohort, clinical=clinical)
    query = """SELECT cohort, count(*) FROM compared_samples(all_cohorts(), 'own', target := 'm',
        variables := ARRAY(SELECT t FROM (SELECT {}, sex AS own FROM patients) AS t))
        WHERE side = 'target' GROUP BY cohort ORDER BY cohort"""
    refuses(con, query.format("patient"), "Several cohorts have a patient 'p0'")
    assert rows(con, query.format("cohort, patient")) == [("X", 3), ("Y", 2)]


DOSE = USER_VARIABLES.format("'dose': ((age > 60)::INT + (age > 70)::INT) / 2")


@pytest.mark.parametrize(
    ("call", "terms"),
    [
        (f"'factor(dose)', reference := {{'dose': 0}}, {DOSE}", ["dose = 0.5", "dose = 1"]),
        (f"'UP01', 'dose', reference := {{'dose': 1}}, {DOSE}", ["UP01", "dose = 0", "dose = 0.5"]),
        ("'UP01', split := 'median'", ["UP01 = high"]),
        ("'age', split := 70", ["age = high"]),
        (f"'up01', {USER_VARIABLES.format(chr(39) + 'up01' + chr(39) + ': age')}", ["up01"]),
    ],
)
def test_a_number_is_linear_cut_or_a_category_as_asked(con, call, terms):
    assert column(con, f"SELECT term FROM cox_model('A', {call})") == terms


def test_split_cuts_the_strata(con):
    query = "SELECT beta FROM cox_scan('A', stratify_by := {}) WHERE gene = 'UP01'"
    by_hand = value(con, query.format("'older', " + USER_VARIABLES.format("'older': age > 60")))
    assert value(con, query.format("'age', split := 60")) == pytest.approx(by_hand)


@pytest.mark.parametrize(
    ("asked", "labels"),
    [
        ("'gene:UP01'", ["low", "high"]),
        ("'age', control := 'high'", ["high", "low"]),
        ("'stage', control := 'I'", ["I", "other"]),
        ("'old', " + USER_VARIABLES.format("'old': age > 60"), ["false", "true"]),
    ],
)
def test_a_side_that_is_not_named_is_the_obvious_one(con, asked, labels):
    query = f"SELECT DISTINCT side, label FROM compared_samples('A', {asked}) ORDER BY side"
    assert [label for _, label in rows(con, query)] == labels


def test_among_cohorts_a_listed_value_may_be_missing_from_one(con):
    variables = """variables := ARRAY(SELECT {'patient': patient, 's': if(cohort = 'B' AND stage = 'IV', 'III', stage)}
        FROM patients WHERE cohort IN ('A', 'B'))"""
    for call in (
        "compared_samples(all_cohorts(), 's', target := ['III', 'IV']",
        "cox_scan(all_cohorts(), 's', reference := {'s': 'IV'}",
    ):
        assert column(con, f"SELECT DISTINCT cohort FROM {call}, {variables}) ORDER BY ALL") == [
            "A",
            "B",
        ]
    refuses(
        con,
        f"FROM compared_samples(all_cohorts(), 's', target := ['III', 'V'], {variables})",
        "'V'",
    )


def test_what_is_said_of_a_sample_holds_for_it(con):
    count = "SELECT count(*) FILTER (state = 'normal') FROM compared_samples('A', {})"
    variables = """variables := ARRAY(SELECT {'sample': sample, 'x': state = 'normal' OR patient > 'S1-P00190'}
        FROM samples WHERE cohort = 'A')"""
    assert value(con, count.format(f"'x', {variables}")) == 30
    normals = "samples := ARRAY(SELECT sample FROM samples WHERE cohort = 'A' AND state = 'normal')"
    assert value(con, count.format(f"'sex', target := 'male', {normals}")) == 30


def test_ids_of_variables_match_in_any_case_and_with_spaces(con):
    query = """SELECT n FROM cox_model('A', 'x', variables := ARRAY(
        SELECT {'sample': NULL, 'patient': if(age > 60, lower(patient) || ' ', patient), 'x': age} FROM patients))"""
    assert value(con, query) == 200


def test_a_number_of_each_visit_can_pair_them(lab):
    visits = [f"{p}{day} {p} tumor {day}" for p in "abc" for day in (0, 10, 20)]
    genes = "gene " + " ".join(v.split()[0] for v in visits) + "\n G 10 20 30 15 25 35 12 22 32"
    con = lab.load(genes, samples="sample patient state day\n" + "\n".join(visits))
    query = "SELECT sample FROM compared_samples('C', 'day', split := 5, paired := true)"
    assert column(con, query) == ["a0", "a10", "b0", "b10", "c0", "c10"]
