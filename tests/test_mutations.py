"""Mutations between groups, and against survival."""

import numpy as np
import polars as pl
import pytest
from helpers import column, floats, frame, matrix_frame, reference, refuses, rows, value
from lifelines import CoxPHFitter
from lifelines.statistics import logrank_test


def sequenced(lab, mutant, clinical=None, **columns):
    """Each sample also has a silent mutation, so that it counts as sequenced."""
    names = [f"s{i:03}" for i in range(mutant.shape[1])]
    changes = [(f"G{g:04}", names[s], "Missense_Mutation") for g, s in np.argwhere(mutant)]
    changes += [("QUIET", name, "Silent") for name in names]
    header = ["Hugo_Symbol", "Tumor_Sample_Barcode", "Variant_Classification"]
    return lab.load(
        matrix_frame({"X": np.arange(len(names)) + 5.0}, names),
        samples=pl.DataFrame({"sample": names, "state": "tumor", **columns}),
        clinical=clinical and pl.DataFrame({"patient": names, **clinical}),
        mutations=pl.DataFrame(changes, header, orient="row"),
    )


def in_one_band(mutant):
    """With 70 more mutations each, all tumors are in one band of the burden."""
    return np.vstack([mutant, np.ones((70, mutant.shape[1]), mutant.dtype)])


@pytest.mark.parametrize(("case", "adjust_for"), [("fisher", []), ("stratified", ["site"])])
def test_the_exact_tests_match_r(lab, case, adjust_for):
    given = reference("genomics")
    mutant = in_one_band(floats(given["mutant"]))
    con = sequenced(lab, mutant, arm=given["arm"], site=given["lot"])
    query = """FROM mutation_scan('C', 'arm', target := 'b', adjust_for := ?, universe := 'all')
        WHERE gene <> 'QUIET' ORDER BY gene LIMIT 30"""
    scan, (*ratios, p) = frame(con, query, adjust_for), floats(given[case])
    assert scan["p_value"].to_numpy() == pytest.approx(p, rel=1e-6)
    # R stops its search for these at 1e-4 of the ratio, or of its inverse.
    for name, wanted in zip(("odds_ratio", "lower", "upper"), ratios, strict=True):
        wanted = np.nan_to_num(wanted, nan=np.inf)
        assert 1 / (1 + scan[name].to_numpy()) == pytest.approx(1 / (1 + wanted), abs=1e-4)
    in_target = floats(given["mutant"])[:, np.array(given["arm"]) == "b"].sum(axis=1)
    assert scan["mutated_target"].to_list() == in_target.tolist()


@pytest.mark.parametrize("sizes", [(3, 3), (5, 149), (80, 80)])
def test_shuffled_groups_find_nothing(lab, sizes):
    rng = np.random.default_rng(sum(sizes))
    mutant = rng.random((1500, sum(sizes))) < rng.uniform(0.02, 0.5, (1500, 1))
    con = sequenced(lab, mutant, arm=np.repeat(["a", "b"], sizes))
    scan = frame(con, "FROM mutation_scan('C', 'arm', target := 'b') WHERE status = 'ok'")
    assert len(scan) > 300
    assert (scan["p_value"] < 0.05).mean() < 0.05
    assert scan["q_value"].min() > 0.05


def test_hypermutators_in_one_group_make_no_gene_differ(lab):
    rng, is_target = np.random.default_rng(4), np.arange(300) < 150
    is_hyper = rng.random(300) < np.where(is_target, 0.3, 0.02)
    mutant = rng.random((400, 300)) < np.where(is_hyper, 0.5, 0.02)
    con = sequenced(lab, mutant, arm=np.where(is_target, "b", "a"))
    query = "FROM mutation_scan('C', 'arm', target := 'b'{})"
    default, plain = (frame(con, query.format(more)) for more in ("", ", adjust_for := []"))
    assert default["adjusted_for"].drop_nulls()[0] == "mutation_burden"
    assert default["q_value"].min() > 0.05 > plain["q_value"].min()


def follow_up(rng, risk):
    death, end = rng.exponential(40 / risk), rng.uniform(5, 80, len(risk))
    return {"OS_MONTHS": np.minimum(death, end).round(1) + 0.1, "OS_STATUS": (death < end) * 1}


