"""GSEA, the enrichment of a list, and each sample's scores."""

import numpy as np
import polars as pl
import pytest
from helpers import cli, column, floats, frame, matrix_frame, reference, refuses, rows, value
from scipy import stats

import comi_sql

RANKING = "ARRAY(SELECT {'gene': gene, 'score': score} FROM ranking)"


def with_sets(lab, values, sets, **options):
    genes = {f"G{i:04}": row for i, row in enumerate(floats(values).tolist())}
    samples = [f"s{i:03}" for i in range(len(values[0]))]
    lab.load(matrix_frame(genes, samples), **({"unit": "tpm"} | options))
    text = "".join("\t".join([name, "", *genes]) + "\n" for name, genes in sets.items())
    comi_sql.annotate(lab.study, lab.write("sets.gmt", text))
    return comi_sql.connect(lab.study)


def ranked(lab, scores, sets):
    con = with_sets(lab, np.random.default_rng(0).gamma(2, 50, (len(scores), 4)), sets)
    genes = [f"G{i:04}" for i in range(len(scores))]
    con.register("ranking", pl.DataFrame({"gene": genes, "score": scores}))
    return con


@pytest.fixture
def given():
    return reference("gsea")


def test_scores_and_leading_edges_match_gseapy(lab, given):
    con = ranked(lab, given["scores"], given["sets"])
    results = frame(con, f"FROM gsea('C', {RANKING})").to_dicts()
    assert len(results) == len(given["results"])
    for row in results:
        wanted = given["results"][row["gene_set"]]
        assert row["es"] == pytest.approx(wanted["es"], abs=1e-6)
        assert row["nes"] == pytest.approx(wanted["nes"], rel=0.015)
        assert row["leading_edge"] == wanted["leading_edge"]
        curve = f"SELECT running_score FROM gsea_curve('C', {RANKING}, ?)"
        assert max(column(con, curve, row["gene_set"]), key=abs) == pytest.approx(wanted["es"])


def test_p_matches_100_000_plain_permutations(lab, given):
    con, rng = ranked(lab, given["scores"], given["sets"]), np.random.default_rng(1)
    weights, told = np.abs(given["scores"]).astype(np.float32), 0
    orders = np.argsort(rng.random((100_000, len(weights)), np.float32), axis=1)
    for size, es, p in rows(con, f"SELECT size, es, p_value FROM gsea('C', {RANKING})"):
        positions = np.sort(orders[:, :size], axis=1)
        steps = weights[positions] / weights[positions].sum(axis=1, keepdims=True)
        after = steps.cumsum(axis=1) - (positions - np.arange(size)) / (len(weights) - size)
        high, low = after.max(axis=1), (after - steps).min(axis=1)
        alike = np.where(high > -low, high, low) * np.sign(es)
        if (reached := (alike >= abs(es)).sum()) >= 30:
            told += 1
            assert p == pytest.approx(reached / (alike > 0).sum(), rel=0.1 + 3 / reached**0.5)
        else:
            assert p < 60 / (alike > 0).sum()
    assert told >= 4


def test_far_tails_match_the_exact_kolmogorov_smirnov_test(lab):
    """With equal weights, the score is that test's statistic."""
    rng, sets = np.random.default_rng(2), {}
    for n_top in (900, 600, 450):
        sets[f"top {n_top}"] = [f"G{i:04}" for i in rng.choice(n_top, 40, False)]
    con = ranked(lab, 1 + 1e-9 * np.arange(2000.0)[::-1], sets)
    for name, p in rows(con, f"SELECT gene_set, p_value FROM gsea('C', {RANKING})"):
        positions = [int(gene[1:]) for gene in sets[name]]
        others = np.setdiff1d(np.arange(2000), positions)
        exact = stats.ks_2samp(positions, others, method="exact").pvalue
        assert exact < 1e-10
        assert np.log10(p) == pytest.approx(np.log10(exact), rel=0.06)


def test_random_sets_are_not_enriched(lab):
    rng = np.random.default_rng(3)
    sizes = rng.integers(10, 200, 1500)
    sets = {
        f"set {k}": [f"G{i:04}" for i in rng.choice(3000, n, False)] for k, n in enumerate(sizes)
    }
    results = frame(ranked(lab, rng.standard_t(3, 3000) + 0.5, sets), f"FROM gsea('C', {RANKING})")
    assert stats.kstest(results["p_value"], "uniform").pvalue > 0.01
    assert results["q_value"].min() > 0.05


def test_the_order_and_the_spelling_of_a_ranking_change_nothing(lab, given):
    con = ranked(lab, np.round(given["scores"], 1), given["sets"])
    other = "ARRAY(SELECT {'Score': score, 'GENE': lower(gene)} FROM ranking ORDER BY hash(gene))"
    assert rows(con, f"FROM gsea('C', {other}) ORDER BY ALL") == rows(
        con, f"FROM gsea('C', {RANKING}) ORDER BY ALL"
    )


