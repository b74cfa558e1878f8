"""limma, voom and the negative binomial, with covariates, pairs and several groups."""

from unittest import mock

import numpy as np
import polars as pl
import pytest
from helpers import column, experiment, floats, frame, noise, reference, refuses, rows, value
from scipy import stats

import comi_sql
from comi_sql.engine.connection import study_of
from comi_sql.udfs.differential.lowess import lowess

R = reference("groups")
ARMS = "group_by := 'arm', target := 'b', universe := 'all'"
THREE = "adjust_for := ['lot', 'site', 'age']"


@pytest.mark.parametrize(
    ("case", "cohort", "arguments"),
    [
        ("limma", "whole", "test := 'limma'"),
        ("voom", "whole", "test := NULL"),
        ("limma_adjusted", "whole", f"test := 'limma', {THREE}"),
        ("voom_adjusted", "whole", THREE),
        ("limma_paired", "whole pairs", "test := 'limma', paired := true, adjust_for := 'age'"),
        ("voom_paired", "whole pairs", "paired := true, adjust_for := 'age'"),
        ("voom_paired", "whole", "adjust_for := ['line', 'age']"),
        ("voom_paired", "whole pairs", "adjust_for := ['donor', 'age']"),
        ("voom_paired", "whole pairs", "adjust_for := ['patient', 'age']"),
        ("gaps_adjusted", "gaps", f"test := 'limma', {THREE}"),
        ("gaps_paired", "gaps pairs", "test := 'limma', paired := true"),
    ],
)
def test_two_groups_match_limma(trial, case, cohort, arguments):
    query = f"FROM differential_expression(?, {ARMS}, {arguments}, batch := []) ORDER BY gene"
    ours = frame(trial, query, cohort)
    for name, theirs in R["two"][case].items():
        tolerance = {"rel": 1e-4} if name == "p_value" else {"abs": 1e-4}
        assert ours[name].to_list() == pytest.approx(theirs, **tolerance), name
    assert ours["q_value"].to_numpy() == pytest.approx(
        stats.false_discovery_control(ours["p_value"])
    )


@pytest.mark.parametrize(
    ("case", "cohort", "test"),
    [("limma", "whole", "limma"), ("voom", "whole", "voom"), ("gaps", "gaps", "limma")],
)
def test_several_groups_match_limma(trial, case, cohort, test):
    query = (
        "FROM group_scan(?, 'stage', ['lot', 'age'], test := ?, universe := 'all') ORDER BY gene"
    )
    ours = frame(trial, query, cohort, test)
    assert (ours["p_value"] >= ours["p_model"]).all()
    for name, theirs in R["many"][case].items():
        column = "p_model" if name == "p_value" else name
        assert ours[column].to_list() == pytest.approx(theirs, rel=1e-4), name


def test_the_highest_and_lowest_groups_are_those_of_the_means(trial):
    query = """FROM group_scan('gaps', 'stage', [], test := 'limma', universe := 'all',
        subject := 'sample') ORDER BY gene"""
    means = """SELECT arg_max(stage, x), arg_min(stage, x), max(x) - min(x) FROM (
        SELECT gene, stage, avg(log2_value) AS x FROM expression JOIN samples USING (cohort, sample)
        WHERE cohort = 'gaps' GROUP BY ALL) GROUP BY gene ORDER BY gene"""
    ours, (highest, lowest, spans) = frame(trial, query), zip(*rows(trial, means), strict=True)
    assert (tuple(ours["highest"]), tuple(ours["lowest"])) == (highest, lowest)
    assert ours["log2_range"].to_list() == pytest.approx(spans, abs=1e-5)


def test_a_gene_that_lacks_a_group_is_tested_in_the_others():
    x = noise(np.random.default_rng(0), 9, 30) + 20
    x[0, :3], x[1, :6], x[2] = np.nan, np.nan, 50
    x[0, 3:6] *= 100
    con = experiment(x, "rsem", arm=list("aaabbbccc"))
    query = "SELECT status, groups, highest, lowest FROM group_scan('data', 'arm') ORDER BY gene"
    assert rows(con, query)[:3] == [
        ("ok", 2, "b", "c"),
        ("too_few_samples", 1, None, None),
        ("constant", 3, None, None),
    ]


