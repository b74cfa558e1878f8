"""Checks of the options that belong to a figure, and not to its analysis."""

from collections.abc import Iterable
from numbers import Integral

from ...errors import ComiError


def name_list(option: str, given: str | Iterable[str]) -> list[str]:
    """One name or several as a list, with each name once. An empty list is an error."""
    names = [given] if isinstance(given, str) else list(dict.fromkeys(given))
    if not names:
        raise ComiError(f"{option} is empty. It takes a list of names.")
    return names


def check_count(option: str, value: object, most: int) -> None:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise ComiError(f"{option} must be a whole number from 1 to {most}, not {value!r}.")
