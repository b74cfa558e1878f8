"""UDFs for Cox regression."""

import warnings
from typing import Any

import numpy as np
import pyarrow as pa

from comi_sql.errors import ComiError

from ..core import checks
from ..core.arrays import (
    Floats,
    Ints,
    Labels,
    Lists,
    blank,
    constant,
    fields,
    leading,
    lists_of,
    offsets_of,
    record,
    rows_of,
)
from ..core.declare import DOUBLE, DOUBLES, INTEGER, TEXT, struct, udf
from ..core.design import recall_rows, scan
from ..core.scan import scan_udf

_ESTIMATES = dict.fromkeys(
    ("beta", "se", "hazard_ratio", "hr_lower", "hr_upper", "p_value"), DOUBLE
)
_FIT = {"n": INTEGER, "events": INTEGER, **_ESTIMATES, "status": TEXT}
_PATIENTS = {"times": DOUBLES, "events": DOUBLES, "x": DOUBLES}
_TERM = record(*_ESTIMATES, "ph_p_value", "concordance")

# Too slight to move an estimate, but it lets lifelines finish when a level has no events. Such a
# term is then known by its standard error, in SDs of the term.
_RIDGE = 1e-9
_UNBOUNDED_SE = 20


@scan_udf(
    struct(**_FIT),
    covariates=TEXT,
    pseudocount=DOUBLE,
)
def scan_cox(
    stored: Lists, design: Labels, covariates: Labels, pseudocount: Floats
) -> dict[str, Any]:
    """The Cox model of a stored gene's log values, for a design in the kernel's order."""
    batch = scan(stored, design)
    patients = np.column_stack([batch.samples[name] for name in ("months", "event", "grp")])
    matrix, matrix_starts, sizes = recall_rows(covariates)
    widths = sizes // np.maximum(np.diff(batch.genes.offsets), 1)
    return _fits(
        batch.genes,
        patients,
        batch.starts,
        matrix,
        matrix_starts,
        widths,
        pseudocount,
    )


@udf(
    struct(**_FIT, n_dropped=INTEGER),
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
    from . import kernel as cox

    out = blank(len(widths), cox.FIT)
    cox.fit_rows(*genes, patients, starts, covariates, covariate_starts, widths, pseudocount, out)
    return fields(out) | {"status": Labels(out["status"], cox.STATUSES)}


@udf(
    pa.list_(struct(**dict.fromkeys(_TERM.names or (), DOUBLE))),
    **_PATIENTS,
    covariates=DOUBLES,
    strata=DOUBLES,
)
def cox_terms(times: Lists, events: Lists, x: Lists, covariates: Lists, strata: Lists) -> Lists:
    """Every term of one model, x first, with its test of proportional hazards, by lifelines."""
    rows = zip(*map(rows_of, (times, events, x, covariates, strata)), strict=True)
    return lists_of(_terms(*row) for row in rows)


def _terms(time: Floats, event: Floats, x: Floats, covariates: Floats, stratum: Floats) -> Any:
    import pandas as pd
    from lifelines import CoxPHFitter
    from lifelines.statistics import proportional_hazard_test

    terms = pd.DataFrame(np.column_stack([x, covariates.reshape(len(x), -1)])).rename(columns=str)
    varying = terms.columns[terms.nunique() > 1]
    table = terms[varying].assign(time=time, event=event)
    strata = ["stratum"] if len(set(stratum)) > 1 else None
    table = table.assign(stratum=stratum) if strata else table
    try:
        with warnings.catch_warnings(action="ignore"):
            model = CoxPHFitter(penalizer=_RIDGE).fit(
                table,
                "time",
                "event",
                strata=strata,
                fit_options={"precision": 1e-9, "r_precision": 1e-13},
            )
            check = proportional_hazard_test(model, table, time_transform="km").summary
    except ValueError as error:
        raise ComiError(
            "The model does not converge: a covariate repeats others or separates the events. "
            "Adjust for fewer columns, or use cox_scan."
        ) from error
    summary, out = model.summary.reindex(terms.columns), blank(terms.shape[1], _TERM)
    names = ("coef", "se(coef)", "exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p")
    for ours, theirs in zip(_ESTIMATES, names, strict=True):
        out[ours] = summary[theirs]
    out["ph_p_value"] = check["p"].reindex(terms.columns)
    is_unbounded = out["se"] * terms.std().to_numpy() > _UNBOUNDED_SE
    for name in (*_ESTIMATES, "ph_p_value"):
        out[name][is_unbounded] = np.nan
    out["concordance"] = model.concordance_index_
    return out
