"""Fitting a design's model to a batch of genes, by the test that is asked for."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from comi_sql.design.blocked_matrix import BlockedMatrix
from comi_sql.design.designs import Design
from comi_sql.design.groups import is_all_tumors_against_normals
from comi_sql.numerics.arrays import Block, Floats, Ints, Records, blank, fields

from ..core.scan import Genes, over_universe
from . import lending, linear, moderation, uneven_groups
from .linear import UNWEIGHTED, Weighting
from .uneven_groups import NO_GUARDS, Guards, PooledShuffles, guards_of

STATUSES = ("ok", "too_few_samples", "constant", "not_converged")
OK, TOO_FEW_SAMPLES, CONSTANT, NOT_CONVERGED = range(len(STATUSES))

_WEIGHTS_IN_TABLE = 4096
_NOWHERE = np.empty((0, 0))


class Fits(NamedTuple):
    """For each gene: its `linear.FIT`, the coefficients of the tested terms, and its status."""

    records: Records
    coefficients: Floats
    status: Floats

    @property
    def usable(self) -> Records:
        return np.asarray(self.records[self.status == OK])


def fit(
    values: Floats, terms: BlockedMatrix, residuals: Floats = _NOWHERE, guards: Guards = NO_GUARDS
) -> Fits:
    out, coefficients = blank(len(values), linear.FIT), np.empty((len(values), terms.n_tested))
    weights = guards.sandwich_weights
    linear.fit_rows(values, terms, UNWEIGHTED, weights, out, coefficients, residuals)
    out["sandwich_df"] = guards.sandwich_df
    return _with_status(out, coefficients)


def fit_stored(
    scaled: Block,
    places: Ints,
    added: Floats,
    terms: BlockedMatrix,
    weighting: Weighting = UNWEIGHTED,
    residuals: Floats = _NOWHERE,
    guards: Guards = NO_GUARDS,
) -> Fits:
    """Of log2(value + added) in these columns."""
    out, coefficients = blank(len(scaled), linear.FIT), np.empty((len(scaled), terms.n_tested))
    model = terms, weighting, guards.sandwich_weights
    linear.fit_stored_rows(
        scaled, places.astype(np.uint32), added, *model, out, coefficients, residuals
    )
    out["sandwich_df"] = guards.sandwich_df
    fits = _with_status(out, coefficients)
    # Without a read, a gene varies only by the half that voom adds.
    fits.status[(fits.status == OK) & (out["mean"] == 0) & (added[0] > 0)] = CONSTANT
    return fits


def _with_status(out: Records, coefficients: Floats) -> Fits:
    is_few = (out["df"] < 1) | (out["tested_df"] < min(coefficients.shape[1], 1))
    is_flat = out["variance"] + out["explained"] == 0
    return Fits(out, coefficients, np.where(is_few, TOO_FEW_SAMPLES, CONSTANT * is_flat) * 1.0)


def adjusted(values: Floats, terms: BlockedMatrix) -> Floats:
    """The values less what the covariates and blocks explain beside the tested terms."""
    if terms.is_unadjusted:
        return values
    left = np.empty_like(values)
    fits = fit(values, terms, residuals=left)
    for coefficients, row in zip(fits.coefficients.T[::-1], terms.values[::-1], strict=False):
        left += np.outer(coefficients, row)
    left[fits.records["tested_df"] < terms.n_tested] = np.nan
    left[fits.status == CONSTANT] *= 0
    left += fits.records["centre"][:, np.newaxis]
    return left


def test_of(design: Design) -> str:
    """The one that is asked for, or else the one that suits the values."""
    request = design.request
    return str(request["test"] or ("voom" if request.assay.facts["has_counts"] else "limma"))


def fit_genes(genes: Genes, test: str) -> Fits:
    """By limma's model, or else by voom's, with all that the guards of uneven groups need."""
    design = genes.design
    fits, equivalents = _fit_with_equivalents(genes, test)
    if guards_of(design).permutation == "each_gene":
        fits.records["p_shuffled"] = uneven_groups.each_gene_p(equivalents, design)
    elif guards_of(design).permutation == "pooled":
        prior, shuffles = over_universe(
            design,
            f"{test} shuffles",
            lambda batch: _fit_with_equivalents(batch, test),
            lambda batches: _pooled_shuffles(batches, design),
            ignores_arguments=True,
        )
        _add_pooled_p(fits, prior, shuffles)
    return fits


def tested_rows(values: Floats, design: Design) -> dict[str, Floats]:
    """The columns of `moderation.TEST` for a few rows by the design's samples, such as gene sets'
    scores. Their variances are their own, and not moderated."""
    guards, residuals = guards_of(design), np.empty_like(values)
    fits = fit(values, design.model.matrix, residuals, guards)
    if guards.permutation:
        plain = uneven_groups.plain_equivalents(residuals, *fits[:2], design)
        if guards.permutation == "each_gene":
            fits.records["p_shuffled"] = uneven_groups.each_gene_p(plain, design)
        else:
            _add_pooled_p(fits, *_pooled_shuffles([(fits, plain)], design))
    prior = prior_of([fits.usable]) | moderation.NO_PRIOR
    no_counts = dict.fromkeys(("count_estimate", "wald_se"), np.full(len(values), np.nan))
    return moderation.moderated(fields(fits.records) | no_counts, prior)


def _fit_with_equivalents(genes: Genes, test: str) -> tuple[Fits, Floats]:
    """The fits and, if a permutation test is needed, the values to shuffle."""
    design, guards = genes.design, guards_of(genes.design)
    places, terms = design.sample_index, design.model.matrix
    pseudocounts = added = np.full(len(places), genes.pseudocount)
    weighting = UNWEIGHTED
    if test != "limma":
        added, weighting = _half_a_read(design.request.assay.factors, places), _weighting(design)
    if not guards.permutation:
        return fit_stored(genes.scaled, places, added, terms, weighting, guards=guards), _NOWHERE
    residuals = np.empty((len(genes), len(places)))
    if guards.permutation == "each_gene" and test != "limma":
        # voom's weights follow the groups' means, so the values are shuffled without them.
        fits = fit_stored(genes.scaled, places, added, terms, weighting, guards=guards)
        plain = fit_stored(genes.scaled, places, pseudocounts, terms, residuals=residuals)
    else:
        fits = plain = fit_stored(genes.scaled, places, added, terms, weighting, residuals, guards)
    return fits, uneven_groups.plain_equivalents(residuals, *plain[:2], design)


def _pooled_shuffles(
    batches: list[tuple[Fits, Floats]], design: Design
) -> tuple[dict[str, float], PooledShuffles]:
    records = np.concatenate([blank(0, linear.FIT), *(fits.usable for fits, _ in batches)])
    usable = (values[fits.status == OK].astype(np.float32) for fits, values in batches)
    values = np.nan_to_num(
        np.vstack([np.empty((0, len(design.sample_index)), np.float32), *usable])
    )
    prior = moderation.prior_of(records)
    return prior, uneven_groups.pooled_shuffles(values, records["df"], prior, design)


def _add_pooled_p(fits: Fits, prior: dict[str, float], shuffles: PooledShuffles) -> None:
    records = fits.records
    with np.errstate(divide="ignore", invalid="ignore"):
        f = records["explained"] / records["tested_df"]
    records["p_shuffled"] = shuffles.p_values(f / moderation.moderated_variance(records, prior))


def fit_log2(genes: Genes) -> Fits:
    own = genes.design
    added = np.full(len(own.sample_index), genes.pseudocount)
    return fit_stored(genes.scaled, own.sample_index, added, own.model.matrix)


def fit_counts(
    scaled: Block,
    factors: Block,
    places: Ints,
    terms: BlockedMatrix,
    weighting: Weighting = UNWEIGHTED,
    guards: Guards = NO_GUARDS,
) -> Fits:
    added = _half_a_read(factors, places)
    return fit_stored(scaled, places, added, terms, weighting, guards=guards)


def _half_a_read(factors: Block, places: Ints) -> Floats:
    """What voom adds to each count, once that is scaled."""
    return np.asarray(factors[places].astype(float) / 2)


def trend_of(parts: Iterable[Records]) -> dict[str, list[float]]:
    """From unweighted fits of counts: the root of a gene's SD, by its mean log2 value."""
    every = np.concatenate([blank(0, linear.FIT), *parts])
    x, y = every["centre"], every["variance"] ** 0.25
    x, y = lending.lowess(x, y) if y.any() else (np.zeros(1), np.ones(1))
    return {"x": x.tolist(), "y": np.maximum(y, y.max() / 100).tolist()}


