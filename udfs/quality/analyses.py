"""The public names of sample quality."""

from comi_sql.catalog import (
    BOOLEAN,
    DOUBLE,
    INTEGER,
    TEXT,
    Analysis,
    Column,
    SqlRows,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.design import parameters

from ..rankings import TOP
from .components import COMPONENTS

_COMPONENT = Column("component", INTEGER, "The principal component, from 1.")
_VARIANCE_SHARE = Column(
    "variance_share",
    DOUBLE,
    "The component's share of the variance of the top most variable genes.",
)

declare(
    Analysis(
        name="sample_pca",
        topic="quality",
        question="How do the samples lie against each other?",
        description="One row per sample, of any state, and principal component of the top most "
        "variable genes.",
        example="FROM sample_pca({cohort}) WHERE component = 1 ORDER BY score LIMIT 5",
        parameters=[
            parameters.COHORT_NAME,
            COMPONENTS,
            TOP.with_default(500),
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
        ],
        columns=[
            columns.COHORT,
            columns.SAMPLE,
            columns.PATIENT,
            columns.STATE,
            _COMPONENT,
            Column("score", DOUBLE, "The sample's position along the component, in log2 units."),
            _VARIANCE_SHARE,
        ],
        rows=SqlRows(),
        has_view=True,
        figure=StandardFigure("pca"),
        methods="Principal components were taken of the log2 values of the most variable genes.",
    )
)

declare(
    Analysis(
        name="pca_associations",
        topic="quality",
        description="One row per component of sample_pca and column: how much of the component the "
        "column explains.",
        example="FROM pca_associations({cohort}) ORDER BY p_value LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            COMPONENTS,
            TOP.with_default(500),
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
            parameters.SUBJECT,
        ],
        columns=[
            columns.COHORT,
            _COMPONENT,
            _VARIANCE_SHARE,
            columns.COLUMN_NAME,
            Column(
                "r_squared",
                DOUBLE,
                "The share of the component's variance that the column explains, beyond chance.",
            ),
            Column(
                "n",
                INTEGER,
                "Samples that have a value in the column. A subject counts once for each value.",
            ),
            columns.P_VALUE,
            columns.Q_VALUE,
        ],
        rows=SqlRows(),
        has_view=True,
        methods="Each principal component of the most variable genes was tested against each "
        "sample and clinical column. P values were corrected by the method of Benjamini and "
        "Hochberg.",
        nulls=["shuffled", "repeated_subjects"],
    )
)

declare(
    Analysis(
        name="sample_quality",
        topic="quality",
        question="Are any samples poor or mislabelled?",
        description="One row per sample, of any state: its depth, how like the others it is, its "
        "sex by the record and by its genes, and in words what is wrong with it.",
        example="FROM sample_quality({cohort}) ORDER BY problems, correlation LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
        ],
        columns=[
            columns.COHORT,
            columns.SAMPLE,
            columns.PATIENT,
            columns.STATE,
            Column(
                "depth",
                DOUBLE,
                "The sum of the sample's values as they were measured: for counts, its reads. NULL "
                "for logs.",
            ),
            columns.SCALE_FACTOR.of_type(DOUBLE),
            Column("detected", INTEGER, "Genes with a value above zero, or above the floor."),
            Column("missing", INTEGER, "Genes without a value."),
            Column(
                "correlation",
                DOUBLE,
                "The correlation of the sample's log2 values with the mean of the other samples of "
                "its state.",
            ),
            Column(
                "is_outlier", BOOLEAN, "Whether correlation is far below that of the other samples."
            ),
            Column("recorded_sex", TEXT, "'female' or 'male', from the column sex or gender."),
            Column(
                "inferred_sex",
                TEXT,
                "'male' if the Y genes are on, and 'female' if they are off and XIST is on.",
            ),
            Column(
                "sex_mismatch",
                BOOLEAN,
                "Whether recorded_sex and inferred_sex differ. NULL if either is not known.",
            ),
            Column(
                "problems", TEXT, "What is wrong with the sample, in words. NULL if nothing is."
            ),
        ],
        rows=SqlRows(),
        has_view=True,
        methods="Each sample was checked for its depth, its correlation with the other samples of "
        "its state, and the sex that its genes show.",
        nulls=["one_mode"],
    )
)
