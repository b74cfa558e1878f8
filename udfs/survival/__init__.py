"""UDFs for log-rank tests and Kaplan-Meier curves, of lists and of stored genes."""

from typing import Any

import numpy as np
import pyarrow as pa

from comi_sql.design import rules
from comi_sql.design.follow_up import Outcomes, endpoint_of
from comi_sql.design.parameters import SPLITS
from comi_sql.design.variables import (
    GENOTYPES,
    unused_split,
)
from comi_sql.errors import ComiError

from ..core import checks
from ..core.arrays import (
    Flags,
    Floats,
    Ints,
    Labels,
    Lists,
    blank,
    constant,
    fields,
    lists_of,
    lists_of_matrix,
    offsets_of,
)
from ..core.declare import BOOLEAN, DOUBLE, DOUBLES, INTEGER, TEXT, Columns, struct, udf
from ..core.scan import Genes, scan_udf
from ..core.tails import ratios
from ..core.threads import mapped
from . import kernel, splits
from .curves import curve, median

MAX_GROUPS = 200
_AT_ZERO = "zero"

TEST = {
    "n": INTEGER,
    "events": INTEGER,
    "chi2": DOUBLE,
    "df": INTEGER,
    "p_value": DOUBLE,
    "few_events": BOOLEAN,
    "status": TEXT,
}
GROUP = struct(name=TEXT, n=INTEGER, events=INTEGER, expected=DOUBLE, median=DOUBLE)
STEP = {
    **dict.fromkeys(("at_risk", "events", "censored"), INTEGER),
    **dict.fromkeys(("survival", "std_error", "lower", "upper"), DOUBLE),
}
_PATIENTS = {"times": DOUBLES, "events": DOUBLES, "groups": pa.list_(TEXT)}


@udf(struct(**TEST, groups=pa.list_(GROUP)), **_PATIENTS)
def logrank(times: Lists, events: Lists, groups: Lists) -> dict[str, Any]:
    """The log-rank test between any number of groups, with a summary of each."""
    never = np.zeros(len(times.offsets) - 1)
    return _logrank(times, events, groups, never, never)


@udf(struct(**TEST, groups=pa.list_(GROUP), p_chi2=DOUBLE), **_PATIENTS, least=DOUBLE, seed=DOUBLE)
def valid_logrank(
    times: Lists, events: Lists, groups: Lists, least: Floats, seed: Floats
) -> dict[str, Any]:
    """`logrank`, with p from shuffles where a group expects fewer than `least` events."""
    return _logrank(times, events, groups, least, seed)


def _logrank(
    times: Lists, events: Lists, groups: Lists, least: Floats, seed: Floats
) -> dict[str, Any]:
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

    tests, summaries = blank(len(counts), kernel.TEST), blank(len(pairs), kernel.GROUP)
    time, event, group = times.values[patients], events.values[patients], pair - group_offsets[rows]
    kernel.logrank_rows(time, offsets, event, group, group_offsets, tests, summaries)
    chi2, p_chi2 = tests["chi2"], tests["p_value"].copy()
    is_small = summaries["expected"] < np.repeat(least, counts)

    def shuffled_p(row: int) -> float:
        own = slice(*offsets[row : row + 2])
        # In an order of their own, so that the draws do not depend on how the rows came.
        order = own.start + np.lexsort((group[own], event[own], time[own]))
        return kernel.shuffled_p(
            time[order], event[order], group[order], int(counts[row]), chi2[row], int(seed[row])
        )

    small = [row for row in np.unique(pairs[is_small] // stride) if not np.isnan(p_chi2[row])]
    tests["p_value"][small] = mapped(shuffled_p, small)
    members = np.split(
        np.argsort(pair, kind="stable"), offsets_of(summaries["n"].astype(int))[1:-1]
    )
    summaries["median"] = [median(curve(time[own], event[own])) for own in members[: len(pairs)]]
    named = fields(summaries) | {"name": Labels((pairs % stride).astype(np.float64), names)}
    return fields(tests) | {
        "status": Labels(tests["status"], kernel.STATUSES),
        "groups": Lists(named, group_offsets),
        "p_chi2": p_chi2,
    }


@udf(pa.list_(struct(time=DOUBLE, **STEP)), times=DOUBLES, events=DOUBLES)
def km_steps(times: Lists, events: Lists) -> Lists:
    """The Kaplan-Meier curve: a step for time 0 and for each later time."""
    checks.same_lengths(times=times, events=events)
    patients, _, offsets = _in_time_order(times, events, False)
    return lists_of(
        curve(times.values[own], events.values[own]) for own in np.split(patients, offsets[1:-1])
    )


@scan_udf(
    struct(
        **TEST,
        **dict.fromkeys(("cutoff", "cutoff_low", "hazard_ratio", "hr_lower", "hr_upper"), DOUBLE),
        n_high=INTEGER,
        worse=TEXT,
        endpoint=TEXT,
    )
)
def scan_split(genes: Genes) -> Columns:
    """The log-rank test of a gene's split."""
    split = rules.one_of(*SPLITS[:3]).check("split", genes.design.choice["split"])
    sides = ("low", "high")
    if genes.design.choice.assay.is_mutation:
        if split != "median":
            raise unused_split(genes.design.choice)
        split, sides = _AT_ZERO, GENOTYPES
    found = splits_of(genes.linear(), genes.design.settings, split)
    worse = np.where(found["chi2"] > 0, found["excess_high"] > 0, np.nan)
    endpoint = Labels(genes.each(0.0), [endpoint_of(genes.design.choice)])
    return (
        found
        | ratios(found["beta"], found["se"])
        | {"worse": Labels(worse, sides), "endpoint": endpoint}
    )


def two_sides(is_high: Flags, follow_up: Outcomes) -> Columns:
    """One row of the scan, for patients in any order."""
    order = np.argsort(follow_up.months)
    own = Outcomes(*(column[order] for column in follow_up))
    return splits_of(is_high[np.newaxis, order].astype(float), own, _AT_ZERO)


def splits_of(values: Floats, follow_up: Outcomes, split: str) -> Columns:
    rows = len(values)
    tests, cuts = blank(rows, kernel.TEST), blank(rows, splits.SPLIT)
    starts, kinds = np.zeros(rows, np.int64), constant(rows, (_AT_ZERO, *SPLITS).index(split) * 1.0)
    splits.split_rows(*lists_of_matrix(values), *follow_up, starts, kinds, tests, cuts)
    return fields(tests) | fields(cuts) | {"status": Labels(tests["status"], kernel.STATUSES)}


def _in_time_order(times: Lists, events: Lists, unusable: Any) -> tuple[Ints, Ints, Ints]:
    """The complete patients, sorted by row and time; the row of each; and the rows' offsets."""
    checks.follow_up(times.values, events.values)
    lengths = np.diff(times.offsets)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    patients = np.flatnonzero(~(np.isnan(times.values + events.values) | unusable))
    patients = patients[np.lexsort((times.values[patients], rows[patients]))]
    rows = rows[patients]
    return patients, rows, offsets_of(np.bincount(rows, minlength=len(lengths)))
