import numpy as np
import polars as pl
import pytest
from helpers import column, experiment, frame, log2_matrix, matrix_frame, noise, refuses, rows
from scipy import stats
from sklearn.decomposition import PCA

import comi_sql


@pytest.mark.parametrize("top", [10, 100])
def test_components_agree_with_scikit_learn(trial, top):
    _, samples, x = log2_matrix(trial, "whole")
    model = PCA(4)
    theirs = model.fit_transform(x[np.argsort(-x.std(axis=1))[:top]].T).T
    arguments = f"'whole', 4, {top}, universe := 'all'"
    ours = frame(trial, f"FROM sample_pca({arguments}) ORDER BY component, sample")
    scores = ours["score"].to_numpy().reshape(4, -1)
    assert scores == pytest.approx(theirs * np.sign(theirs * scores)[:, :1], abs=1e-4)
    assert ours["variance_share"][::24].to_numpy() == pytest.approx(
        model.explained_variance_ratio_, abs=1e-6
    )

    query = f"SELECT p_value FROM pca_associations({arguments}) WHERE component = 2 AND name = ?"
    both, lots = (theirs[1], stats.rankdata(theirs[1])), samples["lot"].to_numpy()
    by_lot = max(stats.f_oneway(*(scores[lots == lot] for lot in "xyz")).pvalue for scores in both)
    by_age = max(stats.pearsonr(scores, samples["age"]).pvalue for scores in both)
    assert [*column(trial, query, "lot"), *column(trial, query, "age")] == pytest.approx(
        [by_lot, by_age], rel=1e-3
    )


@pytest.mark.parametrize("sizes", [(3, 3), (5, 149)])
def test_random_columns_follow_no_component(sizes):
    rng = np.random.default_rng(1)
    tables = []
    for _ in range(12):
        x = noise(rng, sum(sizes), 300)
        x[:50, 0] *= 30
        labels = {f"g{i}": rng.permutation(np.repeat(["a", "b"], sizes)) for i in range(12)}
        tables.append(frame(experiment(x, "rsem", **labels), "FROM pca_associations"))
    tests = pl.concat(tables)
    assert len(tests) >= 500
    assert (tests["p_value"] < 0.05).mean() < 0.07
    assert sum(table["q_value"].min() < 0.05 for table in tables) <= 2


@pytest.mark.parametrize("unit", ["counts", "log2"])
def test_the_planted_faults_are_found_and_no_others(unit):
    rng, names = np.random.default_rng(2), [f"s{i:02}" for i in range(20)]
    x, is_male = noise(rng, 20), np.arange(20) % 2
    x[:, 3] = rng.permutation(x[:, 3])
    genes = {f"G{i}": row for i, row in enumerate(x)}
    genes |= {name: rng.poisson(2 + 900 * is_male) for name in ("RPS4Y1", "DDX3Y")}
    genes["XIST"] = rng.poisson(2 + 3000 * (1 - is_male))
    genes["XIST"][8] = genes["RPS4Y1"][9] = genes["DDX3Y"][9] = 2  # As tumors lose them.
    x = np.array(list(genes.values()), float)
    x[:, 5] = rng.binomial(x[:, 5].astype(int), 0.1) if unit == "counts" else x[:, 5]
    recorded = np.where(is_male ^ np.isin(np.arange(20), (0, 1)), "M", "Female")
    values = x if unit == "counts" else np.log2(x + 1)
    con = comi_sql.load(
        matrix_frame(dict(zip(genes, values.tolist(), strict=True)), names),
        unit=unit,
        samples=pl.DataFrame({"sample": names, "Gender": recorded}),
    )
    problems = dict(
        rows(con, "SELECT sample, problems FROM sample_quality WHERE problems IS NOT NULL")
    )
    assert problems == {
        "s00": "recorded as male, but its genes say female",
        "s01": "recorded as female, but its genes say male",
        "s03": "unlike the other samples",
    } | ({"s05": "under a fifth of the usual depth"} if unit == "counts" else {})

    ours, logs = (
        frame(con, "FROM sample_quality('data', universe := 'all')"),
        log2_matrix(con, "data")[2],
    )
    assert ours["correlation"][4] == pytest.approx(
        np.corrcoef(logs[:, 4], logs.sum(axis=1) - logs[:, 4])[0, 1]
    )
    if unit == "counts":
        assert ours["depth"].to_list() == x.sum(axis=0).tolist()
        assert ours["detected"].to_list() == (x > 0).sum(axis=0).tolist()


def test_two_samples_are_too_few(con):
    chosen = "samples := ARRAY(SELECT sample FROM samples WHERE cohort = 'A' LIMIT 2)"
    refuses(con, f"FROM sample_pca('A', {chosen})", "fewer than 3 samples")