def weighting_of(trend: dict[str, list[float]], factors: Block) -> Weighting:
    """`factors` are those of the model's samples."""
    depths, x = -np.log2(factors.astype(float)), trend["x"]
    density = (_WEIGHTS_IN_TABLE - 2) / (x[-1] - x[0] or 1)
    roots = np.interp(x[0] + np.arange(_WEIGHTS_IN_TABLE) / density, x, trend["y"])
    return Weighting(roots**-4, float(x[0] + depths.mean()), density, depths)


def prior_of(parts: list[Records]) -> dict[str, float]:
    return moderation.prior_of(np.concatenate([blank(0, linear.FIT), *parts]))


def design_prior(design: Design) -> dict[str, float]:
    """The prior that a scan would find, for an analysis of one gene."""
    needs_ratios = guards_of(design).sandwich_df < moderation.ENOUGH_SANDWICH_DF
    if stored := _stored(design):
        prior = {name: value for name, value in stored["prior"].items() if value is not None}
        if "ratio" in prior or not needs_ratios:
            return prior
    test = test_of(design)
    return over_universe(
        design,
        f"{test} prior",
        lambda genes: _fit_with_equivalents(genes, test)[0].usable,
        prior_of,
        ignores_arguments=True,
    )


@functools.lru_cache(maxsize=4)
def _stored_weighting(design: Design) -> Weighting | None:
    stored = _stored(design)
    return (
        weighting_of(stored["trend"], design.request.assay.factors[design.sample_index])
        if stored
        else None
    )


def _weighting(design: Design) -> Weighting:
    factors, terms = design.request.assay.factors, design.model.matrix
    if stored := _stored_weighting(design):
        return stored
    return over_universe(
        design,
        "weights",
        lambda genes: fit_counts(genes.scaled, factors, design.sample_index, terms).usable,
        lambda parts: weighting_of(trend_of(parts), factors[design.sample_index]),
        ignores_arguments=True,
    )


def _stored(design: Design) -> dict[str, Any] | None:
    """The assay's facts, if the import found the prior and any trend for this design and test."""
    facts = design.request.assay.facts
    is_same = (test_of(design) != "limma") == bool(facts.get("trend"))
    return (
        facts
        if is_same and design.universe == "expressed" and is_all_tumors_against_normals(design)
        else None
    )
