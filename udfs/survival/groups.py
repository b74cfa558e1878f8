"""The survival of one variable's groups: their curves, and the numbers that a journal asks for."""

import numpy as np

from comi_sql.design import parameters
from comi_sql.design.follow_up import endpoint_of, followed_sample_index, in_logrank_order, outcomes
from comi_sql.design.request import CohortRequest
from comi_sql.design.survival_model import CoxModelSpec, build_cox_design
from comi_sql.design.variables import Variable, find_variable
from comi_sql.numerics.arrays import Labels, Records, blank, fields

from ..core.declare import Columns
from ..cox import model
from ..cox.conservative import ESTIMATE, conservative_estimates, likelihood_ratio_p_value
from .curves import kaplan_meier_steps, median_survival
from .grouping import Groups, best_cut_test, groups_by_scale
from .logrank import (
    HAZARD_RATIO_COLUMNS,
    best_cut_shrinkage,
    logrank_of_groups,
    logrank_of_two_groups,
    split_hazard_ratios,
)

_ENOUGH_EVENTS_FOR_REFERENCE = 5


def kaplan_meier(request: CohortRequest) -> Columns:
    """A row for each step of the Kaplan-Meier curve of each of a variable's groups."""
    months, events = request.cached(outcomes)
    variable = find_variable(request, request[parameters.GENE_NAME], gene_first=True)
    curves = []
    scale_of_step: list[str | None] = []
    group_of_step: list[str] = []
    for scale, groups in groups_by_scale(request, variable).items():
        for name, members in groups.items():
            curve = kaplan_meier_steps(months[members], events[members])
            curves.append(curve)
            scale_of_step += [scale] * len(curve)
            group_of_step += [name] * len(curve)
    steps = np.concatenate(curves)
    return fields(steps) | {
        "gene": [variable.name] * len(steps),
        "use_log": scale_of_step,
        "stratum": group_of_step,
        "months": steps["time"],
        "endpoint": [endpoint_of(request)] * len(steps),
    }


def survival_summary(request: CohortRequest) -> Columns:
    """A row for each of a variable's groups, with its median survival and its hazard ratio."""
    months, events = request.cached(outcomes)
    variable = find_variable(request, request[parameters.GENE_NAME], gene_first=True)
    rows = []
    for scale, groups in groups_by_scale(request, variable).items():
        comparison, estimates = _compare_groups(request, variable, groups)
        for (name, members), estimate in zip(groups.items(), estimates, strict=True):
            steps = kaplan_meier_steps(months[members], events[members])
            row = {
                "variable": variable.name,
                "assay": variable.assay.name if variable.assay else None,
                "use_log": scale,
                "endpoint": endpoint_of(request),
                "stratum": name,
                "n": len(members),
                "events": events[members].sum(),
                "median_months": median_survival(steps),
                "median_lower": median_survival(steps, "lower"),
                "median_upper": median_survival(steps, "upper"),
                **{column: estimate[column] for column in HAZARD_RATIO_COLUMNS},
            }
            rows.append(row | comparison)
    return {column: [row[column] for row in rows] for column in rows[0]}


def _compare_groups(
    request: CohortRequest, variable: Variable, groups: Groups
) -> tuple[Columns, Records]:
    """The values that all groups' rows share, and each one's `ESTIMATE` against the reference."""
    names = list(groups)
    labels = Labels(np.full(len(request.is_chosen), np.nan), names)
    for code, members in enumerate(groups.values()):
        labels.codes[members] = code
    spec: CoxModelSpec = build_cox_design(
        request.with_arguments(split=None),
        np.flatnonzero(labels.codes >= 0),
        tested=[(Variable(variable.name, labels), variable.name)],
        references={variable.name: _reference_group(request, groups)},
    ).model
    is_adjusted = bool(request[parameters.ADJUST_FOR] or request[parameters.STRATIFY_BY])
    is_best_cut = request[parameters.SPLIT] == "best"
    n_events = spec.follow_up[:, 1].sum()
    followed_events = request.cached(outcomes).events[followed_sample_index(request)]
    comparison: Columns = {
        "reference": None,
        "p_value": np.nan,
        "p_model": np.nan,
        "test": "cox" if is_adjusted else "logrank",
        "n_dropped": len(followed_events) - len(spec.follow_up),
        "events_dropped": followed_events.sum() - n_events,
        "adjusted_for": spec.adjusted_for_text,
    }

    estimates = blank(len(names), ESTIMATE)
    if spec.n_tested_terms and n_events:
        terms = spec.matrix.terms
        comparison["reference"] = terms[0].reference
        fit = model.fit(spec.follow_up, spec.matrix.values)
        variable_of_term = [term.variable for term in terms]
        by_term = conservative_estimates(spec.follow_up, spec.matrix.values, fit, variable_of_term)
        for index in range(spec.n_tested_terms):
            estimates[names.index(str(terms[index].level))] = by_term[index]
        if is_adjusted:
            is_tested = np.arange(len(terms)) < spec.n_tested_terms
            p_value = likelihood_ratio_p_value(spec.follow_up, spec.matrix.values, fit, is_tested)
            comparison["p_value"] = comparison["p_model"] = p_value
        else:
            test = best_cut_test(request, variable) if is_best_cut else _logrank(request, labels)
            comparison["p_value"] = test["p_value"][0]
            comparison["p_model"] = test["p_model"][0]
            if len(names) == 2 and not is_best_cut:
                for column, values in _hazard_ratio_as_in_scan(request, labels).items():
                    estimates[column][1] = values[0]

    if is_best_cut:  # Neither an interval nor a Cox test allows for the search.
        estimates["hazard_ratio"] **= best_cut_shrinkage(best_cut_test(request, variable))[0]
        estimates["hr_lower"] = estimates["hr_upper"] = np.nan
        if is_adjusted:
            comparison["p_value"] = np.nan
    return comparison, estimates


def _reference_group(request: CohortRequest, groups: Groups) -> str:
    """The first of two groups. Of more, the first with five events, or else that with the most."""
    names = list(groups)
    if len(names) <= 2:
        return names[0]
    events = request.cached(outcomes).events
    n_events = [events[members].sum() for members in groups.values()]
    return names[int(np.argmax(np.minimum(n_events, _ENOUGH_EVENTS_FOR_REFERENCE)))]


def _logrank(request: CohortRequest, labels: Labels) -> Columns:
    """One row with the log-rank test of the labelled samples, within any batches."""
    sample_index, follow_up = in_logrank_order(request, np.flatnonzero(labels.codes >= 0))
    groups = labels.codes[np.newaxis, sample_index]
    return logrank_of_groups(groups, len(labels.names), follow_up)[0]


def _hazard_ratio_as_in_scan(request: CohortRequest, labels: Labels) -> Columns:
    """One row with the second group's hazard ratio and interval, as `survival_scan` gives them."""
    sample_index, follow_up = in_logrank_order(request, np.flatnonzero(labels.codes >= 0))
    return split_hazard_ratios(logrank_of_two_groups(labels.codes[sample_index] == 1, follow_up))
