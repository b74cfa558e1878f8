"""Columns that every model must allow for, whatever they are called."""

import numpy as np
import polars as pl
import pytest
from helpers import experiment, frame, matrix_frame, noise, refuses, rows, value

import comi_sql

ARMS = "group_by := 'arm', target := 'b'"
CALLS = "count(*) FILTER (q_value < 0.05)"


def batched(name, levels=("R1", "R2")):
    """The batch goes with the arm and moves every gene. The arm moves none."""
    rng, is_b = np.random.default_rng(0), np.arange(40) >= 20
    is_second = rng.random(40) < np.where(is_b, 0.85, 0.15)
    counts = noise(rng, 40, shift=rng.normal(0, 1, (1500, 1)) * (is_second - 0.5))
    columns = {name: np.take(levels, is_second * 1), "age": rng.normal(60, 9, 40)}
    return experiment(counts, arm=np.where(is_b, "b", "a"), **columns)


@pytest.mark.parametrize("name", ["batch", "plate", "seq_run", "x7"])
def test_a_batch_stays_in_the_model_beside_other_covariates(name):
    con = batched(name)
    query = f"SELECT {CALLS}, max(adjusted_for) FROM differential_expression('data', {ARMS}, adjust_for := ?)"
    assert rows(con, query, None) == [(0, name)]
    assert rows(con, query, ["age"]) == [(0, f"age, {name}")]
    assert rows(con, query, [])[0][0] > 100


def test_a_column_that_may_be_a_batch_or_biology_is_asked_about():
    con = batched("origin", ("north", "south"))
    query = f"SELECT {CALLS} FROM differential_expression('data', {ARMS}{{}})"
    refuses(con, query.format(""), r"batch := 'origin'.*batch := \[\]")
    assert value(con, query.format(", batch := 'origin'")) == 0
    assert value(con, query.format(", batch := []")) > 100


def test_columns_that_move_no_gene_are_left_alone():
    rng, is_b = np.random.default_rng(1), np.arange(30) >= 15
    columns = {f"x{k}": (rng.random(30) < 0.2 + 0.6 * is_b) * 1 for k in range(20)}
    con = experiment(noise(rng, 30), arm=np.where(is_b, "b", "a"), **columns)
    assert (
        value(con, f"SELECT max(adjusted_for) FROM differential_expression('data', {ARMS})") is None
    )


@pytest.mark.parametrize("scan", ["cox_scan", "survival_scan"])
def test_survival_is_compared_within_batches(lab, scan):
    rng, samples = np.random.default_rng(2), [f"s{k}" for k in range(160)]
    is_second = np.arange(160) % 2
    logs = rng.normal(8, 1, (400, 160)) + rng.normal(0, 1, (400, 1)) * is_second
    months = rng.exponential(30 / 3.0**is_second)
    clinical = {"patient": samples, "OS_MONTHS": months, "OS_STATUS": 1, "batch": is_second}
    genes = matrix_frame({f"G{k}": row for k, row in enumerate(logs)}, samples)
    con = lab.load(genes, unit="log2", clinical=pl.DataFrame(clinical))
    query = f"SELECT {CALLS}, max(adjusted_for), max(confounded_by) FROM {scan}('C', batch := ?)"
    assert rows(con, query, None) == [(0, "batch", None)]
    ((calls, _, confounder),) = rows(con, query, [])
    assert (calls > 100, confounder) == (True, "batch")


@pytest.mark.parametrize("name", ["mouse", "animal", "cell_line", "pdx_model", "x7"])
def test_a_subjects_repeats_count_once(name):
    rng, tumor = np.random.default_rng(3), np.repeat(np.arange(6), 4)
    counts = rng.poisson(noise(rng, 6)[:, tumor] * 2 ** rng.normal(0, 0.15, (1500, 24))) * 1.0
    con = experiment(counts, arm=np.where(tumor >= 3, "b", "a"), **{name: [f"t{k}" for k in tumor]})
    query = f"""SELECT {CALLS}, max(averaged_by), max(n_target)
        FROM differential_expression('data', {ARMS}, subject := ?)"""
    ((calls, subject, n),) = rows(con, query, None)
    assert (calls <= 1, subject in (name, "patient"), n) == (True, True, 3)
    assert rows(con, query, "sample")[0][0] > 300


