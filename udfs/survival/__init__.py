"""UDFs for log-rank tests and Kaplan-Meier curves."""

from typing import Any

import numpy as np
import pyarrow as pa

from comi_sql.errors import ComiError

from ..core import checks
from ..core.arrays import Floats, Ints, Labels, Lists, blank, fields, leading, offsets_of
from ..core.declare import BOOLEAN, DOUBLE, DOUBLES, INTEGER, TEXT, struct, udf
from ..core.design import scan
from ..core.scan import scan_udf

MAX_GROUPS = 200

_TEST = {
    "n": INTEGER,
    "events": INTEGER,
    "chi2": DOUBLE,
    "df": INTEGER,
    "p_value": DOUBLE,
    "few_events": BOOLEAN,
    "status": TEXT,
}
_GROUP = struct(name=TEXT, n=INTEGER, events=INTEGER, expected=DOUBLE, median=DOUBLE)
_STEP = struct(
    time=DOUBLE,
    at_risk=INTEGER,
    events=INTEGER,
    censored=INTEGER,
    survival=DOUBLE,
    std_error=DOUBLE,
    lower=DOUBLE,
    upper=DOUBLE,
)


_PATIENTS = {"times": DOUBLES, "events": DOUBLES, "groups": pa.list_(TEXT)}


@udf(struct(**_TEST, groups=pa.list_(_GROUP)), **_PATIENTS)
def logrank(times: Lists, events: Lists, groups: Lists) -> dict[str, Any]:
    """The log-rank test between any number of groups, with a summary of each."""
    never = np.zeros(len(times.offsets) - 1)
    return _logrank(times, events, groups, never, never)


@udf(
    struct(**_TEST, groups=pa.list_(_GROUP), p_chi2=DOUBLE), **_PATIENTS, least=DOUBLE, seed=DOUBLE
)
def valid_logrank(
    times: Lists, events: Lists, groups: Lists, least: Floats, seed: Floats
) -> dict[str, Any]:
    """`logrank`, with p from shuffles where a group expects fewer than `least` events."""
    return _logrank(times, events, groups, least, seed)


def _logrank(
    times: Lists, events: Lists, groups: Lists, least: Floats, seed: Floats
) -> dict[str, Any]:
    from . import kernel as survival

    checks.same_lengths(times=times, events=events, groups=groups)
    codes, names = groups.values
    patients, rows, offsets = _in_time_order(times, events, np.isnan(codes))

    # Each row numbers the groups that it has from 0, in the order of their names.
    stride = max(len(names), 1)
    pairs, pair = np.unique(rows * stride + codes[patients].astype(np.int64), return_inverse=True)
    counts = np.bincount(pairs // stride, minlength=len(offsets) - 1)
    if counts.max(initial=0) > MAX_GROUPS:
        raise ComiError(
            f"A log-rank test takes at most {MAX_GROUPS} groups, but {counts.max()} were found. "
            "Split a continuous value first, as in value > 5."
        )
    group_offsets = offsets_of(counts)

    tests, summaries = blank(len(counts), survival.TEST), blank(len(pairs), survival.GROUP)
    time, event, group = times.values[patients], events.values[patients], pair - group_offsets[rows]
    survival.logrank_rows(time, offsets, event, group, group_offsets, tests, summaries)
    chi2, p_chi2 = tests["chi2"], tests["p_value"].copy()
    is_small = summaries["expected"] < np.repeat(least, counts)
    for row in np.unique(pairs[is_small] // stride):
        if not np.isnan(p_chi2[row]):
            own = slice(*offsets[row : row + 2])
            # In an order of their own, so that the draws do not depend on how the rows came.
            order = own.start + np.lexsort((group[own], event[own], time[own]))
            tests["p_value"][row] = survival.shuffled_p(
                time[order], event[order], group[order], int(counts[row]), chi2[row], int(seed[row])
            )
    named = fields(summaries) | {"name": Labels((pairs % stride).astype(np.float64), names)}
    return fields(tests) | {
        "status": Labels(tests["status"], survival.STATUSES),
        "groups": Lists(named, group_offsets),
        "p_chi2": p_chi2,
    }


@udf(pa.list_(_STEP), times=DOUBLES, events=DOUBLES)
def km_steps(times: Lists, events: Lists) -> Lists:
    """The Kaplan-Meier curve: a step for time 0 and for each later time."""
    from . import kernel as survival

    checks.same_lengths(times=times, events=events)
    patients, _, offsets = _in_time_order(times, events, False)
    room = offsets + np.arange(len(offsets))
    steps = np.empty(room[-1], survival.STEP)
    counts = survival.curve_rows(times.values[patients], offsets, events.values[patients], steps)
    return leading(steps, room, counts)


@scan_udf(
    struct(**_TEST, cutoff=DOUBLE, cutoff_low=DOUBLE, n_high=INTEGER, excess_high=DOUBLE),
    split=DOUBLE,
)
def scan_split(stored: Lists, design: Labels, split: Floats) -> dict[str, Any]:
    """The log-rank test of a stored gene's split, for a design in order of time."""
    from . import kernel as survival
    from . import splits

    batch = scan(stored, design)
    tests, cuts = blank(len(split), survival.TEST), blank(len(split), splits.SPLIT)
    follow_up = batch.column("months"), batch.column("event")
    splits.split_rows(*batch.genes, *follow_up, batch.starts, split, tests, cuts)
    return fields(tests) | fields(cuts) | {"status": Labels(tests["status"], survival.STATUSES)}


@udf(DOUBLE, chi2=DOUBLE)
def chi2_p_value(chi2: Floats) -> Any:
    """The upper tail of chi-square on one degree of freedom."""
    from scipy.special import chdtrc

    return chdtrc(1, chi2)


def _in_time_order(times: Lists, events: Lists, unusable: Any) -> tuple[Ints, Ints, Ints]:
    """The complete patients, sorted by row and time; the row of each; and the rows' offsets."""
    checks.follow_up(times.values, events.values)
    lengths = np.diff(times.offsets)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    patients = np.flatnonzero(~(np.isnan(times.values + events.values) | unusable))
    patients = patients[np.lexsort((times.values[patients], rows[patients]))]
    rows = rows[patients]
    return patients, rows, offsets_of(np.bincount(rows, minlength=len(lengths)))
