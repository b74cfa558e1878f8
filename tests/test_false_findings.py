"""Questions that invite a false finding, each beside the true one that must still be found."""

import numpy as np
import polars as pl
import pytest
from helpers import column, floats, frame, matrix_frame, refuses, rows, value

import comi_sql

CALLS = "count(*) FILTER (q_value < 0.05)"
BASAL = "group_by := 'subtype', target := 'BRCA_Basal'"


def random_groups(cohort, seed, size="count(*) OVER () / 2"):
    return f"""group_by := 'chosen', target := 'true', variables := ARRAY(
        SELECT {{'sample': sample, 'chosen': row_number() OVER (ORDER BY md5(sample || {seed})) <= {size}}}
        FROM samples WHERE cohort = '{cohort}' AND state = 'tumor')"""


def followed(lab, logs, months, name="C", **columns):
    samples = [f"{name}{k:03}" for k in range(len(months))]
    clinical = pl.DataFrame({"patient": samples, "OS_MONTHS": months, "OS_STATUS": 1, **columns})
    genes = matrix_frame({f"G{k}": row for k, row in enumerate(logs)}, samples)
    return lab.load(genes, name, unit="log2", clinical=clinical)


def test_gaussian_noise_has_no_bimodal_gene(lab):
    rng = np.random.default_rng(0)
    con = followed(lab, rng.normal(8, 1, (12_713, 85)), rng.exponential(30, 85))
    query = "SELECT count(*) FROM bimodal_genes('C', min_evidence := ?)"
    assert (value(con, query, None), value(con, query, 0) > 50) == (0, True)


def test_a_signature_of_genes_that_were_chosen_here_gets_no_verdict(con):
    top = "ARRAY(SELECT gene FROM cox_scan('A') ORDER BY p_value NULLS LAST LIMIT 30)"
    query = f"SELECT DISTINCT status FROM signature_fit('A', genes := {top}, prespecified := ?)"
    assert [value(con, query, flag) for flag in (False, True)] == ["not_assessed", "ok"]


def test_a_fit_and_its_validation_have_one_default_and_name_it(con):
    for macro in ("signature_fit", "signature_validation"):
        assert column(con, f"SELECT DISTINCT method FROM {macro}('A')") == ["lasso"]


def test_a_hit_must_be_significant_where_it_was_found(lab):
    rng = np.random.default_rng(1)
    grade = rng.normal(size=(2, 150))
    logs = 8 + rng.normal(size=(2, 300, 150)) + grade[:, np.newaxis]
    followed(lab, logs[0], rng.exponential(30, 150))
    con = followed(lab, logs[1], rng.exponential(30 * np.exp(grade[1])), "T")
    found = frame(con, "FROM replication('C', ['T'], hits := 100)")
    assert found["q_value"].min() > 0.05
    assert (found["test_q_value"] < 0.05).sum() > 50
    assert not found["replicated"].any()
    assert set(found["status"]) == {"not_discovered"}


def test_a_test_cohort_has_covariates_of_its_own(lab):
    rng = np.random.default_rng(2)
    for name, age in (("C", "age"), ("T", "age_at_diagnosis")):
        logs = rng.normal(8, 1, (20, 120))
        months = rng.exponential(30 / np.exp(logs[0] - 8))
        con = followed(lab, logs, months, name, **{age: rng.normal(60, 9, 120)})
    query = "SELECT test_hazard_ratio FROM replication('C', ['T'], adjust_for := ['age']{}) WHERE gene = 'G0'"
    refuses(con, query.format(""), "test_adjust_for")
    ratio = value(con, query.format(", test_adjust_for := ['age_at_diagnosis']"))
    beta = value(con, "SELECT beta FROM cox_scan('T', ['age_at_diagnosis']) WHERE gene = 'G0'")
    assert np.log(ratio) == pytest.approx(beta * logs[0].std(ddof=1), rel=0.01)
    query = "SELECT measure FROM signature_validation('C', 'T', adjust_for := ['age']{})"
    refuses(con, query.format(""), "test_adjust_for")
    measures = column(con, query.format(", test_adjust_for := ['age_at_diagnosis']"))
    assert any("adjusted" in measure for measure in measures)


