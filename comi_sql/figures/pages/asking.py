"""From what a user typed to a `Question` that has been checked."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...design import parameters
from ...design.parameters import checked
from ...errors import ComiError, choices, listed
from ...sqltext import constant, without_ending
from ...udfs.bimodality.options import MODE_OPTIONS
from ..plots.command import patients_of
from ..plots.query import Connection, cohort_row, fetch
from .question import Question

_SHARED = (
    *parameters.SAMPLE_CHOICE,
    *parameters.TWO_GROUPS,
    *parameters.MODEL,
    *parameters.FOLLOW_UP,
    *parameters.SAMPLING,
    *MODE_OPTIONS,
)
_BROUGHT = ("min_evidence", "test_adjust_for")


def shared_parameters() -> list[str]:
    names = [parameter.name for parameter in _SHARED if parameter is not parameters.VARIABLES]
    return [*names, "paired", "reference", "split", "test", "universe", "seed", "only", *_BROUGHT]


def check_names(settings: Mapping[str, Any]) -> None:
    if unknown := [name for name in settings if name not in shared_parameters()]:
        known = choices(unknown[0], shared_parameters())
        raise ComiError(f"There is no setting {listed(unknown)}. The settings are: {known}.")


def ask(
    con: Connection,
    cohorts: Sequence[str] | None,
    settings: Mapping[str, Any],
    is_strict: bool = True,
) -> Question:
    """`subset` may be a query, and `only` is a column with its values, as in 'stage=I,II'. If
    `is_strict`, a setting that no cohort can take is an error."""
    own, every = dict(settings), fetch(con, "SELECT study_cohorts()").item().to_list()
    names = [
        name if name in every else cohort_row(con, name)["cohort"]
        for name in dict.fromkeys(cohorts or ())
    ]
    if not every:
        raise ComiError("There is no cohort to report on. Connect to a study that has one.")
    query = without_ending(own.pop("subset")) if isinstance(own.get("subset"), str) else None
    if only := own.pop("only", None):
        if query or "subset" in own:
            raise ComiError("Give subset or only, but not both.")
        query = _only(con, str(only))
    question = Question(con, names or sorted(every), own, query, str(only or ""))
    if query and not patients_of(con, query):
        raise ComiError("The subset has no patient.")
    if is_strict:
        check_names(own)
        checked(own)
        _check(question)
    return question


def _only(con: Connection, text: str) -> str:
    name, equals, values = (part.strip().lower() for part in text.partition("="))
    if not equals:
        raise ComiError(f"only takes a column and its values, as in stage=I,II, not {text!r}.")
    known = fetch(con, "SELECT DISTINCT name, lower(text) AS text FROM attributes ORDER BY ALL")
    levels, wanted = (
        known.filter(name=name)["text"].drop_nulls(),
        [v.strip() for v in values.split(",")],
    )
    if levels.is_empty():
        raise ComiError(
            f"There is no column {name!r}. They are: {choices(name, set(known['name']))}."
        )
    wanted = [values] if values in levels else wanted
    if unknown := [value for value in wanted if value not in levels]:
        raise ComiError(
            f"No {name} is {unknown[0]!r}. The values are: {choices(unknown[0], levels)}."
        )
    return (
        "SELECT DISTINCT s.cohort || '/' || s.patient FROM attributes AS a JOIN samples AS s USING "
        f"(cohort, sample) WHERE a.name = {constant(name)} AND lower(a.text) IN {constant(wanted)}"
    )


def _check(question: Question) -> None:
    """A slip of the keyboard must not give a page on which nothing is analysed."""
    settings = question.settings
    naming = ("stratify_by", "adjust_for", "batch", "subject")
    names = [name for each in naming for name in _listed(settings.get(each)) if name != "sample"]
    trials: list[tuple[Any, ...]] = [("sample_values", [name]) for name in names if name]
    trials += [("sample_values", ["state"])] * bool(
        {"assay", "subset", "samples"} & settings.keys()
    )
    trials += [("compared_samples",)] * bool(
        {"group_by", "target", "control", "paired"} & settings.keys()
    )
    trials += [("kaplan_meier", "state")] * ("endpoint" in settings)
    for macro, *arguments in trials:
        errors = []
        for cohort in question.cohorts:
            own = question.of(cohort).amended(
                split=None if macro == "kaplan_meier" else settings.get("split")
            )
            try:
                own.rows(macro, *arguments)
                break
            except ComiError as error:
                errors.append(error)
        else:
            raise errors[0]


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) else list(value or ())
