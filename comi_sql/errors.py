"""The exceptions that users are meant to see, and the lists of names that their messages hold."""

import difflib
from collections.abc import Iterable

_ALL_ARE_IN = "All are in: "


class ComiError(ValueError):
    """Bad input. The message says what was found, where, and what mends it.

    Code that treats some errors differently catches a subclass, and never reads the message.
    `engine.messages.as_comi_error` restores the subclass of one that has passed through DuckDB.
    """


class DamagedStudyError(ComiError):
    """A file of the study is not as it was written. No page or run may pass over this."""

    START = "The study is damaged: "


class UdfFailedError(ComiError):
    """A UDF raised an exception that is not one of ours, which is a bug and not bad input."""


def listed(names: Iterable[object], most: int = 12) -> str:
    """Names quoted for a message, cut short if there are more than `most`."""
    names = list(names)
    text = ", ".join(repr(name) for name in names[:most]) or "none"
    return f"{text} and {len(names) - most:,} more" if len(names) > most else text


def quoted(value: object) -> str:
    """A value as a message shows it, with None as SQL's NULL."""
    return "NULL" if value is None else repr(value)


def choices(given: object, names: Iterable[str], most: int = 40) -> str:
    """The names that could have been meant by a wrong one, listed with the most similar first.

    Of a list that must be cut, the short names stay: age, sex and stage are those most wanted.
    """
    wanted = str(given).lower()
    candidates = list(names)

    def similarity(name: str) -> float:
        name = name.lower()
        score = difflib.SequenceMatcher(None, wanted, name).ratio()
        if min(len(name), len(wanted)) > 2 and (name in wanted or wanted in name):
            score += 0.5
        return score if score >= 0.6 else 0

    if len(candidates) > most:
        candidates.sort(key=len)
    return listed(sorted(candidates, key=similarity, reverse=True), most)


def all_are_in(view: str) -> str:
    """The sentence of a message that gives the query which lists every valid name."""
    return f"{_ALL_ARE_IN}FROM {view}."


def without_sql_advice(message: str) -> str:
    """A message up to its sentence from `all_are_in`, for the reader of a page, who has no SQL."""
    return message.partition(f" {_ALL_ARE_IN}")[0]