def test_five_patients_have_one_p_as_a_column_and_as_a_mutation(lab):
    rng, months = np.random.default_rng(3), np.arange(1.0, 151)
    is_rare = np.isin(np.arange(150), [0, 2, 3, 7, 11])
    followed(lab, rng.normal(8, 1, (20, 150)), months, rare=np.where(is_rare, "yes", "no"))
    calls = [
        ("G0" if rare else "G1", f"C{k:03}", "Missense_Mutation") for k, rare in enumerate(is_rare)
    ]
    header = ["Hugo_Symbol", "Tumor_Sample_Barcode", "Variant_Classification"]
    comi_sql.import_cohort(lab.study, "C", mutations=pl.DataFrame(calls, header, orient="row"))
    con = comi_sql.connect(lab.study)
    query = "SELECT p_value, p_model FROM cox_model('C', ?)"
    ((p, wald),), ((same, _),) = (rows(con, query, name) for name in ("rare", "mutation:G0"))
    scanned = value(con, "SELECT p_value FROM cox_scan('C', assay := 'mutation') WHERE gene = 'G0'")
    assert (same, scanned) == pytest.approx((p, p), rel=1e-3)
    assert p > 10 * wald


def test_a_model_counts_whom_it_drops_and_refuses_an_outcome(lab):
    rng = np.random.default_rng(4)
    months, size = rng.exponential(30, 80), np.r_[[np.nan] * 25, rng.normal(size=55)]
    con = followed(lab, rng.normal(8, 1, (20, 80)), months, size=size, t2=30.4 * months)
    for macro in ("cox_model('C', 'G0'", "survival_summary('C', 'G0'", "cox_scan('C'"):
        query = f"SELECT DISTINCT n_dropped, events_dropped FROM {macro}, adjust_for := ['size'])"
        assert rows(con, query) == [(25, 25)]
        for outcome in ("os_months", "t2"):
            refuses(con, f"FROM {macro}, adjust_for := ['{outcome}'])", "outcome|follow-up")


def test_a_ranking_keeps_the_genes_that_the_cohort_lacks(lab):
    rng = np.random.default_rng(5)
    followed(lab, rng.normal(8, 1, (200, 30)), rng.exponential(30, 30))
    members = [f"X{k}" for k in range(30)] + [f"G{k}" for k in range(150, 165)]
    comi_sql.annotate(lab.study, lab.write("sets.gmt", "\t".join(["set", "", *members])))
    genes = [f"X{k}" for k in range(30)] + [f"G{k}" for k in range(200)]
    scores, is_member = np.linspace(3, -1, 230), np.isin(genes, members)
    weights = abs(scores) * is_member
    running = np.cumsum(weights / weights.sum() - ~is_member / (~is_member).sum())
    ranking = [{"gene": gene, "score": x} for gene, x in zip(genes, scores.tolist(), strict=True)]
    found = rows(comi_sql.connect(lab.study), "SELECT size, es FROM gsea('C', ?)", ranking)
    assert found == [(45, pytest.approx(running.max()))]


def test_every_parameter_of_given_genes_counts_or_is_refused(con):
    query = (
        "SELECT z FROM signature_values('A', genes := ['UP01'], adjust_for := ?) ORDER BY sample"
    )
    assert column(con, query, ["age"]) != column(con, query, None)
    refuses(con, "FROM signature_clusters('A', genes := ['UP01'], size := 5)", "would choose")


def test_a_patients_score_does_not_depend_on_who_else_is_scored(con):
    signature = "[{'gene': 'RISK01', 'weight': 1}, {'gene': 'RISK02', 'weight': -2}]"
    everyone = frame(con, f"FROM signature_scores('A', {signature}) ORDER BY sample")
    query = f"FROM signature_scores('A', {signature}, samples := ?) ORDER BY sample"
    assert frame(con, query, everyone["sample"][:3].to_list()).equals(everyone[:3])


def test_the_ratio_at_the_best_cut_is_shrunken(lab):
    rng = np.random.default_rng(6)
    risk = rng.normal(size=300)
    logs = 8 + 0.3 * risk + rng.normal(size=(400, 300))
    months = rng.exponential(30 / np.exp(risk))
    con = followed(lab, logs[:, :150], months[:150])
    found = frame(con, "FROM survival_scan('C', split := 'best') WHERE p_value < 0.05")
    assert len(found) > 20
    at_each_cut = "SELECT max(hazard_ratio) FROM survival_summary('C', ?, split := ?)"
    raw = [value(con, at_each_cut, *pair) for pair in found["gene", "cutoff"].head(10).rows()]
    assert (found["hazard_ratio"].head(10).to_numpy() < floats(raw)).all()
    assert (found["hazard_ratio"] > 1).all()


