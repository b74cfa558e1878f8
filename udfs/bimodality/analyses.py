"""The public names of bimodal genes."""

from typing import Any

from comi_sql.catalog import (
    BOOLEAN,
    DOUBLE,
    DOUBLES,
    INTEGER,
    INTEGERS,
    TEXT,
    Analysis,
    Column,
    Function,
    SqlRows,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.catalog.signatures import arguments_as_json, required, signature_of
from comi_sql.design import parameters
from comi_sql.design.parameters import Parameter

from ..core.rows import Table
from . import density
from .options import (
    EXPRESSED_LEVEL,
    MIN_EXPRESSION,
    MODE_OPTIONS,
    SMOOTH,
    THRESHOLD_DOWN,
    THRESHOLD_UP,
    USE_LOG,
)
from .screen_declarations import SCREEN_COLUMNS, SCREEN_METHODS, SCREEN_PARAMETERS

_BIMODALITY_STATUS = Column(
    "status", TEXT, "'confirmed', or the step at which the gene dropped out."
)
_PEAK_OPTIONS: list[Parameter[Any]] = [THRESHOLD_UP, THRESHOLD_DOWN, SMOOTH]
_LIST_OPTIONS: list[Parameter[Any]] = [
    *MODE_OPTIONS,
    EXPRESSED_LEVEL,
    USE_LOG.with_default("none"),
    MIN_EXPRESSION.with_default(None),
]

declare(
    Analysis(
        name="_screen",
        topic="bimodality",
        description="One row per scanned gene and scale, with the kernel's whole result. Its lists "
        "follow the tumors.",
        example="",
        parameters=[
            parameters.COHORT_NAME,
            *SCREEN_PARAMETERS,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.USE_LOG,
            columns.N,
            columns.PEAKS,
            columns.PEAKS_AFTER,
            _BIMODALITY_STATUS,
            columns.MODE_MEANS,
            columns.MODE_SIZES,
            columns.N_SET_ASIDE,
            columns.BIMODALITY_INDEX,
            Column("modes", INTEGERS, "Each tumor's mode. NULL where it was set aside."),
            Column("nearest_modes", INTEGERS, "Each tumor's nearest mode."),
            Column("uncertainties", DOUBLES, "1 less each tumor's highest posterior probability."),
            columns.EVIDENCE,
        ],
        rows=SqlRows(),
    )
)

declare(
    Function(
        name="detect_peaks",
        topic="bimodality",
        description="The peaks of a list's density: how many, where, and how high on a scale of 0 "
        "to 1.",
        example="SELECT unnest(detect_peaks([1.0, 1.1, 1.2, 1.3, 5.0, 5.1, 5.2, 5.3]))",
        arguments=required("value_list") | signature_of(_PEAK_OPTIONS),
        body=f"_comi_detect_peaks(value_list::DOUBLE[], {arguments_as_json(_PEAK_OPTIONS)})",
    )
)

declare(
    Function(
        name="gmm_stratify",
        topic="bimodality",
        description="Whether a list of values is bimodal and, if it is confirmed, each value's "
        "mode and uncertainty. No value is dropped unless min_expression is given.",
        example="SELECT unnest(gmm_stratify(\"values\", use_log := 'log2p1')) FROM gene_vectors "
        "WHERE cohort = {cohort} AND gene = {gene}",
        arguments=required("value_list") | signature_of(_LIST_OPTIONS),
        body=f"_comi_stratify(value_list::DOUBLE[], {arguments_as_json(_LIST_OPTIONS)})",
        nulls=["one_mode"],
    )
)

declare(
    Function(
        name="modality",
        topic="bimodality",
        description="gmm_stratify as an aggregate over a long table. Its lists follow the values "
        "in rising order.",
        example="SELECT gene, modality(log2_value).status FROM expression WHERE cohort = {cohort} "
        "AND gene = {gene} AND state = 'tumor' GROUP BY gene",
        arguments=required("value") | signature_of(_LIST_OPTIONS),
        body=f"""
            _comi_stratify(
                list_sort(list(value::DOUBLE), 'ASC', 'NULLS LAST'),
                {arguments_as_json(_LIST_OPTIONS)}
            )""",
        nulls=["one_mode"],
    )
)

declare(
    Analysis(
        name="bimodality",
        topic="bimodality",
        description="One row per gene and scale: how far it got through peak detection, mixture "
        "and confirmation in the tumors. A confirmed gene has its modes' means, on that scale, and "
        "sizes.",
        example="SELECT use_log, status, count(*) FROM bimodality({cohort}) GROUP BY ALL ORDER BY "
        "ALL",
        parameters=[
            parameters.COHORT_NAME,
            *SCREEN_PARAMETERS,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.USE_LOG,
            _BIMODALITY_STATUS,
            *SCREEN_COLUMNS,
        ],
        rows=SqlRows(),
        has_view=True,
        figure=StandardFigure("density-grid"),
        methods=SCREEN_METHODS,
        nulls=["one_mode"],
    )
)

declare(
    Analysis(
        name="strata",
        topic="bimodality",
        description="One row per confirmed gene, scale and tumor: its mode, from 1 by rising mean, "
        "or NULL where it was set aside; nearest_mode places those too.",
        example="SELECT gene, use_log, mode, count(*) FROM strata({cohort}) GROUP BY ALL ORDER BY "
        "ALL",
        parameters=[
            parameters.COHORT_NAME,
            *SCREEN_PARAMETERS,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.USE_LOG,
            columns.SAMPLE,
            columns.PATIENT,
            Column(
                "mode",
                INTEGER,
                "The tumor's mode, from 1 by rising mean. NULL where it was set aside.",
            ),
            Column(
                "nearest_mode",
                INTEGER,
                "The tumor's mode or, if it was set aside, the nearest one.",
            ),
            Column("uncertainty", DOUBLE, "1 less the tumor's highest posterior probability."),
        ],
        rows=SqlRows(),
        has_view=True,
    )
)

declare(
    Analysis(
        name="density",
        topic="bimodality",
        description="One row per scale and point of a gene's density in the tumors. height runs "
        "from 0 to 1, as the thresholds do.",
        example="FROM density({cohort}, {gene}) WHERE is_peak",
        parameters=[
            parameters.COHORT_NAME,
            parameters.GENE_NAME,
            USE_LOG,
            MIN_EXPRESSION,
            THRESHOLD_UP,
            THRESHOLD_DOWN,
            SMOOTH,
            *parameters.SAMPLE_CHOICE,
            parameters.SUBJECT,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.USE_LOG,
            Column("x", DOUBLE, "The gene's or variable's value, on the scale of use_log."),
            Column("density", DOUBLE, "The kernel density at x."),
            Column("height", DOUBLE, "The density on a scale of 0 to 1."),
            Column("is_peak", BOOLEAN, "Whether the point is a peak that passes the thresholds."),
        ],
        rows=Table(density),
        figure=StandardFigure("density"),
    )
)
