"""The public names of fitting and validating signatures."""

from typing import Any

from comi_sql.catalog import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    DOUBLES,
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

from ..core.rows import Table
from ..signatures.parameters import METHOD, SIGNATURE_OPTIONS, SIZE, WEIGHTS
from .parameters import FOLDS, LASSO_OPTIONS, PRESPECIFIED, TEST_COHORT, TIMES
from .time_roc import time_roc

_FIT_PARAMETERS: list[parameters.Parameter[Any]] = [
    parameters.COHORT_NAME,
    parameters.TEST_COHORTS,
    *SIGNATURE_OPTIONS,
    *LASSO_OPTIONS,
    FOLDS.with_default(10),
    parameters.SEED,
    *parameters.FOLLOW_UP,
    *parameters.TWO_GROUPS,
    *parameters.SAMPLE_CHOICE,
    parameters.UNIVERSE,
    PRESPECIFIED,
    METHOD.with_default("lasso"),
    parameters.GROUP_BY.with_default(None),
    SIZE.with_default(None),
]

_PENALTY = Column("penalty", DOUBLE, "The lasso's penalty.")
_OUTCOME = Column("outcome", TEXT, "The endpoint, or the groups.")
_TESTED_ON = Column("tested_on", TEXT, "The cohort on which the signature was tested.")

