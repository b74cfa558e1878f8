import numpy as np
import polars as pl
import pytest
from helpers import column, frame, matrix_frame, rows, value
from lifelines import CoxPHFitter
from lifelines.statistics import multivariate_logrank_test
from scipy.stats import chi2, chi2_contingency


def test_a_gene_of_men_with_a_hazard_of_men_is_explained_by_sex(lab):
    rng = np.random.default_rng(0)
    is_male = rng.random(200) < 0.5
    names = [f"TCGA-{'AB'[i % 2]}1-{i:04}" for i in range(200)]
    clinical = {
        "patient": names,
        "sex": np.where(is_male, "Male", "Female"),
        "uuid": [f"id{i}" for i in range(200)],
        "form_filled": np.where(is_male, "1/2/20", "3/4/21"),
        "vital_status": np.where(is_male, "Dead", "Alive"),
        "OS_MONTHS": rng.exponential(np.where(is_male, 10, 40)),
        "OS_STATUS": 1,
    }
    values = 2 ** rng.normal(np.where(is_male ^ (rng.random(200) < 0.1), 10, 4))
    con = lab.load(matrix_frame({"G": values}, names), clinical=pl.DataFrame(clinical))
    query = "SELECT explained_by, test, p_value < 0.01 FROM bimodal_survival('C', 'log2p1', adjust_for := ?)"
    assert rows(con, query, []) == [("sex", "logrank", True)]
    assert rows(con, query, ["sex"]) == [("sex", "cox", False)]
    assert column(con, "SELECT DISTINCT name FROM bimodal_confounders ORDER BY 1") == [
        "sex",
        "tcga_site",
    ]
    assert "the modes follow sex" in value(con, "SELECT caveats FROM biomarkers")


@pytest.mark.parametrize("name", ["sex", "stage"])
@pytest.mark.parametrize("gene", ["MALE1", "BIMODAL01"])
def test_the_association_agrees_with_scipy(con, gene, name):
    query = f"""SELECT mode, {name} AS level FROM strata('A', 'log2p1') JOIN patients USING (cohort, patient)
        WHERE gene = ? AND mode IS NOT NULL"""
    tumors = frame(con, query, gene).to_pandas()
    table = tumors.value_counts().unstack(fill_value=0).to_numpy()
    chi2, p, df, _ = chi2_contingency(table, correction=False)
    n = len(tumors)
    v = np.sqrt(
        max(0, chi2 / n - df / (n - 1)) / (min(k - (k - 1) ** 2 / (n - 1) for k in table.shape) - 1)
    )
    query = "SELECT n, cramers_v, p_value FROM bimodal_confounders('A', 'log2p1') WHERE gene = ? AND name = ?"
    assert rows(con, query, gene, name)[0] == pytest.approx((n, v, p), rel=1e-9, abs=0)


def test_only_sex_linked_and_mutant_genes_are_explained(con):
    query = "SELECT DISTINCT rtrim(gene, '0123456789'), explained_by FROM bimodal_genes('A') WHERE explained_by NOTNULL"
    assert sorted(rows(con, query)) == [
        ("FEMALE", "sex"),
        ("MALE", "sex"),
        ("SWITCH", "mutation:SWITCH1"),
    ]


def test_the_hazard_ratio_and_the_p_of_all_samples_agree_with_lifelines(con):
    query = (
        "FROM bimodal_survival('A', 'none', adjust_for := ['age']) ORDER BY n_set_aside DESC, gene"
    )
    ours = frame(con, query).row(0, named=True)
    query = """SELECT mode, nearest_mode, value, age, months, event FROM strata('A', 'none')
        NATURAL JOIN expression NATURAL JOIN survival NATURAL JOIN patients WHERE gene = ?"""
    tumors = frame(con, query, ours["gene"]).sort("value")
    kept = tumors.drop_nulls("mode")
    assert len(tumors) - len(kept) == ours["n_set_aside"] > 0
    closest = abs(tumors["value"].to_numpy()[:, None] - kept["value"].to_numpy()).argmin(axis=1)
    assert tumors["nearest_mode"].to_list() == kept["mode"][closest].to_list()

    everyone = multivariate_logrank_test(
        *(tumors[c].to_list() for c in ("months", "nearest_mode", "event"))
    )
    query = "SELECT p_all_samples FROM bimodal_survival('A', 'none') WHERE gene = ?"
    assert value(con, query, ours["gene"]) == pytest.approx(everyone.p_value)
    table = tumors.select("nearest_mode", "age", "months", "event").to_pandas()
    whole = CoxPHFitter().fit(table, "months", "event")
    without = CoxPHFitter().fit(table.drop(columns="nearest_mode"), "months", "event")
    by_likelihood = chi2.sf(2 * (whole.log_likelihood_ - without.log_likelihood_), 1)
    larger = max(whole.summary["p"]["nearest_mode"], by_likelihood)
    assert ours["p_all_samples"] == pytest.approx(larger, rel=1e-3)
    model = CoxPHFitter().fit(
        kept.select("mode", "age", "months", "event").to_pandas(), "months", "event"
    )
    theirs = model.summary.loc["mode"]
    assert (ours["hazard_ratio"], ours["p_model"]) == pytest.approx(
        (theirs["exp(coef)"], theirs["p"]), rel=1e-3
    )


def test_real_confounders(real):
    query = "SELECT gene, explained_by FROM bimodal_genes(?, 'log2p1')"
    gbm = dict(rows(real, query, "GBM"))
    assert [gbm[g] for g in ("XIST", "RPS4Y1", "DDX3Y", "KDM5D", "EGFR", "CDKN2A")] == [
        "sex"
    ] * 4 + [None] * 2
    assert dict(rows(real, query, "BRCA"))["ESR1"] == "subtype"


def test_an_adjusted_row_describes_one_test_on_one_set_of_patients(real):
    tests = frame(
        real, "FROM bimodal_survival('GBM', adjust_for := ['age', 'sex']) WHERE status = 'ok'"
    )
    whole = tests.filter(n_set_aside=0)
    assert len(whole) > 10
    assert whole["p_all_samples"].equals(whole["p_value"])
    two = tests.filter(tests["mode_sizes"].list.len() == 2)
    assert two["mode_sizes"].list.sum().to_list() == two["n"].to_list()
    assert value(real, "SELECT max(n) FROM cox_scan('GBM', stratify_by := 'tcga_site')") == 152
