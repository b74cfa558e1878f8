"""UDFs that count mutations, and compare them between two groups."""

from dataclasses import replace

import numpy as np

from comi_sql.catalog import DOUBLE as DOUBLE
from comi_sql.catalog import INTEGER
from comi_sql.catalog import TEXT as TEXT
from comi_sql.design.columns import combined_codes, numbers_of
from comi_sql.design.designs import Design, for_mutations
from comi_sql.design.groups import comparison_design
from comi_sql.design.linear_designs import two_group_design
from comi_sql.design.linear_models import LinearModelSpec
from comi_sql.design.mutation_burden import burden_bands
from comi_sql.design.request import CohortRequest
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Floats, Ints, Labels, blank, fields, midranks
from comi_sql.study.tables import MUTATION

from ..core.declare import Columns, struct
from ..core.scan import Genes, scan_udf
from . import kernel

_COUNTS = ("mutated_control", "mutated_target", "n_control", "n_target")
_PER_STRATUM = 10


@for_mutations
def sequenced_design(request: CohortRequest) -> Design:
    """The tumors that were sequenced."""
    own = _of_mutations(request)
    return Design(own, "all", own.sample_index("tumor"))


@for_mutations
def sequenced_groups_design(request: CohortRequest) -> Design:
    design = _of_mutations(request).cached(two_group_design)
    question: LinearModelSpec = design.model
    names = [*question.adjusted_for, *burden_bands(design.request, question.variable)]
    return replace(design, model=question._replace(adjusted_for=sorted(set(names))))


def _of_mutations(request: CohortRequest) -> CohortRequest:
    if request["assay"].lower() not in ("expression", MUTATION):
        raise ComiError(
            f"This analysis is of mutations, and cannot take assay {request['assay']!r}."
        )
    if MUTATION not in request.cohort.assay_names:
        raise request.lacks("no mutations. Give its MAF file to comi-sql import with --mutations.")
    return request.with_arguments(assay=MUTATION)


@scan_udf(struct(mutated=INTEGER, sequenced=INTEGER))
def scan_mutated(genes: Genes) -> Columns:
    x = genes.scaled[:, genes.design.sample_index]
    return {"mutated": (x == 1).sum(axis=1), "sequenced": (x >= 0).sum(axis=1)}


def scan_mutation(genes: Genes) -> Columns:
    """The exact test of a gene's mutations between the design's two groups."""
    own = genes.design
    cells = 2 * own.request.cached(_strata) + own.targets.astype(int)
    order, (present, starts) = np.argsort(cells), np.unique(np.sort(cells), return_index=True)
    x, tables = (
        genes.scaled[:, own.sample_index[order]],
        np.zeros((2, len(genes), cells.max() // 2 * 2 + 2)),
    )
    for table, flags in zip(tables, (x == 1, x >= 0), strict=True):
        table[:, present] = np.add.reduceat(flags, starts, axis=1, dtype=np.int32)
    by_stratum = np.concatenate(tables.reshape(2, len(genes), -1, 2), axis=2)
    out = blank(len(genes), kernel.TEST)
    kernel.exact_rows(by_stratum, out)
    status = Labels(np.isnan(out["p_value"]) * 1.0, ("ok", "constant"))
    return (
        dict(zip(_COUNTS, by_stratum.sum(axis=1).T, strict=True)) | fields(out) | {"status": status}
    )


def _strata(request: CohortRequest) -> Ints:
    """The samples that are alike in their burden's band and in every covariate. Other numbers are
    cut into bands too, as many as leave about ten samples in a stratum."""
    design = request.cached(comparison_design)
    columns, numbers = [np.zeros(len(design.sample_index))], list[Floats]()
    question: LinearModelSpec = design.model
    for covariate in (
        question.covariate_values | burden_bands(request, question.variable)
    ).values():
        kind = columns if isinstance(covariate, Labels) else numbers
        kind.append(numbers_of(covariate)[design.sample_index])
    room = len(design.sample_index) / _PER_STRATUM / (combined_codes(columns).max() + 1)
    bands = max(int(room ** (1 / max(len(numbers), 1))), 2)
    for x in numbers:
        columns.append(np.ceil(midranks(x) * bands / len(x)) if len(np.unique(x)) > bands else x)
    return combined_codes(columns)
