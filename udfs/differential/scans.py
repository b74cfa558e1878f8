"""The UDFs that fit and test each gene, between two groups or among many."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from comi_sql.catalog import DOUBLE, INTEGER, TEXT
from comi_sql.design.designs import Design, design
from comi_sql.design.linear_designs import two_group_design
from comi_sql.design.parameters import PAIRED
from comi_sql.design.request import CohortRequest
from comi_sql.errors import listed
from comi_sql.numerics.arrays import Floats, Labels, Lists, Stored, fields, rows_of

from ..core.declare import Columns, struct, udf
from ..core.scan import Genes, scan_one_gene, scan_udf
from ..fdr import q_values
from ..permutation import PERMUTATIONS
from . import moderation, negative_binomial
from .design_fits import chosen_test, design_prior, fit_genes
from .fitting import NOT_CONVERGED, OK, STATUSES, Fits
from .welch_copa import copa, differences_and_errors

_FIT = dict.fromkeys(moderation.FIT_FIELDS, DOUBLE)
_TEST = struct(**dict.fromkeys((*moderation.TEST_FIELDS, "q_value"), DOUBLE))
TWO_GROUP_FIT = {**_FIT, "n_control": INTEGER, "n_target": INTEGER, "status": TEXT}


@design
def differential_design(request: CohortRequest) -> Design:
    """Two groups, with a variant that tells SQL which statistics to compute beside the model's.

    Welch's t, SAM and COPA take no covariates, so 'adjusted' has none of them. 'plain' has all
    three, and 'permuted' has SAM's permutations too.
    """
    groups = request.cached(two_group_design)
    adjusted_for = groups.model.adjusted_for
    if adjusted_for and request[PERMUTATIONS]:
        raise request.lacks(
            f"{listed(adjusted_for)} to adjust for, which SAM cannot do. Leave out "
            "permutations, or give adjust_for := []."
        )
    if adjusted_for:
        return replace(groups, variant="adjusted")
    return replace(groups, variant="permuted" if request[PERMUTATIONS] else "plain")


@scan_udf(struct(**TWO_GROUP_FIT, mean=DOUBLE))
def scan_two_groups(genes: Genes) -> Columns:
    """Fit each gene's difference between the design's two groups, by the chosen test's model."""
    test = chosen_test(genes.design)
    fits = fit_genes(genes, test)
    if test != "negative_binomial":
        return two_group_columns(genes, fits)
    count_fits = negative_binomial.fit_genes(genes, fits.records["mean"])
    fits.status[(fits.status == OK) & ~(count_fits["se"] > 0)] = NOT_CONVERGED
    fits.records["estimate"] = fits.where_ok(fits.records["estimate"])
    return two_group_columns(genes, fits) | {
        "count_estimate": fits.where_ok(count_fits["log2_fc"]),
        "wald_se": fits.where_ok(count_fits["se"]),
    }


@scan_udf(
    struct(
        **_FIT, highest=TEXT, lowest=TEXT, log2_range=DOUBLE, n=INTEGER, mean=DOUBLE, status=TEXT
    )
)
def scan_many_groups(genes: Genes) -> Columns:
    """Fit each gene's differences among any number of groups, and name its extreme groups."""
    levels = genes.design.model.levels
    fits = fit_genes(genes, chosen_test(genes.design))
    effects = np.column_stack([np.zeros(len(genes)), fits.coefficients])
    is_absent = _group_sizes(genes, fits) == 0
    for_highest = np.where(is_absent, -np.inf, effects)
    for_lowest = np.where(is_absent, np.inf, effects)
    return _fit_columns(fits) | {
        "highest": Labels(fits.where_ok(for_highest.argmax(axis=1).astype(float)), levels),
        "lowest": Labels(fits.where_ok(for_lowest.argmin(axis=1).astype(float)), levels),
        "log2_range": fits.where_ok(for_highest.max(axis=1) - for_lowest.min(axis=1)),
    }


@scan_udf(struct(difference=DOUBLE, error=DOUBLE, welch_t=DOUBLE, copa=DOUBLE))
def scan_welch_sam_copa(genes: Genes) -> Columns:
    """Each gene's Welch's t and COPA, and the difference and standard error that make SAM's d.

    They are of the log2 values, whatever the test.
    """
    logs = genes.log2()
    difference, error, welch_error = differences_and_errors(logs, genes.design)
    return {
        "difference": difference,
        "error": error,
        "welch_t": difference / welch_error,
        "copa": copa(logs, genes.design),
    }


@udf(pa.list_(_TEST), fits=pa.list_(struct(**_FIT)))
def moderate(fits: Lists) -> Lists:
    """Turn each cohort's list of fits into a list of moderated tests, in the same order."""
    cohorts = []
    for cohort_fits in rows_of(fits):
        prior = moderation.fit_prior(cohort_fits[~np.isnan(cohort_fits["variance"])])
        tests = moderation.moderated_tests(cohort_fits, prior)
        cohorts.append(tests | {"q_value": q_values(tests["p_value"])})
    columns = {name: np.concatenate([tests[name] for tests in cohorts]) for name in _TEST.names}
    return Lists(columns, fits.offsets)


def tested_gene(design: Design, stored: Stored) -> Columns:
    """One gene's fit and moderated test, as a scan of the design would give them."""
    scan = scan_two_groups if len(design.model.levels) == 2 else scan_many_groups
    fit = scan_one_gene(scan, design, stored)
    return fit | moderation.moderated_tests(fit, design_prior(design))


def two_group_columns(genes: Genes, fits: Fits) -> Columns:
    """The columns of `TWO_GROUP_FIT`, for a linear model's fits."""
    n_control, n_target = _group_sizes(genes, fits).T
    return _fit_columns(fits) | {"n_control": n_control, "n_target": n_target}


def _fit_columns(fits: Fits) -> Columns:
    missing = np.full(len(fits.status), np.nan)
    return fields(fits.records) | {
        "count_estimate": missing,
        "wald_se": missing,
        "variance": fits.where_ok(fits.records["variance"]),
        "permutation_p": fits.where_ok(fits.records["permutation_p"]),
        "status": Labels(fits.status, STATUSES),
    }


def _group_sizes(genes: Genes, fits: Fits) -> Floats:
    """Genes by groups: how many samples have a value. Half a pair does not count."""
    design = genes.design
    n_groups = len(design.model.levels)
    is_member = design.targets[:, np.newaxis] == np.arange(n_groups)
    sizes = np.tile(is_member.sum(axis=0, dtype=float), (len(genes), 1))
    has_gaps = fits.records["n"] < len(design.sample_index)
    if has_gaps.any():
        is_known = ~np.isnan(genes.scaled[has_gaps][:, design.sample_index])
        if design.request[PAIRED]:
            by_patient = is_known.reshape(len(is_known), -1, n_groups)
            by_patient = by_patient & (by_patient.sum(axis=2, keepdims=True) > 1)
            is_known = by_patient.reshape(is_known.shape)
        sizes[has_gaps] = is_known.astype(float) @ is_member
    return sizes
