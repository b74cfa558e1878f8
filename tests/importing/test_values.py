"""Units, scaling and the checks on the numbers."""

import numpy as np
import polars as pl
import pytest
from helpers import column, floats, frame, log2_matrix, matrix_frame, refuses, rows, value

STATES = "sample state\n n1 normal\n n2 normal\n t1 tumor\n t2 tumor"


def stored(con):
    return floats(column(con, 'SELECT "values" FROM gene_vectors ORDER BY gene'))


def genome(matrix):
    genes = {f"G{i:05}": row for i, row in enumerate(matrix.tolist())}
    return matrix_frame(genes, names(matrix.shape[1]))


@pytest.mark.parametrize(("numbers", "logged"), [("3 3 7 31", False), ("2 2 3 5", True)])
def test_linear_and_logged_files_agree(lab, numbers, logged):
    con = lab.load(f"gene n1 n2 t1 t2\n G {numbers}", samples=STATES, logged=logged)
    assert value(con, "SELECT log2_fc FROM comi_scores('C')") == 2
    assert stored(con).tolist() == [[3, 3, 7, 31]]


@pytest.mark.parametrize(
    ("unit", "high", "level"),
    [("rsem", 300, 10), ("fpkm", 300, 0.1), ("TPM", 300, 0.2), ("fpkm-uq", 3e6, 2500)],
)
def test_a_normalised_panel_is_kept(lab, unit, high, level):
    con = lab.load(f"gene a b\n G 0.25 {high}", unit=unit)
    assert stored(con).tolist() == [[0.25, high]]
    assert value(con, "SELECT expressed_level FROM cohorts") == pytest.approx(level)


@pytest.mark.parametrize("unit", ["fpkm", "tpm"])
def test_a_hazard_ratio_is_per_doubling_at_every_level(lab, unit):
    rng = np.random.default_rng(0)
    z = rng.normal(size=600)
    con = lab.load(
        genome(np.outer([0.5, 1, 100], 2**z)),
        unit=unit,
        clinical=pl.DataFrame(
            {"patient": names(600), "OS_MONTHS": rng.exponential(20 / 2**z), "OS_STATUS": 1}
        ),
    )
    assert column(con, "SELECT hazard_ratio FROM cox_scan") == pytest.approx([2] * 3, rel=0.08)


def transcriptome(seed=0):
    """Counts of 8 normals and 8 tumors that differ in 20 genes only, which fill the normals."""
    rng = np.random.default_rng(seed)
    means = np.tile(rng.lognormal(6, 1.5, (3000, 1)), 16)
    means[:20] = 3000
    means[:20, :8] *= 100
    depths = rng.lognormal(0, 0.4, 16)
    return rng.poisson(rng.gamma(20, means * depths / 20)).astype(float), depths


def in_unit(counts, unit):
    rate = counts / np.random.default_rng(1).uniform(0.5, 5, (len(counts), 1))
    return {
        "counts": counts,
        "fpkm": 1e6 * rate / counts.sum(axis=0),
        "tpm": 1e6 * rate / rate.sum(axis=0),
        "fpkm-uq": 1e6 * rate / np.quantile(counts, 0.75, axis=0),
    }[unit]


def names(count):
    return [f"s{i}" for i in range(count)]


HALVES = pl.DataFrame({"sample": names(16), "state": ["normal"] * 8 + ["tumor"] * 8})


@pytest.mark.parametrize("unit", ["counts", "fpkm", "tpm", "fpkm-uq"])
def test_a_few_dominant_genes_shift_no_other_in_any_unit(lab, unit):
    given = in_unit(transcriptome()[0], unit)
    con = lab.load(genome(given), unit=unit, samples=HALVES)
    found = frame(con, "FROM differential_expression('C') ORDER BY gene")
    assert abs(found["log2_fc"][20:].median()) < 0.02
    assert found["log2_fc"][:20].mean() == pytest.approx(-np.log2(100), abs=0.1)
    assert (found["q_value"][20:] < 0.05).sum() <= 3
    # In the user's own unit, at the typical depth; the logarithm is on the paper's scale.
    _, samples, logs = log2_matrix(con, "C")
    given = given[:, [int(name[1:]) for name in samples["sample"]]]
    assert np.median(given[0] / stored(con)[0]) == pytest.approx(1, abs=0.01)
    assert np.quantile(2**logs - 1, 0.75) == pytest.approx(1000, rel=0.1)


