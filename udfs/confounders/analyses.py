"""The public names of what explains a gene's modes."""

from comi_sql.catalog import (
    BOOLEAN,
    DOUBLE,
    TEXT,
    Analysis,
    Column,
    SqlRows,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.design import parameters

from ..bimodality.screen_declarations import SCREEN_COLUMNS, SCREEN_METHODS, SCREEN_PARAMETERS

declare(
    Analysis(
        name="bimodal_confounders",
        topic="bimodality",
        description="One row per confirmed gene, scale and clinical column, common mutation or "
        "common change of copy number: the bias-corrected Cramer's V and the test of the modes "
        "against it. tcga_site is the barcode's tissue source site.",
        example="FROM bimodal_confounders({cohort}) ORDER BY cramers_v DESC LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            *SCREEN_PARAMETERS,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.USE_LOG,
            Column("name", TEXT, "The column, mutation or change of copy number."),
            columns.N,
            Column(
                "cramers_v",
                DOUBLE,
                "Bias-corrected Cramer's V of the modes against the column, from 0 to 1.",
            ),
            columns.CHI2,
            columns.DF,
            columns.P_VALUE,
            columns.Q_VALUE,
            Column(
                "explains", BOOLEAN, "Whether cramers_v is 0.5 or more and p_value is under 0.0001."
            ),
        ],
        rows=SqlRows(),
        has_view=True,
        methods="Each bimodal gene's modes were set against each clinical column and common "
        "alteration by the bias-corrected Cramer's V. P values were corrected by the method of "
        "Benjamini and Hochberg.",
        nulls=["shuffled", "repeated_subjects"],
    )
)

declare(
    Analysis(
        name="bimodal_genes",
        topic="bimodality",
        question="Which genes split the tumors into low and high?",
        description="One row per confirmed gene and scale, with any column or common alteration "
        "that explains its modes.",
        example="FROM bimodal_genes({cohort}) ORDER BY bimodality_index DESC LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            *SCREEN_PARAMETERS,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.USE_LOG,
            Column("status", TEXT, "Always 'confirmed'."),
            *SCREEN_COLUMNS,
            columns.EXPLAINED_BY,
            columns.DRIVEN_BY,
        ],
        rows=SqlRows(),
        has_view=True,
        figure=StandardFigure("density-grid"),
        methods=SCREEN_METHODS,
        nulls=["one_mode"],
    )
)
