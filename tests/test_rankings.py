"""Rankings, their evaluation, pathways, and the tables across cohorts."""

import shutil

import numpy as np
import polars as pl
import pytest
from helpers import column, frame, genes_scanned, genes_to_read, rows, value
from scipy import stats

import comi_sql
from comi_sql.design.groups import comparison_design


@pytest.fixture(scope="module")
def ranks(con):
    return frame(con, "FROM gene_rankings('A') ORDER BY gene").partition_by("method", as_dict=True)


def top(ranks, method, k):
    return set(ranks[method,].filter(pl.col("rank") <= k)["gene"])


def members(con, name):
    return set(column(con, "SELECT gene FROM gene_sets WHERE gene_set = ?", name))


def test_rankings_follow_the_scores(con, ranks):
    both = frame(
        con,
        "FROM differential_expression('A', test := 'limma') JOIN comi_scores('A') USING (gene) ORDER BY gene",
    )
    names = {"fold_change": "log2_fc", "t_test": "moderated_t", "student_t": "t", "sam": "sam_d"}
    assert len(ranks) == 9
    for (method,), ranking in ranks.items():
        wanted = both[names.get(method, method)].to_numpy()
        assert ranking["score"].to_numpy() == pytest.approx(wanted, rel=1e-10, nan_ok=True)
        ordered = ranking.drop_nulls("rank").sort("rank")["score"]
        assert (ordered if method == "copa" else ordered.abs()).diff().max() < 1e-11


def test_agreement_agrees_with_scipy(con, ranks):
    for rival, rho, shared in rows(
        con,
        "SELECT rival, spearman, shared FROM ranking_agreement('A', [100]) WHERE method = 'comi'",
    ):
        theirs = stats.spearmanr(
            ranks["comi",]["strength"], ranks[rival,]["strength"], nan_policy="omit"
        )
        assert rho == pytest.approx(theirs.statistic)
        assert shared == len(top(ranks, "comi", 100) & top(ranks, rival, 100))


def test_precision_and_odds_count_the_sets_genes(con, ranks):
    tissue = members(con, "tissue-specific")
    a, b = (len(top(ranks, method, 50) & tissue) for method in ("comi", "fold_change"))
    mean_rank = ranks["comi",].filter(pl.col("gene").is_in(tissue))["rank"].mean()
    query = "SELECT precision, mean_rank FROM ranking_precision('A', 'Tissue-specific') WHERE method = 'comi' AND k = 50"
    assert rows(con, query) == [pytest.approx((a / 50, mean_rank))]
    query = "SELECT odds_ratio FROM specificity_odds('A', 'tissue-specific', [50]) WHERE method = 'comi' AND rival = 'fold_change'"
    assert value(con, query) == pytest.approx((a / (50 - a)) / (b / (50 - b)))


def test_the_prognostic_share_counts_median_splits(con, ranks):
    low_p = set(column(con, "SELECT gene FROM survival_scan('A') WHERE p_value < 0.01"))
    for method, count in rows(con, "SELECT method, prognostic FROM ranking_prognosis('A', 160)"):
        assert count == len(top(ranks, method, 160) & low_p)


def test_pathways_and_subsystems_agree_with_scipy(con, ranks):
    query = "SELECT gene FROM differential_expression('A', test := 'limma') WHERE q_value <= ?"
    universe = set(column(con, "SELECT gene FROM gene_sets")) & set(column(con, query, 1))
    drawn = top(ranks, "sam", 200) & universe & set(column(con, query, 0.05))
    assert len(drawn) < len(top(ranks, "sam", 200) & universe)

    def test(genes):
        genes = genes & universe
        law, overlap = stats.hypergeom(len(universe), len(genes), len(drawn)), len(genes & drawn)
        return (overlap - law.mean()) / law.std(), law.sf(overlap - 1)

    pathways = frame(con, "FROM pathway_enrichment('A') WHERE method = 'sam'")
    assert len(pathways) == 20
    for name, z, p in pathways.select("pathway", "z", "p_value").rows():
        assert (z, p) == pytest.approx(test(members(con, name)), rel=1e-8)
    assert pathways["q_value"].to_numpy() == pytest.approx(
        stats.false_discovery_control(pathways["p_value"])
    )

    growth = [members(con, f"Growth pathway {i}") for i in range(1, 7)]
    query = (
        "SELECT meta_z, p_value FROM subsystem_scores('A') WHERE method = 'sam' AND name = 'Growth'"
    )
    meta_z = sum(test(genes)[0] for genes in growth) / np.sqrt(6)
    assert rows(con, query) == [pytest.approx((meta_z, test(set().union(*growth))[1]))]


@pytest.mark.parametrize(
    "query",
    [
        "FROM specificity_odds('A', 'tissue-specific')",
        "FROM ranking_agreement('A')",
        "FROM subsystem_scores('A')",
        "FROM cluster_survival('A')",
        "FROM signature_clusters('A')",
    ],
)
def test_a_ranking_needed_several_times_is_computed_once(con, query):
    assert genes_scanned(con, query) == [genes_to_read(con, comparison_design, "A", "coding")]


