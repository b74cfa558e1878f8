"""The public names of Cox regression."""

from comi_sql.catalog import (
    BIGINT,
    DOUBLE,
    INTEGER,
    TEXT,
    TEXTS,
    Analysis,
    Column,
    Function,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.catalog.signatures import required
from comi_sql.design import parameters
from comi_sql.design.survival_model import cox_design

from ..core.rows import Scan, Table
from ..design_summaries import describe_survival_design, survival_terms
from . import scan_cox
from .model_table import cox_model

_BETA = Column("beta", DOUBLE, "The log of hazard_ratio.")
_SE = Column("se", DOUBLE, "The standard error of beta.")
_HAZARD_RATIO = Column(
    "hazard_ratio",
    DOUBLE,
    "The hazard ratio for the change that the column per names, such as a doubling of expression.",
)
_P_MODEL = Column(
    "p_model",
    DOUBLE,
    "Wald's p, as R's coxph gives it. It can be far too small for a rare level, so report p_value.",
)

declare(
    Analysis(
        name="cox_scan",
        topic="survival",
        question="Which genes predict survival?",
        description="One row per gene: its hazard ratio, per doubling of an amount, with the 95% "
        "interval and p. It is adjusted for the variables listed, and stratified by any batches.",
        example="FROM cox_scan({cohort}, adjust_for := ['age']) ORDER BY p_value LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            *parameters.MODEL,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.N,
            columns.EVENTS,
            Column(
                "n_dropped",
                BIGINT,
                "Patients with follow-up who lack a covariate or the gene's value.",
            ),
            _BETA,
            _SE,
            _HAZARD_RATIO,
            columns.HR_LOWER,
            columns.HR_UPPER,
            columns.P_VALUE,
            columns.Q_VALUE,
            columns.STATUS,
            columns.PER,
            columns.ENDPOINT,
            _P_MODEL,
            columns.EVENTS_DROPPED,
            Column(
                "adjusted_for",
                TEXT,
                "The covariates, and the batches and other strata. NULL if none.",
            ),
            columns.CONFOUNDED_WITH_FOLLOW_UP,
        ],
        rows=Scan(scan_cox, cox_design, summaries=[describe_survival_design]),
        has_view=True,
        figure=StandardFigure("forest"),
        methods="Each gene was tested against survival in a Cox proportional hazards model. P "
        "values were corrected by the method of Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)

declare(
    Function(
        name="cox_fit",
        topic="survival",
        description="The Cox model of x as an aggregate over a table of patients: beta and the "
        "hazard ratio per unit of x, with its p. covariates is a list of numbers. Patients with a "
        "NULL are dropped.",
        example="SELECT unnest(cox_fit(months, event, log2_value)) FROM expression NATURAL JOIN "
        "survival WHERE cohort = {cohort} AND gene = {gene} AND state = 'tumor' AND endpoint = "
        "'OS'",
        arguments=required("time", "event", "x") | {"covariates": "[]", "stratum": "0"},
        body="""
            _comi_gathered('cox_fit', time, _comi_cox_of(list({
                'time': time::DOUBLE, 'event': event::DOUBLE, 'x': x::DOUBLE,
                'covariates': covariates::DOUBLE[], 'stratum': stratum::VARCHAR
            })))""",
        nulls=["shuffled"],
    )
)

declare(
    Analysis(
        name="_survival_terms",
        topic="survival",
        description="One row per cohort: the covariates and the strata of cox_scan's models, "
        "batches included.",
        example="",
        parameters=[
            parameters.COHORT_NAME,
            *parameters.MODEL,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
        ],
        columns=[
            columns.COHORT,
            Column("covariates", TEXTS, "The variables that are adjusted for."),
            Column("strata", TEXTS, "The variables whose levels each have a baseline hazard."),
        ],
        rows=Table(survival_terms),
    )
)

declare(
    Analysis(
        name="cox_model",
        topic="survival",
        question="Does a gene predict survival beside the clinical variables?",
        description="One row per term of the Cox model of a gene, of any other variable, or of a "
        "list of them: its estimate beside the others, and alone in the same patients.",
        example="FROM cox_model({cohort}, {gene}, adjust_for := ['age', 'sex'])",
        parameters=[
            parameters.COHORT_NAME,
            parameters.GENE_NAME,
            *parameters.MODEL,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
        ],
        columns=[
            columns.COHORT,
            Column("term", TEXT, "A variable that is a number, or one level of a category."),
            _BETA,
            _SE,
            _HAZARD_RATIO,
            columns.HR_LOWER,
            columns.HR_UPPER,
            columns.P_VALUE,
            Column(
                "ph_p_value",
                DOUBLE,
                "The variable's test of proportional hazards, as R's cox.zph. A small p says that "
                "its hazard ratio changes over time, against the model's assumption.",
            ),
            Column("concordance", DOUBLE, "Harrell's C of the whole model."),
            columns.N.of_type(BIGINT),
            columns.EVENTS.of_type(BIGINT),
            Column(
                "per",
                TEXT,
                "What the hazard ratio is for: a level against the reference, a doubling, a step "
                "of copy number, an SD of a gene set's score, or one unit.",
            ),
            Column("variable", TEXT, "The variable that the term is of."),
            Column("level", TEXT, "The category's level, as the data spell it. NULL for a number."),
            columns.REFERENCE,
            Column(
                "alone_hazard_ratio", DOUBLE, "The hazard ratio in a model of this variable alone."
            ),
            Column("alone_hr_lower", DOUBLE, "The lower end of alone_hazard_ratio's 95% interval."),
            Column("alone_hr_upper", DOUBLE, "The upper end of alone_hazard_ratio's 95% interval."),
            Column("alone_p_value", DOUBLE, "The term's p in a model of this variable alone."),
            Column(
                "variable_p_value",
                DOUBLE,
                "The likelihood ratio's p for the whole variable, with all its levels.",
            ),
            Column(
                "ph_global_p_value",
                DOUBLE,
                "The test of proportional hazards for all terms together.",
            ),
            Column("concordance_se", DOUBLE, "The standard error of concordance."),
            columns.ENDPOINT,
            _P_MODEL,
            Column("n_dropped", INTEGER, "Patients with follow-up who lack one of the variables."),
            columns.EVENTS_DROPPED,
            Column(
                "stratified_by", TEXT, "The batches, and any variable of stratify_by. NULL if none."
            ),
        ],
        rows=Table(cox_model),
        figure=StandardFigure("forest-model"),
        methods="Hazard ratios were estimated in a Cox proportional hazards model, whose "
        "assumption was tested with the scaled Schoenfeld residuals.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)
