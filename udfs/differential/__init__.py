"""UDFs for differential expression: linear and count models, and CoMI's rivals."""

import numpy as np
import pyarrow as pa

from comi_sql.catalog import DOUBLE, INTEGER, TEXT
from comi_sql.design import rules
from comi_sql.design.designs import Design
from comi_sql.design.parameters import parameter
from comi_sql.numerics.arrays import Floats, Labels, Lists, Stored, fields, rows_of

from ..core.declare import Columns, struct, udf
from ..core.scan import Genes, scan_one_gene, scan_udf
from ..fdr import q_values
from . import fitting, moderation, negative_binomial, rivals, sam
from .fitting import Fits

COPA_PERCENTILE = parameter(
    "copa_percentile", 90, rules.between(0, 100), "The percentile of the targets that COPA takes."
)

_FIT = dict.fromkeys(moderation.FIT, DOUBLE)
DIFFERENCE = {**_FIT, "n_control": INTEGER, "n_target": INTEGER, "status": TEXT}
_TEST = struct(**dict.fromkeys((*moderation.TEST, "q_value"), DOUBLE))
_EXTREMES = {"highest": TEXT, "lowest": TEXT, "log2_range": DOUBLE}
_PAIRS = pa.list_(struct(x=DOUBLE, y=DOUBLE))


@scan_udf(struct(**DIFFERENCE, mean=DOUBLE))
def scan_difference(genes: Genes) -> Columns:
    """A gene's difference between the design's two groups, by its test."""
    test, columns = fitting.test_of(genes.design), {}
    fits = fitting.fit_genes(genes, test)
    if test == "negative_binomial":
        counted = negative_binomial.fit_genes(genes, fits.records["mean"])
        fits.status[(fits.status == fitting.OK) & ~(counted["se"] > 0)] = fitting.NOT_CONVERGED
        fits.records["estimate"] = _if_ok(fits, fits.records["estimate"])
        columns["count_estimate"] = _if_ok(fits, counted["log2_fc"])
        columns["wald_se"] = _if_ok(fits, counted["se"])
    return difference_of(genes, fits) | columns


def difference_of(genes: Genes, fits: Fits) -> Columns:
    n_control, n_target = group_sizes(genes, fits).T
    return _columns(fits) | {"n_control": n_control, "n_target": n_target}


def _columns(fits: Fits) -> Columns:
    return fields(fits.records) | {
        **dict.fromkeys(("count_estimate", "wald_se"), np.full(len(fits.status), np.nan)),
        "variance": _if_ok(fits, fits.records["variance"]),
        "p_shuffled": _if_ok(fits, fits.records["p_shuffled"]),
        "status": Labels(fits.status, fitting.STATUSES),
    }


def tested_gene(own: Design, stored: Stored) -> Columns:
    """One gene's fit and test, as the scan of its design has them."""
    scan = scan_difference if len(own.model.levels) == 2 else scan_groups
    fit = scan_one_gene(scan, own, stored)
    return fit | moderation.moderated(fit, fitting.design_prior(own))


@udf(pa.list_(_TEST), fits=pa.list_(struct(**_FIT)))
def moderate(fits: Lists) -> Lists:
    """The tests of all of a cohort's genes, in their order."""
    parts = []
    for own in rows_of(fits):
        columns = moderation.moderated(own, moderation.prior_of(own[~np.isnan(own["variance"])]))
        parts.append(columns | {"q_value": q_values(columns["p_value"])})
    columns = {name: np.concatenate([own[name] for own in parts]) for name in _TEST.names}
    return Lists(columns, fits.offsets)


def group_sizes(genes: Genes, fits: Fits) -> Floats:
    """Genes by groups: the samples that have a value. Half a pair does not count."""
    own, has_gaps = genes.design, fits.records["n"] < len(genes.design.sample_index)
    members = own.targets[:, np.newaxis] == np.arange(len(own.model.levels))
    sizes = np.tile(members.sum(axis=0, dtype=float), (len(genes), 1))
    if has_gaps.any():
        is_known = ~np.isnan(genes.scaled[has_gaps][:, own.sample_index])
        if own.request["paired"]:
            by_patient = is_known.reshape(len(is_known), -1, members.shape[1])
            by_patient = by_patient & (by_patient.sum(axis=2, keepdims=True) > 1)
            is_known = by_patient.reshape(is_known.shape)
        sizes[has_gaps] = is_known.astype(float) @ members
    return sizes


def _if_ok(fits: Fits, column: Floats) -> Floats:
    return np.where(fits.status == fitting.OK, column, np.nan)


@scan_udf(struct(**_FIT, **_EXTREMES, n=INTEGER, mean=DOUBLE, status=TEXT))
def scan_groups(genes: Genes) -> Columns:
    """How a gene differs among any number of groups."""
    own = genes.design
    fits = fitting.fit_genes(genes, fitting.test_of(own))
    means = np.column_stack([np.zeros(len(genes)), fits.coefficients])
    is_absent = group_sizes(genes, fits) == 0
    high, low = np.where(is_absent, -np.inf, means), np.where(is_absent, np.inf, means)
    return _columns(fits) | {
        "highest": Labels(_if_ok(fits, high.argmax(axis=1) * 1.0), own.model.levels),
        "lowest": Labels(_if_ok(fits, low.argmin(axis=1) * 1.0), own.model.levels),
        "log2_range": _if_ok(fits, high.max(axis=1) - low.min(axis=1)),
    }


@scan_udf(struct(difference=DOUBLE, error=DOUBLE, welch_t=DOUBLE, copa=DOUBLE))
def scan_rivals(genes: Genes) -> Columns:
    """Of a gene's log2 values, whatever the test: the parts of SAM's d, Welch's t and COPA."""
    own, logs = genes.design, genes.log2()
    difference, error, welch_error = _standard_errors(logs, own)
    scores = {"welch_t": difference / welch_error, "copa": copa_of(logs, own)}
    return {"difference": difference, "error": error} | scores


def _standard_errors(logs: Floats, design: Design) -> Floats:
    """Rows of the differences, their standard errors, and Welch's. Pairs have none of the last."""
    if not design.request["paired"]:
        return rivals.two_sample_rows(logs, design.targets)
    fits = fitting.fit(logs, design.model.matrix)
    variance = _if_ok(fits, fits.records["variance"]) * fits.records["spread"]
    return np.array([fits.records["estimate"], np.sqrt(variance), np.full(len(logs), np.nan)])


def sam_parts(logs: Floats, own: Design) -> Floats:
    """A row of differences, and one of their standard errors."""
    return _standard_errors(logs, own)[:2]


def welch_of(logs: Floats, own: Design) -> Floats:
    difference, _, error = _standard_errors(logs, own)
    return np.asarray(difference / error)


def copa_of(logs: Floats, own: Design) -> Floats:
    return rivals.copa_rows(logs, own.targets, own.request["copa_percentile"])


@udf(DOUBLE, genes=_PAIRS)
def sam_s0(genes: Lists) -> Floats:
    """From each gene's difference and its standard error."""
    return np.array([sam.fudge_factor(own["x"], own["y"]) for own in rows_of(genes)])
