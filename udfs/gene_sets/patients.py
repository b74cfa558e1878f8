"""Testing gene sets against the patients.

GSEA and the hypergeometric test set a pathway against random genes. But a pathway's genes move
together, so any two groups of patients give enriched pathways. Here each sample gets a score, the
mean z-score of the set's genes less that of all genes, and the scores must differ too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from comi_sql.design.designs import Design, all_samples_design
from comi_sql.design.request import CohortRequest
from comi_sql.design.subjects import independent_units
from comi_sql.numerics import interrupts
from comi_sql.numerics.arrays import Flags, Floats, Ints, midranks, offsets_of
from comi_sql.numerics.threads import mapped

from ..core.scan import gathered, with_means
from ..correlation import chosen_method, correlate_rows
from ..differential.design_fits import unmoderated_tests
from ..differential.moderation import f_tail

_VALUES_IN_A_BATCH = 2_000_000
_BATCHES_AT_A_TIME = 4
# A ranking is of this cohort if some contrast of its samples gives this share of its variance.
_LEAST_EXPLAINED = 0.4
# The contrast is fitted to about this many genes, or to this many for each sample if that is more.
_GENES_FOR_CONTRAST = 2000
_GENES_PER_SAMPLE = 4
# With more samples than this, it is fitted to half the first number.
_MANY_SAMPLES = 2500
_PERMUTED_SCORES = 400_000


class PatientTests(NamedTuple):
    """For each set: a number whose sign is the direction of its scores, and their p."""

    directions: Floats
    p_values: Floats

    def combined(self, p_genes: Floats, directions: Floats) -> Floats:
        """The larger of this p and that against random genes, or 1 where the directions differ."""
        agrees = self.directions * directions > 0
        return np.where(agrees, np.maximum(np.nan_to_num(self.p_values, nan=1), p_genes), 1)


class _Scores(NamedTuple):
    """What one pass over the genes gives. Each sample's mean z-score is taken out of its others.

    of_sets: Sets by samples: the mean z-score of the set's genes.
    sds: Each gene's SD.
    kept_z: Genes by samples: the z-scores of the genes that were to be kept.
    """

    of_sets: Floats
    sds: Floats
    kept_z: Floats


def against_design(design: Design, genes: Sequence[str], sets: Sequence[Ints]) -> PatientTests:
    """Test the sets' scores between the design's two groups, or along its variable.

    A set is its genes' positions in `genes`.
    """
    scores = _score_sets(design, genes, sets, np.zeros(len(genes), bool)).of_sets
    if design.model.levels:
        tests = unmoderated_tests(scores, design)
        return PatientTests(tests["log2_fc"], tests["p_value"])
    tests = correlate_rows(scores, design, chosen_method(design))
    return PatientTests(tests["r"], tests["p_value"])


def against_recovered_contrast(
    request: CohortRequest, genes: Sequence[str], ranking: Floats, sets: Sequence[Ints]
) -> PatientTests | None:
    """Test the sets of a user's ranking, or return None if it is not of this cohort's samples.

    A t statistic, a correlation or a Cox score is nearly a weighted sum of a gene's z-scores, with
    the same weights for all genes. Least squares recovers those weights: the samples' contrast.
    Each set's scores are then correlated with it.
    """
    design = request.cached(all_samples_design)
    n_samples = len(design.sample_index)
    if n_samples < 4 or len(genes) < 4:
        return None
    if n_samples <= _MANY_SAMPLES:
        n_wanted = max(_GENES_FOR_CONTRAST, _GENES_PER_SAMPLE * n_samples)
    else:
        n_wanted = _GENES_FOR_CONTRAST // 2
    is_kept = np.arange(len(genes)) % max(len(genes) // n_wanted, 1) == 0
    scores = _score_sets(design, genes, sets, is_kept)

    transforms = _transforms_of(ranking, scores.sds)
    contrasts, residual_variances = _least_squares(scores.kept_z, transforms[:, is_kept])
    best = int(residual_variances.argmin())
    if residual_variances[best] > 1 - _LEAST_EXPLAINED:
        return None
    contrast = contrasts[best]

    df = min(n_samples, len(scores.kept_z)) - 1
    set_means = np.array([transforms[best, members].mean() for members in sets])
    squares = (scores.of_sets**2).sum(axis=1) * (contrast @ contrast)
    squares += df * residual_variances[best] / np.array([len(members) for members in sets])
    r = np.clip(set_means / np.sqrt(squares), -1 + 1e-12, 1 - 1e-12)
    effective_df = np.maximum(df / _design_effects(design, scores.of_sets, contrast) - 1, 1)
    p_values = f_tail(effective_df * r * r / (1 - r * r), np.ones(len(r)), effective_df)
    return PatientTests(r, np.maximum(p_values, _permutation_p(r, scores.of_sets, contrast)))


def _score_sets(
    design: Design, genes: Sequence[str], sets: Sequence[Ints], is_kept: Flags
) -> _Scores:
    """Score the sets in the design's samples, reading the genes in the order of their storage."""
    from scipy.sparse import csr_array

    assay = design.request.assay
    n_samples = len(design.sample_index)
    sizes = [len(members) for members in sets]
    weights = np.repeat(1 / np.array(sizes), sizes)
    shape = len(sets), len(genes)
    membership = csr_array((weights, np.concatenate(sets), offsets_of(sizes)), shape).tocsc()

    stored_rows = assay.values.rows_of(genes)
    order = np.argsort(stored_rows)
    step = _VALUES_IN_A_BATCH // len(assay.factors) + 1
    batches = [order[start : start + step] for start in range(0, len(order), step)]

    sds = np.empty(len(genes))
    kept_z = np.empty((int(is_kept.sum()), n_samples))
    row_in_kept = np.cumsum(is_kept) - 1

    def z_scores(batch: Ints) -> Floats:
        """One batch's z-scores. Its rows of `sds` and `kept_z` are filled in too."""
        values = with_means(assay.values.read_rows(stored_rows[batch]), design)
        values.flags.writeable = False
        z = gathered(values, design.sample_index, assay.facts["pseudocount"])
        sds[batch] = _standardise(z)
        kept_z[row_in_kept[batch[is_kept[batch]]]] = z[is_kept[batch]]
        return z

    set_means = np.zeros((len(sets), n_samples))
    sample_means = np.zeros(n_samples)
    for first in range(0, len(batches), _BATCHES_AT_A_TIME):
        current = batches[first : first + _BATCHES_AT_A_TIME]
        for batch, z in zip(current, mapped(z_scores, current), strict=True):
            interrupts.check()
            set_means += membership[:, batch] @ z
            sample_means += z.sum(axis=0) / len(genes)
    return _Scores(set_means - sample_means, sds, kept_z - sample_means)


