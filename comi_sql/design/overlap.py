"""Signs that two cohorts are of the same patients."""

import numpy as np

from ..study.snapshot import EXPRESSION
from .follow_up import followed_sample_index, has_follow_up, outcomes
from .request import CohortRequest

_MANY = 20


def overlap_of(a: CohortRequest, b: CohortRequest) -> str | None:
    """Ids such as P1 are shared by chance, so they count only if most have the same follow-up, or
    like values."""
    ours, theirs = a.cached(_patients), b.cached(_patients)
    shared = sorted(ours.keys() & theirs.keys())
    are_alike = [ours[p] == theirs[p] for p in shared if ours[p] and theirs[p]]
    is_public = any(patient.startswith(("TCGA-", "GSM")) for patient in shared)
    if is_public or sum(are_alike) > max(len(are_alike) / 2, 4) or _have_like_values(a, b, shared):
        return f"patient {shared[0]} is in both"
    if len(set(ours.values())) >= _MANY and sorted(ours.values()) == sorted(theirs.values()):
        return "they have the very same follow-up"
    return None


def _have_like_values(a: CohortRequest, b: CohortRequest, patients: list[str]) -> bool:
    """Whether some of the genes that both have go closely together over these patients."""
    if len(patients) < _MANY:
        return False
    assays, columns = [own.cohort.assay(EXPRESSION) for own in (a, b)], []
    usual = assays[0].values.expressed_genes(len(patients) / 2)[:200]
    twins = zip(usual, assays[1].genes.find(usual), strict=True)
    genes = [gene for gene, twin in twins if gene == twin]
    for own, assay in zip((a, b), assays, strict=True):
        places = own.sample_index("tumor")
        first = dict(zip(own.cohort.samples["patient"][places], places, strict=True))
        values = assay.log2(assay.values.read(genes[:20]).astype(float))
        columns.append(
            np.array(
                [values[:, first[p]] if p in first else values[:, 0] * np.nan for p in patients]
            )
        )
    x, y = (own[~np.isnan(sum(columns)).any(axis=1)] for own in columns)
    if len(x) < _MANY or not genes:
        return False
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    sizes = np.sqrt((x * x).sum(axis=0) * (y * y).sum(axis=0))
    return bool(np.median((x * y).sum(axis=0) / (sizes + 1e-12)) > 0.6)


def _patients(request: CohortRequest) -> dict[str, tuple[float, ...]]:
    """Each with any follow-up."""
    patients = request.cohort.samples["patient"]
    found: dict[str, tuple[float, ...]] = dict.fromkeys(patients[request.is_chosen], ())
    if has_follow_up(request):
        places = followed_sample_index(request)
        months, events = (own[places].tolist() for own in request.cached(outcomes))
        found |= zip(patients[places], zip(months, events, strict=True), strict=True)
    return found
