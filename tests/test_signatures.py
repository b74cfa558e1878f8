"""Signatures: clusters, scores, resampling and validation."""

import itertools

import numpy as np
import polars as pl
import pytest
from helpers import column, frame, log2_matrix, matrix_frame, refuses, rows, scans, value
from lifelines.statistics import multivariate_logrank_test
from lifelines.utils import concordance_index
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from scipy.stats import zscore
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from test_comi import plain_comi

import comi_sql
from comi_sql.simulate import simulate_cohort


def tumor_z(con, cohort, chosen):
    genes, samples, x = log2_matrix(con, cohort)
    is_tumor = (samples["state"] == "tumor").to_numpy()
    return samples.filter(is_tumor), zscore(
        x[list(map(genes.index, chosen))][:, is_tumor], axis=1, ddof=1
    )


@pytest.mark.parametrize("linkage", ["ward", "average"])
def test_clusters_agree_with_scikit_learn(con, linkage):
    chosen = column(con, "SELECT gene FROM comi_scores('B') WHERE rank <= 20 ORDER BY rank")
    assert column(con, "SELECT gene FROM signature('B', 20) ORDER BY rank") == chosen
    samples, z = tumor_z(con, "B", chosen)
    ours = frame(
        con,
        "FROM signature_clusters('B', 20, clusters := 5, linkage := ?) ORDER BY sample",
        linkage,
    )
    assert ours["sample"].equals(samples["sample"])
    theirs = AgglomerativeClustering(5, linkage=linkage).fit_predict(z.T)
    assert adjusted_rand_score(ours["cluster"], theirs) == 1
    assert ours["cluster"].value_counts().sort("cluster")["count"].is_sorted(descending=True)

    tree = hierarchy.linkage(z.T, linkage)
    order = np.argsort(ours["leaf_order"])
    neighbours = [(min(pair), max(pair)) for pair in itertools.pairwise(order)]
    heights = squareform(hierarchy.cophenet(tree))
    assert ours["join_height"][order][:-1].to_list() == pytest.approx(
        [heights[pair] for pair in neighbours]
    )


def test_ones_own_genes_need_no_normals(con):
    own = "genes := ARRAY(SELECT gene FROM genes WHERE cohort = 'A' AND gene LIKE 'SWITCH%')"
    assert (
        value(
            con,
            f"SELECT p_value FROM cluster_survival('NO_NORMALS', {own}, clusters := 2, horizon := NULL) LIMIT 1",
        )
        < 0.05
    )


def test_cluster_tests_lead_with_all_and_adjust_the_pairs_by_holm(con):
    options = "'A', genes := ['SWITCH1', 'RISK01', 'RISK02']"
    tests = frame(con, f"FROM cluster_survival({options})")
    assert tests["comparison"][:3].to_list() == ["all", "1 vs 2", "1 vs 3"]
    query = f"SELECT months AS t, cluster, event AS e FROM signature_clusters({options}) NATURAL JOIN survival"
    own = frame(con, query)
    for row, part in ((0, own), (2, own.filter(pl.col("cluster").is_in([1, 3])))):
        theirs = multivariate_logrank_test(*(c.to_list() for c in part))
        assert tests["p_chi2"][row] == pytest.approx(theirs.p_value)
    pairs = tests[1:].sort("p_value")
    holm = np.minimum(np.maximum.accumulate(pairs["p_value"].to_numpy() * np.arange(6, 0, -1)), 1)
    assert pairs["p_adjusted"].to_numpy() == pytest.approx(holm)
    assert value(con, f"SELECT sum(events) FROM cluster_curves({options})") == tests["events"][0]


def test_scores_are_weighted_z_scores_and_name_what_is_missing(con):
    _, z = tumor_z(con, "B", ["UP01", "RISK01"])
    ours = frame(
        con, "FROM signature_scores('B', ['up01', 'TP53', 'RISK01'], [2, 9, -0.5]) ORDER BY sample"
    )
    assert ours.filter(state="tumor")["score"].to_numpy() == pytest.approx(2 * z[0] - 0.5 * z[1])
    assert (len(ours), ours["n_genes"][0], ours["missing_genes"][0].to_list()) == (135, 2, ["TP53"])


def measures(con, arguments):
    return dict(rows(con, f"SELECT measure, value FROM signature_validation({arguments})"))


