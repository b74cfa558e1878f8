"""The one declaration of each public analysis, view and function.

A module of `udfs/` declares an entry. Its SQL signature, help, reference page, form, figure, cache
key and generic tests are all made from that declaration.
"""

from . import columns
from .column import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    DOUBLES,
    FLOAT,
    FLOATS,
    INTEGER,
    INTEGERS,
    TEXT,
    TEXTS,
    Column,
)
from .entries import Analysis, Function, RowsFigure, SqlRows, StandardFigure, View
from .registry import declare

__all__ = [
    "BIGINT",
    "BOOLEAN",
    "DOUBLE",
    "DOUBLES",
    "FLOAT",
    "FLOATS",
    "INTEGER",
    "INTEGERS",
    "TEXT",
    "TEXTS",
    "Analysis",
    "Column",
    "Function",
    "RowsFigure",
    "SqlRows",
    "StandardFigure",
    "View",
    "columns",
    "declare",
]
