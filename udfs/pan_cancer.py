"""The bimodality paper's tables across cohorts, which sql/pan_cancer.sql computes."""

from comi_sql.catalog import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    INTEGER,
    TEXT,
    TEXTS,
    Analysis,
    Column,
    SqlRows,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.design import parameters

from .bimodality.options import MIN_COHORTS, MODE_OPTIONS
from .bimodality.screen_declarations import SCREEN_PARAMETERS

declare(
    Analysis(
        name="bimodal_counts",
        topic="bimodality",
        description="One row per cohort: its bimodal genes, on any scale screened, and how many of "
        "them are prognostic at three thresholds. Those counts are NULL without survival data.",
        example="FROM bimodal_counts({cohort})",
        parameters=[
            parameters.COHORT_NAME,
            *MODE_OPTIONS,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
        ],
        columns=[
            columns.COHORT,
            Column("tumors", INTEGER, "The most tumors in which any gene was screened."),
            Column("screened", BIGINT, "Genes that were screened for peaks."),
            Column("bimodal", BIGINT, "Genes confirmed as bimodal, on any scale."),
            Column(
                "prognostic_p05",
                BIGINT,
                "Bimodal genes whose modes differ in survival at p < 0.05.",
            ),
            Column(
                "prognostic_p01",
                BIGINT,
                "Bimodal genes whose modes differ in survival at p < 0.01.",
            ),
            Column(
                "prognostic_q05",
                BIGINT,
                "Bimodal genes whose modes differ in survival at q < 0.05.",
            ),
        ],
        rows=SqlRows(),
        has_view=True,
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)

declare(
    Analysis(
        name="bimodal_recurrence",
        topic="bimodality",
        description="One row per gene that is bimodal anywhere: in how many cohorts, on either "
        "scale, and which.",
        example="FROM bimodal_recurrence() WHERE recurrent ORDER BY n_cohorts DESC",
        parameters=[
            parameters.COHORT_NAMES,
            MIN_COHORTS,
            *SCREEN_PARAMETERS,
        ],
        columns=[
            columns.MATCHED_GENE,
            columns.CHROMOSOME,
            Column("n_cohorts", BIGINT, "In how many cohorts the gene is confirmed."),
            Column("n_screened", BIGINT, "In how many cohorts the gene was screened."),
            Column("cohorts", TEXTS, "The cohorts in which the gene is confirmed."),
            Column(
                "recurrent",
                BOOLEAN,
                "Whether the gene is confirmed in min_cohorts cohorts or more.",
            ),
        ],
        rows=SqlRows(),
        has_view=True,
        figure=StandardFigure("recurrence"),
        nulls=["one_mode"],
    )
)

declare(
    Analysis(
        name="chromosome_bias",
        topic="bimodality",
        description="One row per chromosome: its recurrent bimodal genes against its share of the "
        "genes screened in enough cohorts, by Fisher's one-sided test.",
        example="FROM chromosome_bias() ORDER BY p_value",
        parameters=[
            parameters.COHORT_NAMES,
            MIN_COHORTS,
            *SCREEN_PARAMETERS,
        ],
        columns=[
            Column("chromosome", TEXT, "The chromosome."),
            Column(
                "screened", BIGINT, "The chromosome's genes that were screened in enough cohorts."
            ),
            Column("recurrent", BIGINT, "The chromosome's recurrent bimodal genes."),
            Column(
                "expected",
                DOUBLE,
                "The number of recurrent genes that chance would give the chromosome.",
            ),
            columns.P_VALUE,
            Column(
                "q_value", DOUBLE, "p_value, corrected by Benjamini-Hochberg over the chromosomes."
            ),
        ],
        rows=SqlRows(),
        has_view=True,
        methods="Each chromosome's share of the recurrent bimodal genes was tested by Fisher's "
        "one-sided test. P values were corrected by the method of Benjamini and Hochberg.",
        nulls=["one_mode"],
    )
)
