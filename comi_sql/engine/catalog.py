"""The views and macros that `sql/` defines, with the help that their comments give."""

import functools
import re
import tomllib
from collections.abc import Callable, Container
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from ..errors import listed

# In order of dependency.
_FILES = (
    *("guards", "data", "fdr", "groups", "comi", "differential", "bimodality", "confounders"),
    *("survival", "covariates", "cox", "bimodal_survival", "pan_cancer", "gene_sets", "rankings"),
    *("pathways", "signatures", "clusters", "resampling", "scores", "validation", "biomarkers"),
    "help",
)

_DEFINITION = re.compile(
    r"^(?P<comment>(?:--.*\n)*)"
    r"CREATE (?P<type>MACRO|VIEW) (?P<name>\w+)(?:\((?P<parameters>(?s:.*?))\))? AS\s"
    r"(?P<body>(?s:.*?));$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Definition:
    name: str
    kind: str
    parameters: str
    body: str
    description: str
    example: str

    @property
    def is_public(self) -> bool:
        return not self.name.startswith("_")

    @property
    def signature(self) -> dict[str, str]:
        """Each parameter with its default as SQL, or with '' if it has none."""
        return dict(re.findall(r"(\w+)(?: := (.*?))?(?:, |$)", self.parameters))

    @property
    def defaults(self) -> dict[str, str]:
        return {name: default for name, default in self.signature.items() if default}


@functools.cache
def definitions() -> tuple[Definition, ...]:
    folder = Path(__file__).parents[1] / "sql"
    if not folder.is_dir():  # In a clone without symbolic links, it is a small text file.
        folder = Path(__file__).parents[2] / "sql"
    found: list[Definition] = []
    for name in _FILES:
        text = (folder / f"{name}.sql").read_text(encoding="utf-8")
        found += map(_definition, _DEFINITION.finditer(text))
    return tuple(found)


def definitions_beside(taken: Container[str], warn: Callable[[str], None]) -> list[Definition]:
    """The definitions, less the views whose names the user's own tables have taken."""
    hidden = [item for item in definitions() if item.kind == "view" and item.name in taken]
    if hidden:
        names = listed(item.name for item in hidden)
        warn(f"Your own {names} stay, so comi-sql's views of that name are not made.")
    return [item for item in definitions() if item not in hidden]


def column_help(table: str, column: str) -> str:
    """What a column of a view or table macro means."""
    return str(_glossary()["tables"].get(table, {}).get(column) or _glossary()[column])


@functools.cache
def _glossary() -> dict[str, Any]:
    return tomllib.loads((resources.files("comi_sql") / "columns.toml").read_text(encoding="utf-8"))


def _definition(match: re.Match[str]) -> Definition:
    comment = " ".join(re.sub(r"^--", "", match["comment"], flags=re.MULTILINE).split())
    description, _, example = comment.partition(" Example: ")
    name, body = match["name"], match["body"]
    if match["type"] == "MACRO":
        kind = "table macro" if body.startswith("TABLE") else "function"
    else:
        kind = "view"
        if not comment:
            description = f"{name}() with its defaults, over every cohort that has the data."
            example = f"FROM {name} WHERE cohort = {{cohort}} LIMIT 10"
    parameters = " ".join((match["parameters"] or "").split())
    return Definition(name, kind, parameters, body, description, example)
