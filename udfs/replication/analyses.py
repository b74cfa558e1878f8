"""The public names of replication and meta-analysis."""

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
from comi_sql.design import parameters, rules
from comi_sql.design.parameters import parameter

from ..pathways import MAX_Q
from ..signatures.parameters import GENES
from ..validation.parameters import PRESPECIFIED

HITS = parameter(
    "hits",
    None,
    rules.or_null(rules.whole(1, 1_000_000)),
    "How many genes with the smallest p are hits. NULL is all that have `max_q` or less.",
)

_PER = Column(
    "per",
    TEXT,
    "What the hazard ratios are for: an SD of the gene in each cohort, a mutant "
    "against wild type, or a step of copy number.",
)
_TESTED_IN = Column(
    "tested_in", TEXT, "The cohorts in which the gene has a hazard ratio, and that are pooled."
)

declare(
    Analysis(
        name="meta_scan",
        topic="replication",
        question="Which genes predict survival across cohorts?",
        description="One row per gene that two or more of the cohorts express: its hazard ratio "
        "per SD, pooled by random effects. Its p is for an effect in these cohorts. The cohorts "
        "must share their endpoint, unless you list several, and no patient.",
        example="FROM meta_scan(study_cohorts()[:2]) ORDER BY p_value LIMIT 10",
        parameters=[
            parameters.COHORT_NAMES.required(),
            *parameters.MODEL,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
        ],
        columns=[
            columns.MATCHED_GENE,
            Column("hazard_ratio", DOUBLE, "The pooled hazard ratio."),
            columns.HR_LOWER,
            columns.HR_UPPER,
            columns.P_VALUE,
            Column(
                "q_value", DOUBLE, "p_value, corrected by Benjamini-Hochberg over the pooled genes."
            ),
            columns.I2,
            Column("tau2", DOUBLE, "The variance of the true log hazard ratio between cohorts."),
            columns.HETEROGENEITY_P_VALUE,
            Column("cohorts", INTEGER, "In how many cohorts the gene has a hazard ratio."),
            Column(
                "agreeing",
                INTEGER,
                "In how many cohorts its hazard ratio has the pooled direction.",
            ),
            Column("n", BIGINT, "The patients of the pooled cohorts."),
            Column("events", BIGINT, "The events of the pooled cohorts."),
            _PER,
            Column(
                "endpoint", TEXT, "The pooled cohorts' survival endpoint, such as OS; or 'mixed'."
            ),
            _TESTED_IN,
        ],
        rows=SqlRows(),
        methods="Each gene's log hazard ratio was estimated in each cohort by Cox regression, and "
        "pooled by random effects, with the variance between cohorts from restricted "
        "maximum likelihood. P values were corrected by the method of Benjamini and "
        "Hochberg.",
        nulls=["confounded_batch", "repeated_subjects", "one_mode"],
    )
)

declare(
    Analysis(
        name="replication",
        topic="replication",
        question="Do a cohort's survival genes hold in others?",
        description="One row per hit of a cohort's cox_scan, or per gene of your own: its hazard "
        "ratio per SD there, and pooled over the test cohorts alone. With no hit there is no row.",
        example="FROM replication({cohort}, all_cohorts(), hits := 10) ORDER BY p_value",
        parameters=[
            parameters.COHORT_NAME,
            parameters.TEST_COHORTS.required(),
            HITS,
            MAX_Q,
            GENES,
            *parameters.MODEL,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
            parameters.TEST_ADJUST_FOR,
            PRESPECIFIED,
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            Column(
                "hazard_ratio",
                DOUBLE,
                "The hazard ratio in the discovery cohort, which overstates a hit that was found "
                "there.",
            ),
            columns.HR_LOWER,
            columns.HR_UPPER,
            Column("p_value", DOUBLE, "The p in the discovery cohort."),
            Column(
                "q_value",
                DOUBLE,
                "p_value, corrected by Benjamini-Hochberg over the discovery cohort's genes.",
            ),
            Column("test_hazard_ratio", DOUBLE, "The hazard ratio, pooled over the test cohorts."),
            Column("test_hr_lower", DOUBLE, "The lower end of test_hazard_ratio's 95% interval."),
            Column("test_hr_upper", DOUBLE, "The upper end of test_hazard_ratio's 95% interval."),
            Column("test_p_value", DOUBLE, "The two-sided p of test_hazard_ratio."),
            Column(
                "test_q_value",
                DOUBLE,
                "test_p_value, corrected by Benjamini-Hochberg over the hits that were tested.",
            ),
            columns.I2,
            Column("cohorts", INTEGER, "In how many test cohorts the gene has a hazard ratio."),
            Column(
                "agreeing",
                INTEGER,
                "In how many test cohorts it has the direction of the discovery.",
            ),
            Column(
                "replicated",
                BOOLEAN,
                "Whether the hit was discovered, keeps its direction, and has a test_q_value under "
                "0.05. NULL for a hit that could not be tested.",
            ),
            Column(
                "status",
                TEXT,
                "'replicated', 'not_replicated', 'reversed' for the other direction at that q, "
                "'not_discovered' where q_value is over 0.05 or, for prespecified genes, p_value "
                "is 0.05 or more; or 'not_tested' where the discovery or every test cohort has no "
                "hazard ratio of the gene.",
            ),
            _PER,
            Column(
                "endpoint", TEXT, "The discovery cohort's survival endpoint, such as OS or PFS."
            ),
            Column("test_endpoint", TEXT, "The test cohorts' endpoint, or 'mixed'."),
            _TESTED_IN,
        ],
        rows=SqlRows(),
        figure=StandardFigure("replication"),
        methods="The discovery cohort's genes were tested by Cox regression in the test cohorts, "
        "for an effect in the same direction. P values were corrected over the tested genes by the "
        "method of Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)
