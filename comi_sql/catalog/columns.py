"""The columns that mean the same in the tables of several topics, in alphabetical order."""

from .column import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    DOUBLES,
    FLOAT,
    INTEGER,
    INTEGERS,
    TEXT,
    TEXTS,
    Column,
)

ADJUSTED_FOR = Column(
    "adjusted_for", TEXT, "The covariates that were taken into account. NULL if none."
)
ASSAY = Column("assay", TEXT, "The kind of measurement, such as expression.")
AT_RISK = Column("at_risk", INTEGER, "Patients still followed just before this time.")
AUC_LOWER = Column("lower", DOUBLE, "The lower end of auc's 95% interval.")
AUC_UPPER = Column("upper", DOUBLE, "The upper end of auc's 95% interval.")
AVERAGED_BY = Column(
    "averaged_by",
    TEXT,
    "The column of subjects whose repeated samples count as one, by their mean.",
)
BIMODALITY_INDEX = Column(
    "bimodality_index",
    DOUBLE,
    "How well the modes separate: their distance in SDs, weighted by their balance.",
)
CENSORED = Column(
    "censored", INTEGER, "Patients whose follow-up ends at this time without an event."
)
CHI2 = Column("chi2", DOUBLE, "The test's chi-square statistic.")
CHROMOSOME = Column("chromosome", TEXT, "The gene's chromosome, where it is known.")
COHORT = Column("cohort", TEXT, "The cohort's name.")
COLLECTION = Column("collection", TEXT, "The collection of gene sets.")
COLUMN_NAME = Column("name", TEXT, "The column's name.")
COMI = Column("comi", DOUBLE, "Consensus mutual information: s_mi times the size of s_dist.")
COMPARISON = Column("comparison", TEXT, "The target group and the control, in words.")
CONFOUNDED_BY = Column(
    "confounded_by",
    TEXT,
    "Other columns that go with the groups or the variable, the strongest first. They are not "
    "adjusted for, and could be the cause of a difference.",
)
CONFOUNDED_WITH_FOLLOW_UP = Column(
    "confounded_by",
    TEXT,
    "Other columns that go with the follow-up, the strongest first. They are not adjusted for.",
)
DF = Column("df", INTEGER, "The test's degrees of freedom.")
DIRECTION = Column("direction", TEXT, "'up' or 'down' in the target group.")
DRIVEN_BY = Column(
    "driven_by",
    TEXT,
    "The assays in which the gene's own copy number, mutations or methylation separate its modes. "
    "This is a mechanism, not a confounder.",
)
ENDPOINT = Column("endpoint", TEXT, "The survival endpoint, such as OS or PFS.")
EVENTS = Column("events", INTEGER, "The number of events.")
EVENTS_DROPPED = Column("events_dropped", INTEGER, "The events of the patients who were dropped.")
EVIDENCE = Column(
    "evidence",
    DOUBLE,
    "Twice the log likelihood ratio of the modes against one mode of any skew. Under min_evidence, "
    "the status is 'within_noise'.",
)
EXPLAINED_BY = Column(
    "explained_by",
    TEXT,
    "The clinical column, common mutation or common change of copy number that accounts for the "
    "modes, if any.",
)
FEW_EVENTS = Column(
    "few_events", BOOLEAN, "Whether a group expects under 5 events, so that p_model is too small."
)
GENE = Column(
    "gene",
    TEXT,
    "The gene's name in the cohort: the file's symbol, else the symbol of its id, else its id.",
)
HAZARD_RATIO = Column(
    "hazard_ratio",
    DOUBLE,
    "The hazard ratio per doubling of an amount, and else per unit of the assay.",
)
HETEROGENEITY_P_VALUE = Column(
    "heterogeneity_p_value",
    DOUBLE,
    "The p of Cochran's test that the cohorts have one hazard ratio.",
)
HR_LOWER = Column("hr_lower", DOUBLE, "The lower end of the hazard ratio's 95% interval.")
HR_UPPER = Column("hr_upper", DOUBLE, "The upper end of the hazard ratio's 95% interval.")
I2 = Column(
    "i2",
    DOUBLE,
    "The percentage of the estimates' variance that is from real differences between cohorts. With "
    "a few cohorts it is rough.",
)
LEVEL = Column("level", TEXT, "'subsystem' or 'system'.")
LOG2_FC = Column("log2_fc", DOUBLE, "The target group's mean log2 value less the control group's.")
MATCHED_GENE = Column(
    "gene", TEXT, "The gene's name in the cohorts or, where they differ, its present symbol."
)
METHOD_SCORE = Column("score", DOUBLE, "The gene's score by the method.")
MISSING_GENES = Column("missing_genes", TEXTS, "The signature's genes that a cohort lacks.")
MODE_MEANS = Column("mode_means", DOUBLES, "Each mode's mean, on the scale of use_log.")
MODE_SIZES = Column("mode_sizes", INTEGERS, "Each mode's number of patients.")
MONTHS = Column("months", DOUBLE, "Months of follow-up.")
N = Column("n", INTEGER, "The number of samples or patients used.")
NORMALS = Column("normals", INTEGER, "The number of normal samples.")
N_CONTROL = Column("n_control", INTEGER, "Samples of the control group that have a value.")
N_DROPPED = Column("n_dropped", INTEGER, "Samples that were left out for lack of a covariate.")
N_SET_ASIDE = Column("n_set_aside", INTEGER, "Tumors that the mixture gave to no mode.")
N_TARGET = Column("n_target", INTEGER, "Samples of the target group that have a value.")
PATIENT = Column("patient", TEXT, "The patient's id.")
PEAKS = Column("peaks", INTEGER, "Peaks of the density of all tumors.")
PEAKS_AFTER = Column(
    "peaks_after", INTEGER, "Peaks of the density of the tumors that the mixture kept."
)
PER = Column(
    "per",
    TEXT,
    "What the hazard ratio is for: a doubling, a mutant against wild type, a step of copy number, "
    "an SD of a gene set's score, or one unit.",
)
P_MODEL = Column(
    "p_model",
    DOUBLE,
    "The p as the usual program gives it, such as limma or R's coxph. It can be far too small for "
    "a small group, so report p_value.",
)
P_VALUE = Column("p_value", DOUBLE, "The test's p, not corrected for the other tests.")
Q_VALUE = Column(
    "q_value",
    DOUBLE,
    "p_value, corrected by Benjamini-Hochberg over the analysis's tests in the cohort.",
)
R = Column("r", DOUBLE, "The correlation, from -1 to 1.")
RANK = Column("rank", BIGINT, "The gene's place in the ranking; 1 is the top.")
RANKING_METHOD = Column("method", TEXT, "The ranking method.")
REFERENCE = Column("reference", TEXT, "The level that this one is set against.")
R_LOWER = Column("lower", DOUBLE, "The lower end of r's 95% interval.")
R_UPPER = Column("upper", DOUBLE, "The upper end of r's 95% interval.")
SAMPLE = Column("sample", TEXT, "The sample's id.")
SCALE_FACTOR = Column(
    "scale_factor", FLOAT, "What the sample's counts are multiplied by to give value."
)
SIGNATURE_SCORE = Column("score", DOUBLE, "The signature's score in the sample.")
STATE = Column(
    "state",
    TEXT,
    "tumor, normal, recurrent, metastatic, other_normal or repeat; or sample, in an experiment.",
)
STATUS = Column(
    "status",
    TEXT,
    "'ok', or why there is no result, such as not_expressed or not_coding for a gene outside the "
    "universe.",
)
STD_ERROR = Column("std_error", DOUBLE, "Greenwood's standard error of survival.")
SURVIVAL = Column("survival", DOUBLE, "The Kaplan-Meier estimate of the share without an event.")
SURVIVAL_LOWER = Column("lower", DOUBLE, "The lower end of the 95% log-log interval.")
SURVIVAL_UPPER = Column("upper", DOUBLE, "The upper end of the 95% log-log interval.")
SYSTEM_NAME = Column("name", TEXT, "The name of the subsystem or system.")
TEST = Column("test", TEXT, "The test that gave p_value.")
TEST_STATUS = Column("status", TEXT, "'ok', or why there is no test.")
TUMORS = Column("tumors", INTEGER, "The number of tumors.")
USE_LOG = Column(
    "use_log", TEXT, "The scale: 'none' (linear), 'log2', 'log10' or 'log2p1', which is log2_value."
)
VARIABLE = Column("variable", TEXT, "The variable's name.")
