"""Cox regression, for a block of genes and for the groups of a user's table.

Both use `kernel`. `model` fits one model of any terms, and `unbounded` has a rule for all.
"""

import numpy as np
import pyarrow as pa

from comi_sql.catalog import DOUBLE, DOUBLES, INTEGER, TEXT
from comi_sql.design.follow_up import endpoint_of
from comi_sql.design.survival_model import CoxModelSpec, in_hazard_ratio_units
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Floats, Labels, Lists, Records, blank, fields, offsets_of
from comi_sql.numerics.tails import RARE_LEVEL, conservative_hazard_ratios

from ..core import checks
from ..core.declare import Columns, struct, udf
from ..core.scan import Genes
from . import kernel
from .risk_sets import risk_set_order
from .unbounded import is_bounded

FIT_FIELDS = {
    "n": INTEGER,
    "events": INTEGER,
    "beta": DOUBLE,
    "se": DOUBLE,
    "hazard_ratio": DOUBLE,
    "hr_lower": DOUBLE,
    "hr_upper": DOUBLE,
    "p_value": DOUBLE,
    "status": TEXT,
}


def scan_cox(genes: Genes) -> Columns:
    """The Cox model of each gene: of its log2 values, if they are amounts."""
    spec: CoxModelSpec = genes.design.model
    request = genes.design.request
    if request.assay.is_amount:
        values = genes.log2()
    else:
        in_all_samples = in_hazard_ratio_units(request, request.assay, genes.scaled.astype(float))
        values = in_all_samples[:, genes.design.sample_index]
    fits = fit_genes(values, spec.follow_up, spec.matrix.values)
    first_name = np.zeros(len(genes))
    return fits | {
        "n_dropped": spec.n_followed - fits["n"],
        "events_dropped": spec.n_followed_events - fits["events"],
        "per": Labels(first_name, [request.assay.hazard_ratio_unit]),
        "endpoint": Labels(first_name, [endpoint_of(request)]),
    }


def fit_genes(values: Floats, follow_up: Floats, covariates: Floats) -> Columns:
    """Fit a Cox model for each gene, and return the columns of `FIT_FIELDS`, `p_model` and `sd`.

    `values` is genes by patients, with NaN where missing. `follow_up` is patients by (time, event,
    stratum), and `covariates` is patients by terms. The patients may come in any order.
    """
    order = risk_set_order(follow_up)
    if (np.diff(order) < 0).any():  # A design's patients are sorted, which saves this copy.
        values = values[:, order]
    fits = blank(len(values), kernel.FIT)
    kernel.fit_genes(
        np.ascontiguousarray(values),
        np.ascontiguousarray(follow_up[order]),
        np.ascontiguousarray(covariates[order]),
        fits,
    )
    return _fit_columns(fits)


@udf(
    struct(**FIT_FIELDS, n_dropped=INTEGER, p_model=DOUBLE),
    times=DOUBLES,
    events=DOUBLES,
    x=DOUBLES,
    covariate_lists=pa.list_(DOUBLES),
    strata=pa.list_(TEXT),
)
def cox(times: Lists, events: Lists, x: Lists, covariate_lists: Lists, strata: Lists) -> Columns:
    """The Cox model of x in each group of `cox_fit`. Each list has an item for each patient."""
    checks.follow_up(times.values, events.values)
    checks.finite("A value", np.r_[x.values, covariate_lists.values.values])
    group_sizes = np.diff(times.offsets)
    n_groups = len(group_sizes)
    group = np.repeat(np.arange(n_groups), group_sizes)
    follow_up = np.column_stack([times.values, events.values, strata.values.codes])
    covariates = _covariate_matrix(covariate_lists)

    # By group, and then as `risk_set_order`. x breaks ties, so the rows' order does not matter.
    order = np.lexsort((x.values, events.values, -times.values, strata.values.codes, group))
    is_complete = ~np.isnan(follow_up.sum(axis=1) + x.values) & ~np.isnan(covariates).any(axis=1)
    order = order[is_complete[order]]
    n_complete = np.bincount(group[order], minlength=n_groups)

    fits = blank(n_groups, kernel.FIT)
    offsets = offsets_of(n_complete)
    kernel.fit_groups(x.values[order], follow_up[order], covariates[order], offsets, fits)
    return _fit_columns(fits) | {"n_dropped": (group_sizes - n_complete).astype(np.float64)}


def _covariate_matrix(covariate_lists: Lists) -> Floats:
    """All groups' patients by covariates, with NaN for a patient whose list is NULL or empty.

    A group that has fewer covariates than another gets columns of zeros, which a fit passes over.
    """
    by_patient: Lists = covariate_lists.values
    lengths = np.diff(by_patient.offsets)
    group_sizes = np.diff(covariate_lists.offsets)
    group = np.repeat(np.arange(len(group_sizes)), group_sizes)
    longest_in_group = np.zeros(len(group_sizes), np.int64)
    np.maximum.at(longest_in_group, group, lengths)
    is_short = lengths != longest_in_group[group]
    if lengths[is_short].any():
        raise ComiError("Every patient's list of covariates must have the same length.")

    matrix = np.zeros((len(lengths), lengths.max(initial=0)))
    matrix[np.arange(matrix.shape[1]) < lengths[:, np.newaxis]] = by_patient.values
    matrix[is_short] = np.nan
    return matrix


def _fit_columns(fits: Records) -> Columns:
    """From the kernel's records to hazard ratios, with conservative p values and intervals."""
    is_unbounded = (fits["status"] == kernel.OK) & ~is_bounded(fits["se"] * fits["sd"])
    fits["status"][is_unbounded] = kernel.UNBOUNDED
    for name in ("beta", "se", "wald_p_value", "lrt_p_value"):
        fits[name][is_unbounded] = np.nan
    is_rare = fits["n_rarer_level"] < RARE_LEVEL
    ratios = conservative_hazard_ratios(
        fits["beta"], fits["se"], fits["wald_p_value"], fits["lrt_p_value"], is_rare
    )
    return fields(fits) | ratios | {"status": Labels(fits["status"], kernel.STATUSES)}
