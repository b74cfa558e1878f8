"""Fitting a design's genes by limma or voom, with what those must first learn from all genes."""

import functools
from typing import Any

import numpy as np

from comi_sql.design import parameters
from comi_sql.design.designs import Design
from comi_sql.design.groups import is_all_tumors_against_normals
from comi_sql.numerics.arrays import Floats, Records, blank, fields

from ..core.scan import Genes, over_universe
from . import linear, moderation, uneven_groups, voom
from .fitting import NO_RESIDUALS, OK, Fits, fit, fit_counts, fit_log2
from .linear import UNWEIGHTED, VoomWeights
from .uneven_groups import PooledNull, design_guards


def chosen_test(design: Design) -> str:
    """The test that the request names, or else voom for raw counts and limma for other values."""
    request = design.request
    return request[parameters.TEST] or ("voom" if request.assay.facts["has_counts"] else "limma")


def fit_genes(genes: Genes, test: str) -> Fits:
    """Fit by limma or, for any other `test`, by voom. Uneven groups also get a permutation p."""
    design = genes.design
    fits, permutable = _fit_for_permutation(genes, test)
    permutation = design_guards(design).permutation
    if permutation == "each_gene":
        fits.records["permutation_p"] = uneven_groups.each_gene_p(permutable, design)
    elif permutation == "pooled":
        prior, null = over_universe(
            design,
            f"{test} permutations",
            lambda batch: _fit_for_permutation(batch, test),
            lambda batches: _prior_and_pooled_null(batches, design),
            ignores_arguments=True,
        )
        _add_pooled_p(fits, prior, null)
    return fits


def unmoderated_tests(values: Floats, design: Design) -> dict[str, Floats]:
    """The `moderation.TEST_FIELDS` of a few rows by the design's samples, such as gene sets'
    scores. Each row is tested with its own variance."""
    guards = design_guards(design)
    residuals = np.empty_like(values)
    fits = fit(values, design.model.matrix, residuals, guards)
    if guards.permutation:
        permutable = uneven_groups.permutable_values(
            residuals, fits.records, fits.coefficients, design
        )
        if guards.permutation == "each_gene":
            fits.records["permutation_p"] = uneven_groups.each_gene_p(permutable, design)
        else:
            _add_pooled_p(fits, *_prior_and_pooled_null([(fits, permutable)], design))
    # Only the sandwich ratios keep their prior.
    prior = prior_of_batches([fits.usable]) | moderation.NO_PRIOR
    no_count_model = dict.fromkeys(("count_estimate", "wald_se"), np.full(len(values), np.nan))
    return moderation.moderated_tests(fields(fits.records) | no_count_model, prior)


def prior_of_batches(batches: list[Records]) -> dict[str, float]:
    """The empirical Bayes prior of any number of batches of usable fits."""
    return moderation.fit_prior(np.concatenate([blank(0, linear.FIT), *batches]))


def design_prior(design: Design) -> dict[str, float]:
    """The empirical Bayes prior that a scan of the design would fit, for a test of one gene."""
    needs_ratios = design_guards(design).sandwich_df < moderation.ENOUGH_SANDWICH_DF
    if facts := _facts_from_import(design):
        prior = {name: value for name, value in facts["prior"].items() if value is not None}
        if "ratio" in prior or not needs_ratios:
            return prior
    test = chosen_test(design)
    return over_universe(
        design,
        f"{test} prior",
        lambda genes: _fit_for_permutation(genes, test)[0].usable,
        prior_of_batches,
        ignores_arguments=True,
    )


def _fit_for_permutation(genes: Genes, test: str) -> tuple[Fits, Floats]:
    """The genes' fits and, if the design needs a permutation test, their `permutable_values`."""
    design = genes.design
    guards = design_guards(design)
    sample_index = design.sample_index
    matrix = design.model.matrix

    limma_pseudocounts = np.full(len(sample_index), genes.pseudocount)
    if test == "limma":
        pseudocounts = limma_pseudocounts
        weights = UNWEIGHTED
    else:
        pseudocounts = voom.half_a_read(design.request.assay.factors[sample_index])
        weights = _voom_weights(design)
    fit_model = functools.partial(
        fit_log2, genes.scaled, sample_index, pseudocounts, matrix, weights, guards=guards
    )
    if not guards.permutation:
        return fit_model(), NO_RESIDUALS

    residuals = np.empty((len(genes), len(sample_index)))
    if guards.permutation == "each_gene" and test != "limma":
        # voom's weights follow the groups' means, so the values are permuted without them.
        fits = fit_model()
        permuted_fits = fit_log2(
            genes.scaled, sample_index, limma_pseudocounts, matrix, residuals=residuals
        )
    else:
        fits = permuted_fits = fit_model(residuals=residuals)
    return fits, uneven_groups.permutable_values(
        residuals, permuted_fits.records, permuted_fits.coefficients, design
    )


def _prior_and_pooled_null(
    batches: list[tuple[Fits, Floats]], design: Design
) -> tuple[dict[str, float], PooledNull]:
    """The prior and the permutation null of all genes, from batches of `_fit_for_permutation`."""
    records = np.concatenate([blank(0, linear.FIT), *(fits.usable for fits, _ in batches)])
    usable = (values[fits.status == OK].astype(np.float32) for fits, values in batches)
    no_genes = np.empty((0, len(design.sample_index)), np.float32)
    values = np.nan_to_num(np.vstack([no_genes, *usable]))
    prior = moderation.fit_prior(records)
    return prior, uneven_groups.pooled_null(values, records["df"], prior, design)


def _add_pooled_p(fits: Fits, prior: dict[str, float], null: PooledNull) -> None:
    records = fits.records
    with np.errstate(divide="ignore", invalid="ignore"):
        mean_square = records["explained"] / records["tested_df"]
    f = mean_square / moderation.moderated_variance(records, prior)
    records["permutation_p"] = null.p_values(f)


def _voom_weights(design: Design) -> VoomWeights:
    if weights := _weights_from_import(design):
        return weights
    factors = design.request.assay.factors
    sample_index = design.sample_index
    return over_universe(
        design,
        "voom weights",
        lambda genes: fit_counts(genes.scaled, factors, sample_index, design.model.matrix).usable,
        lambda batches: voom.tabulate_weights(voom.fit_trend(batches), factors[sample_index]),
        ignores_arguments=True,
    )


@functools.lru_cache(maxsize=4)
def _weights_from_import(design: Design) -> VoomWeights | None:
    facts = _facts_from_import(design)
    if not facts:
        return None
    return voom.tabulate_weights(facts["trend"], design.request.assay.factors[design.sample_index])


def _facts_from_import(design: Design) -> dict[str, Any] | None:
    """The assay's facts, if the prior and any trend that they hold are of this design and test."""
    facts = design.request.assay.facts
    is_same_test = (chosen_test(design) != "limma") == bool(facts.get("trend"))
    if is_same_test and design.universe == "expressed" and is_all_tumors_against_normals(design):
        return facts
    return None
