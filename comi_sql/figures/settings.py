"""Options as people type them, on the command line or in a form."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ..design.parameters import PARAMETERS
from ..errors import ComiError
from ..udfs import udfs

# Beside the parameters that are declared as lists, and as text.
_LISTS = {"endpoint", "test_cohort", "tracks"}
_TEXTS = {"color_by", "only", "ranking", "signature"}


def is_list(name: str) -> bool:
    return name in _LISTS or _kind(name).endswith("[]")


def split_pair(pair: str) -> tuple[str, str]:
    name, equals, text = pair.partition("=")
    if not equals:
        raise ComiError(f"--set takes an option and its value, as in horizon=12, not {pair!r}.")
    return name.strip().replace("-", "_"), text


def parsed(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A list has commas between its items. An option that is set several times is a list too."""
    found: dict[str, list[Any]] = {}
    for name, text in pairs:
        items = [item.strip() for item in text.split(",") if item.strip()]
        found.setdefault(name, []).extend(items if is_list(name) else [_value(name, text)])
    return {name: own if is_list(name) or len(own) > 1 else own[0] for name, own in found.items()}


def typed(name: str, value: Any) -> list[str]:
    """The texts that `parsed` takes for this value."""
    if isinstance(value, dict):
        return [",".join(f"{key}={level}" for key, level in value.items())]
    items = [
        "NULL" if x is None else str(x) for x in (value if isinstance(value, list) else [value])
    ]
    return [",".join(items)] if is_list(name) else items


def _kind(name: str) -> str:
    udfs()
    return PARAMETERS[name].rule.kind if name in PARAMETERS else ""


def _value(name: str, text: str) -> Any:
    if name == "reference":
        pairs = (pair.partition("=") for pair in text.split(","))
        return {variable.strip(): level.strip() for variable, _, level in pairs}
    if name in _TEXTS or (_kind(name) == "VARCHAR" and name not in ("split", "method", "universe")):
        return text
    if text.upper() in ("NULL", "TRUE", "FALSE"):
        return {"TRUE": True, "FALSE": False}.get(text.upper())
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text
