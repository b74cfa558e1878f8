"""UDFs that give the stored values to the views."""

from typing import Any

import numpy as np
import pyarrow as pa

from comi_sql.design.designs import Design, all_samples_design, design
from comi_sql.design.request import CohortRequest
from comi_sql.design.resolver import find_study
from comi_sql.numerics.arrays import Ints, Labels, Lists, lists_of_matrix, runs

from .core.declare import BOOLEAN, TEXT, Columns, struct, table_udf, udf
from .core.scan import Genes, scan_udf

_SINGLES = pa.list_(pa.float32())


@udf(_SINGLES, source=TEXT, packed=pa.binary(), checksum=pa.int64())
def unpack(source: Labels, packed: Lists, checksum: Ints) -> Lists:
    """Stored genes' expression, scaled. The source is study/cohort."""
    parts = []
    for rows, key in runs(source):
        study, cohort = key.split("/", 1)
        assay = find_study(study).cohort(cohort).assay("expression")
        own = Lists(packed.values, packed.offsets[rows.start : rows.stop + 1])
        parts.append(assay.values.checked_block(own, checksum[rows]) * assay.factors)
    return Lists(np.concatenate(parts, axis=None), packed.offsets - packed.offsets[0])


@design
def raw_count_design(request: CohortRequest) -> Design:
    request.assay.require_counts()
    return all_samples_design(request)


@scan_udf(_SINGLES)
def scan_counts(genes: Genes) -> Any:
    """The values as they were measured."""
    return lists_of_matrix(genes.measured[:, genes.design.sample_index])


@scan_udf(_SINGLES)
def scan_values(genes: Genes) -> Any:
    return lists_of_matrix(genes.scaled[:, genes.design.sample_index])


@table_udf(struct(is_scaled=BOOLEAN))
def depth_scaling(request: CohortRequest) -> Columns:
    factors = request.assay.factors
    return {"is_scaled": [bool(np.ptp(factors[factors > 0]) > 0)]}
