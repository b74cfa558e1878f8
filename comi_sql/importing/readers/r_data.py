"""The data in an .rds or .rda file, without the code and the other things that R saved with it."""

import importlib
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...errors import ComiError
from .source import library
from .text import open_bytes, unpacking

# The slots of an S4 object that are read. Others may be large, or have no Python form.
_SLOTS = {
    *("class", "assays", "colData", "NAMES", "elementMetadata", "rowRanges"),
    *("assayData", "phenoData", "featureData", "listData", "rownames"),
    *("i", "p", "x", "Dim", "Dimnames"),
}
_CODE = {"CLO", "LANG", "BCODE", "DOT", "EXPR", "EXTPTR", "SPECIAL", "BUILTIN", "NAMESPACE"}
# Types of R's serialisation that rdata does not parse.
_WEAK_REFERENCE = 23
_RAW = 24
_PACKAGE = 248
_BASE_NAMESPACE = 250
_UNBOUND = 252
_HAS_ATTRIBUTES = 1 << 9


def recognises(path: Path) -> bool:
    return bool(re.search(r"(?i)\.(rds|rda|rdata)$", path.name))


def read_objects(path: Path, wanted: str | None) -> dict[str, Any]:
    """The objects that could hold a table, by name. An .rds file has one, with a blank name."""
    rdata = library("rdata", "r", path.name)
    with unpacking(path.name), warnings.catch_warnings(action="ignore"):
        try:
            parsed = _parse(rdata, path)
            classes = {**rdata.conversion.DEFAULT_CLASS_MAP, **_CLASSES}
            encoding = parsed.extra.encoding or "utf-8"
            return {
                name: rdata.conversion.convert(
                    _pruned(rdata, node), classes, default_encoding=encoding
                )
                for name, node in _objects(parsed.object)
                if wanted in (None, name)
            }
        except NotImplementedError as error:
            raise ComiError(
                f"{path.name} is no R file, or holds something that only R can read ({error}). "
                "In R, save the matrix or the table by itself."
            ) from error


def plain_columns(columns: Any) -> dict[str, Any]:
    """A data frame's columns as vectors. A matrix among them, such as a Surv, gives several."""
    plain = {}
    for name, cells in columns.items() if hasattr(columns, "items") else ():
        if isinstance(cells, SimpleNamespace) and hasattr(cells, "lengths"):  # An Rle.
            plain[name] = cells.values.take(np.repeat(np.arange(len(cells.lengths)), cells.lengths))
        elif len(getattr(cells, "dims", ())) == 2 and cells.dims[1] in cells.coords:
            suffixes = cells.coords[cells.dims[1]].to_numpy()
            subcolumns = zip(suffixes, cells.to_numpy().T, strict=True)
            plain |= {f"{name}_{suffix}": values for suffix, values in subcolumns}
        elif hasattr(cells, "listData") or hasattr(cells, "columns"):
            inner = plain_columns(getattr(cells, "listData", cells))
            is_frame = hasattr(cells, "rownames") or hasattr(cells, "columns")
            plain |= {f"{name}_{k}": v for k, v in inner.items()} if is_frame else {name: cells}
        else:
            plain[name] = cells.to_numpy() if hasattr(cells, "dims") else cells
    return plain


def _null(rdata: Any) -> Any:
    parser = rdata.parser
    info = parser.RObjectInfo(parser.RObjectType.NILVALUE, False, False, False, 0, 0)
    return parser.RObject(info, None, None, None)


