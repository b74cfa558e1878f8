"""UDFs for permutations and bootstraps. A seed gives every gene and thread the same draws."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from comi_sql.catalog import DOUBLE, DOUBLES, TEXT
from comi_sql.design import rules
from comi_sql.design.designs import Design, design
from comi_sql.design.linear_designs import two_group_design
from comi_sql.design.parameters import parameter
from comi_sql.design.request import CohortRequest
from comi_sql.errors import listed
from comi_sql.numerics.arrays import (
    Floats,
    Labels,
    Lists,
    blank,
    fields,
    lists_of_matrix,
    offsets_of,
    record,
)

from .comi import compared_values, scores_of, sigma_of
from .comi.kernel import reweighted_rows
from .core.declare import Columns, struct, udf
from .core.scan import Genes, over_universe, scan_udf
from .differential import sam_parts
from .differential.fitting import adjusted
from .differential.rivals import shuffled_sam_rows
from .differential.sam import fudge_factor
from .fdr import q_values

PERMUTATIONS = parameter(
    "permutations",
    100,
    rules.whole(0, 1000),
    "How many shuffles of the labels, up to 1,000. In `differential_expression` they are SAM's.",
)
RESAMPLES = parameter(
    "resamples", 100, rules.whole(10, 1000), "How many bootstrap resamples, up to 1,000."
)

_NULL = pa.list_(pa.float32())
_STATUSES = ("ok", "too_few_samples", "constant")


@design
def permutation_design(request: CohortRequest) -> Design:
    """Its part says which of CoMI's rivals are computed: they take no covariates."""
    own = request.cached(two_group_design)
    if own.model.adjusted_for and request["permutations"]:
        raise request.lacks(
            f"{listed(own.model.adjusted_for)} to adjust for, which SAM cannot do. Leave out "
            "permutations, or give adjust_for := []."
        )
    part = "shuffled" if request["permutations"] else "plain"
    return replace(own, variant="adjusted" if own.model.adjusted_for else part)


@scan_udf(struct(statistic=DOUBLE, null_values=_NULL))
def scan_shuffled_sam(genes: Genes) -> Columns:
    """A gene's |SAM d|, and that under shuffled labels or, for pairs, random swaps."""

    def combine(parts: list[Floats]) -> float:
        differences, errors = np.hstack(parts)
        return fudge_factor(differences[errors >= 0], errors[errors >= 0])

    own, logs = genes.design, genes.log2()
    s0 = over_universe(
        own, "s0", lambda batch: sam_parts(batch.log2(), own), combine, ignores_arguments=True
    )
    (difference, error), chosen = sam_parts(logs, own), _chosen(own)
    out, values = np.empty((len(genes), len(chosen))), lists_of_matrix(logs)
    shuffled_sam_rows(*values, chosen, own.request["paired"], genes.each(s0), out)
    statistic = abs(difference) / np.where(error + s0 > 0, error + s0, np.nan)
    return {"statistic": statistic, "null_values": lists_of_matrix(out)}


@scan_udf(struct(comi=DOUBLE, null_mean=DOUBLE, ratio=DOUBLE, status=TEXT, null_ratios=_NULL))
def scan_shuffled_comi(genes: Genes) -> Columns:
    """A gene's CoMI, and that under shuffled labels, each over the mean of the shuffled."""
    draws = rules.whole(10, 1000).check("permutations", genes.design.request["permutations"])
    targets = _shuffled(genes.design)
    out = blank(len(genes), record("comi", "null_mean", "ratio", "status"))
    # Values that were adjusted with the true labels would favour them over any shuffle.
    terms = genes.design.model.matrix
    values = lists_of_matrix(adjusted(genes.log2(), terms.without_tested))
    nulls = _scale(_reweighted(genes, values, targets, 1 - targets), out)
    if not terms.is_unadjusted:
        out["comi"] = scores_of(genes, sigma_of(genes.design.request))["comi"]
    return fields(out) | {
        "status": Labels(out["status"], _STATUSES),
        "null_ratios": Lists(nulls.ravel(), offsets_of(draws * (out["status"] == 0))),
    }


def _reweighted(genes: Genes, values: Lists, targets: Any, controls: Any) -> Floats:
    scores, sigma = np.empty((len(genes), targets.shape[1])), sigma_of(genes.design.request)
    reweighted_rows(*values, targets, controls, genes.each(sigma), scores)
    return scores


