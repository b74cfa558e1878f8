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
from comi_sql.numerics.arrays import Floats, Ints, midranks, offsets_of
from comi_sql.numerics.threads import mapped

from ..core.scan import gathered, with_means
from ..correlation import correlations_of, method_of
from ..differential.fitting import tested_rows
from ..differential.moderation import f_tail

_VALUES_AT_A_TIME = 2_000_000
# A ranking is of this cohort if some contrast of its samples gives this share of its variance.
_LEAST_EXPLAINED = 0.4
_LEAST_GENES, _MOST_SAMPLES_FOR_ALL_GENES, _GENES_PER_SAMPLE = 2000, 2500, 4
_SHUFFLED_SCORES = 400_000


class PatientTests(NamedTuple):
    """For each set: a number whose sign is the direction of its scores, and their p."""

    directions: Floats
    p_values: Floats

    def combined(self, p_genes: Floats, directions: Floats) -> Floats:
        """The larger of this p and that against random genes, or 1 where the directions differ."""
        agrees = self.directions * directions > 0
        return np.where(agrees, np.maximum(np.nan_to_num(self.p_values, nan=1), p_genes), 1)


class _Scores(NamedTuple):
    """`of_sets` is sets by samples, `sds` has each gene's SD, and `kept` some genes' z-scores."""

    of_sets: Floats
    sds: Floats
    kept: Floats


def against_design(design: Design, genes: Sequence[str], sets: Sequence[Ints]) -> PatientTests:
    """Between the design's two groups, or along its variable. A set has its places in `genes`."""
    scores = _scores(design, genes, sets, np.zeros(len(genes), bool)).of_sets
    if design.model.levels:
        tests = tested_rows(scores, design)
        return PatientTests(tests["log2_fc"], tests["p_value"])
    tests = correlations_of(scores, design, method_of(design))
    return PatientTests(tests["r"], tests["p_value"])