def test_the_negative_binomial_is_near_deseq2_and_never_bolder_than_voom(trial):
    query = f"FROM differential_expression('whole', {ARMS}, adjust_for := 'lot', test := ?) ORDER BY gene"
    ours, voom = (frame(trial, query, test) for test in ("negative_binomial", "voom"))
    assert np.quantile(abs(ours["log2_fc"] - floats(R["deseq"]["log2_fc"])), 0.99) < 0.01
    assert np.quantile(abs(ours["se"] / floats(R["deseq"]["se"]) - 1), 0.95) < 0.03
    assert ours["p_wald"].to_numpy() == pytest.approx(2 * stats.norm.sf(abs(ours["moderated_t"])))
    is_opposed = (ours["log2_fc"] * voom["log2_fc"] < 0).to_numpy()
    larger = np.maximum(ours["p_wald"], voom["p_value"])
    assert ours["p_value"].to_list() == np.where(is_opposed, 1, larger).tolist()
    assert ((ours["lower"] * ours["upper"] > 0) <= (ours["p_value"] < 0.05)).all()


def test_a_gene_that_is_off_in_one_group_has_a_finite_fold_change():
    x = noise(np.random.default_rng(1), 8)
    x[0], x[1], x[2, :4] = [0, 0, 0, 0, 500, 600, 450, 700], 0, np.nan
    query = """SELECT status, log2_fc, q_value FROM differential_expression('data', group_by := 'arm',
        target := 'b', test := 'negative_binomial', universe := 'all') ORDER BY gene LIMIT 3"""
    (status, log2_fc, q), silent, absent = rows(experiment(x, arm=list("aaaabbbb")), query)
    assert (status, 9 < log2_fc < 14, q < 0.05) == ("ok", True, True)
    assert (silent, absent) == (("constant", None, None), ("too_few_samples", None, None))


@pytest.mark.parametrize("sizes", [(3, 3), (5, 149), (30, 40)])
def test_shuffled_labels_give_small_p_at_its_rate(sizes):
    rng = np.random.default_rng(sum(sizes))
    labels = {f"g{i}": rng.permutation(np.repeat(["a", "b"], sizes)) for i in range(4)}
    con = experiment(noise(rng, sum(sizes)), **labels, z=rng.normal(size=sum(sizes)))
    arguments = "'data', group_by := '{}', target := 'a'"
    for scan in (
        *(
            f"differential_expression({arguments}, test := '{t}')"
            for t in ("limma", "voom", "negative_binomial")
        ),
        f"differential_expression({arguments}, adjust_for := 'z')",
        f"roc_scan({arguments})",
        f"roc_scan({arguments}, adjust_for := 'z')",
    ):
        tests = pl.concat(frame(con, f"FROM {scan.format(name)}") for name in labels)
        assert tests["p_value"].count() > 5000
        assert (tests["p_value"] < 0.05).mean() < 0.065, scan
        assert (tests["q_value"] < 0.05).sum() <= 2, scan


@pytest.fixture(scope="module")
def batched():
    """An uneven batch moves a third of the genes, and the treatment the first hundred."""
    rng, batch = np.random.default_rng(2), np.array([1] * 10 + [2] * 2 + [1] * 2 + [2] * 10)
    is_treated, genes = np.arange(24) >= 12, np.arange(1500)[:, np.newaxis]
    shift = 3 * (genes < 100) * is_treated + (genes % 3 == 0) * rng.normal(0, 3, (1500, 1)) * batch
    columns = {
        "arm": np.where(is_treated, "treated", "Control"),
        "Seq Batch": batch,
        "room": np.where(is_treated, "x", "y"),
        "weight": np.where(np.arange(24) == 0, np.nan, rng.normal(size=24)),
        "one": ["a"] + ["b"] * 23,
    }
    return experiment(noise(rng, 24, shift=shift - shift.mean(axis=1, keepdims=True)), **columns)


