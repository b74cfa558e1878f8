"""UDFs that count mutations, and compare them between two groups."""

from dataclasses import replace

import numpy as np

from comi_sql.catalog import INTEGER
from comi_sql.design import parameters
from comi_sql.design.columns import combined_codes, numbers_of
from comi_sql.design.designs import Design, for_mutations
from comi_sql.design.groups import comparison_design
from comi_sql.design.linear_designs import two_group_design
from comi_sql.design.linear_models import LinearModelSpec
from comi_sql.design.mutation_burden import burden_bands
from comi_sql.design.request import CohortRequest
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Floats, Ints, Labels, blank, fields, midranks
from comi_sql.study.snapshot import EXPRESSION
from comi_sql.study.tables import MUTATION

from ..core.declare import Columns, struct
from ..core.scan import Genes, scan_udf
from . import kernel

_COUNTS = ("mutated_control", "mutated_target", "n_control", "n_target")
_SAMPLES_PER_STRATUM = 10


@for_mutations
def sequenced_design(request: CohortRequest) -> Design:
    """Every gene's mutations, in the tumors that were sequenced."""
    of_mutations = _with_mutation_assay(request)
    return Design(of_mutations, "all", of_mutations.sample_index("tumor"))


@for_mutations
def sequenced_groups_design(request: CohortRequest) -> Design:
    """Two groups of sequenced samples. The mutation burden is named among the covariates."""
    design = _with_mutation_assay(request).cached(two_group_design)
    model: LinearModelSpec = design.model
    names = {*model.adjusted_for, *burden_bands(design.request, model.variable)}
    return replace(design, model=model._replace(adjusted_for=sorted(names)))


def _with_mutation_assay(request: CohortRequest) -> CohortRequest:
    assay = request[parameters.ASSAY]
    if assay.lower() not in (EXPRESSION, MUTATION):
        raise ComiError(f"This analysis is of mutations, and cannot take assay {assay!r}.")
    if MUTATION not in request.cohort.assay_names:
        raise request.lacks("no mutations. Give its MAF file to comi-sql import with --mutations.")
    return request.with_arguments(assay=MUTATION)


@scan_udf(struct(mutated=INTEGER, sequenced=INTEGER))
def scan_mutation_counts(genes: Genes) -> Columns:
    calls = genes.scaled[:, genes.design.sample_index]
    return {"mutated": (calls == 1).sum(axis=1), "sequenced": (calls >= 0).sum(axis=1)}


def scan_mutation_tests(genes: Genes) -> Columns:
    """The stratified exact test of each gene's mutations between the design's two groups."""
    tables = _contingency_tables(genes)
    tests = blank(len(genes), kernel.TEST)
    kernel.exact_rows(tables, tests)
    counts = dict(zip(_COUNTS, tables.sum(axis=1).T, strict=True))
    status = Labels(np.isnan(tests["p_value"]).astype(float), ("ok", "constant"))
    return counts | fields(tests) | {"status": status}


def _contingency_tables(genes: Genes) -> Floats:
    """Genes by strata by the four `_COUNTS`."""
    design = genes.design
    strata = design.request.cached(_strata)
    n_strata = strata.max() + 1
    cell_of_sample = 2 * strata + design.targets.astype(int)
    order = np.argsort(cell_of_sample)
    cells, starts = np.unique(cell_of_sample[order], return_index=True)
    calls = genes.scaled[:, design.sample_index[order]]

    mutated, sequenced = np.zeros((2, len(genes), 2 * n_strata))
    mutated[:, cells] = np.add.reduceat(calls == 1, starts, axis=1, dtype=np.int32)
    sequenced[:, cells] = np.add.reduceat(calls >= 0, starts, axis=1, dtype=np.int32)
    shape = len(genes), n_strata, 2
    return np.concatenate([mutated.reshape(shape), sequenced.reshape(shape)], axis=2)


def _strata(request: CohortRequest) -> Ints:
    """Each sample's stratum, whose samples share a band of mutation burden and every covariate.

    A numeric covariate is cut into as many bands as leave about ten samples in a stratum.
    """
    design = request.cached(comparison_design)
    model: LinearModelSpec = design.model
    n_samples = len(design.sample_index)
    covariates = model.covariate_values | burden_bands(request, model.variable)
    factors = [np.zeros(n_samples)]
    numeric = []
    for covariate in covariates.values():
        values = numbers_of(covariate)[design.sample_index]
        if isinstance(covariate, Labels):
            factors.append(values)
        else:
            numeric.append(values)

    most_subdivisions = n_samples / _SAMPLES_PER_STRATUM / (combined_codes(factors).max() + 1)
    n_bands = max(int(most_subdivisions ** (1 / max(len(numeric), 1))), 2)
    for values in numeric:
        has_many = len(np.unique(values)) > n_bands
        factors.append(np.ceil(midranks(values) * n_bands / n_samples) if has_many else values)
    return combined_codes(factors)