declare(
    Analysis(
        name="signature_fit",
        topic="signatures",
        question="Which genes together make a risk score?",
        description="One row per gene of a signature for survival or, with group_by, for two "
        "groups. It is chosen among the genes that all test_cohorts have, whose outcomes are not "
        "looked at. Give its rows as genes to signature_scores and signature_validation. With "
        "method := 'cox' or 'comi', it is the top genes with ridge weights.",
        example="FROM signature_fit({cohort})",
        parameters=_FIT_PARAMETERS,
        columns=[
            columns.COHORT,
            columns.GENE,
            Column(
                "weight",
                DOUBLE,
                "The gene's weight, per SD of its log2 value. Above 0, it raises the risk, or the "
                "odds of the target group.",
            ),
            Column("penalty", DOUBLE, "The lasso's penalty. NULL for another method."),
            _OUTCOME,
            Column(
                "status",
                TEXT,
                "'ok' if the genes helped in the lasso's cross-validation, and else "
                "'no_better_than_none'. It is 'not_assessed' without that, and for your own genes "
                "unless they are prespecified.",
            ),
            columns.ASSAY,
            Column(
                "method", TEXT, "How the genes and weights were chosen: 'lasso', 'cox' or 'comi'."
            ),
        ],
        rows=SqlRows(),
        figure=StandardFigure("lasso-path"),
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)

declare(
    Analysis(
        name="signature_path",
        topic="signatures",
        description="One row per penalty that signature_fit's cross-validation tries.",
        example="FROM signature_path({cohort}) ORDER BY deviance LIMIT 5",
        parameters=_FIT_PARAMETERS,
        columns=[
            columns.COHORT,
            _PENALTY,
            Column("n_genes", INTEGER, "The genes that have a weight at this penalty."),
            Column(
                "deviance",
                DOUBLE,
                "The deviance of the held-out samples, per sample. Less is better.",
            ),
            Column("se", DOUBLE, "The standard error of deviance, over the folds."),
            Column("is_chosen", BOOLEAN, "Whether signature_fit takes this penalty."),
            Column(
                "status",
                TEXT,
                "The status that signature_fit gives the chosen signature, the same in every row.",
            ),
        ],
        rows=SqlRows(),
        figure=StandardFigure("lasso-path"),
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)

declare(
    Analysis(
        name="signature_validation",
        topic="signatures",
        question="Does a signature hold in patients that it has not seen?",
        description="One row per test cohort and measure of a signature on unseen patients. Genes "
        "are chosen (by 'lasso', 'cox' or 'comi') and weights fitted on cohort_name, as "
        "signature_fit does, and tested on each test_cohort or, without one, by nested "
        "cross-validation. One's own genes skip the choice, and one's own weights the fit. "
        "adjust_for adds the gain over those variables.",
        example="FROM signature_validation({cohort}, size := 10)",
        parameters=[
            parameters.COHORT_NAME,
            TEST_COHORT,
            *SIGNATURE_OPTIONS,
            WEIGHTS,
            FOLDS,
            parameters.SEED,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE,
            PRESPECIFIED,
            parameters.ADJUST_FOR,
            TIMES,
            *LASSO_OPTIONS,
            *parameters.TWO_GROUPS,
            parameters.TEST_ADJUST_FOR,
            parameters.GROUP_BY.with_default(None),
            METHOD.with_default("lasso"),
            SIZE.with_default(None),
        ],
        columns=[
            columns.COHORT,
            _TESTED_ON,
            Column("measure", TEXT, "What is measured. The page on signatures lists them."),
            Column(
                "value",
                DOUBLE,
                "The measure's value on the patients that the signature has not seen.",
            ),
            columns.P_VALUE,
            columns.N.of_type(BIGINT),
            Column(
                "n_genes",
                BIGINT,
                "The signature's genes that were used; in cross-validation, the folds' median.",
            ),
            Column(
                "missing_genes",
                TEXTS,
                "Your own genes that the test cohort lacks, or that are constant in it.",
            ),
            Column(
                "status",
                TEXT,
                "'ok'; 'genes_missing' if the value is of a part of the signature; "
                "'patients_missing' if over a fifth lack its values; or why there is none, such as "
                "'too_many_genes_missing' for over half of the genes or of their weight.",
            ),
            Column(
                "lower",
                DOUBLE,
                "The lower end of value's 95% interval; for random signatures, of the range that "
                "holds 95% of them.",
            ),
            Column(
                "upper",
                DOUBLE,
                "The upper end of value's 95% interval; for random signatures, of the range that "
                "holds 95% of them.",
            ),
            Column(
                "se", DOUBLE, "The standard error of the value or, for a ratio, of its logarithm."
            ),
            columns.EVENTS,
            _OUTCOME,
            Column(
                "genes",
                TEXTS,
                "The genes that were used. Empty in cross-validation, where each fold has its own.",
            ),
            Column("weights", DOUBLES, "The weight of each of genes."),
            Column(
                "method",
                TEXT,
                "How the genes and weights were chosen: 'lasso', 'cox' or 'comi'; or 'given' for "
                "your own weights.",
            ),
            Column(
                "n_dropped",
                INTEGER,
                "Patients with an outcome who lack the signature's values or a covariate.",
            ),
            columns.EVENTS_DROPPED,
            Column(
                "adjusted_for",
                TEXT,
                "The batches within which the genes were centred. NULL if none.",
            ),
        ],
        rows=SqlRows(),
        figure=StandardFigure("risk-groups"),
        methods="The signature was assessed on patients who were not used to fit it: in a test "
        "cohort, or by nested cross-validation.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)

declare(
    Analysis(
        name="validation_scores",
        topic="signatures",
        description="One row per sample that signature_validation tests, with the score that it "
        "was given unseen.",
        example="FROM validation_scores({cohort}, size := 10) ORDER BY z DESC LIMIT 5",
        parameters=[
            parameters.COHORT_NAME,
            TEST_COHORT,
            *SIGNATURE_OPTIONS,
            WEIGHTS,
            FOLDS,
            parameters.SEED,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE,
            PRESPECIFIED,
            *LASSO_OPTIONS,
            *parameters.TWO_GROUPS,
            parameters.GROUP_BY.with_default(None),
            METHOD.with_default("lasso"),
            SIZE.with_default(None),
        ],
        columns=[
            columns.COHORT,
            _TESTED_ON,
            Column(
                "fold",
                INTEGER,
                "The fold of cross-validation that held the sample out. NULL without "
                "cross-validation.",
            ),
            columns.SAMPLE,
            columns.PATIENT,
            columns.SIGNATURE_SCORE,
            Column(
                "z", DOUBLE, "The score in SDs from the mean of its test cohort, or of its fold."
            ),
            Column(
                "risk_group",
                TEXT,
                "'high' above the median score of its test cohort or its fold, and else 'low'.",
            ),
        ],
        rows=SqlRows(),
    )
)

declare(
    Analysis(
        name="time_roc",
        topic="survival",
        description="One row per time and point of a variable's time-dependent ROC curve: how well "
        "high values tell the patients who have the event by that time from those who are followed "
        "past it.",
        example="SELECT DISTINCT months, auc, lower, upper FROM time_roc({cohort}, {gene}) ORDER "
        "BY months",
        parameters=[
            parameters.COHORT_NAME,
            parameters.VARIABLE,
            TIMES,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
        ],
        columns=[
            columns.COHORT,
            columns.VARIABLE,
            Column("months", DOUBLE, "The time by which an event counts, in months."),
            Column(
                "threshold",
                DOUBLE,
                "From this value on, an event is predicted. A gene's is its log2_value.",
            ),
            Column(
                "sensitivity",
                DOUBLE,
                "The share of the patients with an event by that time who reach the threshold, "
                "weighted for censoring.",
            ),
            Column(
                "specificity",
                DOUBLE,
                "The share of the patients followed past that time who are under the threshold.",
            ),
            Column(
                "auc",
                DOUBLE,
                "The chance that a patient with an event by that time has a higher value than one "
                "who is followed past it.",
            ),
            columns.AUC_LOWER,
            columns.AUC_UPPER,
            Column("se", DOUBLE, "The standard error of auc."),
            Column("n_control", INTEGER, "Patients who are followed past that time."),
            Column("n_target", INTEGER, "Patients with an event by that time."),
            columns.ENDPOINT,
            Column(
                "adjusted_for",
                TEXT,
                "The batches whose means were taken out of the variable. NULL if none.",
            ),
        ],
        rows=Table(time_roc),
        figure=StandardFigure("time-roc"),
        methods="The variable's time-dependent ROC curve set the patients with an event by each "
        "time against those who were followed past it.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)
