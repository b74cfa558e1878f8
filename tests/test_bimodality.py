import numpy as np
import polars as pl
import pytest
from helpers import column, floats, frame, matrix_frame, reference, refuses, rows, value
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from comi_sql.udfs.bimodality import mixture, peaks, spline

AS_THE_AUTHORS = "use_log := 'none', threshold_down := 0, smooth := false"


def bell(n, mean, sd=1.0):
    """Values spread exactly as a Gaussian, with no noise."""
    return norm.ppf((np.arange(n) + 0.5) / n, mean, sd).tolist()


@pytest.mark.parametrize("case", reference("density").values(), ids=reference("density"))
def test_density_and_spline_match_r(case):
    curve, start, step = peaks.density(floats(case["values"]))
    assert (start, start + 511 * step) == pytest.approx((case["from"], case["to"]), rel=1e-10)
    assert curve == pytest.approx(case["y"], abs=1e-7 * curve.max())
    slope = np.diff(peaks.rescaled(curve))
    spline.smooth(slope)
    assert slope == pytest.approx(case["smooth_slope"], abs=1e-6 * abs(slope).max())


def test_the_spline_has_rs_degrees_of_freedom():
    smoother = np.eye(511)
    for row in smoother:
        spline.smooth(row)
    assert smoother.trace() == pytest.approx(reference("density")["normal"]["df"], abs=1e-4)


@pytest.mark.parametrize("case", reference("mixture"))
def test_the_mixture_matches_mclust(case):
    x = floats(case["values"])
    fitted, _, posterior = mixture.fit(x, case["components"], 0.0)
    assert fitted
    assert (posterior.argmax(axis=0) + 1).tolist() == case["classes"]
    assert 1 - posterior.max(axis=0) == pytest.approx(case["uncertainty"], abs=1e-6)


def test_modes_agree_with_scikit_learn(bare):
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(3, 0.7, 120), rng.normal(9, 1, 80)]
    model = GaussianMixture(2, random_state=0).fit(x[:, None])
    is_high = model.predict(x[:, None]) == model.means_.argmax()
    fit = value(bare, "SELECT gmm_stratify(?, use_log := 'log2p1')", (2**x - 1).tolist())
    assert fit["modes"] == (is_high + 1).tolist()
    assert fit["mode_means"] == pytest.approx([x[~is_high].mean(), x[is_high].mean()])
    pooled = np.sqrt((x[~is_high].var() * 120 + x[is_high].var() * 80) / 200)
    index = np.sqrt(0.6 * 0.4) * np.diff(fit["mode_means"])[0] / pooled
    assert fit["bimodality_index"] == pytest.approx(index)


def test_thresholds_decide_which_peaks_count(bare):
    def count(values, options=""):
        return value(bare, f"SELECT detect_peaks(?{options}).peaks", values)

    detected = value(bare, "SELECT detect_peaks(?)", bell(100, 0) + bell(100, 8) + bell(100, 16))
    assert detected["positions"] == pytest.approx([0, 8, 16], abs=0.1)
    low_peak = bell(400, 0) + bell(60, 9)
    assert (count(low_peak), count(low_peak, ", threshold_down := 0.1")) == (1, 2)
    shallow_valley = bell(300, 0) + bell(300, 2.4)
    assert (count(shallow_valley), count(shallow_valley, ", threshold_up := 0.01")) == (1, 2)
    assert (count([5.0] * 9), count([5.0]), count(None)) == (1, None, None)


@pytest.mark.parametrize("seed", range(5))
def test_the_screen_counts_the_peaks_that_detect_peaks_does(bare, seed):
    rng = np.random.default_rng(seed)
    lists = rng.normal(rng.uniform(0, 5, (300, 1)) * (rng.random((300, 60)) < 0.4)).tolist()
    query = "SELECT gmm_stratify(x).peaks, detect_peaks(x).peaks FROM unnest(?) AS t(x)"
    screened, detected = floats(rows(bare, query, lists)).T
    assert 50 < (detected > 1).sum() < 250
    assert screened.tolist() == np.maximum(detected, 1).tolist()