def _scale(scores: Floats, out: Any) -> Floats:
    """Fill in the rows from their scores, the observed first, and return the usable nulls.

    Every score is divided by the mean of the gene's others. A shuffle that was part of its own mean
    would be shrunk where it is large, and the smallest p-values would come out too small.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        others = np.nansum(scores, axis=1, keepdims=True) - scores
        means = others / ((~np.isnan(scores)).sum(axis=1, keepdims=True) - 1)
        ratios = scores / np.where(means > 0, means, scores / scores.shape[1])
    out["comi"], out["null_mean"] = scores[:, 0], means[:, 0]
    out["ratio"] = ratios[:, 0]
    status = np.select([np.isnan(scores[:, 0]), np.isnan(ratios[:, 0])], [1, 2], 0)
    out["status"] = status
    return np.asarray(ratios[status == 0, 1:])


@scan_udf(DOUBLES)
def scan_bootstrap_comi(genes: Genes) -> Lists:
    """A gene's CoMI in the cohort itself, and then in each bootstrap resample."""
    return lists_of_matrix(_reweighted(genes, compared_values(genes), *_resampled(genes.design)))


@udf(pa.list_(struct(p_value=DOUBLE, q_value=DOUBLE)), observed=DOUBLES, null=_NULL)
def pooled_p(observed: Lists, null: Lists) -> Lists:
    """(b + 1) / (B + 1) for each statistic, where b of the B null values reach it; and q."""
    p, q = np.empty((2, len(observed.values)))
    for row in range(len(observed.offsets) - 1):
        pool = np.sort(null.values[null.offsets[row] : null.offsets[row + 1]])
        pool = pool[: np.searchsorted(pool, np.float32(np.nan))]
        own = slice(*observed.offsets[row : row + 2])
        # The null is kept as 32-bit floats, and a value that ties must still count.
        under = np.searchsorted(pool, (observed.values[own] * (1 - 1e-6)).astype(np.float32))
        reaching = np.where(np.isnan(observed.values[own]), np.nan, len(pool) - under)
        p[own] = (reaching + 1) / (len(pool) + 1)
        q[own] = q_values(p[own])
    return Lists({"p_value": p, "q_value": q}, observed.offsets)


@functools.lru_cache(maxsize=8)
def _shuffled(own: Design) -> Any:
    """Samples by weightings: the true labels, then each shuffle of them within the blocks."""
    labels, rng = own.targets.astype(np.int32), np.random.default_rng(own.request["seed"])
    orders = (rng.permutation(len(labels)) for _ in range(own.request["permutations"]))
    blocks = own.model.matrix.block_of_sample
    shuffles = (labels[order[np.argsort(blocks[order], kind="stable")]] for order in orders)
    return np.column_stack([labels, *shuffles])


@functools.lru_cache(maxsize=8)
def _chosen(own: Design) -> Any:
    draws = own.request["permutations"]
    if own.request["paired"]:
        rng = np.random.default_rng(own.request["seed"])
        swaps = rng.random((draws, len(own.sample_index) // 2)) < 0.5
        return np.where(swaps, np.arange(swaps.shape[1]), -1)
    labels = _shuffled(own)[:, 1:].T
    return np.nonzero(labels == int(labels.mean() < 0.5))[1].reshape(draws, -1).copy()


@functools.lru_cache(maxsize=8)
def _resampled(own: Design) -> tuple[Any, Any]:
    """The targets' and the controls' weights. Patients are drawn whole, among those of their kind
    (with a target, a control or both), so that each resample keeps the two groups."""
    draws, rng = own.request["resamples"], np.random.default_rng(own.request["seed"])
    patient = np.unique(own.request.cohort.patient_numbers[own.sample_index], return_inverse=True)[
        1
    ]
    kinds = np.zeros(patient.max() + 1, np.int64)
    np.bitwise_or.at(kinds, patient, 1 << own.targets.astype(np.int64))
    counts = np.ones((len(kinds), draws + 1), np.int32)
    for kind in np.unique(kinds):
        size = int((kinds == kind).sum())
        counts[kinds == kind, 1:] = rng.multinomial(size, np.full(size, 1 / size), draws).T
    is_target = own.targets.astype(np.int32)[:, np.newaxis]
    return counts[patient] * is_target, counts[patient] * (1 - is_target)
