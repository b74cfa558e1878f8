"""The text functions of PostgreSQL that take more than a macro."""

import re

from ...errors import ComiError
from ...sqltext import identifier, literal

_CONVERSION = re.compile(
    r"%(?:(?P<place>[1-9]\d*)\$)?(?P<left>-*)"
    r"(?:(?P<width>\d+)|(?P<star>\*)(?:(?P<width_place>[1-9]\d*)\$)?)?(?P<kind>.?)",
    re.DOTALL,
)
_NAME = r'\s*(?:"((?:[^"]|"")+)"|([^\W\d][\w$]*))\s*'
_WIDEST = 10_000


def is_duckdbs_format(text: str) -> bool:
    """Whether it has fields in braces, and none of PostgreSQL's."""
    kinds = {match["kind"] for match in _CONVERSION.finditer(text)}
    return bool(re.search(r"\{\d*(:[^{}]*)?\}", text)) and not kinds & {"s", "I", "L"}


def pg_format(text: str, values: list[str | None], keywords: frozenset[str]) -> str:
    """format(), with %s, %I and %L, positions and widths."""
    if values and is_duckdbs_format(text):
        raise ComiError("On this server, a format() text with {} must be a constant. Use %s.")
    place = 0

    def take(given: str | None) -> str | None:
        nonlocal place
        place = int(given) if given else place + 1
        if place > len(values):
            raise ComiError("too few arguments for format()")
        return values[place - 1]

    def convert(match: re.Match[str]) -> str:
        if match[0] == "%%":
            return "%"
        if match["kind"] not in ("s", "I", "L"):
            raise ComiError(f'format() takes %s, %I, %L and %%, not "{match[0]}"')
        width = int((take(match["width_place"]) if match["star"] else match["width"]) or 0)
        if abs(width) > _WIDEST:
            raise ComiError(f"format() pads to {_WIDEST:,} characters at most")
        piece = _converted(match["kind"], take(match["place"]), keywords)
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
    is_plain = re.fullmatch(r"[a-z_][a-z0-9_]*", value) and value not in keywords
    return value if is_plain else identifier(value)


def parse_ident(text: str, strict: bool) -> list[str]:
    """The parts of a qualified name. Unless it is strict, anything may follow the name."""
    whole = re.match(rf"{_NAME}(?:\.{_NAME})*", text)
    if whole is None or (strict and whole.end() < len(text)):
        raise ComiError(f'string is not a valid identifier: "{text}"')
    parts = re.findall(_NAME, whole[0])
    return [quoted.replace('""', '"') or plain.lower() for quoted, plain in parts]