@pytest.mark.parametrize("cohorts", ["'B'", "'A', 'B'"])
def test_given_weights_are_measured_as_scikit_learn_and_lifelines_do(con, cohorts):
    own = "genes := ['RISK01', 'RISK02', 'UP01'], weights := [1, 1, 0.2]"
    scores = frame(con, f"FROM signature_scores('B', {own}) NATURAL LEFT JOIN survival")
    tumors = scores.filter(state="tumor").to_pandas()
    ours = measures(con, f"{cohorts}, {own}, prespecified := true")
    assert ours["tumor_normal_auc"] == pytest.approx(
        roc_auc_score(scores["state"] == "tumor", scores["score"])
    )
    assert ours["concordance"] == pytest.approx(
        concordance_index(tumors.months, -tumors.score, tumors.event)
    )
    halves = multivariate_logrank_test(
        tumors.months, tumors.score > tumors.score.median(), tumors.event
    )
    assert ours["logrank"] == pytest.approx(halves.test_statistic)


def test_planted_signatures_carry_to_unseen_patients(con):
    assert measures(con, "'A', 'B', 10, method := 'comi'")["tumor_normal_auc"] > 0.99
    for arguments in ("'A', 'B'", "'A'", "'A', 'NO_NORMALS'"):
        found = measures(con, f"{arguments}, size := 10, method := 'cox'")
        assert found["concordance"] > 0.65
        assert found["hazard_ratio_high_vs_low"] > 1.5
    assert "tumor_normal_auc" not in found


def test_genes_that_the_test_cohort_lacks_are_reported(con):
    query = "SELECT DISTINCT n_genes, missing_genes FROM signature_validation('A', 'B', genes := ['UP01', 'GENE800'])"
    assert rows(con, query) == [(1, ["GENE800"])]


def test_cross_validation_on_noise_finds_nothing(lab):
    """Choosing genes outside the folds would give an AUC near 1 here."""
    cohort = simulate_cohort(80, 40, 9, 2500)
    noise = cohort.expression.filter(pl.col("gene").str.starts_with("GENE"))
    comi_sql.import_cohort(
        lab.study, "C", noise, unit="counts", samples=cohort.samples, clinical=cohort.clinical
    )
    con = comi_sql.connect(lab.study)
    assert measures(con, "'C', size := 20, method := 'comi'")["tumor_normal_auc"] == pytest.approx(
        0.5, abs=0.15
    )
    assert measures(con, "'C', size := 20, method := 'cox'")["concordance"] == pytest.approx(
        0.5, abs=0.12
    )


def test_the_permutation_null_discretises_again(con):
    genes, samples, x = log2_matrix(con, "B")
    sigma = value(con, "SELECT mean_sd FROM cohorts WHERE cohort = 'B'")
    labels, rng = (
        (samples["state"] == "tumor").to_numpy().astype(np.int32),
        np.random.default_rng(3),
    )
    shuffles = [rng.permutation(labels) == 1 for _ in range(20)]
    ours = frame(con, "FROM comi_significance('B', 20, 3) WHERE status = 'ok' ORDER BY gene")
    for gene, comi, null_mean in ours[::60].select("gene", "comi", "null_mean").rows():
        scores = [
            plain_comi(x[genes.index(gene)], each, sigma) for each in [labels == 1, *shuffles]
        ]
        observed, *null = (s_mi * abs(s_dist) for _, s_mi, s_dist in scores)
        assert (comi, null_mean) == pytest.approx((observed, np.mean(null)))
    assert ours["p_value"].min() >= 1 / (20 * len(ours) + 1)


def test_significance_finds_the_planted_genes(demo):
    found = column(demo, "SELECT gene FROM comi_significance('DEMO_A') WHERE q_value < 0.05")
    assert sum(gene.startswith(("UP", "DOWN")) for gene in found) == 120
    assert sum(gene.startswith("GENE") for gene in found) < 0.1 * len(found)


def test_stability_is_high_at_the_top_and_sums_to_the_size(con):
    ours = frame(
        con, "FROM signature_stability('A', 30) JOIN comi_scores('A') USING (gene) ORDER BY rank"
    )
    assert ours.filter("in_signature")["rank"].to_list() == list(range(1, 31))
    assert ours["frequency"].sum() == pytest.approx(30)
    assert ours["frequency"][:5].min() > 0.9 > 0.5 > ours["frequency"][-5:].max()
    other = frame(
        con,
        "FROM signature_stability('A', 30, seed := 2) JOIN comi_scores('A') USING (gene) ORDER BY rank",
    )
    assert not other["frequency"].equals(ours["frequency"])


