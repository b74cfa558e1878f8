"""Which genes an analysis counts, and that nothing is found where there is nothing."""

import itertools

import numpy as np
import polars as pl
import pytest
from helpers import Lab, column, frame, matrix_frame, refuses, rows, value
from lifelines.statistics import multivariate_logrank_test
from polars.testing import assert_frame_equal

import comi_sql
from comi_sql.simulate import simulate_cohort, write_gene_sets

SAMPLES = [f"s{i:02}" for i in range(44)]
STATES = pl.DataFrame({"sample": SAMPLES, "state": ["normal"] * 4 + ["tumor"] * 40})


def on_in(normals, tumors):
    return [50 if i < normals or 4 <= i < 4 + tumors else 9 for i in range(44)]


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    genes = {
        "TENTH": on_in(0, 5),
        "UNDER": on_in(1, 3),
        "HALF": on_in(2, 0),
        "GAPS": [None] * 34 + [50] + [9] * 9,
        "LNC": on_in(4, 20),
    }
    kinds = pl.Series("gene_type", ["protein_coding"] * 3 + [None, "lncRNA"])
    clinical = pl.DataFrame({"patient": SAMPLES, "OS_MONTHS": range(1, 45), "OS_STATUS": 1})
    expression = matrix_frame(genes, SAMPLES).insert_column(1, kinds)
    expression[0, "s43"] = 50
    return Lab(tmp_path_factory.mktemp("edges")).load(expression, samples=STATES, clinical=clinical)


@pytest.mark.parametrize(
    ("call", "outside"),
    [
        ("comi_scores('C')", {"UNDER": "not_expressed", "LNC": "not_coding"}),
        ("comi_significance('C')", {"UNDER": "not_expressed", "LNC": "not_coding"}),
        ("comi_scores('C', universe := 'expressed')", {"UNDER": "not_expressed"}),
        ("differential_expression('C')", {"UNDER": "not_expressed"}),
        ("differential_expression('C', universe := 'all')", {}),
        ("survival_scan('C')", {"UNDER": "not_expressed", "HALF": "not_expressed"}),
        ("cox_scan('C', universe := 'all')", {}),
        (
            "cox_scan('C', universe := 'coding')",
            {"UNDER": "not_expressed", "HALF": "not_expressed", "LNC": "not_coding"},
        ),
    ],
)
def test_a_gene_outside_the_universe_says_so(edges, call, outside):
    found = frame(edges, f"FROM {call}")
    own = found.filter(pl.col("status").is_in(["not_expressed", "not_coding"]))
    assert (len(found), dict(own.select("gene", "status").rows())) == (5, outside)
    assert own.select(pl.col("^(rank|comi|p_value|q_value)$").count()).sum_horizontal()[0] == 0


def test_a_gene_that_is_asked_for_by_name_is_scored(edges):
    every = "universe := 'all'"
    query = "SELECT hazard_ratio, log2_fc, cox_status, difference_status FROM gene_summary('UNDER')"
    assert rows(edges, query) == [
        (
            value(edges, f"SELECT hazard_ratio FROM cox_scan('C', {every}) WHERE gene = 'UNDER'"),
            pytest.approx(np.log2(5.1) * (3 / 40 - 1 / 4)),
            "not_expressed",
            "not_expressed",
        )
    ]
    assert value(edges, "SELECT comi FROM gene_summary('LNC')") > 0
    assert len(rows(edges, "FROM kaplan_meier('C', 'UNDER')")) > 40


