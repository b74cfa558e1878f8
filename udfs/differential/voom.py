"""voom's mean-variance trend, and the table of precision weights that it gives.

Law et al., Genome Biology 2014, doi:10.1186/gb-2014-15-2-r29.
"""

from collections.abc import Iterable

import numpy as np

from comi_sql.numerics.arrays import Block, Floats, Records, blank

from .linear import FIT, VoomWeights
from .lowess import lowess

# The root of a gene's residual SD as "y", at the rising mean log2 values "x".
Trend = dict[str, list[float]]

_WEIGHTS_IN_TABLE = 4096


def half_a_read(scale_factors: Block) -> Floats:
    """The pseudocount that voom adds in each sample, on the scale of the scaled counts."""
    return np.asarray(scale_factors.astype(float) / 2)


def fit_trend(batches: Iterable[Records]) -> Trend:
    """Fit the mean-variance trend to batches of unweighted fits of counts."""
    fits = np.concatenate([blank(0, FIT), *batches])
    root_sds = fits["variance"] ** 0.25
    if not root_sds.any():
        return {"x": [0.0], "y": [1.0]}
    x, y = lowess(fits["mean_log2"], root_sds)
    return {"x": x.tolist(), "y": np.maximum(y, y.max() / 100).tolist()}


def tabulate_weights(trend: Trend, scale_factors: Block) -> VoomWeights:
    """The precision weights along a trend, for a model whose samples have these scale factors."""
    x = trend["x"]
    log2_depths = -np.log2(scale_factors.astype(float))
    per_doubling = (_WEIGHTS_IN_TABLE - 2) / (x[-1] - x[0] or 1)
    root_sds = np.interp(x[0] + np.arange(_WEIGHTS_IN_TABLE) / per_doubling, x, trend["y"])
    return VoomWeights(root_sds**-4, float(x[0] + log2_depths.mean()), per_doubling, log2_depths)
