"""`--rename`: other names for sample and clinical columns, so that two cohorts' columns agree."""

from collections import Counter
from collections.abc import Iterable, Mapping

from ...errors import ComiError, choices
from ...study.tables import SCHEMAS
from ..readers.table import key

_RESERVED = ("cohort", *SCHEMAS["samples"].names)


def check_renaming(rename: Mapping[str, str]) -> None:
    for old, new in rename.items():
        if not (old.strip() and new.strip() and new.isprintable()):
            raise ComiError(f"--rename takes OLD=NEW with two names, not {f'{old}={new}'!r}.")
        if reserved := [name for name in (old, new) if name.strip().lower() in _RESERVED]:
            raise ComiError(
                f"--rename: {reserved[0]!r} is a column of every cohort. To say which column has "
                "it, give --sample-column, --patient-column or --state-column."
            )


def new_names(columns: Iterable[str], rename: Mapping[str, str]) -> dict[str, str]:
    """Map each column to its name after --rename. Two columns may not become one."""
    names = {column: column for column in columns}
    for old, new in rename.items():
        names |= dict.fromkeys(_columns_called(old, names), new.strip())
    counts = Counter(new for _, new in {(old.lower(), new.lower()) for old, new in names.items()})
    if twice := [new for old, new in names.items() if new != old and counts[new.lower()] > 1]:
        raise ComiError(
            f"--rename: there is a column {twice[0]!r} already. Rename that one too, or choose "
            "another name."
        )
    return names


def check_old_names(columns: list[str], rename: Mapping[str, str]) -> None:
    """Refuse to rename a column that is not in the cohort or in a table that is being added."""
    for old in rename:
        if not _columns_called(old, columns):
            raise ComiError(
                f"--rename: there is no column {old!r}. They are: {choices(old, columns)}."
            )


def _columns_called(name: str, columns: Iterable[str]) -> list[str]:
    """The columns of this name in any letter case or, failing that, with any punctuation."""
    exact = [column for column in columns if column.lower() == name.strip().lower()]
    return exact or [column for column in columns if key(column) == key(name)]
