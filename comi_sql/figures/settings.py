"""Options as people type them, on the command line or in a form."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from ..design.parameters import PARAMETERS
from ..errors import ComiError
from ..udfs import udfs

# The options that are typed otherwise than their declared type says, or that no analysis has.
_TYPED_AS = {
    "endpoint": "VARCHAR[]",
    "test_cohort": "VARCHAR[]",
    "only": "VARCHAR",
    "split": "",
    "method": "",
    "universe": "",
}
_WORDS = {"NULL": None, "TRUE": True, "FALSE": False}


def split_pair(pair: str) -> tuple[str, str]:
    """The name and the text of the value in `--set name=value`."""
    name, equals, text = pair.partition("=")
    if not equals:
        raise ComiError(f"--set takes an option and its value, as in horizon=12, not {pair!r}.")
    return name.strip().replace("-", "_"), text


def parse_options(
    pairs: Iterable[tuple[str, str]], types: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """The values of typed options. `types` has SQL types that go before the declared ones.

    A list has commas between its items. An option that is set several times is a list too.
    """
    values: dict[str, list[Any]] = {}
    for name, text in pairs:
        if is_list(name, types):
            items = [item.strip() for item in text.split(",") if item.strip()]
        else:
            items = [_parse_value(name, text, _type_of(name, types))]
        values.setdefault(name, []).extend(items)
    return {
        name: items if is_list(name, types) or len(items) > 1 else items[0]
        for name, items in values.items()
    }


def format_option(name: str, value: Any, types: Mapping[str, str] | None = None) -> list[str]:
    """The texts that `parse_options` reads as this value: one for each time that it is set."""
    if isinstance(value, dict):
        return [",".join(f"{key}={level}" for key, level in value.items())]
    items = value if isinstance(value, list) else [value]
    texts = ["NULL" if item is None else str(item) for item in items]
    return [",".join(texts)] if is_list(name, types) else texts


def is_list(name: str, types: Mapping[str, str] | None = None) -> bool:
    return _type_of(name, types).endswith("[]")


def _type_of(name: str, types: Mapping[str, str] | None) -> str:
    """The SQL type as which an option is read, or '' if that is guessed from its text."""
    if name in _TYPED_AS:
        return _TYPED_AS[name]
    if types and name in types:
        return types[name]
    udfs()
    return PARAMETERS[name].rule.kind if name in PARAMETERS else ""


def _parse_value(name: str, text: str, sql_type: str) -> Any:
    if name == "reference":
        pairs = (pair.partition("=") for pair in text.split(","))
        return {variable.strip(): level.strip() for variable, _, level in pairs}
    if sql_type == "VARCHAR":
        return text
    if text.upper() in _WORDS:
        return _WORDS[text.upper()]
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text