def test_counts_and_recurrence_summarise_the_bimodal_genes(con):
    tests = frame(con, "FROM bimodal_survival('A')")
    counts = [
        tests.filter(rule)["gene"].n_unique()
        for rule in (
            True,
            pl.col("p_value") < 0.05,
            pl.col("p_value") < 0.01,
            pl.col("q_value") < 0.05,
        )
    ]
    query = "SELECT bimodal, prognostic_p05, prognostic_p01, prognostic_q05 FROM bimodal_counts(?)"
    assert rows(con, query, "A") == [tuple(counts)]
    assert rows(con, query, "NO_SURVIVAL")[0][1:] == (None, None, None)

    query = "SELECT gene, count(DISTINCT cohort) FROM bimodal_genes WHERE cohort IN ('A', 'B') GROUP BY 1 ORDER BY 1"
    assert rows(
        con, "SELECT gene, n_cohorts FROM bimodal_recurrence(['A', 'B']) ORDER BY 1"
    ) == rows(con, query)
    bias = frame(con, "FROM chromosome_bias ORDER BY p_value")
    y, rest = (
        bias[0].select("recurrent", "screened").row(0),
        bias[1:].select("recurrent", "screened").sum().row(0),
    )
    theirs = stats.fisher_exact([[a, n - a] for a, n in (y, rest)], alternative="greater")
    assert (bias["chromosome"][0], bias["p_value"][0]) == ("Y", pytest.approx(theirs.pvalue))


@pytest.fixture(scope="module")
def annotated(real_study, data, tmp_path_factory):
    study, folder = (
        shutil.copytree(real_study, tmp_path_factory.mktemp("annotated") / "s"),
        data / "annotation",
    )
    comi_sql.annotate(study, folder / "hpa_2017-12_proteinatlas.tsv.zip")
    hierarchy = sorted(folder.glob("ReactomePathways*"))
    comi_sql.annotate(study, folder / "reactome_2025-01.symbols.gmt", hierarchy=hierarchy)
    comi_sql.import_cohort(
        study,
        "READ",
        data / "cohorts/TCGA-READ.legacy_rsem_raw_count.tsv.gz",
        unit="counts",
        genes=folder / "gencode.v22.annotation.gene.probeMap.gz",
    )
    return comi_sql.connect(study)


def test_the_comi_papers_figures_in_gbm(annotated):
    every = "universe := 'all'"
    query = f"""SELECT method, hits
        FROM ranking_precision('GBM', 'cerebral cortex', [200], methods := ?, {every})"""
    hits = {"comi": 73, "student_t": 22, "fold_change": 130}
    assert dict(rows(annotated, query, list(hits))) == hits
    by_symbol = f"""SELECT method, count(*) FROM gene_rankings('GBM', ?, {every}) WHERE rank <= 200
        AND gene IN (SELECT gene FROM gene_sets WHERE gene_set = 'cerebral cortex') GROUP BY method"""
    assert dict(rows(annotated, by_symbol, list(hits))) == {
        "comi": 72,
        "student_t": 21,
        "fold_change": 128,
    }
    query = f"""SELECT rival, round(spearman, 2)
        FROM ranking_agreement('GBM', [200], ?, {every}) WHERE method = 'comi'"""
    # SciPy gives 0.884 over the genes that have a t, and 0.888 if constant genes count as t = 0.
    assert dict(rows(annotated, query, list(hits))) == {"student_t": 0.88, "fold_change": 0.96}
    query = f"""SELECT name, round(meta_z, 1)
        FROM subsystem_scores('GBM', methods := ['comi'], {every}, max_q := 1)"""
    meta_z = dict(rows(annotated, query))
    assert (meta_z["Neuronal System"], meta_z["Cell Cycle"]) == (10.0, 22.1)
    query = f"SELECT count(*) FROM signature_clusters('GBM', {every}) GROUP BY cluster ORDER BY 1"
    assert column(annotated, query) == [7, 17, 47, 83]
    query = f"SELECT p_chi2 FROM cluster_survival('GBM', horizon := 12, {every})"
    everyone, *pairs = column(annotated, query)
    assert (round(everyone, 3), round(min(pairs), 4)) == (0.048, 0.0065)


def test_the_defaults_find_gbms_brain_genes_and_pathways(annotated):
    query = (
        "SELECT hits FROM ranking_precision('GBM', 'cerebral cortex', [200], methods := ['comi'])"
    )
    assert 80 <= value(annotated, query) <= 92
    query = (
        "SELECT pathway FROM pathway_enrichment('GBM', methods := ['comi']) WHERE q_value < 1e-3"
    )
    assert {"Cell Cycle", "Neuronal System"} <= set(column(annotated, query))


def test_recurrent_genes_crowd_on_y(annotated):
    ((chromosome, recurrent, q),) = rows(
        annotated,
        "SELECT chromosome, recurrent, q_value FROM chromosome_bias(min_evidence := 0) ORDER BY p_value LIMIT 1",
    )
    assert (chromosome, recurrent) == ("Y", 11)
    assert q < 1e-20