def test_clusters_have_the_p_of_the_same_curves_as_a_variable(con):
    asked = "genes := ['RISK01', 'RISK02', 'SWITCH1'], clusters := 3"
    clusters = f"""ARRAY(SELECT {{'sample': sample, 'cluster': cluster}}
        FROM signature_clusters('A', {asked}))"""
    p = value(con, f"SELECT p_value FROM cluster_survival('A', {asked}) WHERE comparison = 'all'")
    same = f"SELECT max(p_value) FROM survival_summary('A', 'cluster', variables := {clusters})"
    assert p == pytest.approx(value(con, same), rel=1e-6)
    assert p < 1e-6


def test_real_random_groups_have_no_pathway_and_basal_tumors_have_theirs(genomics):
    query = "SELECT " + CALLS + " FROM {}('BRCA', {})"
    for macro in ("gsea", "enrichment"):
        calls = [value(genomics, query.format(macro, random_groups("BRCA", k))) for k in range(6)]
        assert np.count_nonzero(calls) <= 1
    found = dict(
        rows(genomics, f"SELECT gene_set[10:], nes FROM gsea('BRCA', {BASAL}) WHERE q_value < 0.05")
    )
    assert min(found[name] for name in ("E2F_TARGETS", "G2M_CHECKPOINT", "MYC_TARGETS_V1")) > 0
    assert found["ESTROGEN_RESPONSE_EARLY"] < 0


def test_real_passengers_do_not_differ_and_drivers_do(genomics):
    assert value(genomics, f"SELECT {CALLS} FROM mutation_scan('BRCA', 'mutation:TTN')") <= 1
    silent = """ARRAY(SELECT {'sample': sample, 'silent': sample IN (SELECT sample FROM mutations
        WHERE gene = 'TTN' AND is_silent)} FROM samples WHERE cohort = 'BRCA')"""
    query = f"SELECT {CALLS} FROM mutation_scan('BRCA', 'silent', target := 'true', variables := {silent})"
    assert value(genomics, query) == 0
    basal = column(
        genomics, f"SELECT gene FROM mutation_scan('BRCA', {BASAL}) WHERE q_value < 0.05"
    )
    assert {"TP53", "PIK3CA", "CDH1", "GATA3"} <= set(basal)


@pytest.mark.parametrize("size", [3, 5, 10])
def test_a_few_real_tumors_do_not_differ_from_the_rest(real, size):
    query = "SELECT " + CALLS + " FROM differential_expression('GBM', {})"
    calls = [value(real, query.format(random_groups("GBM", k, size))) for k in range(10)]
    assert np.count_nonzero(calls) <= 1


def test_five_real_normals_keep_nearly_all_their_calls(real):
    tests = frame(real, "FROM differential_expression('GBM') WHERE p_value IS NOT NULL")
    unguarded = floats(value(real, "SELECT fdr(?)", tests["p_model"].to_list()))
    assert (tests["q_value"] < 0.05).sum() > 0.9 * (unguarded < 0.05).sum()


def test_real_cell_scores_take_every_marker_that_was_measured(real):
    markers = comi_sql.__path__[0] + "/udfs/gene_sets/mcp_counter.tsv"
    query = """WITH markers AS (FROM read_csv(?, skip = 1, names = ['cell', 'gene', 'id'])),
        means AS (SELECT sample, avg(log2_value) AS mean FROM expression
            WHERE cohort = 'BRCA' AND gene IN (SELECT gene FROM markers WHERE cell = 'NK cells')
            GROUP BY sample)
        SELECT corr(mean, score) FROM gene_set_scores('BRCA', 'mcp_counter')
        JOIN means USING (sample) WHERE gene_set = 'NK cells'"""
    assert value(real, query, markers) > 0.99


def test_real_genes_that_follow_a_neighbours_deletion_are_explained(genomics):
    query = "SELECT explained_by FROM bimodal_genes('GBM') WHERE explained_by LIKE '%:%'"
    assert "copy_number:CDKN2A" in column(genomics, query)
