"""The scan that ranks genes in each training set, from which a signature takes its candidates."""

import numpy as np

from comi_sql.catalog import DOUBLE
from comi_sql.design import parameters, rules
from comi_sql.design.blocked_matrix import centred_matrix
from comi_sql.design.designs import Design, design
from comi_sql.design.linear_models import LinearModelSpec
from comi_sql.design.request import CohortRequest
from comi_sql.design.survival_model import build_cox_design
from comi_sql.numerics.arrays import Floats

from ..comi import scores_of
from ..core.scan import Genes, scan_udf
from ..cox import scan_cox
from ..signatures.given import given_signature
from ..signatures.parameters import DEFAULT_SIZE, METHOD, SIZE
from .fitting import fitting_method, lasso_samples
from .folds import WHOLE_COHORT, SampleSet, eligible_samples, folds_by_test_cohort, test_requests
from .parameters import TEST_COHORT

_MAX_GENES = 500


@design
def training_designs(request: CohortRequest) -> list[Design]:
    """A design for each training set in which genes are ranked; none if the genes are given.

    The lasso's candidates are ranked only once, since their variance knows nothing of the outcome.
    """
    method = fitting_method(request)
    samples = eligible_samples(request)
    request.cached(test_requests)  # This refuses a wrong test cohort before any gene is read.
    training_sets = {WHOLE_COHORT: samples}
    if TEST_COHORT in request:
        training_sets = {
            fold.training_set: fold.train
            for folds in request.cached(folds_by_test_cohort)
            for fold in folds
        }
    if given_signature(request):
        return []
    if method == "lasso":
        universe = request[parameters.UNIVERSE] or "coding"
        return [Design(samples.request, universe, np.sort(lasso_samples(samples).sample_index))]
    rules.whole(1, _MAX_GENES).check("size", request[SIZE] or DEFAULT_SIZE)
    build = _comi_design if method == "comi" else _cox_design
    return [build(name, training) for name, training in training_sets.items()]


@scan_udf(DOUBLE)
def scan_strength(genes: Genes) -> Floats:
    """What each gene is ranked by: its variance for the lasso, its CoMI, or the size of Cox's z."""
    request = genes.design.request
    if request[METHOD] == "lasso":
        logs = genes.log2()
        if np.isnan(logs).any():
            return np.asarray(np.ma.masked_invalid(logs).var(axis=1).filled(np.nan))
        return np.asarray(logs.var(axis=1))
    if request[METHOD] == "comi":
        return np.asarray(scores_of(genes, request.assay.facts["mean_sd"] or np.nan)["comi"])
    fits = scan_cox(genes)
    return np.asarray(abs(fits["beta"] / fits["se"]))


def _comi_design(name: str, training: SampleSet) -> Design:
    request = training.request
    targets = training.targets
    if targets.all() or not targets.any():
        lack = "no states" if request.cohort.is_experiment else "too few normals"
        raise request.lacks(
            f"{lack} to choose genes by CoMI. Use method := 'lasso', or give genes."
        )
    spec = LinearModelSpec("state", ("normal", "tumor"), centred_matrix([targets], 1), (), 0)
    universe = request[parameters.UNIVERSE] or "coding"
    return Design(request, universe, training.sample_index, targets, variant=name, model=spec)


def _cox_design(name: str, training: SampleSet) -> Design:
    followed = training.sample_index[~np.isnan(training.outcomes.months)]
    if len(followed) < 2:
        raise training.request.lacks("fewer than 2 tumors with follow-up to choose genes by.")
    cox = build_cox_design(training.request, followed)
    return Design(cox.request, cox.universe, cox.sample_index, variant=name, model=cox.model)