@pytest.mark.parametrize(
    ("values", "options", "status"),
    [
        (bell(49, 5), "", "too_few_samples"),
        (bell(40, 9) + [0.01] * 40, ", min_expression := 0.02", "too_few_samples"),
        (bell(100, 5), "", "unimodal"),
        ([1.0] * 50 + bell(50, 9), "", "mixture_failed"),
        (bell(120, 5) + bell(80, 15), ", min_cluster_size := 0.45", "small_cluster"),
        (bell(120, 5) + bell(80, 15), "", "confirmed"),
        # The paper's extra component is left with no sample of its own, in mclust too.
        (bell(100, 5) + bell(100, 15), "", "mixture_failed"),
        ([0.0] * 50 + [1.0] * 50, ", use_log := 'log2p1', expressed_level := 10", "not_expressed"),
        (
            [0.0] * 50 + bell(50, 900, 99),
            ", use_log := 'log2p1', expressed_level := 10",
            "confirmed",
        ),
        (bell(120, 5) + bell(80, 500, 99), ", use_log := 'log10'", "confirmed"),
    ],
)
def test_statuses(bare, values, options, status):
    assert value(bare, f"SELECT gmm_stratify(?{options}).status", values) == status


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("scale", ["none", "log2p1"])
def test_modes_follow_their_samples_in_any_order(bare, seed, scale):
    rng = np.random.default_rng(seed)
    x = np.round([*bell(120, 50, 10), *bell(80, 150, 10), np.nan], 1)
    order = rng.permutation(len(x))
    query = f"SELECT gmm_stratify(?, use_log := '{scale}')"
    plain, shuffled = value(bare, query, x.tolist()), value(bare, query, x[order].tolist())
    assert plain["status"] == shuffled["status"] == "confirmed"
    assert shuffled["modes"] == [plain["modes"][i] for i in order]
    assert plain["modes"][-1] is None
    assert sum(plain["mode_sizes"]) + plain["n_set_aside"] == plain["n"] == 200


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("gmm_stratify([1], use_log := 'ln')", "use_log must be one of"),
        ("gmm_stratify([-1], use_log := 'log2p1')", "must not be negative"),
        ("gmm_stratify([0], use_log := 'log2')", "must be above 0"),
        ("gmm_stratify([1], min_cluster_size := 10)", "min_cluster_size must be from 0 to 1"),
        ("detect_peaks([1], threshold_up := NULL)", "threshold_up must be from 0 to 1"),
    ],
)
def test_bad_arguments_are_refused(bare, call, message):
    refuses(bare, f"SELECT {call}", message)


def test_planted_genes_are_confirmed_and_noise_is_not(con):
    query = (
        "SELECT rtrim(gene, '0123456789'), count(*) FROM bimodal_genes('A', use_log := 'log2p1')"
    )
    counts = dict(rows(con, f"{query} GROUP BY 1"))
    assert counts.pop("GENE", 0) + counts.pop("RISK", 0) <= 3  # Both are drawn with one mode.
    assert counts == {"BIMODAL": 20, "SWITCH": 2, "MALE": 5, "FEMALE": 1}


def test_strata_name_the_right_samples(con):
    query = """SELECT DISTINCT mode, sex FROM strata('A') JOIN patients USING (cohort, patient)
        WHERE gene = 'MALE1' AND use_log = 'log2p1' ORDER BY mode"""
    assert rows(con, query) == [(1, "Female"), (2, "Male")]


def test_a_subset_is_screened_by_itself(con):
    men = "subset := ARRAY(SELECT patient FROM patients WHERE sex = 'Male')"
    query = (
        f"SELECT n, status FROM bimodality('A', use_log := 'log2p1', {men}) WHERE gene = 'MALE1'"
    )
    count = value(con, "SELECT count(*) FROM patients WHERE cohort = 'A' AND sex = 'Male'")
    assert rows(con, query) == [(count, "unimodal")]


def test_the_aggregate_agrees_with_the_scan(con):
    aggregate = """SELECT gene, modality(value, min_expression := 0.02).status FROM expression
        WHERE cohort = 'B' AND state = 'tumor' GROUP BY gene ORDER BY gene"""
    scan = "SELECT gene, status FROM bimodality('B', 'none', universe := 'all') ORDER BY gene"
    assert rows(con, aggregate) == rows(con, scan)


def test_density_has_unit_area_and_the_screens_peaks(con):
    curve = frame(con, "FROM density('A', 'BIMODAL01', use_log := 'log2p1') ORDER BY x")
    assert len(curve) == 512
    assert np.trapezoid(curve["density"], curve["x"]) == pytest.approx(1, abs=0.002)
    assert (curve["is_peak"].sum(), curve["height"].min(), curve["height"].max()) == (2, 0, 1)


def test_log2_data_is_screened_on_its_own_scale_with_no_floor(lab):
    samples = [f"s{i:03}" for i in range(120)]
    con = lab.load(matrix_frame({"G": bell(60, -15) + bell(60, -7)}, samples), unit="log2")
    ((scale, n, means),) = rows(con, "SELECT use_log, n, mode_means FROM bimodality")
    assert (scale, n) == ("log2p1", 120)
    assert means == pytest.approx([-15, -7], abs=1e-3)
    refuses(con, "FROM bimodality('C', use_log := 'none')", "no linear scale")