def _standardise(values: Floats) -> Floats:
    """Turn rows into z-scores in place, with 0 for a missing value, and return their SDs."""
    means = values.mean(axis=1, keepdims=True)
    if np.isnan(means).any():
        means = np.ma.masked_invalid(values).mean(axis=1, keepdims=True).filled(0)
        np.copyto(values, means, where=np.isnan(values))
    values -= means
    sds = np.sqrt(np.einsum("ij,ij->i", values, values) / values.shape[1])
    values *= 1 / np.where(sds > 1e-10, sds, np.inf)[:, np.newaxis]
    return np.asarray(sds)


def _transforms_of(ranking: Floats, sds: Floats) -> Floats:
    """3 by genes: transforms of the ranking's scores, each with mean 0 and variance 1.

    They are the scores themselves; the scores per SD of each gene, which suits a fold change; and
    the normal scores of their ranks, which suit a signed log p.
    """
    from scipy.special import ndtri

    per_sd = ranking / np.maximum(sds, np.quantile(sds, 0.05) + 1e-10)
    transforms = np.array([ranking, per_sd, ndtri(midranks(ranking) / (len(ranking) + 1))])
    transforms -= transforms.mean(axis=1, keepdims=True)
    return np.asarray(transforms / np.maximum(transforms.std(axis=1, keepdims=True), 1e-300))


def _least_squares(z: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Regress each row of `targets` on z (genes by samples), with a slight ridge.

    Returns the samples' weights and the residual variances. With no more genes than samples, the
    weights are the smallest that fit.
    """
    genes, samples = z.shape
    products = z.T @ z if genes > samples else z @ z.T
    products += 1e-4 * (np.trace(products) / len(products) + 1e-12) * np.eye(len(products))
    if genes <= samples:
        return np.linalg.solve(products, targets.T).T @ z, np.zeros(len(targets))
    weights = np.asarray(np.linalg.solve(products, z.T @ targets.T).T, float)
    return weights, ((targets - weights @ z.T) ** 2).sum(axis=1) / (genes - samples + 1)


def _design_effects(design: Design, scores: Floats, contrast: Floats) -> Floats:
    """How many times larger each set's null variance is because a subject's samples are alike."""
    request = design.request
    n_all_samples = len(request.is_chosen)
    units = independent_units(request, design.sample_index, np.zeros(n_all_samples), {})
    in_all_samples = np.zeros((len(scores) + 1, n_all_samples))
    in_all_samples[:, design.sample_index] = np.vstack([scores, contrast])
    *mean_scores, mean_contrast = units.averaged(in_all_samples)[:, units.sample_index]
    contrast_squares = ((mean_contrast * units.sizes) ** 2).sum()
    by_subject = np.mean(np.square(mean_scores), axis=1) * contrast_squares
    by_sample = np.mean(scores**2, axis=1) * (contrast @ contrast)
    return np.asarray(np.maximum(by_subject / np.maximum(by_sample, 1e-300), 1))


def _permutation_p(r: Floats, scores: Floats, contrast: Floats) -> Floats:
    """The share of all sets' correlations with a permuted contrast that reach each r. It raises the
    p where the contrast rests on a few samples."""
    rng = np.random.default_rng(0)
    draws = min(max(_PERMUTED_SCORES // len(r), 50), 5000)
    permuted = rng.permuted(np.tile(contrast / np.linalg.norm(contrast), (draws, 1)), axis=1)
    lengths = np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-300)
    null = np.sort(abs(scores / lengths @ permuted.T), axis=None)
    return np.asarray(1 - np.searchsorted(null, abs(r)) / len(null))
