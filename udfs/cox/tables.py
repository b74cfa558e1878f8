"""The UDF for the table of one Cox model, as a journal prints it."""

import numpy as np

from comi_sql.design.cohort_errors import InsufficientDataError
from comi_sql.design.follow_up import endpoint_of, followed_sample_index
from comi_sql.design.model_matrix import Term
from comi_sql.design.request import CohortRequest
from comi_sql.design.survival_model import CoxModelSpec, build_cox_design
from comi_sql.design.variables import find_variable
from comi_sql.errors import ComiError, listed
from comi_sql.numerics.arrays import blank, fields
from comi_sql.numerics.tails import chi2_p

from ..core.declare import Columns
from . import model
from .concordance import Pairs
from .guarded import GUARDED_TERM, guarded_terms

_MOST_VARIABLES = 100
_ALONE = model.ESTIMATES[2:]


def cox_model(request: CohortRequest) -> Columns:
    """Every term of the model, those of the named variables first."""
    names = (
        request["gene_name"] if isinstance(request["gene_name"], list) else [request["gene_name"]]
    )
    if len(names) > _MOST_VARIABLES:
        raise ComiError(f"cox_model takes up to {_MOST_VARIABLES} variables. Try signature_fit.")
    first = [(find_variable(request, name, gene_first=True), name) for name in names]
    own: CoxModelSpec = build_cox_design(request, followed_sample_index(request), first).model
    found = _fitted(own, [variable.name for variable, _ in first])
    owners = np.array([term.variable for term in own.matrix.terms])
    sets = [owners == name for name in dict.fromkeys(owners)]
    *trends, overall = model.proportional_hazards(
        own.follow_up, own.matrix.values, found, [*sets, np.ones(len(owners), bool)]
    )

    alone, (trend, whole) = blank(len(owners), GUARDED_TERM), np.full((2, len(owners)), np.nan)
    for is_in, p in zip(sets, trends, strict=True):
        single, trend[is_in] = model.fit(own.follow_up, own.matrix.values[:, is_in]), p
        alone[is_in] = guarded_terms(
            own.follow_up, own.matrix.values[:, is_in], single, owners[is_in].tolist()
        )
        if df := int(found.is_identified[is_in].sum()):
            without = model.fit(own.follow_up, own.matrix.values[:, ~is_in]).likelihood
            whole[is_in] = chi2_p(2 * (found.likelihood - without), df)
    pairs = Pairs(*own.follow_up.T)
    of_model = {
        "concordance": pairs.concordance(found.linear),
        "concordance_se": np.linalg.norm(pairs.influences(found.linear)),
        "ph_global_p_value": overall,
        "n": len(own.follow_up),
        "events": own.follow_up[:, 1].sum(),
        "endpoint": endpoint_of(request),
        "n_dropped": own.n_followed - len(own.follow_up),
        "events_dropped": own.n_followed_events - own.follow_up[:, 1].sum(),
        "stratified_by": ", ".join(own.stratified_by) or None,
    }
    return (
        fields(guarded_terms(own.follow_up, own.matrix.values, found, owners.tolist()))
        | {name: [getattr(term, name) for term in own.matrix.terms] for name in Term._fields}
        | {f"alone_{name}": alone[name] for name in _ALONE}
        | {name: [value] * len(owners) for name, value in of_model.items()}
        | {"ph_p_value": trend, "variable_p_value": whole}
    )


def _fitted(own: CoxModelSpec, names: list[str]) -> model.Fit:
    status = "not_identifiable"
    if len(own.follow_up) < 2 or not own.follow_up[:, 1].any():
        status = "too_few_samples" if len(own.follow_up) < 2 else "no_events"
    elif flat := [
        name for name in names if all(term.variable != name for term in own.matrix.terms)
    ]:
        names = flat
    else:
        found = model.fit(own.follow_up, own.matrix.values)
        if not np.isnan(found.terms["beta"][: own.n_tested_terms]).all():
            return found
        status = "unbounded" if found.is_identified[: own.n_tested_terms].any() else status
    advice = ""
    if status == "not_identifiable" and own.stratified_by:
        advice = (
            f" Patients are compared only within the levels of {listed(own.stratified_by)}, with "
            "which it may be confounded. batch := [] ignores the batches."
        )
    raise InsufficientDataError(
        f"There is no model for {listed(names)}: its status is {status}.{advice}"
    )