def test_a_matrix_of_noncoding_genes_is_ranked_whole(lab):
    con = lab.load("gene a b\n XIST 20 900\n MALAT1 500 700", samples="sample state\n a n\n b t")
    assert column(con, "SELECT gene FROM comi_scores ORDER BY rank") == ["XIST", "MALAT1"]


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """One cohort, and the same with 3,000 more rows of a stray read or two."""
    lab, cohort = Lab(tmp_path_factory.mktemp("twins")), simulate_cohort(70, 12, 1, 2000)
    counts = cohort.expression.drop("chromosome")
    stray = np.random.default_rng(0).poisson(np.linspace(0, 1.5, 3000)[:, None], (3000, 82))
    silent = pl.DataFrame(stray, schema=counts.columns[1:], orient="row")
    silent.insert_column(0, pl.Series("gene", [f"SILENT{i}" for i in range(3000)]))
    for name, expression in (("FEW", counts), ("MANY", pl.concat([silent, counts]))):
        lab.load(expression, name, unit="counts", samples=cohort.samples, clinical=cohort.clinical)
    gene_sets, systems = write_gene_sets(lab.folder, 2000)
    gene_sets.write_text(gene_sets.read_text() + "quiet\t\t" + "\t".join(silent["gene"][:500]))
    comi_sql.annotate(lab.study, gene_sets, hierarchy=[systems])
    return comi_sql.connect(lab.study)


@pytest.mark.parametrize(
    "name",
    [
        *("comi_scores", "differential_expression", "comi_significance", "gene_rankings"),
        *(
            "survival_scan",
            "cox_scan",
            "bimodal_survival",
            "pathway_enrichment",
            "cluster_survival",
        ),
    ],
)
def test_silent_rows_change_no_result(twins, name):
    few, many = (
        frame(twins, f"FROM {name}(?) ORDER BY ALL", c).drop("cohort") for c in ("FEW", "MANY")
    )
    if "gene" in many.columns:
        many = many.filter(~pl.col("gene").str.starts_with("SILENT"))
    assert len(few)
    assert_frame_equal(few, many, rel_tol=1e-12)


@pytest.mark.parametrize("options", ["", ", universe := 'all'", ", subset := ?"])
def test_a_gene_summarys_test_is_the_scans(twins, options):
    subset = [[f"FEW/S1-P{i:05}" for i in range(1, 30)]] * ("?" in options)
    own = "cohort = 'FEW' AND gene = 'UP01'"
    scan = f"SELECT p_value FROM differential_expression('FEW'{options}) WHERE {own}"
    summary = f"SELECT difference_p_value FROM gene_summary('UP01'{options}) WHERE {own}"
    assert value(twins, summary, *subset) == pytest.approx(value(twins, scan, *subset), rel=1e-9)


def test_a_subset_keeps_only_its_own_patients_normals(lab):
    con = lab.load(
        "gene wn wt mn mt\n XIST 4095 2047 0 0",
        samples="sample patient state\n wn w n\n wt w t\n mn m n\n mt m t",
    )
    query = "SELECT log2_fc, n_control FROM comi_scores('C', subset := ['w'])"
    assert rows(con, query) == [(-1, 1)]


def test_correlated_noise_enriches_no_pathway(lab):
    """Each pathway's genes move together, so the top genes of any two halves fill a few of them."""
    rng, samples = np.random.default_rng(0), SAMPLES[:40]
    x = 8 + np.repeat(rng.normal(size=(30, 40)), 20, axis=0) + rng.normal(0, 0.5, (600, 40))
    halves = {f"h{i}": rng.permutation(["a", "b"] * 20) for i in range(20)}
    genes = {f"G{i}": row for i, row in enumerate(x.tolist())}
    lab.load(
        matrix_frame(genes, samples),
        unit="log2",
        samples=pl.DataFrame({"sample": samples} | halves),
    )
    sets = ("\t".join([f"set{k}", "", *list(genes)[20 * k : 20 * k + 20]]) for k in range(30))
    comi_sql.annotate(lab.study, lab.write("sets.gmt", "\n".join(sets)))
    con = comi_sql.connect(lab.study)
    query = """SELECT min(q_value) < 0.05 FROM pathway_enrichment('C', top := 40, methods := ['comi'],
        group_by := ?, control := 'a', target := 'b', max_q := ?)"""
    assert sum(value(con, query, name, 0.05) for name in halves) <= 3
    assert value(con, query, "h0", 1)


