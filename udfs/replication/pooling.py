"""Random-effects meta-analysis, by restricted maximum likelihood (Viechtbauer, JEBS 2005)."""

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints, Record, Records, record
from comi_sql.numerics.compiler import kernel
from comi_sql.numerics.tails import chi2_upper_tail

POOLED = record(
    "beta", "se", "p_value", "tau2", "i2", "heterogeneity_p_value", "cohorts", "agreeing"
)


@kernel
def pool_rows(effects: Floats, variances: Floats, offsets: Ints, out: Records) -> None:
    for row in range(len(out)):
        own = slice(offsets[row], offsets[row + 1])
        out[row]["cohorts"] = offsets[row + 1] - offsets[row]
        if offsets[row + 1] > offsets[row]:
            _pool(effects[own], variances[own], out[row])


@kernel
def _pool(y: Floats, v: Floats, out: Record) -> None:
    tau2, df = 0.0, len(y) - 1
    if df:
        tau2, (_, _, q, spread, _, _) = _between(y, v), _weighed(y, v, 0.0)
        out["tau2"], out["i2"] = tau2, 100 * tau2 / (tau2 + df / spread)
        out["heterogeneity_p_value"] = chi2_upper_tail(q, df)
    mean, total, _, _, _, _ = _weighed(y, v, tau2)
    out["beta"], out["se"], out["agreeing"] = mean, total**-0.5, 0
    out["p_value"] = chi2_upper_tail(mean * mean * total, 1)
    for effect in y:
        out["agreeing"] += effect * mean > 0


@kernel
def _between(y: Floats, v: Floats) -> float:
    """The variance between cohorts. The likelihood may have a peak at 0 and another above, so the
    search comes down from above, in halves, to where it rises."""
    high = least = 0.0
    for i in range(len(y)):
        high, least = max(high, 8 * (y[i] - y[0]) ** 2), min(least, v[i]) if i else v[i]
    while _weighed(y, v, high / 2)[4] <= 0:
        high /= 2
        if high < 1e-6 * least:
            return 0.0
    low = high / 2
    for _ in range(24):
        middle = (low + high) / 2
        low, high = (middle, high) if _weighed(y, v, middle)[4] > 0 else (low, middle)
    gain = _weighed(y, v, 0.0)[5] - _weighed(y, v, low)[5]
    for own in v:
        gain -= np.log1p(low / own)
    return low if gain > 0 else 0.0


@kernel
def _weighed(y: Floats, v: Floats, tau2: float) -> tuple[float, float, float, float, float, float]:
    """With weights w = 1 / (v + tau2): the mean; the sum of w; Cochran's Q; that sum less the sum
    of w^2 over it; twice the slope of the restricted log likelihood; and Q + ln(sum of w)."""
    total = squares = mean = q = moved = 0.0
    for i in range(len(y)):
        w = 1 / (v[i] + tau2)
        total, squares, mean = total + w, squares + w * w, mean + w * y[i]
    mean /= total
    for i in range(len(y)):
        pull = (y[i] - mean) / (v[i] + tau2)
        q, moved = q + pull * (y[i] - mean), moved + pull * pull
    spread = total - squares / total
    return mean, total, q, spread, moved - spread, q + np.log(total)
