"""The public names of log-rank tests and Kaplan-Meier curves."""

from comi_sql.catalog import (
    DOUBLE,
    INTEGER,
    TEXT,
    Analysis,
    Column,
    Function,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.catalog.signatures import required
from comi_sql.design import parameters
from comi_sql.design.follow_up import survival_design

from ..bimodality.options import MODE_OPTIONS
from ..core.rows import Scan, Table
from ..design_summaries import describe_survival_design
from .groups import kaplan_meier, survival_summary
from .logrank import scan_split

_USE_LOG = Column(
    "use_log",
    TEXT,
    "With split := 'mode', the scale on which the modes were confirmed, as in "
    "bimodality. Else NULL.",
)
_STRATUM = Column(
    "stratum", TEXT, "The group: 'low' or 'high', a 'middle' mode, or a category's level."
)

declare(
    Function(
        name="km_curve",
        topic="survival",
        description="The Kaplan-Meier curve as an aggregate: a list of steps with 95% log-log "
        "intervals.",
        example="SELECT cohort, unnest(km_curve(months, event), recursive := true) FROM survival "
        "WHERE endpoint = 'OS' GROUP BY cohort",
        arguments=required("time", "event"),
        body="""
            _comi_gathered('km_curve', time, _comi_km_of(
                list({'time': time::DOUBLE, 'event': event::DOUBLE})
            ))""",
        nulls=["shuffled"],
    )
)

declare(
    Analysis(
        name="survival_scan",
        topic="survival",
        description="One row per gene: the log-rank test of the tumors above cutoff against those "
        "up to cutoff_low. The split is at the 'median', the outer 'quartile's, or the 'best' cut, "
        "whose p is corrected for the search. worse names the side with more events than expected. "
        "With assay := 'mutation', the high group is the mutants. Patients are compared within any "
        "batches.",
        example="FROM survival_scan({cohort}) ORDER BY p_value LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            parameters.SPLIT,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            Column("n", INTEGER, "Patients in the high and the low group."),
            columns.EVENTS,
            Column(
                "cutoff",
                DOUBLE,
                "The high group has values above this, which for expression is not a logarithm.",
            ),
            Column(
                "cutoff_low",
                DOUBLE,
                "The low group has values up to this. It is cutoff, unless the split is at the "
                "quartiles.",
            ),
            Column("n_high", INTEGER, "Patients in the high group."),
            Column(
                "worse",
                TEXT,
                "The group with more events than expected: 'high' or 'low'; 'mutant' or 'wild "
                "type'.",
            ),
            columns.CHI2,
            columns.P_VALUE,
            columns.Q_VALUE,
            columns.FEW_EVENTS,
            columns.STATUS,
            Column(
                "hazard_ratio",
                DOUBLE,
                "The hazard ratio of the high group against the low, as Cox's. At the best cut it "
                "is shrunk for the search, and has no interval.",
            ),
            columns.HR_LOWER,
            columns.HR_UPPER,
            columns.ENDPOINT,
            Column(
                "p_model",
                DOUBLE,
                "The chi-square's p, as R's survdiff gives it, which can be far too small for a "
                "small group. At the best cut it is p_value.",
            ),
            Column(
                "adjusted_for",
                TEXT,
                "The batches or other strata within which patients were compared. NULL if none.",
            ),
            columns.CONFOUNDED_WITH_FOLLOW_UP,
        ],
        rows=Scan(scan_split, survival_design, summaries=[describe_survival_design]),
        has_view=True,
        figure=StandardFigure("kaplan-meier-grid"),
        methods="Patients were divided by each gene's value, and their survival was compared by "
        "the log-rank test. P values were corrected by the method of Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)

declare(
    Function(
        name="logrank",
        topic="survival",
        description="The log-rank test of any number of groups, from lists. Patients with a NULL "
        "are left out.",
        example="SELECT unnest(logrank([1, 2, 3, 4, 5, 6], [1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 0, "
        "0]))",
        arguments=required("times", "events", "grps"),
        body="_comi_logrank(times::DOUBLE[], events::DOUBLE[], grps::VARCHAR[])",
        nulls=["shuffled"],
    )
)

declare(
    Function(
        name="logrank_test",
        topic="survival",
        description="The log-rank test as an aggregate over a table of patients. The group may be "
        "of any type.",
        example="SELECT unnest(logrank_test(months, event, cohort)) FROM survival WHERE endpoint = "
        "'OS'",
        arguments=required("time", "event", "grp"),
        body="""
            _comi_gathered('logrank_test', time, _comi_logrank_of(
                list({'time': time::DOUBLE, 'event': event::DOUBLE, 'grp': grp::VARCHAR})
            ))""",
        nulls=["shuffled"],
    )
)

declare(
    Analysis(
        name="kaplan_meier",
        topic="survival",
        question="How does survival differ by a gene or a column?",
        description="One row per group and step of the Kaplan-Meier curves of a gene, or of any "
        "other variable. The groups are survival_scan's 'low' and 'high'; with split := 'mode', "
        "those of bimodal_survival, on each confirmed scale; and for a category, such as 'stage', "
        "its levels.",
        example="FROM kaplan_meier({cohort}, {gene}) ORDER BY stratum, months",
        parameters=[
            parameters.COHORT_NAME,
            parameters.GENE_NAME,
            parameters.SPLIT,
            *MODE_OPTIONS,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
        ],
        columns=[
            columns.COHORT,
            Column("gene", TEXT, "The name of the gene, or of the other variable."),
            _USE_LOG,
            _STRATUM,
            columns.MONTHS,
            columns.AT_RISK,
            Column("events", INTEGER, "The group's events at this time."),
            columns.CENSORED,
            columns.SURVIVAL,
            columns.STD_ERROR,
            columns.SURVIVAL_LOWER,
            columns.SURVIVAL_UPPER,
            columns.ENDPOINT,
        ],
        rows=Table(kaplan_meier),
        figure=StandardFigure("kaplan-meier"),
        methods="Survival was estimated by the Kaplan-Meier method, with 95% log-log intervals.",
        nulls=["shuffled"],
    )
)

declare(
    Analysis(
        name="survival_summary",
        topic="survival",
        description="One row per group of kaplan_meier: its median survival, its hazard ratio "
        "against the reference group, and the test across all groups. The reference is the first "
        "group or, of three or more, the first that has five events. Covariates bear on "
        "the ratio and the test, not on the medians.",
        example="FROM survival_summary({cohort}, 'stage')",
        parameters=[
            parameters.COHORT_NAME,
            parameters.GENE_NAME,
            parameters.SPLIT,
            *MODE_OPTIONS,
            *parameters.MODEL,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
        ],
        columns=[
            columns.COHORT,
            columns.VARIABLE,
            Column("assay", TEXT, "The assay that the variable is of. NULL for a column."),
            _USE_LOG,
            _STRATUM,
            Column("n", INTEGER, "The group's patients, with any who lack a covariate."),
            Column("events", INTEGER, "The events of those n patients."),
            Column(
                "median_months",
                DOUBLE,
                "The group's median survival. NULL where it is not reached.",
            ),
            Column("median_lower", DOUBLE, "The lower end of the median's 95% interval."),
            Column("median_upper", DOUBLE, "The upper end of the median's 95% interval."),
            Column("hazard_ratio", DOUBLE, "The hazard ratio against the reference group."),
            columns.HR_LOWER,
            columns.HR_UPPER,
            columns.REFERENCE,
            Column(
                "p_value",
                DOUBLE,
                "The p across all groups. For a gene's split with no covariates, it is "
                "survival_scan's.",
            ),
            Column(
                "test",
                TEXT,
                "'logrank'; or, with adjust_for or stratify_by, 'cox' for the likelihood ratio "
                "test.",
            ),
            Column(
                "n_dropped",
                INTEGER,
                "Patients with follow-up who are in no group, or lack a covariate.",
            ),
            columns.ENDPOINT,
            columns.EVENTS_DROPPED,
            columns.ADJUSTED_FOR,
            Column(
                "p_model",
                DOUBLE,
                "The p across all groups as R's survdiff or coxph gives it. It can be far too "
                "small for a small group, so report p_value.",
            ),
        ],
        rows=Table(survival_summary),
        figure=StandardFigure("kaplan-meier"),
        methods="Median survival was estimated by the Kaplan-Meier method, and the groups were "
        "compared by the test that the column test names.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)
