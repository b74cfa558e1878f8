"""The public names of differential expression."""

from comi_sql.catalog import (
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

from ..permutation import PERMUTATIONS
from .welch_copa import COPA_PERCENTILE

_COMPARED_MEAN = Column(
    "mean", DOUBLE, "The gene's mean value in the compared samples, on the linear scale."
)

declare(
    Analysis(
        name="differential_expression",
        topic="groups",
        question="Which genes differ between two groups?",
        description="One row per gene: its log2 fold change in the target group, with its "
        "interval, p and q, by limma, voom or a negative-binomial model. It is adjusted for any "
        "batches and for adjust_for. Welch's t, SAM and COPA take no covariates, and are NULL with "
        "any. SAM's q needs permutations.",
        example="FROM differential_expression({cohort}) ORDER BY p_value LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            parameters.PAIRED,
            COPA_PERCENTILE,
            PERMUTATIONS.with_default(0),
            parameters.SEED,
            *parameters.TWO_GROUPS,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
            parameters.ADJUST_FOR,
            parameters.TEST,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.LOG2_FC,
            Column(
                "t",
                DOUBLE,
                "The t statistic with the gene's own variance: Student's, for limma with no "
                "covariates. NULL for the negative binomial.",
            ),
            Column(
                "welch_t", DOUBLE, "Welch's t of the log2 values. NULL with covariates or pairs."
            ),
            Column(
                "moderated_t",
                DOUBLE,
                "log2_fc over the model's own standard error: the moderated t or, for the negative "
                "binomial, Wald's z.",
            ),
            columns.P_VALUE,
            columns.Q_VALUE,
            Column("sam_d", DOUBLE, "SAM's d: the difference over its standard error plus sam_s0."),
            Column(
                "sam_q_value",
                DOUBLE,
                "The false discovery rate of sam_d. NULL without permutations.",
            ),
            Column("sam_s0", DOUBLE, "SAM's fudge factor, one for the cohort."),
            Column("copa", DOUBLE, "Cancer outlier profile score. NULL where the gene's MAD is 0."),
            columns.N_CONTROL,
            columns.N_TARGET,
            columns.STATUS,
            Column(
                "se",
                DOUBLE,
                "The standard error of log2_fc. Between uneven groups it is no smaller than the "
                "sandwich estimate.",
            ),
            Column("lower", DOUBLE, "The lower end of log2_fc's 95% interval."),
            Column("upper", DOUBLE, "The upper end of log2_fc's 95% interval."),
            _COMPARED_MEAN,
            Column(
                "p_wald",
                DOUBLE,
                "The negative-binomial model's Wald p. p_value is no smaller than it or voom's. "
                "NULL for the other tests.",
            ),
            columns.TEST,
            columns.COMPARISON,
            columns.ADJUSTED_FOR,
            columns.CONFOUNDED_BY,
            columns.N_DROPPED,
            columns.P_MODEL,
            columns.AVERAGED_BY,
        ],
        rows=SqlRows(),
        has_view=True,
        figure=StandardFigure("volcano"),
        methods="Each gene was compared between the groups in a regression model, by the test that "
        "the column test names. P values were corrected by the method of Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects", "unequal_spread"],
    )
)

declare(
    Analysis(
        name="group_scan",
        topic="groups",
        question="Which genes differ among several groups?",
        description="One row per gene: whether it differs among any number of groups, by limma's "
        "or voom's moderated F, and in which it is highest and lowest. It is adjusted for any "
        "batches and for adjust_for.",
        example="FROM group_scan({cohort}, 'state') ORDER BY p_value LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            parameters.GROUP_BY.required(),
            parameters.ADJUST_FOR,
            parameters.LEVELS,
            parameters.PAIRED,
            parameters.TEST,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
            parameters.CONTROL,
            parameters.TARGET,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            Column("f", DOUBLE, "The moderated F statistic."),
            columns.P_VALUE,
            columns.Q_VALUE,
            Column("highest", TEXT, "The group in which the gene is highest, once adjusted."),
            Column("lowest", TEXT, "The group in which the gene is lowest, once adjusted."),
            Column(
                "log2_range", DOUBLE, "The log2 fold change of the highest group over the lowest."
            ),
            _COMPARED_MEAN,
            Column("n", INTEGER, "Samples of the groups that have a value of the gene."),
            Column("groups", INTEGER, "The number of groups in which the gene has values."),
            columns.STATUS,
            columns.TEST,
            columns.ADJUSTED_FOR,
            columns.CONFOUNDED_BY,
            columns.N_DROPPED,
            columns.P_MODEL,
            columns.AVERAGED_BY,
        ],
        rows=SqlRows(),
        methods="Each gene was compared among the groups in a linear model, by an empirical Bayes "
        "moderated F test. P values were corrected by the method of Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects", "unequal_spread"],
    )
)