@pytest.mark.parametrize(
    "scan", ["differential_expression", "group_scan", "roc_scan", "comi_significance"]
)
def test_a_batch_is_adjusted_for_unasked(batched, scan):
    query = f"""SELECT count(*) FILTER (gene < 'G0100'), count(*) FILTER (gene >= 'G0100')
        FROM {scan}('data', group_by := 'arm', adjust_for := ?) WHERE q_value < 0.05"""
    ((true, false),), ((_, unadjusted),) = (
        rows(batched, query, covariates) for covariates in (None, [])
    )
    assert false <= 0.15 * (true + false)
    assert unadjusted > 100
    assert true > 80 or scan == "comi_significance"


def test_a_result_says_what_was_adjusted_for_and_what_was_not(batched):
    query = """SELECT DISTINCT comparison, test, adjusted_for, confounded_by, n_dropped, copa IS NULL
        FROM differential_expression('data', group_by := 'arm', adjust_for := ?) WHERE gene = 'G0001'"""
    about = "arm: treated against Control", "voom"
    assert rows(batched, query, None) == [(*about, "seq batch", "room", 0, True)]
    assert rows(batched, query, []) == [(*about, None, "room, seq batch", 0, False)]
    assert rows(batched, query, ["weight"]) == [(*about, "seq batch, weight", "room", 1, True)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("group_by := 'arm', adjust_for := ['weight', 'room']", "'room' cannot be told from arm"),
        ("group_by := 'arm', adjust_for := 'ARM'", "'arm' cannot be adjusted for itself"),
        ("group_by := 'one', target := 'a'", "one sample whose one is 'a', and a group needs"),
        (
            "group_by := 'one', target := 'a', adjust_for := 'weight'",
            "whose one is 'a' and that has 'seq batch', 'weight'",
        ),
        ("group_by := 'arm', permutations := 10", "'seq batch' to adjust for, which SAM cannot"),
        ("group_by := 'arm', test := 'edger'", "test must be one of"),
        ("group_by := 'room'", "Say which values of room.*'x', 'y'"),
        ("paired := false", "no groups of its own.*group_by.*'arm'"),
        (
            "group_by := 'arm', samples := ['s000', 's001', 's014', 's015']",
            r"'seq batch' cannot be told from arm.*batch := \[\]",
        ),
        (
            "group_by := 'arm', samples := ['s001', 's010', 's012', 's015'], adjust_for := ['seq batch', 'weight']",
            r"too few samples \(4\)",
        ),
    ],
)
def test_a_question_that_cannot_be_answered_names_the_cause(batched, arguments, message):
    refuses(batched, f"FROM differential_expression('data', {arguments})", message)


@pytest.mark.parametrize("test", ["voom", "negative_binomial"])
def test_a_count_model_needs_counts(test):
    con = experiment(noise(np.random.default_rng(0), 4, 20), "rsem", arm=["ctrl", "ctrl", "b", "b"])
    query = f"FROM differential_expression('data', group_by := 'arm', test := '{test}')"
    refuses(con, query, "needs raw counts.*holds rsem")


def test_levels_choose_the_groups(trial):
    query = "SELECT p_value FROM {} ORDER BY gene"
    two = "differential_expression('whole', group_by := 'stage', control := 'I', target := 'III')"
    assert column(trial, query.format("group_scan('whole', 'stage', levels := ['i', 'III'])")) == (
        pytest.approx(column(trial, query.format(two)))
    )
    refuses(trial, "FROM group_scan('whole', 'stage', levels := ['I', 'i'])", "twice")
    refuses(trial, "FROM group_scan('whole', 'stage', levels := ['I', 'V'])", "whose stage is 'V'")
    refuses(trial, "FROM group_scan('whole', 'stage', test := 'negative_binomial')", "Only differ")


