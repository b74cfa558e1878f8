import numpy as np
import polars as pl
import pytest
from helpers import column, frame, log2_matrix, refuses, rows, value
from sklearn.metrics import mutual_info_score


def plain_comi(x, is_target, sigma):
    """The paper's equations, with scikit-learn's mutual information."""
    known = ~np.isnan(x)
    x, is_target = x[known], is_target[known]
    centre = (x[is_target].mean() + x[~is_target].mean()) / 2
    symbols = np.digitize(x, centre + sigma * np.arange(-2.5, 3), right=True)
    s_mi = mutual_info_score(symbols, is_target) / np.log(2)
    s_dist = symbols[~is_target].mean() - symbols[is_target].mean()
    return symbols, s_mi, s_dist


def test_the_papers_worked_example(bare):
    # Normal mean 10.4 and tumor mean 5.7 at a mean SD of 1.04: 10.8 is symbol 6.
    query = "SELECT discretize([10.8, 10.0, 5.9, 5.5], [false, false, true, true], 1.04)"
    assert value(bare, query) == [6, 5, 1, 1]


@pytest.mark.parametrize(("tumors", "bits"), [(1, 1.0), (10, 0.44), (20, 0.28)])
def test_the_papers_maxima(bare, tumors, bits):
    labels = [0] + [1] * tumors
    score = value(bare, "SELECT comi(?, ?, 1)", [10 * label for label in labels], labels)
    assert round(score["s_mi"], 2) == bits
    assert score["s_dist"] == -6
    assert score["comi_normalized"] == pytest.approx(6)


def test_a_value_on_a_cut_takes_the_lower_symbol(bare):
    assert value(bare, "SELECT discretize([-0.5, 0.5], [0, 1], 1)") == [2, 3]


@pytest.mark.parametrize("seed", range(10))
def test_lists_agree_with_scikit_learn_in_any_order(bare, seed):
    rng = np.random.default_rng(seed)
    labels = np.arange(60) < rng.integers(5, 55)
    x = rng.normal(8 + rng.normal(0, 2) * labels, 1.5)
    x[rng.choice(60, 4)] = np.nan
    _, s_mi, s_dist = plain_comi(x, labels, 0.9)
    order = rng.permutation(60)
    score = value(bare, "SELECT comi(?, ?, 0.9)", x[order].tolist(), labels[order].tolist())
    assert (score["s_mi"], score["s_dist"]) == pytest.approx((s_mi, s_dist), abs=1e-12)
    assert score["comi"] == pytest.approx(s_mi * abs(s_dist), abs=1e-12)


def test_null_and_empty_lists_have_a_status(bare):
    for arguments in ("NULL, NULL", "[], []", "[1, 2], [1, 1]", "[1, NULL], [1, 0]"):
        score = value(bare, f"SELECT comi({arguments}, 1)")
        assert (score["comi"], score["status"]) == (None, "too_few_samples")
    assert value(bare, "SELECT discretize([1, NULL, 3, 9], [0, 0, 1, NULL], 1)") == [
        2,
        None,
        4,
        None,
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("[1, 2], [0], 1", "same length"),
        ("[1, 2], [0, 2], 1", "0 or 1"),
        ("[1, 'inf'::DOUBLE], [0, 1], 1", "finite"),
        ("[1, 2], [0, 1], 0", "sigma must be above 0"),
        ("[1, 2], [0, 1], NULL", "sigma must be above 0"),
    ],
)
def test_bad_lists_are_refused(bare, arguments, message):
    refuses(bare, f"SELECT comi({arguments})", message)


@pytest.mark.parametrize(
    ("arguments", "control", "target"),
    [
        ("", pl.col("state") == "normal", pl.col("state") == "tumor"),
        (
            ", subset := ARRAY(SELECT patient FROM patients WHERE sex = 'Male')",
            (pl.col("state") == "normal") & (pl.col("sex") == "Male"),
            (pl.col("state") == "tumor") & (pl.col("sex") == "Male"),
        ),
        (
            ", group_by := 'SEX', control := 'female', target := 'Male'",
            (pl.col("state") == "tumor") & (pl.col("sex") == "Female"),
            (pl.col("state") == "tumor") & (pl.col("sex") == "Male"),
        ),
    ],
)
def test_scores_follow_the_equations_on_the_compared_samples(con, arguments, control, target):
    arguments += ", universe := 'all'"
    genes, samples, x = log2_matrix(con, "B")
    patients = frame(con, "SELECT patient, sex FROM patients WHERE cohort = 'B'")
    samples = samples.join(patients, on="patient", maintain_order="left")
    control, target = (samples.select(side).to_series().to_numpy() for side in (control, target))
    x, is_target = x[:, control | target], target[control | target]
    sigma = x.std(axis=1, ddof=1).mean()

    scores = frame(con, f"FROM comi_scores('B'{arguments}) ORDER BY gene")
    assert scores["gene"].to_list() == genes
    assert scores["mean_sd"].to_numpy() == pytest.approx(sigma, rel=1e-10)
    plain = [plain_comi(row, is_target, sigma) for row in x[::5]]
    assert scores["s_mi"][::5].to_list() == pytest.approx([p[1] for p in plain], abs=1e-12)
    assert scores["s_dist"][::5].to_list() == pytest.approx([p[2] for p in plain], abs=1e-12)
    difference = x[:, is_target].mean(axis=1) - x[:, ~is_target].mean(axis=1)
    assert scores["log2_fc"].to_numpy() == pytest.approx(difference, abs=1e-12)

    query = f"SELECT symbol FROM comi_symbols('B'{arguments}) WHERE gene = ? ORDER BY sample"
    assert column(con, query, genes[0]) == plain[0][0].tolist()