def test_survival_is_of_mutant_against_wild_type(lab):
    rng = np.random.default_rng(5)
    mutant = rng.random((2, 150)) < np.array([[0.2], [0.7]])
    clinical = follow_up(rng, 3.0 ** mutant[0] / 3.0 ** mutant[1])
    con = sequenced(lab, in_one_band(mutant), clinical)
    months, events = clinical.values()
    query = "FROM {}('C', assay := 'mutation') WHERE gene LIKE 'G%' ORDER BY gene LIMIT 2"
    tests, fits = (frame(con, query.format(scan)) for scan in ("survival_scan", "cox_scan"))
    assert tests["worse"].to_list() == ["mutant", "wild type"]
    assert set(fits["per"]) == {"mutant against wild type"}
    for is_mutant, test, fit in zip(mutant, tests.to_dicts(), fits.to_dicts(), strict=True):
        wanted = logrank_test(
            months[is_mutant], months[~is_mutant], events[is_mutant], events[~is_mutant]
        )
        assert test["chi2"] == pytest.approx(wanted.test_statistic)
        table = pl.DataFrame({"x": is_mutant * 1.0, **clinical}).to_pandas()
        model = CoxPHFitter().fit(table, "OS_MONTHS", "OS_STATUS")
        assert fit["beta"] == pytest.approx(model.params_["x"], abs=1e-4)
        larger = max(model.summary["p"]["x"], model.log_likelihood_ratio_test().p_value)
        assert fit["p_value"] == pytest.approx(larger, rel=1e-2)


@pytest.mark.parametrize("scan", ["survival_scan", "cox_scan"])
def test_rare_mutations_do_not_predict_shuffled_survival(lab, scan):
    rng = np.random.default_rng(6)
    con = sequenced(lab, rng.random((4000, 300)) < 0.02, follow_up(rng, np.full(300, 0.3)))
    tests = frame(con, f"FROM {scan}('C', assay := 'mutation') WHERE q_value IS NOT NULL")
    assert len(tests) > 1000
    assert (tests["p_value"] < 0.001).mean() < 0.003
    assert tests["q_value"].min() > 0.05


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("comi_scores('A', assay := 'mutation')", "use mutation_scan"),
        ("differential_expression('A', assay := 'mutation')", "use mutation_scan"),
        ("bimodality('A', assay := 'copy_number')", "classes already"),
        ("mutation_counts('SMALL')", "no mutations"),
        ("mutation_scan('A', 'sex', target := 'Male', assay := 'copy_number')", "is of mutations"),
        ("survival_scan('A', assay := 'mutation', split := 'best')", "split"),
        ("cox_scan('A', assay := 'protein')", "no assay 'protein'.*'copy_number'"),
        ("cis_scan('A', 'expression')", "against another assay"),
    ],
)
def test_an_analysis_that_cannot_apply_says_why(con, query, message):
    refuses(con, f"FROM {query}", message)


def test_the_demos_mutation_is_found(demo):
    query = (
        "SELECT gene, worse FROM survival_scan('DEMO_A', assay := 'mutation') WHERE q_value < 0.05"
    )
    assert rows(demo, query) == [("SWITCH1", "mutant")]


def test_tp53_in_brca(genomics):
    query = "SELECT sequenced, round(share, 2) FROM mutation_counts('BRCA') WHERE gene = 'TP53'"
    assert rows(genomics, query) == [(1014, 0.34)]
    query = """SELECT gene FROM mutation_scan('BRCA', 'gene:ESR1') ORDER BY p_value LIMIT 1"""
    assert column(genomics, query) == ["TP53"]


def test_idh1_mutants_live_longer_in_gbm(lab, data):
    """Of all the sequenced patients: those without expression get a stand-in."""
    path = data / "genomics/TCGA-GBM.mc3.maf.gz"
    ids = pl.read_csv(path, separator="\t", infer_schema=False)["Tumor_Sample_Barcode"]
    ids = ids.str.head(15).unique().sort()
    con = lab.load(
        matrix_frame({"X": np.arange(len(ids)) + 5.0}, ids),
        mutations=path,
        clinical=data / "clinical/TCGA-CDR-SupplementalTableS1.xlsx",
    )
    query = """SELECT max(at_risk), min(months) FILTER (survival <= 0.5) * 365.25 / 12
        FROM kaplan_meier('C', 'mutation:IDH1') GROUP BY stratum ORDER BY 1"""
    assert floats(rows(con, query)) == pytest.approx(floats([(25, 1024), (365, 415)]), abs=1)
    assert (
        value(con, "SELECT worse FROM survival_scan('C', assay := 'mutation') WHERE gene = 'IDH1'")
        == "wild type"
    )


def test_a_rare_mutation_has_one_p_and_interval_in_the_scan_and_in_its_model(con):
    names = "hazard_ratio, hr_lower, hr_upper, p_value"
    scan = f"SELECT gene, {names} FROM cox_scan('A', assay := 'mutation') ORDER BY p_value LIMIT 6"
    for gene, *wanted in rows(con, scan):
        (fit,) = rows(con, f"SELECT {names} FROM cox_model('A', ?)", f"mutation:{gene}")
        assert list(fit) == pytest.approx(wanted, rel=1e-3)
        assert (wanted[1] < 1 < wanted[2]) == (wanted[3] > 0.05)
