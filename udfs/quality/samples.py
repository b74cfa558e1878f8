"""Each sample's depth, and how like its fellows it is."""

import numpy as np

from comi_sql.catalog import BOOLEAN, DOUBLE, INTEGER, TEXT
from comi_sql.design.designs import all_samples_design
from comi_sql.design.request import CohortRequest
from comi_sql.numerics.arrays import Flags, Floats, Ints

from ..core.declare import Columns, struct, table_udf
from ..core.scan import Genes, over_universe
from ..groups import SAMPLE, samples_at
from .components import pca_design
from .sex import inferred_sex, recorded_sex

# An outlier's 1 - correlation is this many times the median, and this many robust SDs above it.
_TIMES, _SDS = 2, 4
_LEAST_FELLOWS = 4
_LEAST_GENES = 3

_QUALITY = struct(
    **SAMPLE,
    depth=DOUBLE,
    scale_factor=DOUBLE,
    detected=INTEGER,
    missing=INTEGER,
    correlation=DOUBLE,
    is_outlier=BOOLEAN,
    recorded_sex=TEXT,
    inferred_sex=TEXT,
)


@table_udf(_QUALITY)
def sample_quality(request: CohortRequest) -> Columns:
    own, assay = request.cached(pca_design), request.assay
    depth, detected, missing = over_universe(
        request.cached(all_samples_design), "totals", _totals, _sum, ignores_arguments=True
    )
    kinds = _kinds(request.cohort.samples["original_state"][own.sample_index])
    sums = over_universe(
        own, "likeness", lambda genes: _products(genes, kinds), _sum, ignores_arguments=True
    )
    n, x, y, xx, yy, xy = np.broadcast_to(sums, (6, len(kinds)))
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = (n * xy - x * y) / np.sqrt((n * xx - x * x) * (n * yy - y * y))
    correlation[(n < _LEAST_GENES) | ~np.isfinite(correlation)] = np.nan
    is_linear = assay.facts["pseudocount"] > 0
    return samples_at(request, own.sample_index) | {
        "depth": np.where(is_linear, depth, np.nan),
        "scale_factor": assay.factors[own.sample_index].astype(float),
        "detected": detected,
        "missing": missing,
        "correlation": correlation.round(9),  # Its last bits depend on the batches.
        "is_outlier": _is_outlier(1 - correlation, kinds),
        "recorded_sex": recorded_sex(request, own.sample_index),
        "inferred_sex": inferred_sex(request, own.sample_index),
    }


def _sum(parts: list[Floats]) -> Floats:
    return np.asarray(np.sum(parts, axis=0))


def _totals(genes: Genes) -> Floats:
    x, floor = genes.measured, genes.design.request.assay.facts["floor"] or 0
    is_missing = np.isnan(x)
    depths = (np.where(is_missing, 0, x) if is_missing.any() else x).sum(axis=0, dtype=float)
    counts = (own.sum(axis=0, dtype=np.int32) for own in (x > floor, is_missing))
    return np.array([depths, *counts])[:, genes.design.sample_index]


def _kinds(states: np.typing.NDArray[np.object_]) -> Ints:
    """A sample's fellows are those of its state or, if these are few, of the commonest."""
    _, kinds, sizes = np.unique(states, return_inverse=True, return_counts=True)
    return np.unique(np.where(sizes[kinds] < _LEAST_FELLOWS, sizes.argmax(), kinds), False, True)[1]


def _products(genes: Genes, kinds: Ints) -> Floats:
    """For each sample's log2 values x, and the sum y of its fellows': what a correlation needs."""
    x = genes.log2()
    if (is_missing := np.isnan(x)).any():
        means = np.nansum(x, axis=1) / np.maximum((~is_missing).sum(axis=1), 1)
        x = np.where(is_missing, means[:, np.newaxis], x)
    totals = x @ (kinds[:, np.newaxis] == np.arange(kinds.max() + 1))
    own, squares = x.sum(axis=0), np.einsum("ij,ij->j", x, x)
    shared = (totals.T @ x)[kinds, np.arange(len(kinds))]
    y, yy = totals.sum(axis=0)[kinds] - own, (totals**2).sum(axis=0)[kinds] - 2 * shared + squares
    return np.array([np.full(len(kinds), len(x)), own, y, squares, yy, shared - squares])


def _is_outlier(distances: Floats, kinds: Ints) -> Flags:
    is_outlier = np.zeros(len(kinds), bool)
    for kind in range(kinds.max() + 1):
        own = distances[kinds == kind]
        median = np.median(np.nan_to_num(own, nan=1))
        sd = 1.4826 * np.median(abs(np.nan_to_num(own, nan=1) - median))
        is_outlier[kinds == kind] = ~(own <= max(_TIMES * median, median + _SDS * sd, 1e-6))
    return is_outlier & ~np.isnan(distances).all()