def test_planted_genes_lead_with_their_direction(con):
    top = rows(con, "SELECT gene, direction FROM comi_scores('A') WHERE rank <= 100")
    assert len(top) == 100
    assert all(gene.lower().startswith(direction) for gene, direction in top)


def test_a_filter_changes_neither_rank_nor_mean_sd(con):
    query = "SELECT gene, rank, comi, mean_sd FROM comi_scores('A')"
    assert rows(con, f"{query} WHERE gene = 'UP07'") == [
        r for r in rows(con, query) if r[0] == "UP07"
    ]


def test_the_aggregate_agrees_with_the_scan(con):
    differences = column(
        con,
        """SELECT abs(a.score.comi - s.comi)
        FROM (
            SELECT gene, comi_score(log2_value, state = 'tumor', 1.5) AS score
            FROM expression WHERE cohort = 'B' GROUP BY gene
        ) AS a JOIN comi_scores('B', sigma := 1.5, universe := 'all') AS s USING (gene)""",
    )
    assert len(differences) == 800
    assert max(differences) < 1e-12


def test_a_gene_that_cannot_be_scored_has_a_status_and_no_rank(lab):
    con = lab.load(
        "gene n1 n2 t1 t2\n FLAT 77 77 77 77\n GONE NA NA 50 60\n UP 3 3 7 31",
        samples="sample state\n n1 normal\n n2 normal\n t1 tumor\n t2 tumor",
    )
    assert rows(
        con, "SELECT gene, rank, log2_fc, direction, status FROM comi_scores ORDER BY 1"
    ) == [
        ("FLAT", 2, 0, None, "ok"),
        ("GONE", None, None, None, "too_few_samples"),
        ("UP", 1, 2, "up", "ok"),
    ]


def test_a_scan_holds_over_thousands_of_values_of_any_size(lab):
    rng = np.random.default_rng(0)
    is_tumor = rng.random(2500) < 0.7
    spreads = np.array([[0.1], [1], [5], [12]])
    x = np.exp2(rng.normal(10 + is_tumor, spreads, (4, 2500))).astype(np.float32).astype(float)
    x[0] = np.where(np.arange(2500) == 0, 1023, 2046)  # Each factor just under 2.
    x[:, 1:][rng.random((4, 2499)) < 0.02] = np.nan
    names = [f"s{i:04}" for i in range(2500)]
    lines = [["gene", *names], *([f"G{i}", *map(str, row)] for i, row in enumerate(x))]
    states = np.where(is_tumor, "tumor", "normal")
    con = lab.load(
        "\n".join(map(" ".join, lines)),
        samples="\n".join(["sample state", *map(" ".join, zip(names, states, strict=True))]),
    )
    results = rows(
        con, "SELECT s_mi, s_dist, log2_fc FROM comi_scores('C', sigma := 2) ORDER BY gene"
    )
    for scores, row in zip(results, np.log2(x + 1), strict=True):
        change = np.nanmean(row[is_tumor]) - np.nanmean(row[~is_tumor])
        assert scores == pytest.approx((*plain_comi(row, is_tumor, 2)[1:], change), abs=1e-12)


def test_a_stored_value_on_a_cut_takes_the_lower_symbol(lab):
    con = lab.load("gene n t\n G 1 3", samples="sample state\n n normal\n t tumor")
    assert value(con, "SELECT s_dist FROM comi_scores('C', 1, universe := 'all')") == 2 - 3


def test_gbm_matches_the_reference(real, expected):
    scores = frame(real, "FROM comi_scores('GBM', universe := 'all') ORDER BY rank")
    assert scores["gene"][:5].to_list() == ["RRM2", "UBE2C", "PBK", "KIF20A", "TOP2A"]
    assert scores.filter(gene="CCNB2")["rank"].item() == 77
    assert round(scores["mean_sd"][0], 6) == 0.797213
    both = scores.join(expected("comi"), on="gene")
    assert len(both) == 20_124
    for name in ("comi", "s_mi", "s_dist", "log2_fc"):
        assert ((both[name] - both[f"{name}_right"]).abs() < 1e-4).mean() >= 0.999
