"""The one exception that users are meant to see, and the lists that its messages hold."""

import difflib
from collections.abc import Iterable


class ComiError(ValueError):
    """Bad input. The message says what was found, where, and what mends it."""


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names quoted for a message, cut short if there are many."""
    names = list(names)
    text = ", ".join(repr(name) for name in names[:most]) or "none"
    return f"{text} and {len(names) - most:,} more" if len(names) > most else text


def quoted(value: object) -> str:
    return "NULL" if value is None else repr(value)


def choices(given: object, names: Iterable[str], most: int = 40) -> str:
    """The names that could have been meant, the nearest first.

    Of a list that must be cut, the short names stay: age, sex and stage are those most wanted.
    """
    wanted, names = str(given).lower(), list(names)

    def nearness(name: str) -> float:
        own = name.lower()
        is_part = min(len(own), len(wanted)) > 2 and (own in wanted or wanted in own)
        score = difflib.SequenceMatcher(None, wanted, own).ratio() + is_part / 2
        return score if score >= 0.6 else 0

    usual = sorted(names, key=len) if len(names) > most else names
    return listed(sorted(usual, key=nearness, reverse=True), most)
