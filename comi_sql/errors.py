"""The one exception that users are meant to see."""

from collections.abc import Iterable


class ComiError(ValueError):
    """Bad input. The message says what was found, where, and what mends it."""


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names quoted for a message, cut short if there are many."""
    names = list(names)
    text = ", ".join(repr(name) for name in names[:most]) or "none"
    return f"{text} and {len(names) - most:,} more" if len(names) > most else text
