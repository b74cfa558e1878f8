"""The one builder of calls to the public macros, for figures, pages and result files alike."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..engine.catalog import analyses
from ..sqltext import constant


class Sql(str):
    """An argument that is SQL of our own making, and so is written without quotes."""

    __slots__ = ()


def call_sql(
    macro: str,
    arguments: Sequence[Any],
    named: Mapping[str, Any],
    parameters: list[Any] | None = None,
) -> str:
    """A call as text, such as `cox_scan('A', horizon := 60)`.

    If a list of `parameters` is given, a value that has no plain literal, such as a table of rows,
    is written as ? and appended to that list. All that can be typed has a plain literal.
    """

    def written(value: Any) -> str:
        if isinstance(value, Sql):
            return value
        if parameters is None or _has_plain_literal(value):
            return constant(value)
        parameters.append(value)
        return "?"

    texts = [written(value) for value in arguments]
    texts += [f"{name} := {written(value)}" for name, value in named.items()]
    return f"{macro}({', '.join(texts)})"


def _has_plain_literal(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_text, value)) or all(isinstance(item, int | float) for item in value)
    if isinstance(value, dict):
        return bool(value) and all(
            _is_text(key) and _has_plain_literal(value[key]) for key in value
        )
    return value is None or isinstance(value, int | float) or _is_text(value)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and "\0" not in value


def signature_of(name: str) -> dict[str, str]:
    """An analysis's parameters, each with its default as SQL or with '' if it is required. Any
    other table has none."""
    return analyses()[name].signature if name in analyses() else {}


def defaults_of(macro: str) -> dict[str, str]:
    """An analysis's optional parameters, with their defaults as SQL."""
    return {name: default for name, default in signature_of(macro).items() if default}


def required_by(macro: str) -> list[str]:
    """An analysis's required parameters, in their order."""
    return [name for name, default in signature_of(macro).items() if not default]
