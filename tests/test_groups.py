"""One variable in each group, and the samples' values."""

import numpy as np
import pytest
from helpers import column, experiment, frame, log2_matrix, noise, reference, refuses, rows, value
from scipy import stats

R = reference("groups")


@pytest.mark.parametrize("gene", range(3))
def test_a_summary_has_the_quartiles_and_both_tests(trial, gene):
    genes, samples, x = log2_matrix(trial, "whole")
    ours = frame(
        trial,
        "FROM group_summary('whole', ?, 'stage', subject := 'sample', batch := [])",
        genes[gene].lower(),
    )
    assert ours["group"].to_list() == ["I", "II", "III", "IV"]
    for row in ours.to_dicts():
        in_group = (samples["stage"] == row["group"]).to_numpy()
        assert row["samples"] == samples["sample"].filter(in_group).to_list()
        quartiles = row["min"], row["q1"], row["median"], row["q3"], row["max"]
        assert quartiles == pytest.approx(
            np.quantile(x[gene, in_group], [0, 0.25, 0.5, 0.75, 1]), abs=1e-5
        )
        assert (row["n"], row["mean"]) == pytest.approx(
            (in_group.sum(), x[gene, in_group].mean()), abs=1e-5
        )
    assert ours["rank_p_value"][0] == pytest.approx(R["kruskal"][gene])


@pytest.mark.parametrize(
    ("cohort", "arguments"),
    [
        ("gaps", "group_by := 'stage', adjust_for := 'lot'"),
        ("whole", "group_by := 'stage', target := ['III', 'IV'], test := 'limma'"),
        ("whole pairs", "group_by := 'arm', paired := true"),
        ("whole", "group_by := 'gene:G001'"),
    ],
)
def test_a_gene_has_the_p_of_its_scan(trial, cohort, arguments):
    scan = value(
        trial, f"SELECT p_value FROM group_scan(?, {arguments}) WHERE gene = 'G007'", cohort
    )
    summary = value(
        trial, f"SELECT DISTINCT p_value FROM group_summary(?, 'G007', {arguments})", cohort
    )
    assert summary == pytest.approx(scan, rel=1e-9)


def test_a_column_has_the_rank_test(trial):
    age = np.array(R["samples"]["age"])
    ((p, test),) = rows(
        trial,
        "SELECT DISTINCT p_value, test FROM group_summary('whole', 'age', 'arm', batch := [])",
    )
    assert (p, test) == (pytest.approx(stats.mannwhitneyu(age[:12], age[12:]).pvalue), "ranks")
    refuses(trial, "FROM group_summary('whole', 'lot', 'arm')", "'lot' is not a number")
    refuses(trial, "FROM group_summary('whole', 'age', 'age')", "makes the groups")


def test_groups_stand_in_their_natural_order():
    columns = {
        "day": ["d10", "d2", "Vehicle"] * 4,
        "grade": [10, 2, 1] * 4,
        "size": np.arange(12) / 2,
    }
    con = experiment(noise(np.random.default_rng(0), 12, 20), "rsem", **columns)
    query = """SELECT "group" FROM group_summary('data', 'G0001', ?)"""
    assert [column(con, query, name) for name in columns] == [
        ["Vehicle", "d2", "d10"],
        ["1", "2", "10"],
        ["low", "high"],
    ]


def test_values_are_those_of_the_views(con):
    ours = "SELECT sample, state, {} FROM sample_values('B', ['up01', 'age', 'UP01']) WHERE variable = ? ORDER BY 1"
    stored = frame(con, "FROM expression WHERE cohort = 'B' AND gene = 'UP01' ORDER BY sample")
    values = frame(con, ours.format("value, log2_value"), "UP01")
    assert values.select("sample", "state").equals(stored.select("sample", "state"))
    for name in ("value", "log2_value"):
        assert values[name].to_numpy() == pytest.approx(stored[name].to_numpy(), abs=1e-4)
    ages = (
        "SELECT sample, state, age FROM samples NATURAL JOIN patients WHERE cohort = 'B' ORDER BY 1"
    )
    assert rows(con, ours.format("value"), "age") == rows(con, ages)