def test_biomarkers_put_the_analyses_side_by_side(con):
    query = """SELECT count(*) FROM biomarkers('A', ['age']) AS b
        JOIN comi_scores('A') AS c USING (gene) JOIN cox_scan('A', ['age']) AS x USING (gene)
        LEFT JOIN (FROM bimodal_survival('A', adjust_for := ['age']) WHERE use_log = 'log2p1') AS m USING (gene)
        WHERE comi_rank IS NOT DISTINCT FROM rank AND cox_q_value IS NOT DISTINCT FROM x.q_value
            AND (m.gene IS NULL OR mode_q_value = m.q_value)"""
    assert value(con, query) == 1000
    caveats = dict(rows(con, "SELECT cohort, caveats FROM biomarkers WHERE gene = 'UP01'"))
    assert "no normals" in caveats["NO_NORMALS"]
    assert "no survival" in value(
        con, "SELECT caveats FROM biomarkers('NO_SURVIVAL') WHERE gene = 'UP01'"
    )
    assert "rests on 4 normals" in caveats["SMALL"]
    assert "too few samples to screen" in caveats["SMALL"]


def test_a_gene_summary_reads_that_gene_alone(con):
    with scans() as counts:
        summary = frame(con, "FROM gene_summary('SWITCH1')")
    assert counts == []
    assert len(summary) == 5
    scanned = frame(con, "FROM biomarkers WHERE gene = 'SWITCH1' ORDER BY cohort")
    for name in ("comi", "hazard_ratio", "cox_p_value", "bimodal_on"):
        assert summary[name].equals(scanned[name])
    tests = frame(con, "FROM differential_expression WHERE gene = 'SWITCH1' ORDER BY cohort")
    assert summary["difference_p_value"].drop_nulls().to_list() == pytest.approx(
        tests["p_value"].to_list(), rel=1e-9
    )
    p = summary["cox_p_value"].drop_nulls()
    assert summary["cox_q_across_cohorts"].min() == pytest.approx(
        (p.sort() * len(p) / np.arange(1, 5)).min()
    )


def test_missing_values_are_not_scored_or_tested_as_measured(lab):
    x = np.random.default_rng(0).normal(8, 1, (2, 30))
    x[0, :10] = x[1, 0] = np.nan
    names = [f"p{i:02}" for i in range(30)]
    genes = {"GAPS": x[0], "MOST": x[1], "NONE": [None] * 30, "OTHER": [5] * 30}
    clinical = pl.DataFrame({"patient": names, "OS_MONTHS": range(1, 31), "OS_STATUS": 1})
    con = lab.load(matrix_frame(genes, names), clinical=clinical, unit="log2")
    scores = frame(con, "FROM signature_scores('C', ['GAPS', 'MOST', 'NONE']) ORDER BY sample")
    assert scores["n_genes"].to_list() == [0] + [1] * 9 + [2] * 20
    assert (scores["score"][0], scores["missing_genes"][0].to_list()) == (None, ["NONE"])
    query = """SELECT n, n_genes, value FROM signature_validation('C', genes := ['GAPS', 'NONE'],
        weights := [1, 1], prespecified := true) WHERE measure = 'concordance'"""
    theirs = concordance_index(range(11, 31), -x[0, 10:])
    assert rows(con, query) == [(20, 1, pytest.approx(theirs))]


def test_the_same_patients_in_both_cohorts_are_no_test(lab):
    cohort = simulate_cohort(30, 0, 1, 200)
    others = cohort.clinical.with_columns(pl.col("OS_MONTHS").reverse())
    strangers = simulate_cohort(30, 0, 2, 200).expression
    strangers.columns, renamed = cohort.expression.columns, pl.col("patient") + "b"
    for name, expression, samples, clinical in (
        ("X", cohort.expression, cohort.samples, cohort.clinical),
        ("AGAIN", strangers, cohort.samples, cohort.clinical),
        ("LATER", cohort.expression, cohort.samples, others),
        (
            "RENAMED",
            cohort.expression,
            cohort.samples.with_columns(renamed),
            cohort.clinical.with_columns(renamed),
        ),
        ("Y", strangers, cohort.samples, others),
    ):
        con = lab.load(expression, name, samples=samples, clinical=clinical)
    saved = "genes := ARRAY(SELECT s FROM signature_fit('X', size := 3, method := 'cox') s)"
    for name in ("AGAIN", "LATER", "RENAMED"):
        refuses(con, f"FROM signature_validation('X', '{name}', 3, 'cox')", "not independent")
        refuses(con, f"FROM signature_validation('{name}', {saved})", "not independent")
    refuses(con, f"FROM replication('Y', 'X', {saved})", "chosen on 'X'")
    assert value(con, "SELECT max(n) FROM signature_validation('X', 'Y', 3, 'cox')") == 30
