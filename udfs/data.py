"""UDFs that give the stored values to the views."""

import numpy as np
import pyarrow as pa

from comi_sql.catalog import (
    BOOLEAN,
    FLOAT,
    FLOATS,
    TEXT,
    Analysis,
    Column,
    SqlRows,
    columns,
    declare,
)
from comi_sql.design import parameters
from comi_sql.design.designs import Design, all_samples_design, design
from comi_sql.design.request import CohortRequest
from comi_sql.design.resolver import find_study
from comi_sql.numerics.arrays import Ints, Labels, Lists, lists_of_matrix, runs

from .core.declare import Columns, udf
from .core.rows import Table
from .core.scan import Genes, scan_udf


@udf(FLOATS, source=TEXT, packed=pa.binary(), checksum=pa.int64())
def unpack(source: Labels, packed: Lists, checksum: Ints) -> Lists:
    """Each stored gene's scaled expression in every sample. A source is study/cohort."""
    blocks = []
    for rows, key in runs(source):
        study, cohort = key.split("/", 1)
        assay = find_study(study).cohort(cohort).assay("expression")
        blobs = Lists(packed.values, packed.offsets[rows.start : rows.stop + 1])
        blocks.append(assay.values.checked_block(blobs, checksum[rows]) * assay.factors)
    return Lists(np.concatenate(blocks, axis=None), packed.offsets - packed.offsets[0])


@design
def raw_count_design(request: CohortRequest) -> Design:
    request.assay.require_counts()
    return all_samples_design(request)


@scan_udf(FLOATS)
def scan_counts(genes: Genes) -> Lists:
    """Each gene's values in the design's samples, as they were measured."""
    return lists_of_matrix(genes.measured[:, genes.design.sample_index])


@scan_udf(FLOATS)
def scan_values(genes: Genes) -> Lists:
    """Each gene's scaled values in the design's samples."""
    return lists_of_matrix(genes.scaled[:, genes.design.sample_index])


def depth_scaling(request: CohortRequest) -> Columns:
    factors = request.assay.factors
    return {"is_scaled": [bool(np.ptp(factors[factors > 0]) > 0)]}


declare(
    Analysis(
        name="raw_counts",
        topic="data",
        description="One row per gene and sample of a cohort that was imported as counts: the "
        "count as the file had it, and the factor that makes it the value.",
        example="FROM raw_counts({cohort}) WHERE gene = {gene}",
        parameters=[parameters.COHORT_NAME, *parameters.SAMPLE_CHOICE],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.SAMPLE,
            columns.PATIENT,
            columns.STATE,
            Column("count", FLOAT, "The count as the file had it."),
            columns.SCALE_FACTOR,
        ],
        rows=SqlRows(),
    )
)

declare(
    Analysis(
        name="assay_values",
        topic="data",
        description="One row per feature of an assay and sample that has the assay.",
        example="FROM assay_values({cohort}, assay := 'expression') WHERE gene = {gene}",
        parameters=[parameters.COHORT_NAME, *parameters.SAMPLE_CHOICE],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.SAMPLE,
            columns.PATIENT,
            columns.STATE,
            Column(
                "value",
                FLOAT,
                "The value, scaled if its unit is. For a mutation, 1 is mutant and 0 wild type.",
            ),
        ],
        rows=SqlRows(),
    )
)

declare(
    Analysis(
        name="_depth_scaling",
        topic="data",
        description="One row per cohort: whether the import equalised its samples' depths.",
        example="",
        parameters=[parameters.COHORT_NAME, parameters.ASSAY],
        columns=[
            columns.COHORT,
            Column("is_scaled", BOOLEAN, "Whether the import equalised the samples' depths."),
        ],
        rows=Table(depth_scaling),
    )
)