def test_counts_are_kept_with_the_factors_that_undo_their_depths(lab):
    counts, depths = transcriptome()
    con = lab.load(genome(counts), unit="counts", samples=HALVES)
    query = """SELECT count, scale_factor, value FROM raw_counts('C') NATURAL JOIN expression
        WHERE gene = 'G00100' ORDER BY sample[2:]::INTEGER"""
    raw, factors, values = floats(rows(con, query)).T
    assert raw.tolist() == counts[100].tolist()
    assert factors == pytest.approx(np.median(depths) / depths, rel=0.03)
    assert values == pytest.approx(raw * factors)
    refuses(lab.load(genome(counts)), "FROM raw_counts('C')", "holds rsem, not counts")


def test_shallow_counts_are_expressed_from_ten_reads(lab):
    shallow = np.random.default_rng(0).binomial(transcriptome()[0].astype(int), 0.05)
    con = lab.load(genome(shallow), unit="counts")
    assert value(con, "SELECT expressed_level FROM cohorts") == 10


def test_a_sample_of_zeros_cannot_be_scaled_and_is_left_out(lab):
    con = lab.load(genome(transcriptome()[0][:, :3] * [1, 1, 0]), unit="counts")
    assert column(con, "SELECT sample FROM samples") == ["s0", "s1"]
    assert rows(con, "SELECT id, reason FROM exclusions") == [("s2", "too many zeros to be scaled")]


def test_a_panels_counts_need_reference_genes_or_library_sizes(lab):
    counts, depths = transcriptome()
    panel, query = genome(counts[:26]), "SELECT avg(log2_fc) FROM comi_scores WHERE gene < 'G00020'"
    lab.refuses("are a panel.*--reference-genes", panel, unit="counts", samples=HALVES)
    for options in (
        {"samples": HALVES, "reference_genes": [f"g000{i}" for i in range(20, 26)]},
        {"samples": HALVES.with_columns(pl.Series("Library size", depths * 3e7))},
    ):
        con = lab.load(panel, unit="counts", **options)
        assert value(con, query) == pytest.approx(-np.log2(100), abs=0.2)
    lab.refuses("--reference-genes matches no gene", panel, unit="counts", reference_genes=["X"])
    lab.refuses("not rsem", panel, reference_genes=["G00020"])


def test_a_logged_panel_is_refused_unless_it_is_said_to_be_linear(lab):
    panel = "gene a b c\n G 5.57 6.92 9.3"
    lab.refuses("looks logged.*--not-logged", panel, unit="tpm")
    assert stored(lab.load(panel, unit="tpm", logged=False))[0] == pytest.approx([5.57, 6.92, 9.3])


def test_xenas_logged_file_is_not_logged_again_when_a_value_passes_30(lab):
    con = lab.load(lab.write("TCGA-X.htseq_fpkm-uq.tsv", "gene a b\n G 12 32"), unit=None)
    assert stored(con)[0] == pytest.approx([2**12 - 1, 2**32 - 1])


def test_negative_intensities_become_zero_and_are_counted(lab):
    con = lab.load("gene a b c\n G -5 50 NA\n H -1 0 2", unit="intensity")
    assert column(con, 'SELECT "values" FROM gene_vectors') == [[0, 50, None], [0, 0, 2]]
    assert "Values below 0 became 0: 2." in lab.report.notes