def against_recovered_contrast(
    request: CohortRequest, genes: Sequence[str], ranking: Floats, sets: Sequence[Ints]
) -> PatientTests | None:
    """For a bare ranking; None if it does not come from this cohort's samples.

    A t statistic, a correlation or a Cox score is nearly a weighted sum of a gene's z-scores, with
    the same weights for all genes. Least squares recovers those weights: the samples' contrast.
    """
    design = request.cached(all_samples_design)
    samples = len(design.sample_index)
    if samples < 4 or len(genes) < 4:
        return None
    wanted = max(_LEAST_GENES, _GENES_PER_SAMPLE * samples)
    wanted = wanted if samples <= _MOST_SAMPLES_FOR_ALL_GENES else _LEAST_GENES // 2
    is_kept = np.arange(len(genes)) % max(len(genes) // wanted, 1) == 0
    scores = _scores(design, genes, sets, is_kept)
    forms = _forms_of(ranking, scores.sds)
    contrasts, noises = _least_squares(scores.kept, forms[:, is_kept])
    best = int(noises.argmin())
    if noises[best] > 1 - _LEAST_EXPLAINED:
        return None
    contrast, df = contrasts[best], min(samples, len(scores.kept)) - 1
    means = np.array([forms[best, members].mean() for members in sets])
    squares = (scores.of_sets**2).sum(axis=1) * (contrast @ contrast)
    squares += df * noises[best] / np.array([len(members) for members in sets])
    r = np.clip(means / np.sqrt(squares), -1 + 1e-12, 1 - 1e-12)
    dfs = np.maximum(df / _design_effects(design, scores.of_sets, contrast) - 1, 1)
    p_values = f_tail(dfs * r * r / (1 - r * r), np.ones(len(r)), dfs)
    return PatientTests(r, np.maximum(p_values, _shuffled_p(r, scores.of_sets, contrast)))


def _scores(
    design: Design, genes: Sequence[str], sets: Sequence[Ints], is_kept: np.typing.NDArray[np.bool_]
) -> _Scores:
    from scipy.sparse import csr_array

    assay, sizes = design.request.assay, [len(members) for members in sets]
    weights = np.repeat(1 / np.array(sizes), sizes)
    members = np.concatenate(sets)
    membership = csr_array((weights, members, offsets_of(sizes)), (len(sets), len(genes))).tocsc()
    rows = assay.values.rows_of(genes)
    order, step = np.argsort(rows), _VALUES_AT_A_TIME // len(assay.factors) + 1
    chunks = [order[start : start + step] for start in range(0, len(order), step)]
    sums, overall = (
        np.zeros((len(sets), len(design.sample_index))),
        np.zeros(len(design.sample_index)),
    )
    sds, kept = np.empty(len(genes)), np.empty((int(is_kept.sum()), len(design.sample_index)))
    row_in_kept = np.cumsum(is_kept) - 1

    def z_scores(chunk: Ints) -> Floats:
        values = with_means(assay.values.read_rows(rows[chunk]), design)
        values.flags.writeable = False
        z = gathered(values, design.sample_index, assay.facts["pseudocount"])
        sds[chunk] = _standardise(z)
        kept[row_in_kept[chunk[is_kept[chunk]]]] = z[is_kept[chunk]]
        return z

    for first in range(0, len(chunks), 4):
        for chunk, z in zip(
            chunks[first:], mapped(z_scores, chunks[first : first + 4]), strict=False
        ):
            interrupts.check()
            sums += membership[:, chunk] @ z
            overall += z.sum(axis=0) / len(genes)
    return _Scores(sums - overall, sds, kept - overall)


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


def _forms_of(ranking: Floats, sds: Floats) -> Floats:
    """The ranking as it is; per SD of each gene, which suits a fold change; and as the normal
    scores of its ranks, which suit a signed log p. Each has mean 0 and variance 1."""
    from scipy.special import ndtri

    per_sd = ranking / np.maximum(sds, np.quantile(sds, 0.05) + 1e-10)
    forms = np.array([ranking, per_sd, ndtri(midranks(ranking) / (len(ranking) + 1))])
    forms -= forms.mean(axis=1, keepdims=True)
    return np.asarray(forms / np.maximum(forms.std(axis=1, keepdims=True), 1e-300))


def _least_squares(z: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """For each row of `targets`: the samples' weights that come closest, and the variance that is
    left. With no more genes than samples, the weights are the smallest that fit."""
    genes, samples = z.shape
    products = z.T @ z if genes > samples else z @ z.T
    products += 1e-4 * (np.trace(products) / len(products) + 1e-12) * np.eye(len(products))
    if genes <= samples:
        return np.linalg.solve(products, targets.T).T @ z, np.zeros(len(targets))
    weights = np.asarray(np.linalg.solve(products, z.T @ targets.T).T, float)
    return weights, ((targets - weights @ z.T) ** 2).sum(axis=1) / (genes - samples + 1)


def _design_effects(design: Design, scores: Floats, contrast: Floats) -> Floats:
    """How many times larger each set's null variance is because a subject's samples are alike."""
    request, everywhere = design.request, np.zeros((len(scores) + 1, len(design.request.is_chosen)))
    units = independent_units(request, design.sample_index, everywhere[0], {})
    everywhere[:, design.sample_index] = np.vstack([scores, contrast])
    *mean_scores, mean_contrast = units.averaged(everywhere)[:, units.sample_index]
    by_subject = (
        np.mean(np.square(mean_scores), axis=1) * ((mean_contrast * units.sizes) ** 2).sum()
    )
    by_sample = np.mean(scores**2, axis=1) * (contrast @ contrast)
    return np.asarray(np.maximum(by_subject / np.maximum(by_sample, 1e-300), 1))


def _shuffled_p(r: Floats, scores: Floats, contrast: Floats) -> Floats:
    """The share of all sets' correlations with a shuffled contrast that reach each r. It raises the
    p where the contrast rests on a few samples."""
    rng, draws = np.random.default_rng(0), min(max(_SHUFFLED_SCORES // len(r), 50), 5000)
    shuffles = rng.permuted(np.tile(contrast / np.linalg.norm(contrast), (draws, 1)), axis=1)
    lengths = np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-300)
    null = np.sort(abs(scores / lengths @ shuffles.T), axis=None)
    return np.asarray(1 - np.searchsorted(null, abs(r)) / len(null))
