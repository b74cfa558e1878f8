"""The text functions of PostgreSQL that take more than a macro."""

import re

from ...errors import ComiError
from ...sqltext import identifier, literal

_CONVERSION = re.compile(
    r"%(?:(?P<position>[1-9]\d*)\$)?(?P<left>-*)"
    r"(?:(?P<width>\d+)|(?P<star>\*)(?:(?P<width_position>[1-9]\d*)\$)?)?(?P<kind>.?)",
    re.DOTALL,
)
_NAME = r'\s*(?:"((?:[^"]|"")+)"|([^\W\d][\w$]*))\s*'
_WIDEST = 10_000


def is_duckdbs_format(text: str) -> bool:
    """Whether a text for format() has DuckDB's fields in braces, and none of PostgreSQL's."""
    kinds = {match["kind"] for match in _CONVERSION.finditer(text)}
    return bool(re.search(r"\{\d*(:[^{}]*)?\}", text)) and not kinds & {"s", "I", "L"}


def pg_format(text: str, values: list[str | None], keywords: frozenset[str]) -> str:
    """PostgreSQL's format(), with %s, %I and %L, positions and widths."""
    if values and is_duckdbs_format(text):
        raise ComiError("On this server, a format() text with {} must be a constant. Use %s.")
    position = 0

    def take(written_position: str | None) -> str | None:
        nonlocal position
        position = int(written_position) if written_position else position + 1
        if position > len(values):
            raise ComiError("too few arguments for format()")
        return values[position - 1]

    def convert(match: re.Match[str]) -> str:
        if match[0] == "%%":
            return "%"
        if match["kind"] not in ("s", "I", "L"):
            raise ComiError(f'format() takes %s, %I, %L and %%, not "{match[0]}"')
        width_text = take(match["width_position"]) if match["star"] else match["width"]
        width = int(width_text or 0)
        if abs(width) > _WIDEST:
            raise ComiError(f"format() pads to {_WIDEST:,} characters at most")
        piece = _converted(match["kind"], take(match["position"]), keywords)
        return piece.ljust(abs(width)) if match["left"] or width < 0 else piece.rjust(width)

    return _CONVERSION.sub(convert, text)


def _converted(kind: str, value: str | None, keywords: frozenset[str]) -> str:
    if kind == "s":
        return value or ""
    if kind == "L" and value is None:
        return "NULL"
    if value is None:
        raise ComiError("null values cannot be formatted as an SQL identifier")
    if kind == "L":
        return "E" + literal(value.replace("\\", "\\\\")) if "\\" in value else literal(value)
    needs_no_quotes = re.fullmatch(r"[a-z_][a-z0-9_]*", value) and value not in keywords
    return value if needs_no_quotes else identifier(value)


def parse_ident(text: str, strict: bool) -> list[str]:
    """Split a qualified name at its dots. Unless `strict` is set, anything may follow the name."""
    match = re.match(rf"{_NAME}(?:\.{_NAME})*", text)
    if match is None or (strict and match.end() < len(text)):
        raise ComiError(f'string is not a valid identifier: "{text}"')
    names = re.findall(_NAME, match[0])
    return [quoted.replace('""', '"') or plain.lower() for quoted, plain in names]
