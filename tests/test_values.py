"""Units, scaling and the checks on the numbers."""

import numpy as np
import pytest
from helpers import column, floats, log2_matrix, matrix_frame, rows, value

STATES = "sample state\n n1 normal\n n2 normal\n t1 tumor\n t2 tumor"


def stored(con):
    return floats(column(con, 'SELECT "values" FROM gene_vectors ORDER BY gene'))


def genome(matrix):
    genes = {f"G{i:05}": row for i, row in enumerate(matrix.tolist())}
    return matrix_frame(genes, [f"s{i}" for i in range(matrix.shape[1])])


@pytest.mark.parametrize(("numbers", "logged"), [("3 3 7 31", False), ("2 2 3 5", True)])
def test_linear_and_logged_files_agree(lab, numbers, logged):
    con = lab.load(f"gene n1 n2 t1 t2\n G {numbers}", samples=STATES, logged=logged)
    assert value(con, "SELECT log2_fc FROM comi_scores('C')") == 2
    assert stored(con).tolist() == [[3, 3, 7, 31]]


@pytest.mark.parametrize(("unit", "level"), [("rsem", 10), ("fpkm", 1), ("TPM", 1)])
def test_normalised_units_are_kept(lab, unit, level):
    con = lab.load("gene a b\n G 0.25 300", unit=unit)
    assert stored(con).tolist() == [[0.25, 300]]
    assert value(con, "SELECT expressed_level FROM cohorts") == level


@pytest.mark.parametrize("depth", [0.02, 50])
def test_counts_are_scaled_by_the_upper_quartile_of_common_genes(lab, depth):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(4, 3, (300, 1)) * depth * [1, 2, 3, 4, 9]).astype(float)
    quartiles = np.quantile(counts[(counts > 0).mean(axis=1) >= 0.5], 0.75, axis=0)
    con = lab.load(genome(counts), unit="counts")
    assert stored(con) == pytest.approx(counts * 1000 / quartiles, rel=1e-6)
    level = max(10, 10 * 1000 / np.median(quartiles))
    assert value(con, "SELECT expressed_level FROM cohorts") == pytest.approx(level)


def test_a_sample_of_zeros_cannot_be_scaled_and_is_left_out(lab):
    con = lab.load("gene a b c\n G 40 50 0\n H 80 70 0", unit="counts")
    assert column(con, "SELECT sample FROM samples") == ["a", "b"]
    assert rows(con, "SELECT id, reason FROM exclusions") == [
        ("c", "too many zeros to scale by its quartile")
    ]


def test_fpkm_uq_becomes_tpm(lab):
    con = lab.load("gene a b\n G 100 5\n H 300 45", unit="fpkm-uq")
    assert stored(con).tolist() == [[250_000, 100_000], [750_000, 900_000]]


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
        ("-3 500", {"unit": "counts"}, "negative values.*--unit log2"),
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
