"""UDFs for the survival of one variable's groups: their curves, and a journal's numbers."""

import numpy as np

from comi_sql.catalog import DOUBLE, INTEGER, TEXT
from comi_sql.design.cohort_errors import InsufficientDataError
from comi_sql.design.follow_up import (
    endpoint_of,
    followed_sample_index,
    in_logrank_order,
    outcomes,
    survival_design,
)
from comi_sql.design.level_order import natural_order
from comi_sql.design.request import CohortRequest
from comi_sql.design.survival_model import CoxModelSpec, build_cox_design
from comi_sql.design.variables import (
    Variable,
    find_variable,
    is_category,
    merge_spellings,
    unused_split,
)
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Floats, Ints, Labels, Lists, blank, fields, lists_of_matrix
from comi_sql.numerics.tails import chi2_p

from ..bimodality import modes_of
from ..core.declare import Columns, struct
from ..cox import model
from ..cox.guarded import GUARDED_TERM, guarded_terms
from . import (
    MAX_GROUPS,
    search_shrinkage,
    split_ratios,
    splits_of,
    stratified_logrank,
    two_sides,
)
from .curves import curve, median

_MEDIANS = {"median_months": "survival", "median_lower": "lower", "median_upper": "upper"}
_RATIOS = ("hazard_ratio", "hr_lower", "hr_upper")
_SUMMARY = struct(
    **dict.fromkeys(("variable", "assay", "use_log", "stratum"), TEXT),
    n=INTEGER,
    events=INTEGER,
    **dict.fromkeys((*_MEDIANS, *_RATIOS), DOUBLE),
    reference=TEXT,
    p_value=DOUBLE,
    test=TEXT,
    n_dropped=INTEGER,
    endpoint=TEXT,
    events_dropped=INTEGER,
    adjusted_for=TEXT,
    p_model=DOUBLE,
)


def kaplan_meier(request: CohortRequest) -> Columns:
    """The steps of each of a variable's groups."""
    (months, events), (variable, scales) = request.cached(outcomes), _groups(request)
    curves = {
        (scale, name): curve(months[own], events[own])
        for scale, groups in scales.items()
        for name, own in groups.items()
    }
    steps = np.concatenate(list(curves.values()))
    owners = [key for key, own in curves.items() for _ in range(len(own))]
    return fields(steps) | {
        "gene": [variable.name] * len(steps),
        "use_log": [scale for scale, _ in owners],
        "stratum": [stratum for _, stratum in owners],
        "months": steps["time"],
        "endpoint": [endpoint_of(request)] * len(steps),
    }


def survival_summary(request: CohortRequest) -> Columns:
    (months, events), (variable, scales), rows = request.cached(outcomes), _groups(request), []
    for scale, groups in scales.items():
        shared, ratios = _compared(request, variable, groups)
        shared |= {"variable": variable.name, "assay": variable.assay and variable.assay.name}
        shared |= {"use_log": scale, "endpoint": endpoint_of(request)}
        for (name, own), ratio in zip(groups.items(), ratios, strict=True):
            steps = curve(months[own], events[own])
            row = {"stratum": name, "n": len(own), "events": events[own].sum()}
            row |= {column: median(steps, of) for column, of in _MEDIANS.items()}
            rows.append(shared | row | {column: ratio[column] for column in _RATIOS})
    return {name: [row[name] for row in rows] for name in _SUMMARY.names}


