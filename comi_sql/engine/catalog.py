"""The views and macros that the files in `sql/` define, with the help that their comments give."""

import functools
import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..design.parameters import GROUPS, PARAMETERS, REQUIRED
from ..errors import listed
from ..udfs import udfs
from .sqltext import constant

_STATEMENT = re.compile(
    r"\s*(?P<comment>(?:--.*\n)*)"
    r"(?:CREATE (?P<type>MACRO|VIEW) (?P<name>\w+)(?:\((?P<parameters>[^;]*?)\))? AS\s"
    r"(?P<body>(?s:.*?));\n|\n|\Z)"
)
_LISTS_THEM = re.compile(
    r"(?i)\b(show|describe|pragma|import|export|copy\b|query|(duckdb|pg|sqlite|information)_)"
)
_COLUMN = re.compile(r"^-- Column (\w+(?: here)?): (.*(?:\n--   .*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Definition:
    """`signature` has each parameter with its default as SQL, or with '' if it has none.

    A table macro is an analysis, unless its name starts with _comi_. `columns` has the meanings
    that its comment gives.
    """

    name: str
    kind: str
    signature: dict[str, str]
    body: str
    description: str
    example: str
    columns: dict[str, str]

    @property
    def is_public(self) -> bool:
        return not self.name.startswith("_")

    @property
    def is_analysis(self) -> bool:
        return self.kind == "table macro" and not self.name.startswith("_comi_")

    @property
    def parameters(self) -> str:
        return ", ".join(f"{n} := {sql}" if sql else n for n, sql in self.signature.items())

    @property
    def defaults(self) -> dict[str, str]:
        return {name: default for name, default in self.signature.items() if default}


@functools.cache
def definitions() -> tuple[Definition, ...]:
    """Each after those that it names."""
    folder = Path(__file__).parents[1] / "sql"
    if not folder.is_dir():  # In a clone without symbolic links, it is a small text file.
        folder = Path(__file__).parents[2] / "sql"
    udfs()
    files = [*sorted(folder.glob("*/*.sql")), *sorted(folder.glob("*.sql"))]
    return _in_order([item for path in files for item in read(path)])


def read(path: Path) -> Iterator[Definition]:
    text, place = path.read_text(encoding="utf-8").rstrip() + "\n", 0
    while place < len(text):
        match = _STATEMENT.match(text, place)
        if not match or re.search(r"^CREATE ", match["body"] or "", re.MULTILINE):
            line = text.count("\n", 0, place) + 1
            raise ValueError(
                f"{path}, after line {line}: only CREATE MACRO name(...) AS and CREATE VIEW name "
                "AS can be read, each from the start of a line to a semicolon that ends one."
            )
        place = match.end()
        if match["name"]:
            yield _definition(match)


def definitions_beside(taken: Container[str], warn: Callable[[str], None]) -> list[Definition]:
    """The definitions, less the views whose names the user's own tables have taken."""
    hidden = [item for item in definitions() if item.kind == "view" and item.name in taken]
    if hidden:
        names = listed(sorted(item.name for item in hidden))
        warn(f"Your own {names} stay, so comi-sql's views of that name are not made.")
    return [item for item in definitions() if item not in hidden]


def needed_by(query: str) -> list[Definition]:
    """The definitions that a query of an analysis can reach. Any other query gets them all, since
    it may list them, or have misspelt one."""
    words, items = _words(query), definitions()
    if _LISTS_THEM.search(query) or not any(own.is_analysis and own.name in words for own in items):
        return list(items)
    reached: list[Definition] = []
    while more := [
        own for own in items if {own.name, rows_of(own.name)} & words and own not in reached
    ]:
        reached += more
        words |= _words(" ".join(f"{own.parameters} {own.body}" for own in more))
    return [own for own in items if own in reached]


def _words(sql: str) -> set[str]:
    return set(re.findall(r"\w+", sql.lower()))


def column_help(table: str, column: str) -> str:
    """What a column of a view or table macro means."""
    meanings = _meanings()
    return meanings.get((table, f"{column} here")) or meanings[None, column]


@functools.cache
def _meanings() -> dict[tuple[str | None, str], str]:
    """`Column x:` in a comment holds in every table, and `Column x here:` in that one alone."""
    found: dict[tuple[str | None, str], str] = {}
    for item in definitions():
        for column, meaning in item.columns.items():
            key = item.name if column.endswith(" here") else None, column
            if found.setdefault(key, meaning) is not meaning:
                raise ValueError(f"The column {column} of {item.name} has a meaning already.")
    return found


def _definition(match: re.Match[str]) -> Definition:
    name, body, comment = match["name"], match["body"], match["comment"]
    columns = {column: _one_line(text) for column, text in _COLUMN.findall(comment)}
    description, _, example = _one_line(_COLUMN.sub("", comment)).partition(" Example: ")
    if match["type"] == "MACRO":
        kind = "table macro" if body.startswith("TABLE") else "function"
    else:
        kind = "view"
        if not comment:
            description = f"{name}() with its defaults, over every cohort that has the data."
            example = f"FROM {name} WHERE cohort = {{cohort}} LIMIT 10"
    is_analysis = kind == "table macro" and not name.startswith("_comi_")
    written = re.findall(
        r"([$\w]+)(?: := ((?:\[.*?\]|[^,])+))?", _one_line(match["parameters"] or "")
    )
    signature = dict(written)
    if is_analysis or "$arguments" in body:
        signature = _declared(name, written, is_analysis)
    return Definition(
        name, kind, signature, body.removeprefix("TABLE"), description, example, columns
    )


def _declared(macro: str, written: list[tuple[str, str]], is_analysis: bool) -> dict[str, str]:
    """Groups are spread, and a parameter has its declared default unless the macro gives one."""
    names = [own for name, _ in written for own in (GROUPS[name[1:]] if name[0] == "$" else [name])]
    if is_analysis and (unknown := [name for name in names if name not in PARAMETERS]):
        raise ValueError(f"{macro} has {listed(unknown)}, which no module of udfs/ declares.")
    signature = dict.fromkeys(names, "")
    for name in signature.keys() & PARAMETERS.keys():
        own = PARAMETERS[name]
        signature[name] = "" if own.default is REQUIRED else own.written or constant(own.default)
    for name in (more for own in names if own in PARAMETERS for more in PARAMETERS[own].brings):
        signature.setdefault(name, "NULL")
    return signature | {name: sql.strip().replace("$required", "") for name, sql in written if sql}


def _one_line(text: str) -> str:
    return " ".join(re.sub(r"^--", "", text, flags=re.MULTILINE).split())


def _in_order(found: list[Definition]) -> tuple[Definition, ...]:
    """DuckDB wants a macro made before one that calls it. Otherwise the order is the files'."""
    macros = {item.name: item for item in found if item.kind != "view"}
    macros |= {rows_of(name): item for name, item in macros.items() if item.is_analysis}
    ordered: dict[int, Definition] = {}

    def place(item: Definition) -> None:
        if id(item) not in ordered:
            for name in re.findall(r"(\w+)\(", f"{item.parameters} {item.body}"):
                if name in macros and macros[name] is not item:
                    place(macros[name])
            ordered[id(item)] = item

    for item in found:
        place(item)
    return tuple(ordered.values())


def rows_of(analysis: str) -> str:
    """The macro that has an analysis's body, and takes the name of a table of what is asked."""
    return f"_comi_rows_of_{analysis.lstrip('_')}"
