"""The z-scores of a list of genes, which signatures weigh and clustering compares."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from comi_sql.design.covariates import Covariates, covariate_rows
from comi_sql.design.linear_models import known_covariates
from comi_sql.design.parameters import ALL_PATIENTS, ALL_SAMPLES
from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import find_variable
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Floats, Ints

from .parameters import MAX_VALUES


def z_scores(
    request: CohortRequest,
    genes: Sequence[str],
    sample_index: Ints,
    covariates: Covariates | None = None,
) -> Floats:
    """Genes by these samples: log2 values, in SDs from the mean of the chosen tumors.

    The effects that any `covariates` have in those tumors are taken out first. A missing value
    stays NaN, and a gene that is constant in the tumors is 0.
    """
    tumors = request.sample_index("tumor")
    if len(tumors) < 2:
        raise request.lacks(f"fewer than 2 {request.cohort.noun}s, so it has no z-scores.")
    values = _log2_values(request, genes)

    # The tumors' deviations from their mean, with 0 for a missing value.
    deviations = values[:, tumors]
    is_known = ~np.isnan(deviations)
    deviations[~is_known] = 0
    n_known = is_known.sum(axis=1, keepdims=True)
    means = deviations.sum(axis=1, keepdims=True) / np.maximum(n_known, 1)
    deviations = (deviations - means) * is_known
    if covariates:
        terms = covariate_rows(covariates, np.arange(values.shape[1]))
        terms -= terms[:, tumors].mean(axis=1, keepdims=True)
        effects = deviations @ np.linalg.pinv(terms[:, tumors]) @ terms
        values -= effects
        deviations -= effects[:, tumors] * is_known

    squares = np.einsum("ij,ij->i", deviations, deviations)[:, np.newaxis]
    sds = np.sqrt(squares / np.maximum(n_known - 1, 1))
    z = (values[:, sample_index] - means) / np.where(sds > 1e-10, sds, np.inf)
    return np.asarray(z + 0.0)  # Adding 0 turns -0 into 0.


def clustering_z_scores(request: CohortRequest, genes: Sequence[str], sample_index: Ints) -> Floats:
    """The z-scores by which tumors are clustered: adjusted, and 0 where a value is missing."""
    z = z_scores(request, genes, sample_index, known_covariates(request, ""))
    return np.nan_to_num(z, copy=False)


def of_whole_cohort(request: CohortRequest) -> CohortRequest:
    """The request without `subset` and `samples`, for a score that is relative to the cohort."""
    return request.with_arguments(subset=ALL_PATIENTS, samples=ALL_SAMPLES)


def check_size(request: CohortRequest, genes: Sequence[str]) -> None:
    """Refuse genes whose values in all of the cohort's samples are too many to hold at once."""
    n_samples = len(request.assay.factors)
    if len(genes) * n_samples > MAX_VALUES:
        raise ComiError(
            f"The chosen genes may hold {MAX_VALUES:,} values, and {len(genes):,} genes in "
            f"{n_samples:,} samples are more. Choose fewer genes."
        )


def _log2_values(request: CohortRequest, genes: Sequence[str]) -> Floats:
    """Genes by all of the cohort's samples. Any other variable is as a model would take it."""
    check_size(request, genes)
    assay = request.assay
    is_in_assay = np.array([":" not in gene or assay.genes.has(gene) for gene in genes], bool)
    values = np.empty((len(genes), len(assay.factors)))
    in_assay = list(compress(genes, is_in_assay))
    values[is_in_assay] = assay.log2(assay.values.read(in_assay).astype(float))
    for row in np.flatnonzero(~is_in_assay).tolist():
        values[row] = find_variable(request, genes[row]).modelled
    return values
