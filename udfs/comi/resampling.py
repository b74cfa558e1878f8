"""CoMI under permuted labels and in bootstrap resamples.

The seed gives every gene and thread the same draws.
"""

import functools

import numpy as np

from comi_sql.catalog import DOUBLE, DOUBLES, FLOATS, TEXT
from comi_sql.design import rules
from comi_sql.design.designs import Design
from comi_sql.design.parameters import SEED, parameter
from comi_sql.numerics.arrays import Floats, Labels, Lists, lists_of_matrix, offsets_of

from ..core.declare import Columns, struct
from ..core.scan import Genes, scan_udf
from ..differential.fitting import CONSTANT, OK, STATUSES, TOO_FEW_SAMPLES, remove_covariates
from ..permutation import PERMUTATIONS, permuted_labels
from . import adjusted_log2, scan_comi, sigma_of
from .kernel import Weights, reweighted_rows

RESAMPLES = parameter(
    "resamples", 100, rules.whole(10, 1000), "How many bootstrap resamples, up to 1,000."
)


@scan_udf(struct(comi=DOUBLE, null_mean=DOUBLE, ratio=DOUBLE, status=TEXT, null_ratios=FLOATS))
def scan_permuted_comi(genes: Genes) -> Columns:
    """Each gene's CoMI over its mean under permuted labels, and the same ratio for each
    permutation. A gene whose status is not ok adds nothing to the null."""
    design = genes.design
    matrix = design.model.matrix
    n_permutations = rules.whole(10, 1000).check(PERMUTATIONS.name, design.request[PERMUTATIONS])
    is_target = permuted_labels(design)
    # Values that were adjusted with the true labels would favour them over any permutation.
    values = remove_covariates(genes.log2(), matrix.without_tested)
    scores = reweighted_rows(values, is_target, 1 - is_target, sigma_of(design.request))
    ratios, null_means = _over_mean_of_others(scores)

    status = np.select(
        [np.isnan(scores[:, 0]), np.isnan(ratios[:, 0])], [TOO_FEW_SAMPLES, CONSTANT], OK
    )
    is_ok = status == OK
    return {
        "comi": scores[:, 0] if matrix.is_unadjusted else scan_comi(genes)["comi"],
        "null_mean": null_means[:, 0],
        "ratio": ratios[:, 0],
        "status": Labels(status.astype(float), STATUSES),
        "null_ratios": Lists(ratios[is_ok, 1:].ravel(), offsets_of(n_permutations * is_ok)),
    }


@np.errstate(invalid="ignore", divide="ignore")
def _over_mean_of_others(scores: Floats) -> tuple[Floats, Floats]:
    """Each score over the mean of the others in its row, and those means.

    A permutation that was part of its own mean would be shrunk where it is large, and the smallest
    p-values would come out too small.
    """
    sums_of_others = np.nansum(scores, axis=1, keepdims=True) - scores
    means = sums_of_others / ((~np.isnan(scores)).sum(axis=1, keepdims=True) - 1)
    return scores / np.where(means > 0, means, scores / scores.shape[1]), means


@scan_udf(DOUBLES)
def scan_bootstrap_comi(genes: Genes) -> Lists:
    """Each gene's CoMI in the cohort itself, and then in each bootstrap resample."""
    targets, controls = _bootstrap_weights(genes.design)
    sigma = sigma_of(genes.design.request)
    return lists_of_matrix(reweighted_rows(adjusted_log2(genes), targets, controls, sigma))


@functools.lru_cache(maxsize=8)
def _bootstrap_weights(design: Design) -> tuple[Weights, Weights]:
    """Samples by 1 + resamples: how often each counts as a target, and how often as a control.

    The first column is the cohort itself. Patients are drawn whole, in three strata (those with a
    target, a control or both), so that each resample keeps the sizes of the two groups.
    """
    request = design.request
    n_resamples = request[RESAMPLES]
    rng = np.random.default_rng(request[SEED])
    patient_numbers = request.cohort.patient_numbers[design.sample_index]
    _, patient_of_sample = np.unique(patient_numbers, return_inverse=True)
    strata = np.zeros(patient_of_sample.max() + 1, np.int64)
    np.bitwise_or.at(strata, patient_of_sample, 1 << design.targets.astype(np.int64))

    draws = np.ones((len(strata), n_resamples + 1), np.int32)
    for stratum in np.unique(strata):
        size = int((strata == stratum).sum())
        draws[strata == stratum, 1:] = rng.multinomial(size, np.full(size, 1 / size), n_resamples).T
    weights = draws[patient_of_sample]
    is_target = design.targets.astype(np.int32)[:, np.newaxis]
    return weights * is_target, weights * (1 - is_target)