@pytest.mark.parametrize(
    ("ranking", "message"),
    [
        ("[{'gene': 'UP01', 'score': 1}, {'gene': 'up01', 'score': 2}]", "'UP01' twice"),
        ("[{'gene': 'UP01', 'score': 1}, {'gene': 'UP02', 'score': 1}]", "scores that differ"),
        ("[{'gene': 'UP01', 'score': 'inf'::DOUBLE}]", "'UP01' is no finite number"),
        ("[{'gene': 'X', 'score': 1}, {'gene': 'Y', 'score': 2}]", "has no gene of ranking"),
        ("['UP01', 'UP02']", "a list of genes with their scores"),
        ("NULL", "ranking"),
    ],
)
def test_a_wrong_ranking(con, ranking, message):
    refuses(con, f"FROM gsea('A', {ranking})", message)


def test_enrichment_is_the_hypergeometric_test_within_the_collections_genes(con):
    genes = [f"UP{i:02}" for i in range(1, 31)] + [f"RISK{i:02}" for i in range(1, 21)]
    members = frame(con, "FROM gene_set_members WHERE cohort = 'A' AND gene IS NOT NULL")
    background = set(members["gene"])
    results = frame(con, "FROM enrichment('A', ?, universe := 'all')", genes)
    assert len(results) > 5
    for row in results.to_dicts():
        in_set = set(members.filter(gene_set=row["gene_set"])["gene"])
        assert set(row["genes"]) == in_set & set(genes)
        counts = len(background), len(in_set), len(background & set(genes))
        assert row["p_value"] == pytest.approx(stats.hypergeom.sf(row["overlap"] - 1, *counts))


def scores_of(con, options=""):
    query = f"FROM gene_set_scores('C', universe := 'all'{options}) ORDER BY gene_set, sample"
    return floats(frame(con, query)["score"]).reshape(5, -1)


def test_ssgsea_matches_gsva(lab):
    given = reference("genomics")
    con = with_sets(lab, given["values"], given["sets"])
    assert scores_of(con) == pytest.approx(floats(given["ssgsea"]), abs=1e-6)


def test_means(lab):
    given = reference("genomics")
    con = with_sets(lab, given["values"], given["sets"])
    logs = floats(column(con, "SELECT log2_values FROM gene_vectors ORDER BY gene"))
    for method, x in (("mean", logs), ("mean_z", stats.zscore(logs, axis=1, ddof=1))):
        wanted = [
            x[[int(gene[1:]) for gene in genes]].mean(axis=0) for genes in given["sets"].values()
        ]
        assert scores_of(con, f", method := '{method}'") == pytest.approx(floats(wanted), abs=1e-5)


def test_stored_scores_are_an_assay_like_any_other(lab):
    given = reference("genomics")
    con = with_sets(lab, given["values"], given["sets"])
    computed = rows(con, "SELECT gene_set, sample, score FROM gene_set_scores('C') ORDER BY ALL")
    for _ in range(2):
        assert "5 gene sets in C" in cli("score", lab.study, "--collection", "sets").stdout
    con = comi_sql.connect(lab.study)
    stored = rows(
        con, "SELECT gene, sample, value FROM assay_values('C', assay := 'sets') ORDER BY ALL"
    )
    assert [row[:2] for row in stored] == [row[:2] for row in computed]
    assert [row[2] for row in stored] == pytest.approx([row[2] for row in computed], abs=1e-6)
    for name, message in (("nothing", "no collection 'nothing'"), ("mcp_counter", "no gene set")):
        with pytest.raises(comi_sql.ComiError, match=message):
            comi_sql.score(lab.study, name)
    assert value(comi_sql.connect(lab.study), "SELECT count(*) FROM assays") == 2


def test_the_demos_pathway_is_found(demo):
    top = """SELECT gene FROM differential_expression('DEMO_A', assay := 'pathways')
        ORDER BY moderated_t DESC LIMIT 3"""
    assert any("Growth" in name for name in column(demo, top))
    assert column(demo, "SELECT DISTINCT per FROM cox_scan('DEMO_A', assay := 'pathways')") == [
        "SD"
    ]


def test_the_genes_that_follow_foxm1_are_of_the_cell_cycle(genomics):
    ranking = """ARRAY(SELECT {'gene': gene, 'score': r}
        FROM correlation_scan('BRCA', 'gene:FOXM1'))"""
    top = f"SELECT gene_set FROM gsea('BRCA', {ranking}) ORDER BY nes DESC LIMIT 2"
    assert set(column(genomics, top)) == {"HALLMARK_E2F_TARGETS", "HALLMARK_G2M_CHECKPOINT"}


def test_the_built_in_markers_follow_the_immune_cells(genomics):
    query = """SELECT corr(score, log2_value) FROM gene_set_scores('BRCA', 'mcp_counter')
        JOIN (FROM expression WHERE cohort = 'BRCA' AND gene = 'CD2') USING (sample)
        WHERE gene_set = ?"""
    assert value(genomics, query, "T cells") > 0.85
    assert abs(value(genomics, query, "Fibroblasts")) < 0.3
