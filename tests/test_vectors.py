"""The small numerical routines under the kernels."""

import numpy as np
import pytest
from scipy.stats import chi2

from comi_sql.numerics import decimals, elementary, tails, vectors


def test_log2_and_exp_agree_with_numpy():
    rng = np.random.default_rng(0)
    for x in 10 ** rng.uniform(-30, 30, 2000):
        assert elementary.log2(x) == pytest.approx(np.log2(x), rel=2e-15, abs=1e-15)
    for x in -(10 ** rng.uniform(-8, 2, 2000)):
        assert elementary.exp(x) == pytest.approx(np.exp(x), rel=2e-14, abs=0)
    assert [elementary.log2(x) for x in (1.0, 8.0, 0.25)] == [0, 3, -2]
    assert np.isnan([elementary.log2(x) for x in (0.0, -1.0, np.nan)]).all()


@pytest.mark.parametrize("seed", range(5))
def test_quantiles_agree_with_numpy_whatever_the_ties(seed):
    rng = np.random.default_rng(seed)
    for n in (1, 2, 3, 4, 9, 100, 1001):
        for x in (rng.normal(size=n), rng.poisson(0.7, n) * 1.0, np.arange(n) * 1.0, np.zeros(n)):
            for share in (0.0, 0.25, 0.5, 0.9, 1.0):
                assert vectors.quantile(x.copy(), share) == pytest.approx(np.quantile(x, share))


@pytest.mark.parametrize("df", [1, 2, 3, 4, 9, 50, 199])
def test_the_chi2_tail_keeps_its_digits(df):
    for x in (0.0, 1e-6, 0.5, 3.84, 40.0, 300.0, 1200.0):
        assert tails.chi2_upper_tail(x, df) == pytest.approx(chi2.sf(x, df), rel=1e-11, abs=0)


def parsed(cells):
    values = np.empty(len(cells))
    decimals.parse(np.frombuffer("".join(f"{cell}\t" for cell in cells).encode(), np.uint8), values)
    return values


@pytest.mark.parametrize("form", ["{:.0f}", "{:.4f}", "{!r}", "{:.3e}", "{:.9E}", "{:.21f}"])
def test_decimals_are_read_as_python_reads_them(form):
    rng = np.random.default_rng(0)
    cells = [
        form.format(x) for x in (rng.normal(size=3000) * 10 ** rng.uniform(-2, 12, 3000)).tolist()
    ]
    ours, theirs = parsed(cells), np.array(cells, float)
    is_read = ~np.isinf(ours)
    assert is_read.mean() > 0.99
    np.testing.assert_allclose(ours[is_read], theirs[is_read], rtol=3e-16)


def test_random_text_is_read_rightly_or_left_to_the_caller():
    rng = np.random.default_rng(0)
    cells = [
        "".join(rng.choice(list("0019..--+eENA x"), rng.integers(0, 7))) for _ in range(20_000)
    ]
    cells += ["9" * 19, "9" * 40 + ".5", "0." + "0" * 30 + "1", "1e999"]
    for cell, ours in zip(cells, parsed(cells), strict=True):
        if np.isnan(ours):
            assert cell in ("", "NA")
        elif np.isfinite(ours):
            assert ours == float(cell)


@pytest.mark.parametrize("seed", range(6))
def test_rising_order_is_numpys_stable_order(seed):
    rng = np.random.default_rng(seed)
    spread = rng.normal(size=300) * 10.0 ** rng.integers(-9, 9, 300)
    crowded = 1e9 + rng.random(300) * 1e-3
    x = rng.permutation(np.r_[spread, crowded, rng.poisson(2, 300), [np.nan] * seed])
    for size in (0, 1, 2, 40, len(x)):
        order = np.argsort(x[:size], kind="stable")
        assert vectors.rising_order(x[:size]).tolist() == order[~np.isnan(x[order])].tolist()
