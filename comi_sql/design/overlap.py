"""Signs that two cohorts are of the same patients."""

import numpy as np

from ..numerics.arrays import Floats
from ..study.snapshot import EXPRESSION
from .follow_up import followed_sample_index, has_follow_up, outcomes
from .request import CohortRequest

_LEAST_PATIENTS = 20
_CANDIDATE_GENES = 200
_COMPARED_GENES = 20
_SAME_TUMORS_CORRELATION = 0.6


def overlap_of(first: CohortRequest, second: CohortRequest) -> str | None:
    """Why two cohorts seem to share patients, in words for a message; or None if they do not.

    Ids such as P1 are shared by chance. So unless they are public ids, they count only if most of
    those patients have the same follow-up, or similar expression.
    """
    in_first = first.cached(_outcome_of_patient)
    in_second = second.cached(_outcome_of_patient)
    shared = sorted(in_first.keys() & in_second.keys())
    followed = [patient for patient in shared if in_first[patient] and in_second[patient]]
    n_same = sum(in_first[patient] == in_second[patient] for patient in followed)
    is_public = any(patient.startswith(("TCGA-", "GSM")) for patient in shared)
    is_same_follow_up = n_same > max(len(followed) / 2, 4)
    if is_public or is_same_follow_up or _have_similar_expression(first, second, shared):
        return f"patient {shared[0]} is in both"
    is_distinctive = len(set(in_first.values())) >= _LEAST_PATIENTS
    if is_distinctive and sorted(in_first.values()) == sorted(in_second.values()):
        return "they have the very same follow-up"
    return None


def _have_similar_expression(
    first: CohortRequest, second: CohortRequest, patients: list[str]
) -> bool:
    """Whether the median gene is strongly correlated between the cohorts, over these patients."""
    if len(patients) < _LEAST_PATIENTS:
        return False
    expressed = first.cohort.assay(EXPRESSION).values.expressed_genes(len(patients) / 2)
    candidates = expressed[:_CANDIDATE_GENES]
    matches = second.cohort.assay(EXPRESSION).genes.find(candidates)
    genes = [gene for gene, match in zip(candidates, matches, strict=True) if gene == match]
    x = _tumor_expression(first, genes[:_COMPARED_GENES], patients)
    y = _tumor_expression(second, genes[:_COMPARED_GENES], patients)
    is_complete = ~np.isnan(x + y).any(axis=1)
    if is_complete.sum() < _LEAST_PATIENTS or not genes:
        return False
    x = x[is_complete] - x[is_complete].mean(axis=0)
    y = y[is_complete] - y[is_complete].mean(axis=0)
    norms = np.sqrt((x * x).sum(axis=0) * (y * y).sum(axis=0))
    correlations = (x * y).sum(axis=0) / (norms + 1e-12)
    return bool(np.median(correlations) > _SAME_TUMORS_CORRELATION)


def _tumor_expression(request: CohortRequest, genes: list[str], patients: list[str]) -> Floats:
    """Log2 values as patients by genes, which are NaN for a patient who has no tumor."""
    assay = request.cohort.assay(EXPRESSION)
    logs = assay.log2(assay.values.read(genes).astype(float))
    tumors = request.sample_index("tumor")
    tumor_of_patient = dict(zip(request.cohort.samples["patient"][tumors], tumors, strict=True))
    expression = np.full((len(patients), len(genes)), np.nan)
    for row, patient in enumerate(patients):
        if patient in tumor_of_patient:
            expression[row] = logs[:, tumor_of_patient[patient]]
    return expression


def _outcome_of_patient(request: CohortRequest) -> dict[str, tuple[float, ...]]:
    """Each chosen patient's (months, event), or () for one who has no follow-up."""
    patients = request.cohort.samples["patient"]
    by_patient: dict[str, tuple[float, ...]] = dict.fromkeys(patients[request.is_chosen], ())
    if has_follow_up(request):
        followed = followed_sample_index(request)
        months, events = request.cached(outcomes)
        pairs = zip(months[followed].tolist(), events[followed].tolist(), strict=True)
        by_patient.update(zip(patients[followed], pairs, strict=True))
    return by_patient
