"""The public names of gene signatures."""

from comi_sql.catalog import BIGINT, DOUBLE, Analysis, Column, SqlRows, columns, declare
from comi_sql.catalog.registry import declare_default
from comi_sql.design import parameters

from ..core.rows import Table
from . import signature_scores
from .parameters import GENES, SIGNATURE_OPTIONS, WEIGHTS

declare_default(
    GENES,
    topic="comi",
    description="The default of genes: the method's top genes, rather than a list of one's own.",
    example="FROM signature({cohort}, size := 5, genes := top_genes())",
)

declare(
    Analysis(
        name="signature",
        topic="comi",
        description="One row per gene of a signature: a method's top genes with their scores, or a "
        "list of one's own.",
        example="FROM signature({cohort}) ORDER BY rank",
        parameters=[
            parameters.COHORT_NAME,
            *SIGNATURE_OPTIONS,
            *parameters.RANKED_COMPARISON,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            Column(
                "rank",
                BIGINT,
                "The gene's place in the method's ranking, or in your own list; 1 is the first.",
            ),
            Column("score", DOUBLE, "The gene's score by the method. NULL for your own genes."),
            columns.DIRECTION,
            columns.LOG2_FC,
        ],
        rows=SqlRows(),
        has_view=True,
    )
)

declare(
    Analysis(
        name="signature_values",
        topic="comi",
        description="One row per gene of a signature and tumor: the z-score that is clustered, 0 "
        "if it is missing. The effects of any batches and of adjust_for are taken out.",
        example="FROM signature_values({cohort}, size := 3) ORDER BY rank, sample",
        parameters=[
            parameters.COHORT_NAME,
            *SIGNATURE_OPTIONS,
            *parameters.RANKED_COMPARISON,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            Column("rank", BIGINT, "The gene's rank in signature."),
            columns.SAMPLE,
            columns.PATIENT,
            Column("z", DOUBLE, "The log2 value in SDs from the tumors' mean."),
        ],
        rows=SqlRows(),
    )
)

declare(
    Analysis(
        name="signature_scores",
        topic="signatures",
        description="One row per sample: the weighted sum of the genes' z-scores, taken among all "
        "the cohort's tumors. Genes that the cohort lacks are left out, and listed in "
        "missing_genes; n_genes counts those that the sample has a value for.",
        example="FROM signature_scores({cohort}, [{gene}], [1.0]) ORDER BY score DESC LIMIT 10",
        parameters=[parameters.COHORT_NAME, GENES.required(), WEIGHTS, *parameters.SAMPLE_CHOICE],
        columns=[
            columns.COHORT,
            columns.SAMPLE,
            columns.PATIENT,
            columns.STATE,
            columns.SIGNATURE_SCORE,
            Column(
                "n_genes",
                BIGINT,
                "How many of the signature's genes the sample has a value for.",
            ),
            columns.MISSING_GENES,
        ],
        rows=Table(signature_scores),
    )
)
