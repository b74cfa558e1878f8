import numpy as np
import pytest
from helpers import (
    Lab,
    floats,
    frame,
    genes_scanned,
    log2_matrix,
    matrix_frame,
    reference,
    rows,
    value,
)
from scipy import stats

R = reference("differential")


@pytest.fixture(scope="module")
def fixture_con(tmp_path_factory):
    samples = [f"{kind}{i}" for kind in "nt" for i in range(5)]
    table = "sample patient state\n" + "".join(f"{s} {4 - int(s[1])} {s[0]}\n" for s in samples)
    genes = {f"G{i:04}": row for i, row in enumerate(R["counts"])}
    return Lab(tmp_path_factory.mktemp("r")).load(matrix_frame(genes, samples), samples=table)


def test_moderated_t_and_sam_match_limma_and_samr(fixture_con):
    ours = frame(fixture_con, "FROM differential_expression('C') ORDER BY gene")
    assert ours["moderated_t"].to_list() == pytest.approx(R["moderated_t"], abs=1e-6)
    assert ours["sam_s0"][0] == pytest.approx(R["s0"], rel=1e-6)
    assert R["s0"] > 0
    assert ours["sam_d"].to_list() == pytest.approx(R["sam_d"], abs=1e-6)


def test_pairs_match_limma_and_scipy(fixture_con):
    ours = frame(fixture_con, "FROM differential_expression('C', paired := true) ORDER BY gene")
    assert ours["moderated_t"].to_list() == pytest.approx(R["paired_t"], abs=1e-6)
    x = np.log2(floats(R["counts"]) + 1)
    assert ours["t"].to_numpy() == pytest.approx(
        stats.ttest_rel(x[:, 5:], x[:, :5], axis=1)[0], abs=1e-6
    )


def test_t_copa_and_q_agree_with_scipy_despite_missing_values(lab):
    rng = np.random.default_rng(0)
    x = rng.lognormal(5, 1, (40, 30)).round()
    x[rng.random(x.shape) < 0.1] = np.nan
    samples = [f"s{i:02}" for i in range(30)]
    states = "sample state\n" + "".join(f"{s} {'n' if s < 's10' else 't'}\n" for s in samples)
    con = lab.load(
        matrix_frame({f"G{i:02}": r for i, r in enumerate(x.tolist())}, samples), samples=states
    )
    ours = frame(
        con,
        "FROM differential_expression('C', copa_percentile := 75, permutations := 100) ORDER BY gene",
    )
    x = np.log2(x + 1)
    for name, pooled in (("t", True), ("welch_t", False)):
        theirs = stats.ttest_ind(x[:, 10:], x[:, :10], axis=1, equal_var=pooled, nan_policy="omit")
        assert ours[name].to_numpy() == pytest.approx(theirs.statistic)
    assert value(con, "SELECT difference_p_value FROM gene_summary('G00')") == pytest.approx(
        ours["p_value"][0]
    )
    mad = 1.4826 * stats.median_abs_deviation(x, axis=1, nan_policy="omit")
    copa = (np.nanpercentile(x[:, 10:], 75, axis=1) - np.nanmedian(x, axis=1)) / mad
    assert ours["copa"].to_numpy() == pytest.approx(copa)
    assert ours["q_value"].to_numpy() == pytest.approx(
        stats.false_discovery_control(ours["p_value"])
    )
    assert ours["sam_q_value"].min() > 0.05


def test_sam_q_agrees_with_plain_shuffles(con):
    _, samples, x = log2_matrix(con, "B")
    ours = frame(
        con, "FROM differential_expression('B', permutations := 40, seed := 7) ORDER BY gene"
    )
    ok = (ours["status"] == "ok").to_numpy()
    labels, rng = (
        (samples["state"] == "tumor").to_numpy().astype(np.int32),
        np.random.default_rng(7),
    )

    def d(is_target):
        a, b = x[ok][:, is_target == 1], x[ok][:, is_target == 0]
        difference = a.mean(axis=1) - b.mean(axis=1)
        return abs(difference / (difference / stats.ttest_ind(a, b, axis=1)[0] + ours["sam_s0"][0]))

    null = np.concatenate([d(rng.permutation(labels)) for _ in range(40)])
    p = ((null >= d(labels)[:, None] * (1 - 1e-6)).sum(axis=1) + 1) / (len(null) + 1)
    assert ours["sam_q_value"].to_numpy()[ok] == pytest.approx(
        stats.false_discovery_control(p), rel=1e-3
    )


@pytest.mark.parametrize("paired", [False, True])
def test_sam_finds_the_planted_genes_at_about_its_rate(demo, paired):
    query = """SELECT count(*) FILTER (gene SIMILAR TO '(UP|DOWN).*'), avg(starts_with(gene, 'GENE')::INT)
        FROM differential_expression('DEMO_A', ?, permutations := 100) WHERE sam_q_value < 0.05"""
    ((n_hits, false_share),) = rows(demo, query, paired)
    assert n_hits == 120
    assert false_share < 0.1


def test_columns_that_are_not_read_are_not_computed(con):
    scan = "FROM differential_expression('A')"
    assert len(genes_scanned(con, scan)) == 2
    assert len(genes_scanned(con, f"SELECT gene, moderated_t, q_value {scan}")) == 1


def test_genes_that_cannot_be_tested(lab):
    con = lab.load(
        "gene a b c d\n FLAT 77 77 77 77\n GONE NA NA 50 60\n STEP 30 30 70 70\n X 10 20 40 90\n Y 50 90 40 10",
        samples="sample state\n a n\n b n\n c t\n d t",
    )
    query = "SELECT status, t, p_value IS NULL FROM differential_expression ORDER BY gene LIMIT 3"
    assert rows(con, query) == [
        ("constant", None, True),
        ("too_few_samples", None, True),
        ("ok", None, False),
    ]


def test_gbm_matches_limma(real, expected):
    ours = frame(
        real,
        "SELECT gene, moderated_t, p_model AS p_value, copa FROM differential_expression('GBM', universe := 'all')",
    )
    both = (
        ours.drop_nulls("moderated_t").join(expected("limma"), on="gene", how="full").drop("copa")
    )
    assert len(both) == len(both.drop_nulls()) == 19_855
    assert (both["moderated_t"] - both["moderated_t_right"]).abs().max() < 1e-3
    assert (both["p_value"] / both["p_value_right"] - 1).abs().max() < 1e-3
    x = log2_matrix(real, "GBM")[2]
    mad = np.median(abs(x - np.median(x, axis=1, keepdims=True)), axis=1)
    assert ours["copa"].null_count() == (mad == 0).sum() == 2103
