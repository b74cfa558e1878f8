"""UDFs for log-rank tests and Kaplan-Meier curves."""

from typing import Any

import numpy as np
import pyarrow as pa

from comi_sql.design import rules
from comi_sql.design.choice import Choice
from comi_sql.design.follow_up import Outcomes, followed, followed_places, outcomes
from comi_sql.design.lacking import LackingError
from comi_sql.design.parameters import SPLITS
from comi_sql.design.variables import (
    GENOTYPES,
    Variable,
    find_variable,
    is_category,
    spelled_alike,
    unused_split,
)
from comi_sql.errors import ComiError

from ..bimodality import modes_of
from ..core import checks
from ..core.arrays import (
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
from ..core.declare import BOOLEAN, DOUBLE, DOUBLES, INTEGER, TEXT, Columns, struct, table_udf, udf
from ..core.scan import Genes, scan_udf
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
_STEP = {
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
    for row in np.unique(pairs[is_small] // stride):
        if not np.isnan(p_chi2[row]):
            own = slice(*offsets[row : row + 2])
            # In an order of their own, so that the draws do not depend on how the rows came.
            order = own.start + np.lexsort((group[own], event[own], time[own]))
            tests["p_value"][row] = kernel.shuffled_p(
                time[order], event[order], group[order], int(counts[row]), chi2[row], int(seed[row])
            )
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


@udf(pa.list_(struct(time=DOUBLE, **_STEP)), times=DOUBLES, events=DOUBLES)
def km_steps(times: Lists, events: Lists) -> Lists:
    """The Kaplan-Meier curve: a step for time 0 and for each later time."""
    checks.same_lengths(times=times, events=events)
    patients, _, offsets = _in_time_order(times, events, False)
    return lists_of(
        curve(times.values[own], events.values[own]) for own in np.split(patients, offsets[1:-1])
    )


@scan_udf(struct(**TEST, cutoff=DOUBLE, cutoff_low=DOUBLE, n_high=INTEGER, worse=TEXT))
def scan_split(genes: Genes) -> Columns:
    """The log-rank test of a gene's split."""
    split = rules.one_of(*SPLITS[:3]).check("split", genes.design.choice["split"])
    sides = ("low", "high")
    if genes.design.choice.assay.is_mutation:
        if split != "median":
            raise unused_split(genes.design.choice)
        split, sides = _AT_ZERO, GENOTYPES
    found = _splits(genes.linear(), genes.design.settings, split)
    worse = np.where(found["chi2"] > 0, found["excess_high"] > 0, np.nan)
    return found | {"worse": Labels(worse, sides)}


def _splits(values: Floats, follow_up: Outcomes, split: str) -> Columns:
    rows = len(values)
    tests, cuts = blank(rows, kernel.TEST), blank(rows, splits.SPLIT)
    starts, kinds = np.zeros(rows, np.int64), constant(rows, (_AT_ZERO, *SPLITS).index(split) * 1.0)
    splits.split_rows(*lists_of_matrix(values), *follow_up, starts, kinds, tests, cuts)
    return fields(tests) | fields(cuts) | {"status": Labels(tests["status"], kernel.STATUSES)}


@table_udf(struct(gene=TEXT, use_log=TEXT, stratum=TEXT, months=DOUBLE, **_STEP))
def kaplan_meier(choice: Choice) -> Columns:
    """The steps of each of a variable's groups."""
    months, events = choice.made(outcomes)
    variable = find_variable(choice, choice["gene_name"], gene_first=True)
    places, curves = followed_places(choice), {}
    for scale, (codes, names) in _strata(choice, variable, places).items():
        present = sorted(set(codes[places][~np.isnan(codes[places])].tolist()))
        if len(present) > MAX_GROUPS:
            raise ComiError(
                f"{variable.name!r} has {len(present)} levels, and the limit is {MAX_GROUPS}."
            )
        for code in present:
            own = places[codes[places] == code]
            curves[scale, names[int(code)]] = curve(months[own], events[own])
    if not curves:
        raise LackingError(
            f"There is no curve for {variable.name!r}: "
            + (
                "it is not a confirmed bimodal gene with follow-up. See its status in bimodality."
                if choice["split"] == "mode"
                else "fewer than 2 tumors have both a value and follow-up."
            )
        )
    steps = np.concatenate(list(curves.values()))
    owners = [key for key, own in curves.items() for _ in range(len(own))]
    return fields(steps) | {
        "gene": [variable.name] * len(steps),
        "use_log": [scale for scale, _ in owners],
        "stratum": [stratum for _, stratum in owners],
        "months": steps["time"],
    }


def _strata(choice: Choice, variable: Variable, places: Ints) -> dict[str | None, Labels]:
    """The groups of each of the cohort's samples; with modes, on each scale."""
    split = choice["split"]
    if split == "mode":
        return dict(modes_of(choice, variable).items())
    if np.count_nonzero(variable.is_known[places]) < 2:
        return {}
    if is_category(variable, choice["gene_name"]):
        if split not in (None, "median"):
            raise unused_split(choice)
        return {None: spelled_alike(variable.labels or variable.cut(split, places))}
    is_by_rule = variable.assay and isinstance(split, str | None)
    if split == "best":
        own = choice.made(followed)
        split = _splits(variable.values[np.newaxis, own.places], own.settings, split)["cutoff"][0]
    sides = variable.cut(split, places)
    if not is_by_rule and not {0, 1} <= set(sides.codes[places].tolist()):
        raise choice.lacks(
            f"tumors on only one side of the cut in {variable.name!r}. Give split another number"
            + (f", or ask for 'factor({variable.name})'." if variable.labels else ".")
        )
    return {None: sides}


def _in_time_order(times: Lists, events: Lists, unusable: Any) -> tuple[Ints, Ints, Ints]:
    """The complete patients, sorted by row and time; the row of each; and the rows' offsets."""
    checks.follow_up(times.values, events.values)
    lengths = np.diff(times.offsets)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    patients = np.flatnonzero(~(np.isnan(times.values + events.values) | unusable))
    patients = patients[np.lexsort((times.values[patients], rows[patients]))]
    rows = rows[patients]
    return patients, rows, offsets_of(np.bincount(rows, minlength=len(lengths)))
