"""The public names of correlation."""

from comi_sql.catalog import (
    DOUBLE,
    INTEGER,
    TEXT,
    Analysis,
    Column,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.design import parameters

from ..core.rows import Scan, Table
from ..design_summaries import confounded_by, describe_design
from ..signatures.parameters import METHOD
from . import correlation_design, correlation_method, correlation_points, scan_correlation

_CORRELATION_METHOD = Column("method", TEXT, "The coefficient that r is: 'pearson' or 'spearman'.")

declare(
    Analysis(
        name="correlation_scan",
        topic="correlation",
        question="Which genes go with a gene or a number?",
        description="One row per gene: its correlation with a variable in the tumors, by method := "
        "'pearson' on log2 values or by 'spearman'. NULL is Pearson's, but Spearman's for a very "
        "skewed variable. It is partial for any batches and for adjust_for.",
        example="FROM correlation_scan({cohort}, {gene}) ORDER BY abs(r) DESC LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            parameters.VARIABLE,
            METHOD.with_default(None),
            parameters.ADJUST_FOR,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.R,
            columns.R_LOWER,
            columns.R_UPPER,
            Column(
                "n",
                INTEGER,
                "Samples that have a value of the gene, the variable and every covariate.",
            ),
            columns.P_VALUE,
            columns.Q_VALUE,
            columns.STATUS,
            columns.VARIABLE,
            columns.ADJUSTED_FOR,
            columns.CONFOUNDED_BY,
            columns.N_DROPPED,
            columns.P_MODEL,
            _CORRELATION_METHOD,
            columns.AVERAGED_BY,
        ],
        rows=Scan(
            scan_correlation,
            correlation_design,
            summaries=[describe_design, confounded_by, correlation_method],
        ),
        methods="Each gene was correlated with the variable, by the coefficient that the column "
        "method names. P values were corrected by the method of Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)

declare(
    Analysis(
        name="correlation_points",
        topic="correlation",
        description="One row per sample: two variables, each row with the correlation that "
        "correlation_scan gives. The second may be any variable too.",
        example="FROM correlation_points({cohort}, {gene}, {gene}) LIMIT 5",
        parameters=[
            parameters.COHORT_NAME,
            parameters.VARIABLE,
            parameters.GENE_NAME,
            METHOD.with_default(None),
            parameters.ADJUST_FOR,
            *parameters.SAMPLE_CHOICE,
        ],
        columns=[
            columns.COHORT,
            columns.SAMPLE,
            columns.PATIENT,
            columns.STATE,
            Column("x", DOUBLE, "The first variable, not adjusted. A gene's is its log2_value."),
            Column("y", DOUBLE, "The second variable, not adjusted. A gene's is its log2_value."),
            columns.R,
            columns.R_LOWER,
            columns.R_UPPER,
            columns.N,
            columns.P_VALUE,
            columns.ADJUSTED_FOR,
            _CORRELATION_METHOD,
            columns.AVERAGED_BY,
        ],
        rows=Table(correlation_points),
        figure=StandardFigure("scatter"),
        methods="The two variables were correlated, by the coefficient that the column method "
        "names.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)
