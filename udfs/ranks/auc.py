"""The interval and the test of an area under the ROC curve, where a group is small."""

import numpy as np

from comi_sql.numerics.arrays import Floats, Records
from comi_sql.numerics.tails import Z_95, z_of_p

# Under this many samples in a group, DeLong's interval is too narrow.
_SMALL_GROUP = 30
_UNEVEN, _BISECTIONS = 2, 24


def auc_interval(auc: Floats, areas: Records, inflation: Floats | float) -> tuple[Floats, Floats]:
    """The 95% interval. It is DeLong's, with the variance times `inflation`. With a small group, or
    groups that do not overlap, it also covers Newcombe's score interval (Stat. Med. 2006)."""
    margin = Z_95 * np.sqrt(abs(areas["variance"]) * inflation)
    lower, upper = np.maximum(auc - margin, 0), np.minimum(auc + margin, 1)
    n_control, n_target = areas["n_control"], areas["n_target"]
    is_small = (np.minimum(n_control, n_target) < _SMALL_GROUP) | (auc == 0) | (auc == 1)
    if is_small.any():
        sizes = (n_control + n_target)[is_small] / 2, (n_control * n_target / inflation)[is_small]
        lower[is_small] = np.minimum(lower[is_small], _score_lower(auc[is_small], *sizes))
        upper[is_small] = np.maximum(upper[is_small], 1 - _score_lower(1 - auc[is_small], *sizes))
    return lower, upper


def _score_lower(auc: Floats, mean_size: Floats, pairs: Floats) -> Floats:
    """The least true area from which the one that was seen is within 1.96 standard errors."""
    low, high = np.zeros(len(auc)), auc.copy()
    for _ in range(_BISECTIONS):
        area = (low + high) / 2
        shape = (1 - area) / (2 - area) + area / (1 + area)
        variance = area * (1 - area) * (1 + (mean_size - 1) * shape) / pairs
        is_too_far = (auc - area) ** 2 > Z_95**2 * variance
        low, high = np.where(is_too_far, area, low), np.where(is_too_far, high, area)
    return low


def unequal_spread_p(p_value: Floats, areas: Records) -> Floats:
    """The rank-sum p, raised where a much smaller group is spread more widely than the other.

    The test takes each group's placements to have the variance 1/12. Between groups of one median
    the two variances sum to 1/6 if the spreads are equal, and to 1/4 if one group has them all.
    """
    from scipy.special import ndtr

    n_control, n_target = areas["n_control"], areas["n_target"]
    is_uneven = np.maximum(n_control, n_target) >= _UNEVEN * np.minimum(n_control, n_target)
    share = np.nan_to_num(areas["target_share"], nan=0.5)
    with np.errstate(divide="ignore", invalid="ignore"):
        weighted = (share * n_control + (1 - share) * n_target) / (n_control + n_target)
        inflation = (2 + (2 * share - 1) ** 2) * weighted
        widened = 2 * ndtr(-z_of_p(p_value) / np.sqrt(inflation))
    return np.where(is_uneven & (inflation > 1), widened, p_value)