def _parse(rdata: Any, path: Path) -> Any:
    """Parse a file with rdata, with NULL for what it cannot read: raw bytes, packages and
    promises."""

    class Parser(importlib.import_module("rdata.parser._xdr").ParserXDR):  # type: ignore[misc]
        def parse_R_object(  # noqa: N802
            self, references: Any = None, bytecode: Any = None, info_int: int | None = None
        ) -> Any:
            references = [] if references is None else references
            start = self.file.tell()
            flags = self.parse_int()
            kind = flags & 0xFF
            if info_int is not None or kind not in _UNPARSED:
                self.file.seek(start)
                return super().parse_R_object(references, bytecode, info_int)
            if kind == _RAW:
                self.file.seek(self.parse_int(), 1)
            elif kind == _PACKAGE:
                self.parse_int()
                for _ in range(self.parse_int()):
                    self.parse_R_object(references)
            if kind in (_PACKAGE, _WEAK_REFERENCE):
                references.append(_null(rdata))
            if flags & _HAS_ATTRIBUTES:
                self.parse_R_object(references, bytecode)
            return _null(rdata)

    with open_bytes(path) as (stream, _):
        data = stream.read()
    if (header := re.match(rb"(RDX\d\n)?X\n", data)) is None:  # SavedObject as text.
        return rdata.parser.parse_data(data)
    altreps = rdata.parser.DEFAULT_ALTREP_MAP
    body = memoryview(data)[header.end() :]
    return Parser(body, expand_altrep=True, altrep_constructor_dict=altreps).parse_all()


def _objects(root: Any) -> Iterator[tuple[str, Any]]:
    for name, node in _pairs(root) if root.info.type.name == "LIST" else [("", root)]:
        if node.info.type.name == "S4":
            _drop_slots(node.attributes)
        if node.info.type.name in ("S4", "VEC", "REAL", "INT", "STR"):
            yield name, node


def _pairs(node: Any) -> Iterator[tuple[str, Any]]:
    while node.info.type.name == "LIST":
        yield _tag(node), node.value[0]
        node = node.value[1]


def _tag(node: Any) -> str:
    symbol = node.tag.referenced_object or node.tag
    return str(symbol.value.value.decode(errors="replace"))


def _drop_slots(node: Any) -> None:
    """Put each unwanted slot's own name in place of its content."""
    while node.info.type.name == "LIST":
        if _tag(node) not in _SLOTS:
            node.value = node.tag, node.value[1]
        node = node.value[1]


def _pruned(rdata: Any, root: Any) -> Any:
    """The parsed object with each promise's value in its place, and NULL for all code."""
    waiting = [root]
    seen = set()
    while waiting:
        if (node := waiting.pop()) is None or id(node) in seen:
            continue
        seen.add(id(node))
        while node.info.type.name == "PROM":
            vars(node).update(vars(node.value[0]))
        if (kind := node.info.type.name) in _CODE:
            vars(node).update(vars(_null(rdata)))
        waiting += [node.attributes, node.referenced_object]
        if kind in ("LIST", "VEC"):
            waiting += node.value
        elif kind == "ENV":
            node.value.enclosure = rdata.parser.RObject(**vars(_null(rdata)))
            node.value.enclosure.info.type = rdata.parser.RObjectType.EMPTYENV
            waiting += [node.value.frame, node.value.hash_table]
    return root


def _data_frame(columns: Any, attributes: Any) -> Any:
    """Convert a data.frame without its columns of lists, whose names are kept in `attrs`."""
    from rdata.conversion import dataframe_constructor

    plain = plain_columns(columns)
    vectors = {name: cells for name, cells in plain.items() if getattr(cells, "ndim", 0) == 1}
    frame = dataframe_constructor(vectors, attributes)
    frame.attrs["unread"] = [name for name in plain if name not in vectors]
    return frame


def _dates(days: Any, _: Any) -> Any:
    return np.ma.filled(days.astype(float), np.nan).astype("datetime64[D]")


def _timestamps(seconds: Any, _: Any) -> Any:
    return np.ma.filled(seconds.astype(float), np.nan).astype("datetime64[s]")


def _durations(times: Any, attributes: Any) -> Any:
    times = np.ma.filled(times.astype(float), np.nan)
    return np.array(["" if np.isnan(t) else f"{t} {attributes['units'][0]}" for t in times])


_UNPARSED = (_WEAK_REFERENCE, _RAW, _PACKAGE, _BASE_NAMESPACE, _UNBOUND)
_CLASSES = {
    "Date": _dates,
    "POSIXct": _timestamps,
    "difftime": _durations,
    "data.frame": _data_frame,
}
