"""From the cohorts and settings that a user typed to a `PageContext` that has been checked."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...design import parameters
from ...errors import ComiError, choices, listed
from ...sqltext import constant, without_ending
from ...udfs.bimodality.options import MODE_OPTIONS
from ..query import Connection, cohort_row, fetch, patients_of, study_cohorts
from .context import PageContext

_SHARED_PARAMETERS = (
    *parameters.SAMPLE_CHOICE,
    *parameters.TWO_GROUPS,
    *parameters.MODEL,
    *parameters.FOLLOW_UP,
    *parameters.SAMPLING,
    *MODE_OPTIONS,
)
# What a report or a gene's page can be given.
_SETTING_NAMES = (
    *(shared.name for shared in _SHARED_PARAMETERS if shared is not parameters.VARIABLES),
    "paired",
    "reference",
    "split",
    "test",
    "universe",
    "seed",
    "only",
    "min_evidence",
    "test_adjust_for",
)


def check_names(settings: Mapping[str, Any]) -> None:
    if unknown := [name for name in settings if name not in _SETTING_NAMES]:
        known = choices(unknown[0], _SETTING_NAMES)
        raise ComiError(f"There is no setting {listed(unknown)}. The settings are: {known}.")


def page_context(
    con: Connection,
    cohorts: Sequence[str] | None,
    settings: Mapping[str, Any],
    is_strict: bool = True,
) -> PageContext:
    """The context of a page about these cohorts, or else about all.

    The setting `subset` may be a query, and `only` is a column with its values, as in 'stage=I,II'.
    If `is_strict`, a setting that no cohort can take is an error.
    """
    all_cohorts = study_cohorts(con)
    chosen = [
        name if name in all_cohorts else cohort_row(con, name)["cohort"]
        for name in dict.fromkeys(cohorts or ())
    ]
    if not all_cohorts:
        raise ComiError("There is no cohort to report on. Connect to a study that has one.")
    settings = dict(settings)
    subset = None
    if isinstance(settings.get("subset"), str):
        subset = without_ending(settings.pop("subset"))
    if only := str(settings.pop("only", None) or ""):
        if subset or "subset" in settings:
            raise ComiError("Give subset or only, but not both.")
        subset = _subset_query(con, only)
    context = PageContext(con, chosen or sorted(all_cohorts), settings, subset, only)
    if subset and not patients_of(con, subset):
        raise ComiError("The subset has no patient.")
    if is_strict:
        check_names(settings)
        parameters.checked(settings)
        _check_values(context)
    return context


def _subset_query(con: Connection, only: str) -> str:
    """The query of the patients that a text such as 'stage=I,II' selects."""
    column, equals, text = (piece.strip().lower() for piece in only.partition("="))
    if not equals:
        raise ComiError(f"only takes a column and its values, as in stage=I,II, not {only!r}.")
    known = fetch(con, "SELECT DISTINCT name, lower(text) AS text FROM attributes ORDER BY ALL")
    levels = known.filter(name=column)["text"].drop_nulls()
    if levels.is_empty():
        columns = choices(column, set(known["name"]))
        raise ComiError(f"There is no column {column!r}. They are: {columns}.")
    # A level may itself hold a comma.
    wanted = [text] if text in levels else [value.strip() for value in text.split(",")]
    if unknown := [value for value in wanted if value not in levels]:
        raise ComiError(
            f"No {column} is {unknown[0]!r}. The values are: {choices(unknown[0], levels)}."
        )
    return (
        "SELECT DISTINCT s.cohort || '/' || s.patient FROM attributes AS a JOIN samples AS s USING "
        f"(cohort, sample) WHERE a.name = {constant(column)} "
        f"AND lower(a.text) IN {constant(wanted)}"
    )


def _check_values(context: PageContext) -> None:
    """Try the settings on cheap analyses, so that a slip of the keyboard is an error, and not a
    page on which nothing is analysed."""
    settings = context.settings
    for setting in ("stratify_by", "adjust_for", "batch", "subject"):
        value = settings.get(setting)
        for variable in [value] if isinstance(value, str) else value or ():
            if variable and variable != "sample":
                _run_in_any_cohort(context, "sample_values", [variable])
    if {"assay", "subset", "samples"} & settings.keys():
        _run_in_any_cohort(context, "sample_values", ["state"])
    if {"group_by", "target", "control", "paired"} & settings.keys():
        _run_in_any_cohort(context, "compared_samples")
    if "endpoint" in settings:
        _run_in_any_cohort(context.without_settings("split"), "kaplan_meier", "state")


def _run_in_any_cohort(context: PageContext, macro: str, *arguments: Any) -> None:
    """Raise the first cohort's error if no cohort can answer an analysis."""
    errors = []
    for cohort in context.cohorts:
        try:
            context.for_cohort(cohort).rows(macro, *arguments)
        except ComiError as error:
            errors.append(error)
        else:
            return
    raise errors[0]
