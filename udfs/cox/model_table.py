"""The table of one Cox model, as a journal prints it."""

import numpy as np

from comi_sql.design import parameters
from comi_sql.design.cohort_errors import InsufficientDataError
from comi_sql.design.follow_up import endpoint_of, followed_sample_index
from comi_sql.design.model_matrix import Term
from comi_sql.design.request import CohortRequest
from comi_sql.design.survival_model import CoxModelSpec, build_cox_design
from comi_sql.design.variables import find_variable
from comi_sql.errors import ComiError, listed
from comi_sql.numerics.arrays import blank, fields

from ..core.declare import Columns
from . import model
from .concordance import ComparablePairs
from .conservative import ESTIMATE, conservative_estimates, likelihood_ratio_p_value
from .proportional_hazards import proportional_hazards_p_values

_MAX_VARIABLES = 100
_UNIVARIABLE_COLUMNS = ("hazard_ratio", "hr_lower", "hr_upper", "p_value")


def cox_model(request: CohortRequest) -> Columns:
    """A row for each term of the model, those of the named variables first."""
    argument = request[parameters.GENE_NAME]
    names = argument if isinstance(argument, list) else [argument]
    if len(names) > _MAX_VARIABLES:
        raise ComiError(f"cox_model takes up to {_MAX_VARIABLES} variables. Try signature_fit.")
    tested = [(find_variable(request, name, gene_first=True), name) for name in names]
    spec: CoxModelSpec = build_cox_design(request, followed_sample_index(request), tested).model
    fit = _fit_or_refuse(spec, [variable.name for variable, _ in tested])

    terms = spec.matrix.terms
    labels = {name: [getattr(term, name) for term in terms] for name in Term._fields}
    estimates = conservative_estimates(spec.follow_up, spec.matrix.values, fit, labels["variable"])
    of_model = _model_summary(request, spec, fit)
    return {
        **labels,
        **fields(estimates),
        **_tests_by_variable(spec, fit),
        **{name: [value] * len(terms) for name, value in of_model.items()},
    }


def _tests_by_variable(spec: CoxModelSpec, fit: model.Fit) -> Columns:
    """For each term: its variable's tests in the model, and its univariable estimate."""
    follow_up = spec.follow_up
    terms = spec.matrix.values
    variables = np.array([term.variable for term in spec.matrix.terms])
    term_sets = [variables == name for name in dict.fromkeys(variables)]
    *ph_p_values, ph_global_p_value = proportional_hazards_p_values(
        follow_up, terms, fit, [*term_sets, np.ones(len(variables), bool)]
    )

    univariable = blank(len(variables), ESTIMATE)
    columns = {
        "ph_p_value": np.empty(len(variables)),
        "variable_p_value": np.empty(len(variables)),
        "ph_global_p_value": np.full(len(variables), ph_global_p_value),
    }
    for mask, ph_p_value in zip(term_sets, ph_p_values, strict=True):
        columns["ph_p_value"][mask] = ph_p_value
        columns["variable_p_value"][mask] = likelihood_ratio_p_value(follow_up, terms, fit, mask)
        fit_alone = model.fit(follow_up, terms[:, mask])
        univariable[mask] = conservative_estimates(
            follow_up, terms[:, mask], fit_alone, variables[mask].tolist()
        )
    return columns | {f"alone_{name}": univariable[name] for name in _UNIVARIABLE_COLUMNS}


def _model_summary(request: CohortRequest, spec: CoxModelSpec, fit: model.Fit) -> Columns:
    """The values that are the same in every row."""
    pairs = ComparablePairs(spec.follow_up)
    n_patients = len(spec.follow_up)
    n_events = spec.follow_up[:, 1].sum()
    return {
        "concordance": pairs.concordance(fit.linear_predictor),
        "concordance_se": np.linalg.norm(pairs.influences(fit.linear_predictor)),
        "n": n_patients,
        "events": n_events,
        "endpoint": endpoint_of(request),
        "n_dropped": spec.n_followed - n_patients,
        "events_dropped": spec.n_followed_events - n_events,
        "stratified_by": ", ".join(spec.stratified_by) or None,
    }


def _fit_or_refuse(spec: CoxModelSpec, tested_names: list[str]) -> model.Fit:
    """Fit the model. It is an error if no term of the tested variables has an estimate."""
    if len(spec.follow_up) < 2:
        raise _no_model(spec, tested_names, "too_few_samples")
    if not spec.follow_up[:, 1].any():
        raise _no_model(spec, tested_names, "no_events")
    with_terms = {term.variable for term in spec.matrix.terms}
    if without_terms := [name for name in tested_names if name not in with_terms]:
        raise _no_model(spec, without_terms, "not_identifiable")

    fit = model.fit(spec.follow_up, spec.matrix.values)
    if np.isnan(fit.beta[: spec.n_tested_terms]).all():
        is_identified = fit.is_identified[: spec.n_tested_terms].any()
        raise _no_model(spec, tested_names, "unbounded" if is_identified else "not_identifiable")
    return fit


def _no_model(spec: CoxModelSpec, names: list[str], status: str) -> InsufficientDataError:
    message = f"There is no model for {listed(names)}: its status is {status}."
    if status == "not_identifiable" and spec.stratified_by:
        message += (
            f" Patients are compared only within the levels of {listed(spec.stratified_by)}, with "
            "which it may be confounded. batch := [] ignores the batches."
        )
    return InsufficientDataError(message)
