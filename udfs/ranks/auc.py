"""The interval and the test of an area under the ROC curve, where a group may be small."""

import numpy as np

from comi_sql.numerics.arrays import Floats, Records
from comi_sql.numerics.tails import Z_95, z_of_p

# Under this many samples in a group, DeLong's interval is too narrow.
_LEAST_FOR_DELONG = 30
# Groups are uneven from this ratio of their sizes.
_UNEVEN = 2
_BISECTIONS = 24


def auc_interval(auc: Floats, areas: Records, inflation: Floats | float) -> tuple[Floats, Floats]:
    """DeLong's 95% interval of each area, with the variance multiplied by `inflation`.

    With a small group, or groups that do not overlap, it is widened to cover Newcombe's score
    interval (Stat. Med. 2006).
    """
    margin = Z_95 * np.sqrt(abs(areas["variance"]) * inflation)
    lower = np.maximum(auc - margin, 0)
    upper = np.minimum(auc + margin, 1)
    n_control = areas["n_control"]
    n_target = areas["n_target"]
    is_narrow = (np.minimum(n_control, n_target) < _LEAST_FOR_DELONG) | (auc == 0) | (auc == 1)
    if is_narrow.any():
        mean_size = (n_control + n_target)[is_narrow] / 2
        n_pairs = (n_control * n_target / inflation)[is_narrow]
        score_lower = _score_lower(auc[is_narrow], mean_size, n_pairs)
        score_upper = 1 - _score_lower(1 - auc[is_narrow], mean_size, n_pairs)
        lower[is_narrow] = np.minimum(lower[is_narrow], score_lower)
        upper[is_narrow] = np.maximum(upper[is_narrow], score_upper)
    return lower, upper


def _score_lower(auc: Floats, mean_size: Floats, n_pairs: Floats) -> Floats:
    """The least true area from which the observed one is within 1.96 standard errors."""
    low = np.zeros(len(auc))
    high = auc.copy()
    for _ in range(_BISECTIONS):
        area = (low + high) / 2
        shape = (1 - area) / (2 - area) + area / (1 + area)
        variance = area * (1 - area) * (1 + (mean_size - 1) * shape) / n_pairs
        is_too_far = (auc - area) ** 2 > Z_95**2 * variance
        low = np.where(is_too_far, area, low)
        high = np.where(is_too_far, high, area)
    return low


def unequal_variance_p(p_value: Floats, areas: Records) -> Floats:
    """The rank-sum p, raised where a much smaller group varies more than the other.

    The test takes each group's placements to have the variance 1/12. Between groups of one median
    the two variances sum to 1/6 if the groups vary alike, and to 1/4 if only one varies.
    """
    from scipy.special import ndtr

    n_control = areas["n_control"]
    n_target = areas["n_target"]
    is_uneven = np.maximum(n_control, n_target) >= _UNEVEN * np.minimum(n_control, n_target)
    share = np.nan_to_num(areas["target_share"], nan=0.5)
    with np.errstate(divide="ignore", invalid="ignore"):
        weighted = (share * n_control + (1 - share) * n_target) / (n_control + n_target)
        inflation = (2 + (2 * share - 1) ** 2) * weighted
        conservative_p = 2 * ndtr(-z_of_p(p_value) / np.sqrt(inflation))
    return np.where(is_uneven & (inflation > 1), conservative_p, p_value)
