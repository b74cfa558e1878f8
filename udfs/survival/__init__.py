"""UDFs for log-rank tests and Kaplan-Meier curves, of lists and of stored genes."""

from typing import Any

import numpy as np
import pyarrow as pa

from comi_sql.catalog import BOOLEAN, DOUBLE, DOUBLES, INTEGER, TEXT
from comi_sql.design import rules
from comi_sql.design.follow_up import FollowUp, endpoint_of
from comi_sql.design.parameters import SPLITS
from comi_sql.design.variables import (
    GENOTYPES,
    unused_split,
)
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import (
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
from comi_sql.numerics.tails import (
    RARE_LEVEL,
    conservative_hazard_ratios,
    ratios,
    two_sided_p,
    z_of_p,
)
from comi_sql.numerics.threads import mapped

from ..core import checks
from ..core.declare import Columns, struct, udf
from ..core.scan import Genes
from ..core.scan import scan_udf as scan_udf
from . import kernel, splits
from .curves import curve, median

MAX_GROUPS = 200
_AT_ZERO = "zero"
# The events that a group expects, under which `shuffled_logrank` shuffles.
_SHUFFLED_UNDER = 20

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


@udf(struct(**TEST, groups=pa.list_(GROUP), p_model=DOUBLE), **_PATIENTS)
def logrank(times: Lists, events: Lists, groups: Lists) -> dict[str, Any]:
    """The log-rank test between any number of groups, with a summary of each."""
    return stratified_logrank(times, events, groups, np.zeros(len(times.values)))


@udf(struct(**TEST, p_model=DOUBLE, p_shuffled=DOUBLE), **_PATIENTS, strata=DOUBLES, seed=DOUBLE)
def shuffled_logrank(
    times: Lists, events: Lists, groups: Lists, strata: Lists, seed: Floats
) -> dict[str, Any]:
    """`stratified_logrank`, with a p from shuffles too where a group expects few events."""
    return stratified_logrank(times, events, groups, strata.values, seed)


def stratified_logrank(
    times: Lists, events: Lists, groups: Lists, strata: Floats, seed: Floats | None = None
) -> dict[str, Any]:
    """A test for each row of the lists. `strata` has a code for each of their patients."""
    checks.same_lengths(times=times, events=events, groups=groups)
    codes, names = groups.values
    patients, rows, offsets = _in_time_order(times, events, np.isnan(codes), strata)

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
    stratum = strata[patients]
    kernel.logrank_rows(time, offsets, event, stratum, group, group_offsets, tests, summaries)
    p_shuffled = np.full(len(tests), np.nan)

    def shuffled_p(row: int) -> float:
        assert seed is not None
        part = slice(*offsets[row : row + 2])
        # In an order of their own, so that the draws do not depend on how the rows came.
        order = part.start + np.lexsort((group[part], event[part], time[part], stratum[part]))
        ordered = time[order], event[order], stratum[order], group[order]
        return kernel.shuffled_p(*ordered, int(counts[row]), tests["chi2"][row], int(seed[row]))

    if seed is not None:
        small = np.unique(pairs[summaries["expected"] < _SHUFFLED_UNDER] // stride)
        small = small[~np.isnan(tests["chi2"][small])]
        p_shuffled[small] = mapped(shuffled_p, small.tolist())
    members = np.split(
        np.argsort(pair, kind="stable"), offsets_of(summaries["n"].astype(int))[1:-1]
    )
    summaries["median"] = [median(curve(time[own], event[own])) for own in members[: len(pairs)]]
    named = fields(summaries) | {"name": Labels((pairs % stride).astype(np.float64), names)}
    return fields(tests) | {
        "status": Labels(tests["status"], kernel.STATUSES),
        "groups": Lists(named, group_offsets),
        "p_shuffled": p_shuffled,
    }


@udf(pa.list_(struct(time=DOUBLE, **STEP)), times=DOUBLES, events=DOUBLES)
def km_steps(times: Lists, events: Lists) -> Lists:
    """The Kaplan-Meier curve: a step for time 0 and for each later time."""
    checks.same_lengths(times=times, events=events)
    patients, _, offsets = _in_time_order(times, events, False, np.zeros(len(times.values)))
    return lists_of(
        curve(times.values[own], events.values[own]) for own in np.split(patients, offsets[1:-1])
    )


def scan_split(genes: Genes) -> Columns:
    """The log-rank test of a gene's split."""
    split = rules.one_of(*SPLITS[:3]).check("split", genes.design.request["split"])
    sides = ("low", "high")
    if genes.design.request.assay.is_mutation:
        if split != "median":
            raise unused_split(genes.design.request)
        split, sides = _AT_ZERO, GENOTYPES
    found = splits_of(genes.linear(), genes.design.model, split)
    worse = np.where(found["chi2"] > 0, found["excess_high"] > 0, np.nan)
    endpoint = Labels(genes.each(0.0), [endpoint_of(genes.design.request)])
    return (
        found | split_ratios(found, split) | {"worse": Labels(worse, sides), "endpoint": endpoint}
    )


def split_ratios(found: Columns, split: str) -> Columns:
    """The hazard ratios of `splits_of`, with intervals that agree with the log-rank p."""
    if split == "best":
        return ratios(found["beta"] * search_shrinkage(found), found["se"])
    is_rare = np.minimum(found["n_high"], found["n"] - found["n_high"]) < RARE_LEVEL
    p_wald = two_sided_p(found["beta"] / found["se"])
    guarded = conservative_hazard_ratios(
        found["beta"], found["se"], p_wald, found["p_value"], is_rare
    )
    return {name: guarded[name] for name in ("hazard_ratio", "hr_lower", "hr_upper")}


def search_shrinkage(found: Columns) -> Floats:
    """The best cut's log hazard ratio overstates. It is multiplied by the share of its z that is
    left once the search is allowed for."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.fmin(z_of_p(found["p_value"]) / np.sqrt(found["chi2"]), 1))


def two_sides(is_high: Flags, follow_up: FollowUp) -> Columns:
    """One row of the scan, for patients in any order."""
    order = np.lexsort((follow_up.months, follow_up.strata))
    ordered = FollowUp(*(column[order] for column in follow_up))
    return splits_of(is_high[np.newaxis, order].astype(float), ordered, _AT_ZERO)


def splits_of(values: Floats, follow_up: FollowUp, split: str) -> Columns:
    rows = len(values)
    tests, cuts = blank(rows, kernel.TEST), blank(rows, splits.SPLIT)
    starts, kinds = np.zeros(rows, np.int64), constant(rows, (_AT_ZERO, *SPLITS).index(split) * 1.0)
    splits.split_rows(*lists_of_matrix(values), *follow_up, starts, kinds, tests, cuts)
    return fields(tests) | fields(cuts) | {"status": Labels(tests["status"], kernel.STATUSES)}


def _in_time_order(
    times: Lists, events: Lists, unusable: Any, strata: Floats
) -> tuple[Ints, Ints, Ints]:
    """The complete patients, sorted by row, stratum and time; the row of each; and the rows'
    offsets."""
    checks.follow_up(times.values, events.values)
    lengths = np.diff(times.offsets)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    patients = np.flatnonzero(~(np.isnan(times.values + events.values) | unusable))
    patients = patients[np.lexsort((times.values[patients], strata[patients], rows[patients]))]
    rows = rows[patients]
    return patients, rows, offsets_of(np.bincount(rows, minlength=len(lengths)))
