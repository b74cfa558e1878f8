"""The small numerical routines under the kernels."""

import numpy as np
import pytest
from scipy.stats import chi2

from comi_sql.udfs.kernels import elementary, survival, vectors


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
        assert survival.chi2_upper_tail(x, df) == pytest.approx(chi2.sf(x, df), rel=1e-11, abs=0)