def test_gbm_matches_the_authors_program(real, expected):
    ours = frame(real, f"FROM bimodality('GBM', {AS_THE_AUTHORS}, universe := 'all')")
    both = ours.join(expected("bimodality"), on="gene")
    assert len(both) == 20_124
    assert (both["status"] == both["status_right"]).mean() >= 0.999
    assert len(both.filter(status="confirmed", status_right="confirmed")) >= 32

    strata = frame(real, f"FROM strata('GBM', {AS_THE_AUTHORS}, universe := 'all')")
    modes = expected("strata").join(strata, on=["gene", "sample"], how="left")
    assert modes.select(pl.col("mode").eq_missing(pl.col("mode_right")).mean()).item() >= 0.99


def test_the_log_scale_finds_the_textbook_genes(real):
    query = "SELECT gene FROM bimodal_genes(?, use_log := 'log2p1')"
    textbook = {"XIST", "RPS4Y1", "DDX3Y", "KDM5D", "GSTM1", "ERAP2", "CDKN2A", "MTAP", "EGFR"}
    assert textbook <= set(column(real, query, "GBM"))

    brca = frame(
        real, "FROM bimodal_genes('BRCA', use_log := 'log2p1') JOIN genes USING (cohort, gene)"
    )
    assert len(brca) < 300
    esr1, pgr, gstm1 = "ENSG00000091831", "ENSG00000082175", "ENSG00000134184"
    assert {esr1, pgr, gstm1} <= set(brca["ensembl_id"])


def cohort_of(lab, matrix, **options):
    genes = {f"G{i:04}": row for i, row in enumerate(matrix.tolist())}
    return lab.load(matrix_frame(genes, [f"s{i}" for i in range(matrix.shape[1])]), **options)


ON_THE_LOG_SCALE = "SELECT gene FROM bimodal_genes WHERE use_log = 'log2p1' ORDER BY gene"


@pytest.mark.parametrize("kind", ["counts", "tpm", "log2", "log2 by depth", "log2 centred"])
def test_the_gap_below_one_read_is_no_valley(lab, kind):
    """Only the first ten genes have two modes. 600 are barely read, and some of them are short."""
    rng = np.random.default_rng(0)
    means = np.r_[np.full(10, 400), 2 ** rng.uniform(0, 6, 600), 2 ** rng.uniform(8, 11, 600)]
    means = means[:, None] * rng.lognormal(0, 0.3, 300)
    means[:10, :120] /= 2000
    shapes = np.r_[np.full(10, 10), np.full(600, 0.7), np.full(600, 10)][:, None]
    counts = rng.poisson(rng.gamma(shapes, means / shapes))
    rates = counts / np.r_[np.ones(10), rng.choice([0.1, 1, 3], 600), np.ones(600)][:, None] / 50
    logs = np.log2(rates + 0.001)
    matrix = {
        "counts": counts,
        "tpm": rates,
        "log2": logs,
        "log2 by depth": np.log2((counts + 0.5) / counts.sum(axis=0) * 1e6),
        "log2 centred": logs - logs.mean(axis=1, keepdims=True),
    }[kind]
    bimodal = column(cohort_of(lab, matrix, unit=kind.split()[0]), ON_THE_LOG_SCALE)
    assert bimodal[:10] == [f"G{i:04}" for i in range(10)]
    assert len(bimodal[10:]) <= 12


@pytest.mark.parametrize("clamp", [-np.inf, 20])
def test_an_arrays_background_is_no_second_population(lab, clamp):
    rng = np.random.default_rng(0)
    matrix = rng.normal(rng.uniform(0, 80, (200, 1)), 50, (200, 100))
    matrix[:5, :50] += 3000
    con = cohort_of(lab, np.maximum(matrix, clamp), unit="intensity")
    bimodal = column(con, ON_THE_LOG_SCALE)
    planted = [f"G{i:04}" for i in range(5)]
    assert set(bimodal) <= set(planted)
    assert column(con, "SELECT DISTINCT gene FROM bimodal_genes ORDER BY gene") == planted


def test_the_textbook_genes_are_found_and_no_reads_is_no_mode(real):
    textbook = {"XIST", "RPS4Y1", "DDX3Y", "KDM5D", "GSTM1", "ERAP2", "CDKN2A", "MTAP", "EGFR"}
    assert textbook <= set(column(real, "SELECT gene FROM bimodal_genes('GBM')"))
    bimodal = set(column(real, "SELECT gene FROM bimodal_genes('BRCA')"))
    assert {"ESR1", "PGR", "GSTM1"} <= bimodal
    assert not {"DBX2", "AMPD1"} & bimodal
    query = """SELECT mode_sizes FROM bimodal_genes('BRCA', 'log2p1', threshold_down := 0.1,
        min_evidence := 0) WHERE gene = 'OR7D2'"""
    assert value(real, query) == [959, 131]
