"""From a list of parameters to the SQL of a macro's signature, and of its arguments."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..design.parameters import PARAMETERS, REQUIRED, Parameter
from ..sqltext import constant


def in_signature_order(listed: Sequence[Parameter[Any]]) -> dict[str, Parameter[Any]]:
    """The listed parameters by name, followed by those that they bring with NULL for a default."""
    by_name: dict[str, Parameter[Any]] = {}
    for parameter in listed:
        has_other_default = parameter is not PARAMETERS.get(parameter.name)
        if has_other_default or parameter.name not in by_name:
            by_name[parameter.name] = parameter
    for parameter in listed:
        for name in parameter.brings:
            by_name.setdefault(name, PARAMETERS[name].with_default(None))
    return by_name


def signature_of(listed: Sequence[Parameter[Any]]) -> dict[str, str]:
    """Each parameter's name, with its default as SQL, or with '' if it is required."""
    return {name: default_sql(parameter) for name, parameter in in_signature_order(listed).items()}


def required(*names: str) -> dict[str, str]:
    """The signature of arguments that have no default."""
    return dict.fromkeys(names, "")


def default_sql(parameter: Parameter[Any]) -> str:
    if parameter.default is REQUIRED:
        return ""
    return parameter.named_default or constant(parameter.default)


def arguments_as_json(listed: Iterable[Parameter[Any]]) -> str:
    """The SQL, inside a macro, of a JSON object with each parameter's argument."""
    fields = []
    for name, parameter in in_signature_order(list(listed)).items():
        argument = parameter.passed_as or name
        if parameter.null_is_default:
            argument = f"coalesce({argument}, {default_sql(parameter)})"
        fields.append(f"'{name}': {argument}")
    return f"to_json({{{', '.join(fields)}}})::VARCHAR"
