"""From DuckDB's errors back to ours: their plain message, and their kind.

An exception that a UDF raises leaves DuckDB as text, with its class's name before its message and
a traceback after it. This is the only module that reads the text of an error.
"""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import duckdb

from ..errors import ComiError, DamagedStudyError, UdfFailedError, choices, listed
from ..study import checksums
from .catalog import analyses, functions

_RAISED_IN_UDF = re.compile(r"the UDF: (\w+): ")
_UNREADABLE_VALUES = re.compile(r'Failed to read file "(.*[/\\]cohort=([^/\\]*).assay=.*parquet)"')
_BAD_MACRO_CALL = re.compile(
    r'Macro (\w+)\(\) does not support|recursively expand table macro "(\w+)"'
)
_BEFORE_TRACEBACK = "\n\nAt:\n"
_BEFORE_EXCERPT = "\n\nLINE "
_INVALID_INPUT = "Invalid Input Error: "


def as_comi_error(error: duckdb.Error, query: str = "") -> ComiError:
    """The exception behind a failed query, of the class that was raised and with a plain message.

    DuckDB's own complaints, such as of a wrong type, become a plain `ComiError`.
    """
    message = plain_message(error, query).split(_BEFORE_EXCERPT)[0]
    # SQL's error() has no class, and neither has a Parquet file that DuckDB cannot read.
    if message.startswith(DamagedStudyError.START):
        return DamagedStudyError(message)
    # A user's connection raises the plain message in place of DuckDB's, which is then its context.
    original = error.__context__ if isinstance(error.__context__, type(error)) else error
    if raised := _raised_in_udf(str(original)):
        return type(raised)(message)
    if _RAISED_IN_UDF.search(str(original)):
        return UdfFailedError(message)
    return ComiError(message)


def plain_message(error: duckdb.Error, query: str = "") -> str:
    """A query's error without the traceback and the preamble that DuckDB puts around ours."""
    message = str(error).split(_BEFORE_TRACEBACK)[0]
    if explanation := unexplained(message, query):
        return explanation
    if match := _UNREADABLE_VALUES.search(message):
        return checksums.damage(Path(match[1]), checksums.CHANGED, unquote(match[2]))
    if message.startswith(_INVALID_INPUT):
        return message.split(_BEFORE_EXCERPT)[0].removeprefix(_INVALID_INPUT)
    return message


def is_interruption(error: Exception) -> bool:
    """Whether an error came of Ctrl-C, inside a UDF or between two of DuckDB's steps."""
    return str(error) == "Query interrupted" or "the UDF: KeyboardInterrupt" in str(error)


def is_out_of_memory(error: duckdb.Error) -> bool:
    """Whether DuckDB ran out of memory, in this query or in one that a UDF ran for it."""
    return isinstance(error, duckdb.OutOfMemoryException) or "OutOfMemoryException" in str(error)


def unexplained(message: str, query: str) -> str | None:
    """A better message for one of DuckDB's that hides its cause or does not name it; else None."""
    if raised := _raised_in_udf(message):
        return str(raised)
    if message.endswith("Out of buffer"):
        from ..design.resolver import find_damage

        return find_damage()
    return _explain_bad_call(message, query)


def _raised_in_udf(text: str) -> ComiError | None:
    """The `ComiError` that DuckDB's text quotes, if it quotes one."""
    text = text.split(_BEFORE_TRACEBACK)[0]
    classes = dict(_rebuildable_classes(ComiError, ComiError))
    for match in _RAISED_IN_UDF.finditer(text):
        if match[1] in classes:
            return classes[match[1]](text[match.end() :])
    return None


def _rebuildable_classes(
    kind: type[ComiError], base: type[ComiError]
) -> Iterator[tuple[str, type[ComiError]]]:
    """The name of an exception class and of each of its subclasses, with the class to rebuild it
    as: itself, or its nearest base if its constructor takes more than a message."""
    rebuilt_as = kind if kind.__init__ is ComiError.__init__ else base
    yield kind.__name__, rebuilt_as
    for subclass in kind.__subclasses__():
        yield from _rebuildable_classes(subclass, rebuilt_as)


def _explain_bad_call(message: str, query: str) -> str | None:
    """What is wrong with the query's call of one of our macros, where DuckDB does not say."""
    match = _BAD_MACRO_CALL.search(message)
    if not match:
        return None
    name = (match[1] or match[2]).lower()
    macro = analyses().get(name) or functions().get(name)
    if macro is None:
        return None
    if match[2]:
        return (
            f"DuckDB cannot run {name} inside its own argument. Put the inner one in a CTE "
            "(WITH chosen AS ...), and let the argument select from that."
        )
    for given in _named_arguments(query, name):
        if given.lower() not in macro.signature:
            known = choices(given, macro.signature)
            return f"{name} has no parameter {given!r}. Its parameters are: {known}."
    message = f"The arguments do not fit {name}({macro.signature_sql})."
    if required := [parameter for parameter in macro.signature if parameter not in macro.defaults]:
        message += f" It cannot do without {listed(required)}."
    return message


def _named_arguments(query: str, macro: str) -> list[str]:
    """The names that stand before := or => in the query's calls of a macro."""
    text = query.encode()  # DuckDB places tokens in bytes.
    starts = [start for start, _ in duckdb.tokenize(query)]
    names = []
    open_calls = [""]
    previous = ""
    for start, end in itertools.pairwise([*starts, len(text)]):
        token = text[start:end].decode().strip()
        if token.startswith(("--", "/*")):
            continue
        if token in ("(", "[", "{"):
            open_calls.append(previous.lower())
        elif token in (")", "]", "}") and len(open_calls) > 1:
            open_calls.pop()
        elif token.startswith((":=", "=>")) and open_calls[-1] == macro:
            names.append(previous)
        previous = token.strip('"')
    return names