def test_what_the_import_stored_is_what_a_scan_would_find(con):
    query = "SELECT p_value FROM differential_expression('A', {}) WHERE gene = 'UP01'"
    stored = value(con, "SELECT difference_p_value FROM gene_summary('UP01') WHERE cohort = 'A'")
    assert value(con, query.format("target := 'normal', control := 'tumor'")) == pytest.approx(
        stored
    )
    assay = study_of(con).cohort("A").assay("expression")
    with mock.patch.dict(assay.facts, trend=None):
        assert value(con, query.format("seed := 2")) == pytest.approx(stored, rel=1e-6)


def test_comi_is_of_the_values_that_limma_leaves(trial):
    query = f"""SELECT comi FROM comi_scores('whole', 0.8, {ARMS}, adjust_for := ['lot', 'age'])
        ORDER BY gene LIMIT 40"""
    is_target = [arm == "b" for arm in R["samples"]["arm"]]
    theirs = [value(trial, "SELECT comi(?, ?, 0.8).comi", x, is_target) for x in R["removed"]]
    assert column(trial, query) == pytest.approx(theirs)


def test_pairs_take_out_what_sets_patients_apart():
    rng = np.random.default_rng(3)
    x = 2 ** (
        10 + np.repeat(rng.normal(0, 2, (200, 15)), 2, axis=1) + rng.normal(0, 0.2, (200, 30))
    )
    x[:10, 1::2] *= 2
    con = experiment(x, "rsem", patient=np.repeat(np.arange(15), 2), visit=["pre", "post"] * 15)
    query = "SELECT list(gene ORDER BY gene) FROM comi_significance('data', group_by := 'visit', paired := ?) WHERE q_value < 0.05"
    assert value(con, query, True)[:10] == [f"G{i:04}" for i in range(10)]
    assert len(value(con, query, True)) <= 12
    assert value(con, query, False) is None


@pytest.mark.parametrize("x", [[1, 1, 1, 1], [1, 2], [1], [1, 1, 2, 2, 2, 3], list(range(300))])
def test_lowess_of_a_line_is_the_line(x):
    knots, fitted = lowess(floats(x), 2 * floats(x) + 1)
    assert fitted == pytest.approx(2 * knots + 1)


def test_airway_matches_deseq2(data):
    files = data / "experiments"
    con = comi_sql.load(
        files / "airway_counts.tsv.gz", unit="counts", samples=files / "airway_samples.tsv"
    )
    query = """SELECT gene_id, log2_fc, q_value FROM differential_expression('data', group_by := 'dex',
        adjust_for := ['cell'], test := 'negative_binomial') JOIN genes USING (gene) WHERE status = 'ok'"""
    theirs = pl.read_csv(data / "expected/airway.deseq2.tsv.gz", separator="\t", null_values="NA")
    both = frame(con, query).join(theirs, "gene_id")
    assert len(both) > 17_000
    assert (abs(both["log2_fc"] + both["log2FoldChange"]) < 0.01).mean() > 0.99
    both = both.drop_nulls("padj")
    for rate in (0.05, 0.1):
        ours, theirs = both["q_value"] < rate, both["padj"] < rate
        assert (ours & theirs).sum() > 0.95 * (ours | theirs).sum()


def test_a_gene_that_is_its_own_covariate_is_not_tested():
    con = experiment(noise(np.random.default_rng(4), 20), arm=np.repeat(["a", "b"], 10))
    query = """SELECT status, p_value FROM differential_expression('data', group_by := 'arm',
        target := 'b', test := 'limma', adjust_for := 'gene:G0003') WHERE gene = 'G0003'"""
    assert rows(con, query) == [("constant", None)]


def test_a_donors_samples_are_averaged_unless_the_model_tells_them_apart():
    donor, arm, hour = np.indices((4, 2, 2)).reshape(3, -1).astype(str)
    counts = noise(np.random.default_rng(5), 16)
    con = experiment(counts, donor=np.char.add("d", donor), arm=arm, hour=np.char.add("h", hour))
    query = """SELECT DISTINCT n_control, n_dropped
        FROM differential_expression('data', group_by := 'arm', target := '1'{}) WHERE status = 'ok'"""
    assert rows(con, query.format("")) == [(4, 0)]
    assert rows(con, query.format(", adjust_for := ['patient', 'hour']")) == [(8, 0)]
