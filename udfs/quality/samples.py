"""Each sample's depth, and its correlation with its peers: the other samples of its state."""

import numpy as np

from comi_sql.catalog import BOOLEAN, DOUBLE, INTEGER, TEXT
from comi_sql.design.designs import Design, all_samples_design
from comi_sql.design.request import CohortRequest
from comi_sql.numerics.arrays import Flags, Floats, Ints

from ..core.declare import Columns, struct, table_udf
from ..core.scan import Genes, over_universe
from ..groups import SAMPLE_FIELDS, samples_at
from .components import pca_design
from .sex import inferred_sex, recorded_sex

# An outlier's 1 - correlation is this many times the median, and this many robust SDs above it.
_OUTLIER_RATIO = 2
_OUTLIER_SDS = 4
_LEAST_PEERS = 4
_LEAST_GENES = 3

_QUALITY = struct(
    **SAMPLE_FIELDS,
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
    design = request.cached(pca_design)
    sample_index = design.sample_index
    assay = request.assay
    depth, detected, missing = over_universe(
        request.cached(all_samples_design), "totals", _totals, _sum, ignores_arguments=True
    )
    peer_groups = _peer_groups(request.cohort.samples["original_state"][sample_index])
    correlation = _correlation_with_peers(design, peer_groups)
    is_linear = assay.facts["pseudocount"] > 0
    return samples_at(request, sample_index) | {
        "depth": np.where(is_linear, depth, np.nan),
        "scale_factor": assay.factors[sample_index].astype(float),
        "detected": detected,
        "missing": missing,
        "correlation": correlation.round(9),  # Its last bits depend on the batches.
        "is_outlier": _is_outlier(1 - correlation, peer_groups),
        "recorded_sex": recorded_sex(request, sample_index),
        "inferred_sex": inferred_sex(request, sample_index),
    }


def _sum(batches: list[Floats]) -> Floats:
    return np.asarray(np.sum(batches, axis=0))


def _totals(genes: Genes) -> Floats:
    """3 by samples: the sum of the measured values, the detected genes, and the missing ones."""
    values = genes.measured
    floor = genes.design.request.assay.facts["floor"] or 0
    is_missing = np.isnan(values)
    filled = np.where(is_missing, 0, values) if is_missing.any() else values
    depth = filled.sum(axis=0, dtype=float)
    detected = (values > floor).sum(axis=0, dtype=np.int32)
    missing = is_missing.sum(axis=0, dtype=np.int32)
    return np.array([depth, detected, missing])[:, genes.design.sample_index]


def _peer_groups(states: np.typing.NDArray[np.object_]) -> Ints:
    """Number each sample by its state. A state with few samples joins the commonest."""
    _, codes, sizes = np.unique(states, return_inverse=True, return_counts=True)
    merged = np.where(sizes[codes] < _LEAST_PEERS, sizes.argmax(), codes)
    return np.unique(merged, return_inverse=True)[1]


def _correlation_with_peers(design: Design, peer_groups: Ints) -> Floats:
    """Pearson's r, over the universe's genes, of each sample's log2 values with its peers' mean."""
    sums = over_universe(
        design,
        "correlation with peers",
        lambda genes: _correlation_sums(genes, peer_groups),
        _sum,
        ignores_arguments=True,
    )
    n, x, y, xx, yy, xy = np.broadcast_to(sums, (6, len(peer_groups)))
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation: Floats = (n * xy - x * y) / np.sqrt((n * xx - x * x) * (n * yy - y * y))
    correlation[(n < _LEAST_GENES) | ~np.isfinite(correlation)] = np.nan
    return correlation


def _correlation_sums(genes: Genes, peer_groups: Ints) -> Floats:
    """6 by samples: the number of genes, and the sums over them of x, y, xx, yy and xy.

    x is the sample's log2 value, and y the sum of its peers'. A missing value is its gene's mean.
    """
    logs = genes.log2()
    if (is_missing := np.isnan(logs)).any():
        means = np.nansum(logs, axis=1) / np.maximum((~is_missing).sum(axis=1), 1)
        logs = np.where(is_missing, means[:, np.newaxis], logs)
    # A group's total includes the sample itself, which is taken out of each sum afterwards.
    totals = logs @ (peer_groups[:, np.newaxis] == np.arange(peer_groups.max() + 1))
    x_total = (totals.T @ logs)[peer_groups, np.arange(len(peer_groups))]
    x = logs.sum(axis=0)
    xx = np.einsum("ij,ij->j", logs, logs)
    y = totals.sum(axis=0)[peer_groups] - x
    yy = (totals**2).sum(axis=0)[peer_groups] - 2 * x_total + xx
    return np.array([np.full(len(peer_groups), len(logs)), x, y, xx, yy, x_total - xx])


def _is_outlier(distances: Floats, peer_groups: Ints) -> Flags:
    """Whether each sample's distance, which is 1 - correlation, is far above those of its peers."""
    is_outlier = np.zeros(len(peer_groups), bool)
    for group in range(peer_groups.max() + 1):
        is_member = peer_groups == group
        filled = np.nan_to_num(distances[is_member], nan=1)
        median = np.median(filled)
        robust_sd = 1.4826 * np.median(abs(filled - median))
        limit = max(_OUTLIER_RATIO * median, median + _OUTLIER_SDS * robust_sd, 1e-6)
        is_outlier[is_member] = ~(distances[is_member] <= limit)
    return is_outlier & ~np.isnan(distances).all()
