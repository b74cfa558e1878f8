"""Log-rank tests and Kaplan-Meier curves of a user's lists. Each row has its own patients."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from comi_sql.catalog import BOOLEAN, DOUBLE, DOUBLES, INTEGER, TEXT, TEXTS
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import (
    Floats,
    Ints,
    Labels,
    Lists,
    Records,
    blank,
    fields,
    lists_of,
    offsets_of,
)
from comi_sql.numerics.threads import mapped

from ..core import checks
from ..core.declare import Columns, struct, udf
from . import kernel
from .curves import kaplan_meier_steps, median_survival
from .logrank import logrank_columns

MAX_GROUPS = 200
# `shuffled_logrank` shuffles where a group expects fewer events than this.
_SHUFFLED_UNDER = 20

_TEST_FIELDS = {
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


class _Patients(NamedTuple):
    """The complete cases of all rows, sorted by row, then by stratum, then by rising time.

    A row's patients run from its offset to the next one's. Each row numbers its groups from 0, in
    the order of their names, and those run likewise by `group_offsets` in `group_names`.
    """

    time: Floats
    event: Floats
    stratum: Floats
    group: Ints
    offsets: Ints
    group_offsets: Ints
    group_names: Labels


@udf(
    struct(**_TEST_FIELDS, groups=pa.list_(_GROUP), p_model=DOUBLE),
    times=DOUBLES,
    events=DOUBLES,
    groups=TEXTS,
)
def logrank(times: Lists, events: Lists, groups: Lists) -> Columns:
    """The log-rank test between any number of groups, with a summary of each."""
    patients = _grouped_patients(times, events, groups, np.zeros(len(times.values)))
    tests, summaries = _test_rows(patients)

    first_group_of_row = np.repeat(patients.group_offsets[:-1], np.diff(patients.offsets))
    by_group = np.argsort(first_group_of_row + patients.group, kind="stable")
    bounds = offsets_of(summaries["n"].astype(int))
    for index in range(len(summaries)):
        members = by_group[bounds[index] : bounds[index + 1]]
        steps = kaplan_meier_steps(patients.time[members], patients.event[members])
        summaries["median"][index] = median_survival(steps)
    named_summaries = fields(summaries) | {"name": patients.group_names}
    return logrank_columns(tests) | {"groups": Lists(named_summaries, patients.group_offsets)}


@udf(
    struct(**_TEST_FIELDS, p_model=DOUBLE, p_shuffled=DOUBLE),
    times=DOUBLES,
    events=DOUBLES,
    groups=TEXTS,
    strata=DOUBLES,
    seed=DOUBLE,
)
def shuffled_logrank(
    times: Lists, events: Lists, groups: Lists, strata: Lists, seed: Floats
) -> Columns:
    """The stratified log-rank test, with a permutation p too where a group expects few events."""
    patients = _grouped_patients(times, events, groups, strata.values)
    tests, summaries = _test_rows(patients)
    n_groups = np.diff(patients.group_offsets)

    def permutation_p_value(row: int) -> float:
        span = slice(patients.offsets[row], patients.offsets[row + 1])
        time = patients.time[span]
        event = patients.event[span]
        stratum = patients.stratum[span]
        group = patients.group[span]
        # Ties are sorted too, so that the draws do not depend on how the patients came.
        order = np.lexsort((group, event, time, stratum))
        columns = time[order], event[order], stratum[order], group[order]
        chi2 = tests["chi2"][row]
        return kernel.permutation_p_value(*columns, int(n_groups[row]), chi2, int(seed[row]))

    row_of_group = np.repeat(np.arange(len(tests)), n_groups)
    rows = np.unique(row_of_group[summaries["expected"] < _SHUFFLED_UNDER])
    rows = rows[~np.isnan(tests["chi2"][rows])]
    p_shuffled = np.full(len(tests), np.nan)
    p_shuffled[rows] = mapped(permutation_p_value, rows.tolist())
    return logrank_columns(tests) | {"p_shuffled": p_shuffled}


@udf(pa.list_(_STEP), times=DOUBLES, events=DOUBLES)
def km_steps(times: Lists, events: Lists) -> Lists:
    """Each row's Kaplan-Meier curve: a step for time 0 and for each later time."""
    checks.same_lengths(times=times, events=events)
    checks.follow_up(times.values, events.values)
    complete = np.flatnonzero(~np.isnan(times.values + events.values))
    by_row = np.split(complete, np.searchsorted(complete, times.offsets[1:-1]))
    return lists_of(kaplan_meier_steps(times.values[row], events.values[row]) for row in by_row)


def _grouped_patients(times: Lists, events: Lists, groups: Lists, strata: Floats) -> _Patients:
    """Check the lists, and sort them for the kernel. `strata` has a code for each patient."""
    checks.same_lengths(times=times, events=events, groups=groups)
    checks.follow_up(times.values, events.values)
    codes, names = groups.values
    n_rows = len(times.offsets) - 1
    row = np.repeat(np.arange(n_rows), np.diff(times.offsets))
    order = np.flatnonzero(~np.isnan(times.values + events.values + codes))
    order = order[np.lexsort((times.values[order], strata[order], row[order]))]
    row = row[order]

    # A key stands for one group of one row.
    stride = max(len(names), 1)
    keys, key_index = np.unique(row * stride + codes[order].astype(np.int64), return_inverse=True)
    n_groups = np.bincount(keys // stride, minlength=n_rows)
    if n_groups.max(initial=0) > MAX_GROUPS:
        raise ComiError(
            f"A log-rank test takes at most {MAX_GROUPS} groups, but {n_groups.max()} were found. "
            "Split a continuous value first, as in value > 5."
        )
    group_offsets = offsets_of(n_groups)
    return _Patients(
        time=times.values[order],
        event=events.values[order],
        stratum=strata[order],
        group=key_index - group_offsets[row],
        offsets=offsets_of(np.bincount(row, minlength=n_rows)),
        group_offsets=group_offsets,
        group_names=Labels((keys % stride).astype(np.float64), names),
    )


def _test_rows(patients: _Patients) -> tuple[Records, Records]:
    """A `TEST` for each row, and a `GROUP` for each group of each row."""
    tests = blank(len(patients.offsets) - 1, kernel.TEST)
    summaries = blank(patients.group_offsets[-1], kernel.GROUP)
    kernel.logrank_lists(
        patients.time,
        patients.event,
        patients.stratum,
        patients.group,
        patients.offsets,
        patients.group_offsets,
        tests,
        summaries,
    )
    return tests, summaries
