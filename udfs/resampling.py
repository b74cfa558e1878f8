"""UDFs for permutations and bootstraps. A seed gives every gene and thread the same draws."""

import functools
from typing import Any

import numpy as np
import pyarrow as pa

from .core.arrays import Floats, Labels, Lists, blank, fields, offsets_of, record, runs
from .core.declare import BOOLEAN, DOUBLE, DOUBLES, TEXT, struct, udf
from .core.design import recall, scan
from .core.scan import scan_udf

_DRAWS = {"draws": DOUBLE, "seed": DOUBLE}
_NULL = pa.list_(pa.float32())
_STATUSES = ("ok", "too_few_samples", "constant")


@scan_udf(_NULL, pseudocount=DOUBLE, paired=BOOLEAN, s0=DOUBLE, **_DRAWS)
def scan_shuffled_sam(
    stored: Lists,
    design: Labels,
    pseudocount: Floats,
    paired: Floats,
    s0: Floats,
    draws: Floats,
    seed: Floats,
) -> Lists:
    """A stored gene's |SAM d| under shuffled labels or, for pairs, random swaps."""
    from .differential import kernel as differential

    values, offsets = scan(stored, design, pseudocount).genes
    parts = []
    for start, end, key in runs(design, paired, draws, seed):
        chosen = _chosen(key, bool(paired[start]), int(draws[start]), int(seed[start]))
        parts.append(np.empty((end - start, len(chosen))))
        differential.shuffled_sam_rows(
            values, offsets[start:], chosen, bool(paired[start]), s0[start:], parts[-1]
        )
    return Lists(np.concatenate(parts, axis=None), offsets_of(draws))


@scan_udf(
    struct(comi=DOUBLE, null_mean=DOUBLE, ratio=DOUBLE, status=TEXT, null_ratios=_NULL),
    pseudocount=DOUBLE,
    sigma=DOUBLE,
    **_DRAWS,
)
def scan_shuffled_comi(
    stored: Lists,
    design: Labels,
    pseudocount: Floats,
    sigma: Floats,
    draws: Floats,
    seed: Floats,
) -> dict[str, Any]:
    """A stored gene's CoMI, and that under shuffled labels, each over the mean of the shuffled."""
    from .comi import kernel as comi

    values, offsets = scan(stored, design, pseudocount).genes
    out, nulls = blank(len(sigma), record("comi", "null_mean", "ratio", "status")), []
    for start, end, key in runs(design, draws, seed):
        targets = _shuffled(key, int(draws[start]), int(seed[start]))
        scores = np.empty((end - start, targets.shape[1]))
        comi.reweighted_rows(values, offsets[start:], targets, 1 - targets, sigma[start:], scores)
        nulls.append(_scale(scores, out, slice(start, end)))
    return fields(out) | {
        "status": Labels(out["status"], _STATUSES),
        "null_ratios": Lists(
            np.concatenate(nulls, axis=None), offsets_of(draws * (out["status"] == 0))
        ),
    }


def _scale(scores: Floats, out: Any, rows: Any) -> Floats:
    """Fill in the rows from their scores, the observed first, and return the usable nulls.

    Every score is divided by the mean of the gene's others. A shuffle that was part of its own mean
    would be shrunk where it is large, and the smallest p-values would come out too small.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        others = np.nansum(scores, axis=1, keepdims=True) - scores
        means = others / ((~np.isnan(scores)).sum(axis=1, keepdims=True) - 1)
        ratios = scores / np.where(means > 0, means, scores / scores.shape[1])
    out["comi"][rows], out["null_mean"][rows] = scores[:, 0], means[:, 0]
    out["ratio"][rows] = ratios[:, 0]
    status = np.select([np.isnan(scores[:, 0]), np.isnan(ratios[:, 0])], [1, 2], 0)
    out["status"][rows] = status
    return np.asarray(ratios[status == 0, 1:])


@scan_udf(DOUBLES, pseudocount=DOUBLE, sigma=DOUBLE, **_DRAWS)
def scan_bootstrap_comi(
    stored: Lists, design: Labels, pseudocount: Floats, sigma: Floats, draws: Floats, seed: Floats
) -> Lists:
    """A stored gene's CoMI in the cohort itself, and then in each bootstrap resample."""
    from .comi import kernel as comi

    values, offsets = scan(stored, design, pseudocount).genes
    parts = []
    for start, end, key in runs(design, draws, seed):
        weights = _resampled(key, int(draws[start]), int(seed[start]))
        parts.append(np.empty((end - start, int(draws[start]) + 1)))
        comi.reweighted_rows(values, offsets[start:], *weights, sigma[start:], parts[-1])
    return Lists(np.concatenate(parts, axis=None), offsets_of(draws + 1))


@udf(DOUBLES, observed=DOUBLES, null=_NULL)
def pooled_p(observed: Lists, null: Lists) -> Lists:
    """(b + 1) / (B + 1) for each statistic, where b of the B null values reach it."""
    p_values = np.empty(len(observed.values))
    for row in range(len(observed.offsets) - 1):
        pool = np.sort(null.values[null.offsets[row] : null.offsets[row + 1]])
        pool = pool[: np.searchsorted(pool, np.float32(np.nan))]
        own = slice(*observed.offsets[row : row + 2])
        # The null is kept as 32-bit floats, and a value that ties must still count.
        under = np.searchsorted(pool, (observed.values[own] * (1 - 1e-6)).astype(np.float32))
        p_values[own] = (len(pool) - under + 1) / (len(pool) + 1)
    return Lists(np.where(np.isnan(observed.values), np.nan, p_values), observed.offsets)


@functools.lru_cache(maxsize=8)
def _shuffled(key: str, draws: int, seed: int) -> Any:
    """Samples by weightings: the true labels, then each shuffle of them."""
    labels, rng = recall(key)["grp"].astype(np.int32), np.random.default_rng(seed)
    return np.column_stack([labels, *(rng.permutation(labels) for _ in range(draws))])


@functools.lru_cache(maxsize=8)
def _chosen(key: str, paired: bool, draws: int, seed: int) -> Any:
    if paired:
        swaps = np.random.default_rng(seed).random((draws, len(recall(key)) // 2)) < 0.5
        return np.where(swaps, np.arange(swaps.shape[1]), -1)
    labels = _shuffled(key, draws, seed)[:, 1:].T
    return np.nonzero(labels == int(labels.mean() < 0.5))[1].reshape(draws, -1).copy()


@functools.lru_cache(maxsize=8)
def _resampled(key: str, draws: int, seed: int) -> tuple[Any, Any]:
    """The targets' and the controls' weights. Patients are drawn whole, among those of their kind
    (with a target, a control or both), so that each resample keeps the two groups."""
    samples, rng = recall(key), np.random.default_rng(seed)
    patient = np.unique(samples["patient"], return_inverse=True)[1]
    kinds = np.zeros(patient.max() + 1, np.int64)
    np.bitwise_or.at(kinds, patient, 1 << samples["grp"].astype(np.int64))
    counts = np.ones((len(kinds), draws + 1), np.int32)
    for kind in np.unique(kinds):
        size = int((kinds == kind).sum())
        counts[kinds == kind, 1:] = rng.multinomial(size, np.full(size, 1 / size), draws).T
    is_target = samples["grp"].astype(np.int32)[:, np.newaxis]
    return counts[patient] * is_target, counts[patient] * (1 - is_target)