def test_the_p_of_tiny_clusters_is_that_of_all_their_arrangements(lab):
    """Two patients are clusters of their own, and one of them dies first."""
    samples, months = SAMPLES[:16], np.arange(1.0, 17)
    events = np.arange(16) % 4 != 3
    clinical = pl.DataFrame({"patient": samples, "OS_MONTHS": months, "OS_STATUS": events})
    x = [20.0, 8, 8, 8, 8, 8, 1, *[8] * 9]
    con = lab.load(matrix_frame({"G": x}, samples), unit="log2", clinical=clinical)

    def chi2(one, other):
        groups = (np.arange(16) == one) + 2 * (np.arange(16) == other)
        return multivariate_logrank_test(months, groups, events).test_statistic

    null = np.array([chi2(*pair) for pair in itertools.combinations(range(16), 2)])
    query = """SELECT p_value, p_shuffled, p_chi2 FROM cluster_survival('C', genes := ['G'], clusters := 3)
        WHERE comparison = 'all'"""
    ((p_value, p_shuffled, p_chi2),) = rows(con, query)
    assert p_shuffled == pytest.approx((null >= chi2(0, 6) - 1e-9).mean(), rel=0.1)
    assert p_shuffled <= p_value < 3 * p_shuffled
    assert p_chi2 < p_shuffled / 50


@pytest.fixture(scope="module")
def liver(data, tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("liver"))
    return lab.load(data / "cohorts/TCGA-LIHC.htseq_fpkm.179of424.tsv.gz", unit="fpkm")


def test_the_comi_papers_liver_cohort(liver):
    ((mean_sd, rank),) = rows(liver, "SELECT mean_sd, rank FROM comi_scores WHERE gene = 'CYP1A2'")
    assert mean_sd == pytest.approx(1.04, abs=0.1)
    assert rank <= 45


def test_five_random_tumors_differ_from_the_rest_in_nothing(lab, data):
    con = lab.load(data / "cohorts/TCGA-GBM.htseq_counts.tsv.gz", unit="counts")
    patients, rng = (
        column(con, "SELECT patient FROM samples WHERE state = 'tumor'"),
        np.random.default_rng(0),
    )
    labels = {f"u{i}": rng.permutation(["a"] * 5 + ["b"] * 149) for i in range(9)}
    con = lab.load(clinical=pl.DataFrame({"patient": patients} | labels))
    query = """SELECT count(*) FILTER (q_value < 0.05) FROM differential_expression('C',
        permutations := 0, group_by := ?, control := 'b', target := 'a')"""
    assert np.median([value(con, query, name) for name in labels]) <= 5


def test_genes_that_few_patients_have_do_not_predict_random_survival(lab):
    rng, samples = np.random.default_rng(0), SAMPLES[:36]
    x = np.where(rng.random((3000, 36)) < 0.15, 100, 0)
    lab.load(matrix_frame({f"G{i}": row for i, row in enumerate(x.tolist())}, samples), bulk=True)
    found = []
    for _ in range(10):
        follow_up = {"OS_MONTHS": rng.exponential(20, 36), "OS_STATUS": rng.random(36) < 0.6}
        con = lab.load(clinical=pl.DataFrame({"patient": samples} | follow_up))
        found.append(frame(con, "FROM survival_scan('C') WHERE status = 'ok'"))
    assert sum((own["q_value"] < 0.05).any() for own in found) <= 2
    assert (pl.concat(found)["p_value"] < 0.001).mean() < 0.002


def test_a_stand_in_does_not_shut_the_other_recurrences_out(lab):
    con = lab.load(
        "gene a1 a2 b1 b2 c2\n G 15 63 31 127 255",
        samples="sample patient visit\n a1 a pre\n a2 a post\n b1 b pre\n b2 b post\n c2 c post",
        states={"pre": "tumor", "post": "recurrent"},
        tumor_states="recurrent",
    )
    query = """SELECT n_control, n_target
        FROM differential_expression('C', ?, group_by := 'visit', control := 'pre', target := 'post')"""
    assert [rows(con, query, paired) for paired in (False, True)] == [[(2, 3)], [(2, 2)]]


def test_a_short_alias_is_suggested_and_not_taken(lab):
    con = lab.load("gene a b\n EREG 50 60\n PDCD1 70 80")
    refuses(con, "FROM gene_summary('ER')", "no gene 'ER'. The nearest are: 'EREG'")
    refuses(con, "FROM gene_summary('PD1')", "The nearest are: 'PDCD1'")
