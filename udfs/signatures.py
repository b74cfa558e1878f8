"""UDFs for gene signatures: z-scores, clusters, fitted weights and their measures.

A matrix comes as one list: the first gene's samples, then the next gene's.
"""

import warnings
from typing import Any

import numpy as np
import pyarrow as pa

from .core.arrays import Floats, Labels, Lists, leading, lists_of, record, rows_of
from .core.declare import DOUBLE, DOUBLES, INTEGER, TEXT, struct, udf
from .core.design import scan
from .core.scan import scan_udf

_LEAF = record("cluster", "leaf_order", "join_height")

# The ridge penalty of a risk score, on z-scores, per patient.
_PENALTY = 0.1


@scan_udf(
    pa.list_(struct(position=INTEGER, z=DOUBLE)),
    pseudocount=DOUBLE,
)
def scan_z(stored: Lists, design: Labels, pseudocount: Floats) -> Lists:
    """A stored gene's log values in SDs from the mean of the design's targets."""
    batch = scan(stored, design, pseudocount)
    values, offsets = batch.genes
    sizes = np.diff(offsets)
    rows, is_known = np.repeat(np.arange(len(sizes)), sizes), ~np.isnan(values)
    counted = is_known & (leading(batch.samples["grp"], batch.starts, sizes).values == 1)

    def total(weights: Any) -> Any:
        return np.bincount(rows, np.where(counted, weights, 0), len(sizes))[rows]

    with np.errstate(invalid="ignore", divide="ignore"):
        centred = values - total(values) / total(1)
        sd = np.sqrt(total(centred**2) / (total(1) - 1))
        z = np.where(is_known, np.where(sd > 1e-10, centred / sd, 0), np.nan)
    return Lists({"position": batch.positions(sizes).values, "z": z}, offsets)


@udf(
    pa.list_(struct(cluster=INTEGER, leaf_order=INTEGER, join_height=DOUBLE)),
    matrix=DOUBLES,
    samples=DOUBLE,
    clusters=DOUBLE,
    linkage=TEXT,
)
def cluster(matrix: Lists, samples: Floats, clusters: Floats, linkage: Labels) -> Lists:
    """Each sample's cluster (1 is the largest), its place in the dendrogram, and the height at
    which it joins the next leaf."""
    return lists_of(
        _cluster(z.reshape(-1, int(n)).T, int(k), linkage.names[int(code)])
        for z, n, k, code in zip(rows_of(matrix), samples, clusters, linkage.codes, strict=True)
    )


def _cluster(z: Floats, k: int, method: str) -> Any:
    from scipy.cluster import hierarchy

    n, tree = len(z), hierarchy.linkage(z, method)
    order = hierarchy.leaves_list(tree)
    # Each merge closes the gap after the last leaf of its left branch.
    last, merge_after = list(range(n)), np.full(n, -1)
    for merge, (left, right) in enumerate(tree[:, :2].astype(int).tolist()):
        merge_after[last[left]] = merge
        last.append(last[right])
    run = np.r_[0, np.cumsum(merge_after[order[:-1]] >= n - k)]
    by_size = np.argsort(np.argsort(-np.bincount(run), kind="stable"))

    leaves = np.empty(n, _LEAF)
    leaves["cluster"][order], leaves["leaf_order"][order] = by_size[run] + 1, np.arange(1, n + 1)
    leaves["join_height"] = np.where(merge_after < 0, np.nan, tree[merge_after, 2])
    return leaves


@udf(DOUBLES, matrix=DOUBLES, is_tumor=DOUBLES)
def classifier_weights(matrix: Lists, is_tumor: Lists) -> Lists:
    """The weights of a ridge logistic regression; NULLs unless both classes are there."""
    from sklearn.linear_model import LogisticRegression

    def fit(z: Floats, y: Floats) -> Any:
        x = z.reshape(-1, len(y)).T
        if len(set(y)) < 2:
            return np.full(x.shape[1], np.nan)
        return LogisticRegression(class_weight="balanced", max_iter=1000).fit(x, y).coef_[0]

    return lists_of(map(fit, rows_of(matrix), rows_of(is_tumor)))


@udf(DOUBLES, matrix=DOUBLES, times=DOUBLES, events=DOUBLES)
def risk_weights(matrix: Lists, times: Lists, events: Lists) -> Lists:
    """The weights of a ridge Cox model on the samples with a time; NULLs if none has an event."""
    import pandas as pd
    from lifelines import CoxPHFitter

    def fit(z: Floats, time: Floats, event: Floats) -> Any:
        followed = ~np.isnan(time)
        x = pd.DataFrame(z.reshape(-1, len(time)).T[followed]).rename(columns=str)
        time, event = time[followed], event[followed]
        varying = x.loc[:, x.nunique() > 1]
        if not event.any() or varying.empty:
            return np.full(x.shape[1], np.nan)
        with warnings.catch_warnings(action="ignore"):
            model = CoxPHFitter(penalizer=_PENALTY).fit(varying.assign(t=time, e=event), "t", "e")
        return model.params_.reindex(x.columns, fill_value=0.0).to_numpy()

    return lists_of(map(fit, rows_of(matrix), rows_of(times), rows_of(events)))


@udf(DOUBLE, patients=pa.list_(struct(t=DOUBLE, e=DOUBLE, x=DOUBLE)))
def concordance(patients: Lists) -> Floats:
    """Harrell's C: of the pairs whose order is known, the share where the higher score is first."""
    from lifelines.utils import concordance_index

    def measure(own: Any) -> float:
        try:
            return float(concordance_index(own["t"], -own["x"], own["e"]))
        except ZeroDivisionError:
            return np.nan

    return np.array(list(map(measure, rows_of(patients))))
