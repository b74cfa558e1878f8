"""The parameters that analyses share, and their groups. A topic in `udfs/` declares its own.

Signatures, checks, `comi_help`, the reference and the server's types all read these.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from ..errors import ComiError, choices
from . import rules
from .rules import FLAG, TEXT, Rule, list_of, or_null

Value = TypeVar("Value", covariant=True)

REQUIRED = object()
ALL_COHORTS, ALL_PATIENTS, ALL_SAMPLES = "\x01all cohorts", "\x01all patients", "\x01all samples"
NO_VARIABLES = "\x01no variables"
# The parameters that list ids: each with what its ids are of, and the one that stands for all.
ID_LISTS = (("subset", "patient", ALL_PATIENTS), ("samples", "sample", ALL_SAMPLES))
SPLITS = ("median", "quartile", "best", "mode")


@dataclass(frozen=True)
class Parameter(Generic[Value]):
    """A parameter of the analyses. Its name has one meaning in all of them.

    named_default: The call by which a signature names the default, such as `all_patients()`.
    passed_as: The SQL that hands the argument over, where its value alone is not enough.
    null_is_default: Whether a NULL argument stands for the analysis's default.
    example: A value for the generic tests: one that differs from the default, or any where there is
        no default.
    brings: The parameters that an analysis with this one also gets, with NULL for their default.
    """

    name: str
    default: Any
    rule: Rule[Value]
    help: str
    named_default: str = ""
    passed_as: str = ""
    null_is_default: bool = False
    example: Any = None
    brings: tuple[str, ...] = ()

    @property
    def checked_default(self) -> Value:
        """The default as an analysis gets it."""
        return self.rule.check(self.name, self.default)

    def with_default(self, default: Any, named_default: str = "") -> "Parameter[Value]":
        """The same parameter, for an analysis that has another default."""
        return replace(self, default=default, named_default=named_default)

    def required(self) -> "Parameter[Value]":
        """The same parameter, for an analysis that cannot do without it."""
        return self.with_default(REQUIRED)


PARAMETERS: dict[str, Parameter[Any]] = {}


def parameter(
    name: str, default: Any, rule: Rule[Value], help: str, **more: Any
) -> Parameter[Value]:
    """Declare a parameter. `more` has any of the optional fields of `Parameter`."""
    if name in PARAMETERS:
        raise ValueError(f"The parameter {name} is declared twice.")
    PARAMETERS[name] = Parameter(name, default, rule, help, **more)
    return PARAMETERS[name]


def checked(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: PARAMETERS[name].rule.check(name, value) for name, value in given.items()}


def _split(name: str, value: Any) -> str | float | None:
    if value is None or value in SPLITS:
        return None if value is None else str(value)
    if not math.isfinite(rules.as_number(value)):
        raise rules.broken(name, f"a number or one of {choices(value, SPLITS)}", value)
    return float(value)


def _reference(name: str, value: Any) -> dict[str, str]:
    if not isinstance(value, dict | None):
        raise rules.broken(name, "variables with a level each, as in {'stage': 'I'}", value)
    return {
        key: TEXT.check(f"The reference of {key}", level) for key, level in (value or {}).items()
    }


def _variables(name: str, value: Any) -> dict[str, list[Any]]:
    """By field, in lower case, and not by row."""
    if value is None or value == []:
        raise ComiError(f"{name} is empty. It takes a list of rows.")
    rows = [] if value == NO_VARIABLES else value
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise rules.broken(name, "a list of rows, as in ARRAY(SELECT t FROM my_table t)", value)
    fields = {key.lower(): [row.get(key) for row in rows] for key in (rows[0] if rows else ())}
    if fields and not {"sample", "patient"} & fields.keys():
        raise ComiError(
            "The rows of variables need a field 'patient' or 'sample'. "
            f"They have: {choices('patient', fields)}."
        )
    return fields


def _test_covariates(name: str, value: Any) -> Any:
    covariates = or_null(list_of(TEXT, "variables", least=0))
    if isinstance(value, dict):
        return {cohort: covariates.check(name, names) for cohort, names in value.items()}
    return covariates.check(name, value)


def _name_or_names(name: str, value: Any) -> Any:
    rule = list_of(TEXT, "variables") if isinstance(value, list) else or_null(TEXT)
    return rule.check(name, value)


# Most often there is one, so that is the type which a client is told.
_VALUES = Rule("VARCHAR", or_null(list_of(TEXT, "values")).check)

COHORT_NAME = parameter("cohort_name", REQUIRED, or_null(TEXT), "A cohort, or `all_cohorts()`.")
COHORT_NAMES = parameter(
    "cohort_names",
    [ALL_COHORTS],
    list_of(TEXT, "cohorts"),
    "The cohorts to put together.",
    named_default="study_cohorts()",
)
TEST_COHORTS = parameter(
    "test_cohorts",
    None,
    or_null(list_of(TEXT, "cohorts")),
    "The cohorts in which a finding is tested, or `all_cohorts()` for all others but "
    "those of other diseases.",
)
TEST_ADJUST_FOR = parameter(
    "test_adjust_for",
    None,
    Rule("VARCHAR[]", _test_covariates),
    "What the test cohorts are adjusted for, where their columns differ: a list, or one for each "
    "cohort, as in `{'SCANB': ['age_at_diagnosis']}`. `[]` is only their batches, and NULL the "
    "same as `adjust_for`.",
)
GENE_NAME = parameter(
    "gene_name",
    REQUIRED,
    Rule("VARCHAR", _name_or_names),
    "A gene, by its symbol in any letter case, an earlier symbol, an alias or an id; or any other "
    "variable. It is scored whatever the universe. `cox_model` takes a list too.",
)
VARIABLE = parameter(
    "variable",
    REQUIRED,
    or_null(TEXT),
    "A gene by any of its names, a column, or any other variable.",
)
SUBSET = parameter(
    "subset",
    [ALL_PATIENTS],
    list_of(TEXT, "patients"),
    "The patients whose samples count, normals too, such as `ARRAY(SELECT patient FROM "
    "patients WHERE ...)`. Where cohorts share ids, select `cohort || '/' || patient`.",
    named_default="all_patients()",
)
SAMPLES = parameter(
    "samples",
    [ALL_SAMPLES],
    list_of(TEXT, "samples"),
    "The samples that count, where patients are too coarse. A patient's repeat stands in for "
    "a sample that is not listed.",
    named_default="all_samples()",
)
VARIABLES = parameter(
    "variables",
    NO_VARIABLES,
    Rule("JSON", _variables),
    "Your own variables, as rows with `patient` or `sample`, any other fields and, where "
    "cohorts share ids, `cohort`: `ARRAY(SELECT t FROM my_table t)`. A field hides a column of "
    "its name, and a sample with no row has no value. Rows of others "
    "than the cohort's are passed over. The study is not changed.",
    named_default="no_variables()",
)
ASSAY = parameter("assay", "expression", TEXT, "Which of the cohort's `assays` is analysed.")
SAMPLE_CHOICE: tuple[Parameter[Any], ...] = (SUBSET, SAMPLES, VARIABLES, ASSAY)
UNIVERSE = parameter(
    "universe",
    None,
    or_null(rules.one_of("coding", "expressed", "all")),
    "The genes that are tested, ranked and counted in q: `'coding'`, `'expressed'` or `'all'`. "
    "NULL gives each analysis its own default.",
    null_is_default=True,
)
GROUP_BY = parameter(
    "group_by",
    "state",
    or_null(TEXT),
    "The variable that makes the groups. Where a signature is fitted, NULL is survival.",
    brings=("split",),
)
CONTROL = parameter(
    "control",
    None,
    _VALUES,
    "The value, or list of values, that the target is set against. NULL is all the rest; but "
    "it is `'normal'` against tumors, and against any other state.",
)
TARGET = parameter(
    "target",
    None,
    _VALUES,
    "A value, or a list of values, in any letter case. NULL is `'tumor'`, `'high'` or true, "
    "whichever the variable has; else all but the control. Of two values, a word such as "
    "control, untreated or wild type is the control unasked.",
)
TWO_GROUPS: tuple[Parameter[Any], ...] = (GROUP_BY, CONTROL, TARGET)
LEVELS = parameter(
    "levels",
    None,
    or_null(list_of(TEXT, "values")),
    "The values of `group_by` that make the groups, in order. NULL is all of them; but it is "
    "normals and tumors for the state, and `'low'` and `'high'` for a number, unless that is whole "
    "and has up to 10 values.",
)
TEST = parameter(
    "test",
    None,
    or_null(rules.one_of("limma", "voom", "negative_binomial")),
    "`'limma'`; or, for raw counts, `'voom'` or `'negative_binomial'`. NULL is voom for raw "
    "counts, and limma for all else. Only `differential_expression` has the negative binomial.",
)
PAIRED = parameter(
    "paired", False, FLAG, "Compare within patients who have a sample in each group."
)
SPLIT = parameter(
    "split",
    "median",
    Rule("VARCHAR", _split),
    "Where a number is cut into `'low'` and `'high'`: at the `'median'`, at the outer "
    "`'quartile'`s, or at a number in its own unit. NULL is the median, where a cut is needed. "
    "Survival also has the `'best'` cut, and `kaplan_meier` a gene's `'mode'`s. `survival_scan` "
    "takes no number. In `cox_model`, it sets `'high'` against `'low'`.",
)
ADJUST_FOR = parameter(
    "adjust_for",
    None,
    or_null(list_of(TEXT, "variables", least=0)),
    "A list of variables, which are adjusted for beside any batches. `[]` adjusts for nothing, "
    "not even those. Text is a category, and so are numbers that are codes: two values, up to "
    "ten whole numbers, or a numbering of pairs. Any other number is linear. `'factor(dose)'` "
    "and `'linear(grade)'` say otherwise. In a survival model a category takes up to "
    "30 levels.",
    brings=("split", "batch", "subject"),
)
STRATIFY_BY = parameter(
    "stratify_by",
    None,
    or_null(TEXT),
    "A variable whose levels each have a baseline hazard.",
    brings=("reference",),
)
MODEL: tuple[Parameter[Any], ...] = (ADJUST_FOR, STRATIFY_BY)
REFERENCE = parameter(
    "reference",
    None,
    Rule("JSON", _reference),
    "The level that a category's others are set against, as in `{'stage': 'I'}`. Else it is the "
    "commonest.",
)
ENDPOINT = parameter(
    "endpoint",
    None,
    _VALUES,
    "Such as `'OS'` or `'PFS'`. NULL is OS, or a cohort's only endpoint. Of a list, each "
    "cohort has the first that it can.",
    brings=("batch", "subject"),
)
HORIZON = parameter(
    "horizon",
    None,
    or_null(rules.number("above 0 months", lambda months: months > 0)),
    "The month at which follow-up is censored.",
)
FOLLOW_UP: tuple[Parameter[Any], ...] = (ENDPOINT, HORIZON)
BATCH = parameter(
    "batch",
    None,
    or_null(list_of(TEXT, "columns", least=0)),
    "Columns that are batches, beside those that are found unasked by their names or by how "
    "they move the genes. `[]` ignores all batches.",
)
SUBJECT = parameter(
    "subject",
    None,
    or_null(TEXT),
    "The column that says whose each sample is, where a subject has several. NULL finds it, "
    "and `'sample'` says that every sample is independent.",
)
SAMPLING: tuple[Parameter[Any], ...] = (BATCH, SUBJECT)
SEED = parameter("seed", 1, rules.whole(0, 10**15), "Decides the random draws.")

# How the signatures of CoMI and of the other rankings of coding genes end.
RANKED_COMPARISON: tuple[Parameter[Any], ...] = (
    *TWO_GROUPS,
    *SAMPLE_CHOICE,
    UNIVERSE.with_default("coding"),
    ADJUST_FOR,
    PAIRED,
)
