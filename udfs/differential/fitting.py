"""Fitting a design's model to a batch of genes, by the test that is asked for."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from comi_sql.design.designs import Design
from comi_sql.design.groups import is_usual
from comi_sql.design.terms import Terms

from ..core.arrays import Block, Floats, Ints, Records, blank
from ..core.scan import Genes, over_universe
from . import lending, linear
from .linear import UNWEIGHTED, Weighting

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
    values: Floats, terms: Terms, weighting: Weighting = UNWEIGHTED, residuals: Floats = _NOWHERE
) -> Fits:
    out, coefficients = blank(len(values), linear.FIT), np.empty((len(values), terms.tested))
    linear.fit_rows(values, terms, weighting, out, coefficients, residuals)
    return _with_status(out, coefficients)


def fit_stored(
    scaled: Block, places: Ints, added: Floats, terms: Terms, weighting: Weighting = UNWEIGHTED
) -> Fits:
    """Of log2(value + added) in these columns."""
    out, coefficients = blank(len(scaled), linear.FIT), np.empty((len(scaled), terms.tested))
    own = places.astype(np.uint32)
    linear.fit_stored_rows(scaled, own, added, terms, weighting, out, coefficients)
    fits = _with_status(out, coefficients)
    # Without a read, a gene varies only by the half that voom adds.
    fits.status[(fits.status == OK) & (out["mean"] == 0) & (added[0] > 0)] = CONSTANT
    return fits


def _with_status(out: Records, coefficients: Floats) -> Fits:
    is_few = (out["df"] < 1) | (out["tested_df"] < min(coefficients.shape[1], 1))
    is_flat = out["variance"] + out["explained"] == 0
    return Fits(out, coefficients, np.where(is_few, TOO_FEW_SAMPLES, CONSTANT * is_flat) * 1.0)


def adjusted(values: Floats, terms: Terms) -> Floats:
    """The values less what the covariates and blocks explain beside the tested terms."""
    if terms.is_plain:
        return values
    left = np.empty_like(values)
    fits = fit(values, terms, residuals=left)
    for coefficients, row in zip(fits.coefficients.T[::-1], terms.matrix[::-1], strict=False):
        left += np.outer(coefficients, row)
    left[fits.records["tested_df"] < terms.tested] = np.nan
    left[fits.status == CONSTANT] *= 0
    left += fits.records["centre"][:, np.newaxis]
    return left


def test_of(design: Design) -> str:
    """The one that is asked for, or else the one that suits the values."""
    choice = design.choice
    return str(choice["test"] or ("voom" if choice.assay.facts["has_counts"] else "limma"))


def fit_genes(genes: Genes) -> Fits:
    """By limma's model, or else by voom's."""
    own = genes.design
    if test_of(own) == "limma":
        return fit_log2(genes)
    factors, terms = own.choice.assay.factors, own.settings.terms
    return fit_counts(genes.scaled, factors, own.places, terms, _weighting(own))


def fit_log2(genes: Genes) -> Fits:
    own = genes.design
    added = np.full(len(own.places), genes.pseudocount)
    return fit_stored(genes.scaled, own.places, added, own.settings.terms)


def fit_counts(
    scaled: Block, factors: Block, places: Ints, terms: Terms, weighting: Weighting = UNWEIGHTED
) -> Fits:
    """Half a read is added to each count."""
    return fit_stored(scaled, places, factors[places].astype(float) / 2, terms, weighting)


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
    variance, df = (np.concatenate([[], *(own[n] for own in parts)]) for n in ("variance", "df"))
    return lending.variance_prior(variance, df)


def design_prior(design: Design) -> dict[str, float]:
    """The prior that a scan would find, for an analysis of one gene."""
    if stored := _stored(design):
        return dict(stored["prior"])
    test = test_of(design)
    return over_universe(design, f"{test} prior", lambda genes: fit_genes(genes).usable, prior_of)


def _weighting(design: Design) -> Weighting:
    factors, terms = design.choice.assay.factors, design.settings.terms
    if stored := _stored(design):
        return weighting_of(stored["trend"], factors[design.places])
    return over_universe(
        design,
        "weights",
        lambda genes: fit_counts(genes.scaled, factors, design.places, terms).usable,
        lambda parts: weighting_of(trend_of(parts), factors[design.places]),
    )


def _stored(design: Design) -> dict[str, Any] | None:
    """The assay's facts, if the import found the prior and any trend for this design and test."""
    facts = design.choice.assay.facts
    is_same = (test_of(design) != "limma") == bool(facts.get("trend"))
    return facts if is_same and design.universe == "expressed" and is_usual(design) else None
