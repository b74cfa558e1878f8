"""The public names of the two overviews: all genes in a cohort, and one gene in all cohorts."""

from comi_sql.catalog import (
    BIGINT,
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

_BIMODAL_ON = Column("bimodal_on", TEXT, "The scales on which the gene is confirmed as bimodal.")
_COX_P_VALUE = Column("cox_p_value", DOUBLE, "The p of the gene's hazard ratio.")

declare(
    Analysis(
        name="biomarkers",
        topic="overview",
        question="Which genes stand out in a cohort, and what should I be wary of?",
        description="One row per gene: its CoMI, its bimodality, its prognosis by Cox regression "
        "and by its modes, and in words what to be wary of. adjust_for is for survival.",
        example="FROM biomarkers({cohort}) WHERE cox_q_value < 0.05 OR comi_rank <= 5 ORDER BY "
        "comi_rank",
        parameters=[
            parameters.COHORT_NAME,
            *parameters.MODEL,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            Column("comi_rank", BIGINT, "The gene's rank by CoMI; 1 is the highest."),
            columns.COMI,
            Column("direction", TEXT, "'up' or 'down' in the tumors, against the normals."),
            Column("log2_fc", DOUBLE, "The tumors' mean log2 value less the normals'."),
            _BIMODAL_ON,
            columns.BIMODALITY_INDEX,
            columns.EXPLAINED_BY,
            Column("mode_p_value", DOUBLE, "The p for a difference in survival between the modes."),
            Column("mode_q_value", DOUBLE, "mode_p_value, corrected by Benjamini-Hochberg."),
            columns.HAZARD_RATIO,
            columns.HR_LOWER,
            columns.HR_UPPER,
            _COX_P_VALUE,
            Column(
                "cox_q_value",
                DOUBLE,
                "cox_p_value, corrected by Benjamini-Hochberg over the cohort's genes.",
            ),
            Column("caveats", TEXT, "What to be wary of, in words."),
            columns.DRIVEN_BY,
        ],
        rows=SqlRows(),
        has_view=True,
        methods="Genes were ranked by consensus mutual information, screened for bimodality, and "
        "tested against survival by Cox regression. P values were corrected by the method of "
        "Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)

declare(
    Analysis(
        name="gene_summary",
        topic="overview",
        question="What is known of one gene in every cohort?",
        description="One row per cohort that has the gene: tumors against normals by the default "
        "test and CoMI, bimodality, and the Cox model. Each p is the one that the genome-wide scan "
        "gives. Each q is across this gene's cohorts only: for a gene that a scan found, report "
        "the scan's q. A gene outside the universe is scored too, and its status says so. "
        "adjust_for is for the Cox model. The pooled columns are meta_scan's, and are the same in "
        "every row.",
        example="FROM gene_summary({gene})",
        parameters=[
            parameters.GENE_NAME,
            *parameters.MODEL,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE,
            parameters.COHORT_NAMES.with_default([parameters.ALL_COHORTS], "all_cohorts()"),
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            Column("tumors", BIGINT, "The tumors that have a value of the gene."),
            Column("median", DOUBLE, "The median value in the tumors."),
            Column("normals", INTEGER, "The normals that the tumors are compared with."),
            Column(
                "log2_fc",
                DOUBLE,
                "The log2 fold change of tumors against normals, as in differential_expression.",
            ),
            columns.COMI,
            Column(
                "difference_p_value", DOUBLE, "The p of differential_expression, with its defaults."
            ),
            Column(
                "difference_q_across_cohorts",
                DOUBLE,
                "difference_p_value, corrected across this gene's cohorts only, not across the "
                "genome.",
            ),
            Column(
                "is_bimodal",
                BOOLEAN,
                "Whether the gene is confirmed as bimodal. NULL with too few tumors.",
            ),
            _BIMODAL_ON,
            Column("events", INTEGER, "The events in the Cox model."),
            Column(
                "hazard_ratio",
                DOUBLE,
                "The hazard ratio for the change that the column per names, such as a doubling of "
                "expression.",
            ),
            columns.HR_LOWER,
            columns.HR_UPPER,
            _COX_P_VALUE,
            Column(
                "cox_q_across_cohorts",
                DOUBLE,
                "cox_p_value, corrected across this gene's cohorts only, not across the genome.",
            ),
            Column("cox_status", TEXT, "'ok', or why cox_scan has no hazard ratio for this gene."),
            Column(
                "difference_status",
                TEXT,
                "'ok', or why differential_expression has no test of this gene.",
            ),
            columns.PER,
            columns.ENDPOINT,
            Column(
                "sd_hazard_ratio",
                DOUBLE,
                "The hazard ratio per SD of the gene in this cohort, which is what is pooled. For "
                "a mutation or steps of copy number, it is hazard_ratio.",
            ),
            Column("sd_hr_lower", DOUBLE, "The lower end of sd_hazard_ratio's 95% interval."),
            Column("sd_hr_upper", DOUBLE, "The upper end of sd_hazard_ratio's 95% interval."),
            Column(
                "pooled_hazard_ratio",
                DOUBLE,
                "sd_hazard_ratio, pooled over the cohorts whose cox_status is 'ok'.",
            ),
            Column(
                "pooled_hr_lower", DOUBLE, "The lower end of pooled_hazard_ratio's 95% interval."
            ),
            Column(
                "pooled_hr_upper", DOUBLE, "The upper end of pooled_hazard_ratio's 95% interval."
            ),
            Column(
                "pooled_p_value",
                DOUBLE,
                "The p of pooled_hazard_ratio, not corrected for other genes.",
            ),
            columns.I2,
            columns.HETEROGENEITY_P_VALUE,
            Column("pooled_status", TEXT, "'ok', or in words why the cohorts are not pooled."),
        ],
        rows=SqlRows(),
        figure=StandardFigure("forest-cohorts"),
        methods="In each cohort, the gene was compared between tumors and normals, screened for "
        "bimodality, and tested against survival by Cox regression.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)