def test_tcga_tumors_against_gtex_normals_are_refused(lab):
    samples = [f"TCGA-AA-{k:04}-01A" for k in range(8)] + [
        f"GTEX-1{k:03}F-0226-SM-5GZZ7" for k in range(8)
    ]
    states = pl.DataFrame({"sample": samples, "state": ["tumor"] * 8 + ["normal"] * 8})
    genes = {f"G{k}": row for k, row in enumerate(noise(np.random.default_rng(4), 16))}
    con = lab.load(matrix_frame(genes, samples), unit="counts", samples=states)
    refuses(con, "FROM differential_expression('C')", "'id_source' cannot be told from state")
    query = "SELECT max(confounded_by) FROM differential_expression('C', batch := [])"
    assert value(con, query) == "id_source"


def test_numbers_that_are_codes_are_categories():
    rng, pair = np.random.default_rng(5), np.tile(np.arange(6), 2)
    shift = rng.normal(0, 1.5, (1500, 6))[:, pair] + np.outer(
        np.arange(1500) < 50, np.arange(12) >= 6
    )
    counts = rng.poisson(2 ** (9 + shift + rng.normal(0, 0.1, (1500, 12)))) * 1.0
    columns = {"pair": pair + 1, "cluster": pair % 3 + 1, "er_status": pair % 2}
    con = experiment(counts, arm=np.repeat(["a", "b"], 6), **columns)
    query = f"SELECT {CALLS} FROM differential_expression('data', {ARMS}, adjust_for := ?)"
    assert value(con, query, ["pair"]) == value(con, query, ["factor(pair)"]) >= 50
    assert value(con, query, ["linear(pair)"]) == 0
    alone = "subject := 'sample', batch := []"
    assert value(con, f"SELECT max(groups) FROM group_scan('data', 'cluster', {alone})") == 3
    refuses(con, "FROM differential_expression('data', group_by := 'cluster')", "Say which values")
    query = f"SELECT max(comparison) FROM differential_expression('data', group_by := 'er_status', {alone})"
    assert value(con, query) == "er_status: 1 against 0"


def test_a_gene_that_is_only_ever_lost_has_two_sides(lab):
    rng, samples = np.random.default_rng(6), [f"s{k}" for k in range(40)]
    clinical = {"patient": samples, "OS_MONTHS": rng.exponential(30, 40), "OS_STATUS": 1}
    genes = matrix_frame({f"G{k}": rng.normal(8, 1, 40) for k in range(20)}, samples)
    lab.load(genes, unit="log2", clinical=pl.DataFrame(clinical))
    steps = matrix_frame({"G0": [-1] * 16 + [0] * 24, "G1": [-2, -1, 0, 1, 2] * 8}, samples)
    comi_sql.import_cohort(lab.study, "C", assay="copy_number", values=steps)
    groups = frame(comi_sql.connect(lab.study), "FROM survival_summary('C', 'copy_number:G0')")
    assert groups["n"].to_list() == [16, 24]
    assert groups["p_value"][0] > 0


def test_a_real_time_course_is_tested_within_its_volunteers(lab, data):
    files = {"samples": data / "designs/flu_samples.tsv", "experiment": True}
    con = lab.load(data / "designs/flu_expr.tsv.gz", unit="log2", **files)
    query = f"SELECT {CALLS} > 1000, max(adjusted_for) FROM correlation_scan('C', 'hours.numeric')"
    assert rows(con, query) == [(True, "patient")]
