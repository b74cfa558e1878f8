"""A gene against its own copy number, mutations and protein."""

import numpy as np
import polars as pl
import pytest
from helpers import floats, frame, matrix_frame, rows, value
from scipy import stats


@pytest.fixture
def paired(lab):
    """The protein's file has other genes, fewer samples in another order, and gaps."""
    rng, names = np.random.default_rng(1), [f"s{i:02}" for i in range(60)]
    x = rng.normal(8, 1, (400, 60))
    y = x * (np.arange(400) < 5)[:, None] + rng.normal(size=x.shape)
    y[rng.random(y.shape) < 0.1], y[:, :7] = np.nan, np.nan
    genes = [f"G{i:03}" for i in range(400)]
    lab.load(matrix_frame(dict(zip(genes, x, strict=True)), names), unit="log2")
    proteins = {"OTHER": y[0, :6:-1]} | dict(zip(genes[::-1], y[::-1, :6:-1], strict=True))
    return lab.load(assay="protein", values=matrix_frame(proteins, names[:6:-1])), x, y


@pytest.mark.parametrize(
    ("method", "test"), [("spearman", stats.spearmanr), ("pearson", stats.pearsonr)]
)
def test_cis_scan_matches_scipy_and_finds_only_what_was_planted(paired, method, test):
    con, _, y = paired
    x = floats(frame(con, "FROM gene_vectors ORDER BY gene")["log2_values"].to_list())
    scan = frame(con, "FROM cis_scan('C', 'protein', method := ?) ORDER BY gene", method)
    wanted = [test(a[~np.isnan(b)], b[~np.isnan(b)]) for a, b in zip(x, y, strict=True)]
    assert floats(scan.select("r", "p_value")) == pytest.approx(floats(wanted), abs=1e-4)
    assert scan["n"].to_list() == (~np.isnan(y)).sum(axis=1).tolist()
    assert scan.filter(pl.col("q_value") < 0.01)["gene"].to_list() == [f"G00{i}" for i in range(5)]


def test_the_demos_causes_and_no_others_are_found(demo):
    for name in ("bimodal_genes", "biomarkers"):
        query = f"SELECT DISTINCT gene, driven_by FROM {name}('DEMO_A') WHERE driven_by IS NOT NULL"
        assert dict(rows(demo, query)) == {"BIMODAL01": "copy_number", "SWITCH1": "mutation"}


def test_in_gbm_copy_number_drives_egfr_and_cdkn2a_but_not_xist(genomics):
    query = "SELECT gene, max(driven_by) FROM bimodal_genes('GBM') GROUP BY gene"
    drivers = dict(rows(genomics, query))
    assert [drivers[gene] for gene in ("EGFR", "CDKN2A", "XIST")] == ["copy_number"] * 2 + [None]


@pytest.mark.parametrize(
    ("cohort", "assay", "gene", "n", "r"),
    [("BRCA", "copy_number", "ERBB2", 1073, 0.66), ("GBM", "protein", "EGFR", 71, 0.88)],
)
def test_real_genes_follow_their_own_assays(genomics, cohort, assay, gene, n, r):
    """The published figures are of raw counts, and ours of scaled ones."""
    query = "SELECT n, r FROM cis_scan(?, ?) WHERE gene = ? ORDER BY r DESC LIMIT 1"
    assert rows(genomics, query, cohort, assay, gene) == [(n, pytest.approx(r, abs=0.02))]


def test_an_antibody_is_a_variable(genomics):
    query = (
        "SELECT gene FROM correlation_scan('BRCA', 'protein:ER-alpha-R-V') ORDER BY r DESC LIMIT 1"
    )
    assert value(genomics, query) == "ESR1"


def test_an_antibody_that_has_another_genes_name_goes_with_its_own(genomics):
    query = "SELECT DISTINCT gene FROM cis_scan('BRCA', 'protein') WHERE feature LIKE 'PDK1%'"
    assert value(genomics, query) == "PDPK1"


def test_a_batch_with_no_telling_name_does_not_pass_for_a_cis_effect(lab):
    rng = np.random.default_rng(0)
    names = [f"s{i:03}" for i in range(120)]
    is_second = np.arange(120) % 2

    def shifted(mean):
        values = rng.normal(mean, 0.5, (200, 120)) + rng.normal(0, 0.6, (200, 1)) * is_second
        return matrix_frame({f"G{k:03}": row for k, row in enumerate(values.tolist())}, names)

    samples = pl.DataFrame({"sample": names, "x1": np.where(is_second, "B", "A")})
    lab.load(shifted(9), unit="log2", samples=samples, all_tumors=True)
    con = lab.load(assay="copy_number", values=shifted(0))
    calls = (
        "SELECT count(*) FILTER (q_value < 0.05), any_value(adjusted_for) FROM cis_scan('C', {})"
    )
    assert rows(con, calls.format("'copy_number'")) == [(0, "x1")]
    assert rows(con, calls.format("'copy_number', batch := []"))[0][0] > 30