def test_log2_values_are_kept_as_log2_value(lab):
    con = lab.load("gene a b c\n G -2 0 11.3", unit="log2")
    assert log2_matrix(con, "C")[2][0] == pytest.approx([-2, 0, 11.3], abs=1e-6)
    assert column(con, "SELECT value FROM expression ORDER BY sample")[:2] == [0.25, 1]


def test_a_logged_genome_declared_as_linear_is_refused(lab):
    logged = genome(np.random.default_rng(0).uniform(0, 21, (5000, 3)))
    lab.refuses("looks logged.*--logged", logged, unit="counts")


@pytest.mark.parametrize(
    ("numbers", "options", "message"),
    [
        ("1 50000", {"logged": True}, "Leave out --logged"),
        ("1 50000", {"unit": "log2"}, "--unit intensity"),
        ("-3 500", {"unit": "counts"}, "negative values.*--unit rsem"),
        ("1 5", {"unit": "log2", "logged": True}, "logged already"),
        ("1 1e30", {}, "over the limit"),
        ("1 50", {"unit": "reads"}, "--unit must be one of"),
        ("1 50", {"unit": None}, "Give --unit"),
    ],
)
def test_numbers_that_do_not_fit_the_unit_are_refused(lab, numbers, options, message):
    lab.refuses(message, f"gene a b\n G {numbers}", **options)


@pytest.mark.parametrize("missing", ["NA", "_", "NaN", "nan", "null", "#N/A", "n/a", "-"])
@pytest.mark.parametrize("place", range(3))
def test_a_missing_value_is_missing_for_that_gene_alone(lab, missing, place):
    cells, expected = ["1", "2", "3"], [1, 2, 3]
    cells[place], expected[place] = missing, None
    con = lab.load(f"gene a b c\n G {' '.join(cells)}\n H 4 5 60\n I {' '.join(cells)}")
    assert column(con, 'SELECT "values" FROM gene_vectors') == [expected, [4, 5, 60], expected]


def test_silent_rows_do_not_make_a_panel_a_transcriptome(lab):
    stray = np.random.default_rng(0).poisson(0.7, (3000, 16))
    lab.refuses("are a panel", genome(np.r_[transcriptome()[0][:200], stray]), unit="counts")


def test_a_large_panel_is_scaled_by_its_library_sizes(lab):
    counts, depths = transcriptome()
    counts[:, :8] *= 4
    table = HALVES.with_columns(library_size=depths * 3e7)
    con = lab.load(genome(counts[:1500]), unit="counts", samples=table)
    assert value(con, "SELECT median(log2_fc) FROM comi_scores") == pytest.approx(-2, abs=0.05)


def test_a_panel_of_tpm_that_moves_as_a_whole_needs_reference_genes(lab):
    panel = genome(in_unit(transcriptome()[0], "tpm")[100:200])
    lab.refuses("times higher in tumors.*--reference-genes", panel, unit="tpm", samples=HALVES)
    references = panel["gene"][:20].to_list()
    con = lab.load(panel, unit="tpm", samples=HALVES, reference_genes=references)
    assert abs(value(con, "SELECT median(log2_fc) FROM comi_scores")) < 0.05


def test_all_the_mirnas_are_no_panel(lab):
    counts, depths = transcriptome()
    mirnas = genome(np.r_[counts[20:320], np.zeros((700, 16))]).with_columns(
        gene="hsa-mir-" + pl.col("gene").str.slice(1)
    )
    con = lab.load(mirnas, unit="counts")
    query = "SELECT DISTINCT sample[2:]::INTEGER, scale_factor FROM raw_counts('C') ORDER BY 1"
    assert floats(rows(con, query))[:, 1] == pytest.approx(np.median(depths) / depths, rel=0.06)


def test_a_cohort_of_one_gene_has_no_correlation_between_its_samples(lab):
    con = lab.load("gene a b c d e f\n G 13 170 29 400 55 61")
    query = "SELECT DISTINCT correlation, is_outlier FROM sample_quality('C')"
    assert con.execute(query).fetchall() == [(None, False)]