def _compared(
    request: CohortRequest, variable: Variable, groups: dict[str, Ints]
) -> tuple[Columns, Floats]:
    """The test across the groups, and each one's estimate against the reference."""
    codes, names = np.full(len(request.is_chosen), np.nan), list(groups)
    for code, places in enumerate(groups.values()):
        codes[places] = code
    places, ratios = np.flatnonzero(codes >= 0), blank(len(names), GUARDED_TERM)
    first = [(Variable(variable.name, Labels(codes, names)), variable.name)]
    asked = request.with_arguments(split=None)
    events = [min(request.cached(outcomes).events[own].sum(), 5) for own in groups.values()]
    base = names[int(np.argmax(events)) if len(names) > 2 else 0]  # The first that has five.
    own: CoxModelSpec = build_cox_design(asked, places, first, {variable.name: base}).model
    is_adjusted = bool(request["adjust_for"] or request["stratify_by"])
    shared: Columns = {"reference": None, "p_value": np.nan, "p_model": np.nan, "test": "logrank"}
    if own.n_tested_terms and own.follow_up[:, 1].any():
        found, shared["reference"] = (
            model.fit(own.follow_up, own.matrix.values),
            own.matrix.terms[0].reference,
        )
        owners = [term.variable for term in own.matrix.terms]
        estimates = guarded_terms(own.follow_up, own.matrix.values, found, owners)
        for term, estimate in zip(own.matrix.terms[: own.n_tested_terms], estimates, strict=False):
            ratios[names.index(str(term.level))] = estimate
        if not is_adjusted:
            test = _logrank(request, variable, Labels(codes, names), places)
            shared |= {name: test[name][0] for name in ("p_value", "p_model")}
            if len(names) == 2 and request["split"] != "best":  # As the scan has them.
                ordered, follow_up = in_logrank_order(request, places)
                for name, x in split_ratios(two_sides(codes[ordered] == 1, follow_up), "").items():
                    ratios[name][1] = x[0]
        elif df := int(found.is_identified[: own.n_tested_terms].sum()):
            without = model.fit(
                own.follow_up, own.matrix.values[:, own.n_tested_terms :]
            ).likelihood
            shared["p_value"] = shared["p_model"] = chi2_p(2 * (found.likelihood - without), df)
    if request["split"] == "best":  # Neither an interval nor a Cox test allows for the search.
        ratios["hazard_ratio"] **= search_shrinkage(_best(request, variable))[0]
        ratios["hr_lower"] = ratios["hr_upper"] = np.nan
        if is_adjusted:
            shared["p_value"] = np.nan
    followed_events = request.cached(outcomes).events[followed_sample_index(request)]
    return shared | {
        "test": "cox" if is_adjusted else "logrank",
        "n_dropped": len(followed_events) - len(own.follow_up),
        "events_dropped": followed_events.sum() - own.follow_up[:, 1].sum(),
        "adjusted_for": own.adjusted_for_text,
    }, ratios


def _logrank(request: CohortRequest, variable: Variable, groups: Labels, places: Ints) -> Columns:
    """That of the variable's scan."""
    if request["split"] == "best":
        return _best(request, variable)
    places, (months, events, strata) = in_logrank_order(request, places)
    times, deaths = (lists_of_matrix(column[np.newaxis]) for column in (months, events))
    labels = Lists(Labels(groups.codes[places], groups.names), times.offsets)
    return stratified_logrank(times, deaths, labels, strata)


def _best(request: CohortRequest, variable: Variable) -> Columns:
    own = request.cached(survival_design)
    return splits_of(variable.values[np.newaxis, own.sample_index], own.model, "best")


def _groups(request: CohortRequest) -> tuple[Variable, dict[str | None, dict[str, Ints]]]:
    """The followed tumors of each group, from the lowest up; with modes, on each scale."""
    places = followed_sample_index(request)
    variable = find_variable(request, request["gene_name"], gene_first=True)
    is_split = request["split"] not in (None, "median")
    is_worded = is_category(variable, request["gene_name"], is_split) and not variable.is_mutation
    scales: dict[str | None, dict[str, Ints]] = {}
    for scale, (codes, names) in _strata(request, variable, places).items():
        present = np.unique(codes[places][codes[places] >= 0]).astype(int).tolist()
        if len(present) > MAX_GROUPS:
            raise ComiError(
                f"{variable.name!r} has {len(present)} levels, and the limit is {MAX_GROUPS}."
            )
        if is_worded and variable.labels:
            present.sort(key=lambda code: natural_order(names[code]))
        if present:
            scales[scale] = {names[code]: places[codes[places] == code] for code in present}
    if not scales:
        raise InsufficientDataError(
            f"There is no curve for {variable.name!r}: "
            + (
                "it is not a confirmed bimodal gene with follow-up. See its status in bimodality."
                if request["split"] == "mode"
                else "fewer than 2 tumors have both a value and follow-up."
            )
        )
    return variable, scales


def _strata(request: CohortRequest, variable: Variable, places: Ints) -> dict[str | None, Labels]:
    """The groups of each of the cohort's samples; with modes, on each scale."""
    split = request["split"]
    if split == "mode":
        return dict(modes_of(request, variable).items())
    if np.count_nonzero(variable.is_known[places]) < 2:
        return {}
    if is_category(variable, request["gene_name"], is_split=split not in (None, "median")):
        if split not in (None, "median"):
            raise unused_split(request)
        is_cut = variable.is_mutation or not variable.labels
        return {None: variable.cut(split, places) if is_cut else merge_spellings(variable.labels)}  # type: ignore[arg-type]
    is_by_rule = variable.assay and isinstance(split, str | None)
    sides = variable.cut(
        _best(request, variable)["cutoff"][0] if split == "best" else split, places
    )
    if not is_by_rule and not {0, 1} <= set(sides.codes[places].tolist()):
        raise request.lacks(
            f"tumors on only one side of the cut in {variable.name!r}. Give split another number"
            + (f", or ask for 'factor({variable.name})'." if variable.labels else ".")
        )
    return {None: sides}
