"""UDFs for how well a gene or a variable tells two groups apart."""

import numpy as np

from comi_sql.design.choice import Choice
from comi_sql.design.designs import Design
from comi_sql.design.levels import replicated, with_variable

from .core.arrays import Floats, Labels, Records
from .core.declare import DOUBLE, INTEGER, TEXT, Columns, struct, table_udf
from .core.scan import Genes, scan_udf
from .core.tails import Z_95
from .differential.fitting import CONSTANT, OK, STATUSES, TOO_FEW_SAMPLES, adjusted
from .ranks import areas, midranks, rank_model_p, rank_rows, rank_sum_p

_AREA = dict.fromkeys(("auc", "lower", "upper", "p_value"), DOUBLE)
_AREA |= {"n_control": INTEGER, "n_target": INTEGER}
_POINT = dict.fromkeys(("threshold", "sensitivity", "specificity"), DOUBLE)


@scan_udf(struct(**_AREA, status=TEXT))
def scan_area(genes: Genes) -> Columns:
    """A gene's area under the ROC curve, with its interval and test."""
    own, terms = genes.design, genes.design.settings.terms
    if terms.is_plain:
        return _columns(found := areas(genes.scaled, own.places, own.targets), rank_sum_p(found))
    found = _areas(adjusted(genes.log2(), terms), own)
    return _columns(found, rank_model_p(rank_rows(genes.scaled, own.places), terms))


def area_of(own: Design, values: Floats) -> tuple[Floats, Columns]:
    """Of one variable in the design's samples: its values, adjusted, and its row."""
    terms, ranks = own.settings.terms, midranks(values)[np.newaxis]
    if terms.is_plain:
        return values, _columns(found := _areas(ranks, own), rank_sum_p(found))
    # Rounded as the scan has them, so that values that tie do so in their last bits too.
    shown = adjusted(values[np.newaxis], terms).astype(np.float32).astype(float)
    return shown[0], _columns(_areas(shown, own), rank_model_p(ranks, terms))


def _areas(values: Floats, own: Design) -> Records:
    return areas(values.astype(np.float32), np.arange(len(own.places)), own.targets)


def _columns(found: Records, p: Floats) -> Columns:
    n0, n1 = found["n_control"], found["n_target"]
    is_flat = (found["ties"] == (n0 + n1) ** 3 - n0 - n1) | np.isnan(p)
    status = np.select([np.minimum(n0, n1) < 2, is_flat], [TOO_FEW_SAMPLES, CONSTANT], OK)
    auc = np.where(status == OK, found["auc"], np.nan)
    # Where the groups do not overlap, the variance is 0, and that is no interval.
    margin = Z_95 * np.sqrt(np.where((auc > 0) & (auc < 1), abs(found["variance"]), np.nan))
    return {
        "auc": auc,
        "lower": np.maximum(auc - margin, 0),
        "upper": np.minimum(auc + margin, 1),
        "p_value": np.where(status == OK, p, np.nan),
        "n_control": n0,
        "n_target": n1,
        "status": Labels(status * 1.0, STATUSES),
    }


@table_udf(struct(variable=TEXT, **_POINT, **_AREA, adjusted_for=TEXT))
def roc_points(choice: Choice) -> Columns:
    """From the point at which no sample is called a target, to that at which all are."""
    own, variable = with_variable(choice, replicated)
    x, area = area_of(own, variable.modelled[own.places])
    if area["status"].codes[0] != OK:
        raise choice.lacks(f"too few samples that differ in {variable.name} for a curve.")
    thresholds = np.r_[np.inf, np.unique(x[~np.isnan(x)])[::-1]]
    controls, targets = (np.sort(x[(own.targets == side) & ~np.isnan(x)]) for side in (0, 1))
    count = len(thresholds)
    return {name: np.repeat(area[name], count) for name in _AREA} | {
        "variable": [variable.name] * count,
        "threshold": np.r_[np.nan, thresholds[1:]],
        "sensitivity": 1 - np.searchsorted(targets, thresholds) / len(targets),
        "specificity": np.searchsorted(controls, thresholds) / len(controls),
        "adjusted_for": [", ".join(own.settings.adjusted_for) or None] * count,
    }
