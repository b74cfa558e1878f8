"""UDFs for Cox regression."""

from typing import Any

import numpy as np
import pyarrow as pa

from comi_sql.catalog import DOUBLE, DOUBLES, INTEGER, TEXT
from comi_sql.design.follow_up import endpoint_of
from comi_sql.design.survival_model import CoxModelSpec, in_hazard_ratio_units
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import (
    Floats,
    Ints,
    Labels,
    Lists,
    blank,
    constant,
    fields,
    leading,
    lists_of_matrix,
    offsets_of,
)
from comi_sql.numerics.tails import RARE_LEVEL, conservative_hazard_ratios

from ..core import checks
from ..core.declare import Columns, struct, udf
from ..core.scan import Genes
from ..core.scan import scan_udf as scan_udf
from . import kernel, model

FIT = {"n": INTEGER, "events": INTEGER, **dict.fromkeys(model.ESTIMATES, DOUBLE), "status": TEXT}
_PATIENTS = {"times": DOUBLES, "events": DOUBLES, "x": DOUBLES}


def scan_cox(genes: Genes) -> Columns:
    """The Cox model of a gene's log values."""
    own: CoxModelSpec = genes.design.model
    request, values = genes.design.request, genes.linear()
    if not request.assay.is_amount:
        values = in_hazard_ratio_units(request, request.assay, genes.scaled.astype(float))[
            :, genes.design.sample_index
        ]
    fits, per = (
        fits_of(values, own, genes.pseudocount),
        Labels(genes.each(0.0), [request.assay.hazard_ratio_unit]),
    )
    endpoint = Labels(genes.each(0.0), [endpoint_of(request)])
    return fits | {
        "n_dropped": own.n_followed - fits["n"],
        "events_dropped": own.n_followed_events - fits["events"],
        "per": per,
        "endpoint": endpoint,
    }


def fits_of(values: Floats, own: CoxModelSpec, pseudocount: float = np.nan) -> Columns:
    """The model of each row; with a pseudocount, of its log2."""
    rows = len(values)
    starts, widths = np.zeros(rows, np.int64), np.full(rows, len(own.matrix.terms))
    patients, covariates = own.follow_up, own.matrix.values.ravel()
    return _fits(
        lists_of_matrix(values),
        patients,
        starts,
        covariates,
        starts,
        widths,
        constant(rows, pseudocount),
    )


@udf(
    struct(**FIT, n_dropped=INTEGER, p_model=DOUBLE),
    **_PATIENTS,
    covariate_lists=pa.list_(DOUBLES),
    strata=pa.list_(TEXT),
)
def cox(
    times: Lists, events: Lists, x: Lists, covariate_lists: Lists, strata: Lists
) -> dict[str, Any]:
    """The Cox model of a list of values, with a list of covariates and a stratum for each."""
    covariates, lengths = covariate_lists.values, np.diff(times.offsets)
    checks.follow_up(times.values, events.values)
    checks.finite("A value", np.r_[x.values, covariates.values])
    rows, counts = np.repeat(np.arange(len(lengths)), lengths), np.diff(covariates.offsets)
    widths = np.zeros(len(lengths), np.int64)
    np.maximum.at(widths, rows, counts)
    if ((counts != widths[rows]) & (counts > 0)).any():
        raise ComiError("Every patient's list of covariates must have the same length.")
    owner = np.repeat(np.arange(len(rows)), counts)

    patients = np.column_stack([times.values, events.values, strata.values.codes])
    is_whole = ~np.isnan(patients.sum(axis=1) + x.values) & (counts == widths[rows])
    is_whole[owner[np.isnan(covariates.values)]] = False
    order = np.lexsort((x.values, events.values, -times.values, strata.values.codes, rows))
    order = order[is_whole[order]]
    sizes = np.bincount(rows[order], minlength=len(lengths))
    matrix = leading(covariates.values, covariates.offsets[order], counts[order]).values

    values, offsets = x.values[order], offsets_of(sizes)
    values.flags.writeable = False
    fits = _fits(
        Lists(values, offsets),
        patients[order],
        offsets,
        matrix,
        offsets_of(sizes * widths),
        widths,
        constant(len(sizes), np.nan),
    )
    return fits | {"n_dropped": (lengths - sizes).astype(np.float64)}


def _fits(
    genes: Lists,
    patients: Floats,
    starts: Ints,
    covariates: Floats,
    covariate_starts: Ints,
    widths: Ints,
    pseudocount: Floats,
) -> dict[str, Any]:
    out = blank(len(widths), kernel.FIT)
    kernel.fit_rows(
        *genes, patients, starts, covariates, covariate_starts, widths, pseudocount, out
    )
    is_rare = out["rarer_level"] < RARE_LEVEL
    guarded = conservative_hazard_ratios(
        out["beta"], out["se"], out["p_wald"], out["p_ratio"], is_rare
    )
    return fields(out) | guarded | {"status": Labels(out["status"], kernel.STATUSES)}
