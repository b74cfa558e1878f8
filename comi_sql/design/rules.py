"""The rules that arguments must keep. Each takes a parameter's name and what SQL gave for it, as
JSON has it, and returns the value that the analysis uses."""

import math
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

from ..errors import ComiError, choices, quoted

Value = TypeVar("Value", covariant=True)


class Rule(NamedTuple, Generic[Value]):
    """`kind` is the SQL type that a client should send."""

    kind: str
    check: Callable[[str, Any], Value]


def broken(name: str, rule: str, value: object) -> ComiError:
    return ComiError(f"{name} must be {rule}, not {quoted(value)[:80]}.")


def as_number(value: object) -> float:
    """NaN for what is no number."""
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return math.nan


def as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def number(words: str = "a number", holds: Callable[[float], bool] = math.isfinite) -> Rule[float]:
    def check(name: str, value: Any) -> float:
        if not holds(as_number(value)):
            raise broken(name, words, value)
        return as_number(value)

    return Rule("DOUBLE", check)


def between(least: float, most: float) -> Rule[float]:
    return number(f"from {least} to {most}", lambda x: least <= x <= most)


def whole(least: int, most: int) -> Rule[int]:
    rule = number(
        f"a whole number from {least} to {most}", lambda x: least <= x <= most and x % 1 == 0
    )
    return Rule(rule.kind, lambda name, value: int(rule.check(name, value)))


def one_of(*names: str) -> Rule[str]:
    def check(name: str, value: Any) -> str:
        if value not in names:
            raise broken(name, f"one of {choices(value, names)}", value)
        return str(value)

    return Rule("VARCHAR", check)


def or_null(rule: Rule[Value]) -> Rule[Value | None]:
    return Rule(rule.kind, lambda name, value: None if value is None else rule.check(name, value))


def list_of(rule: Rule[Value], things: str, least: int = 1) -> Rule[list[Value]]:
    """One item stands for a list of it."""

    def check(name: str, value: Any) -> list[Value]:
        items = value if isinstance(value, list) else [value]
        if value is None or len(items) < least:
            raise ComiError(f"{name} is empty. It takes a list of {things}.")
        return [rule.check(f"Each of {name}", item) for item in items]

    return Rule(f"{rule.kind}[]", check)


def _text(name: str, value: Any) -> str:
    if value is None or isinstance(value, list | dict):
        raise broken(name, "one name or value", value)
    return as_text(value)


def _flag(name: str, value: Any) -> bool:
    if as_text(value).lower() not in ("true", "false", "1", "0"):
        raise broken(name, "true or false", value)
    return as_text(value).lower() in ("true", "1")


TEXT, FLAG = Rule("VARCHAR", _text), Rule("BOOLEAN", _flag)
SHARE, POSITIVE = between(0, 1), number("above 0", lambda x: 0 < x < math.inf)
