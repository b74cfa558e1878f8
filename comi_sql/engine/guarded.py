"""DuckDB's connections and relations, with errors that a Python user can act on.

DuckDB looks for a query's data frames in the frames of the call stack, and so in this module's
globals too. That is why they start with an underscore.
"""

import functools as _functools
import os as _os
import typing as _typing
import weakref as _weakref

import duckdb as _duckdb

from .. import errors as _errors
from ..numerics import interrupts as _interrupts
from . import messages as _messages


class Session:
    """What a connection shares with its cursors and relations. `held` lives as long as they do."""

    def __init__(self, connection: _duckdb.DuckDBPyConnection) -> None:
        self.held: list[object] = []
        self.process, self.root = _os.getpid(), id(connection)


sessions: "_weakref.WeakKeyDictionary[_typing.Any, Session]" = _weakref.WeakKeyDictionary()


def guard(connection: _duckdb.DuckDBPyConnection) -> None:
    connection.execute("SET GLOBAL python_scan_all_frames = true")
    _adopted(connection, Session(connection))


def _adopted(result: _typing.Any, session: Session) -> _typing.Any:
    if type(result) in _SUBCLASSES:
        result.__class__ = _SUBCLASSES[type(result)]
        sessions[result] = session
    return result


def _wrapped(_method: _typing.Any) -> _typing.Any:
    @_functools.wraps(_method)
    def call(_self: _typing.Any, /, *_arguments: _typing.Any, **_named: _typing.Any) -> _typing.Any:
        _session = sessions[_self]
        if _session.process != _os.getpid():
            raise _errors.ComiError(
                "A connection cannot be used in a forked process. "
                "Call comi_sql.connect() in that process."
            )
        try:
            with _interrupts.counting():
                return _adopted(_method(_self, *_arguments, **_named), _session)
        except (_duckdb.Error, RuntimeError) as _error:
            if _messages.is_interruption(_error):
                raise KeyboardInterrupt from None
            _texts = (_each for _each in (*_arguments, *_named.values()) if isinstance(_each, str))
            if _message := _messages.unexplained(str(_error), next(_texts, "")):
                raise type(_error)(_message) from None
            raise
        finally:
            if _method.__name__ in ("close", "__exit__") and id(_self) == _session.root:
                _session.held.clear()

    return call


def _subclass(base: type) -> type:
    names = (name for name in vars(base) if name in ("__exit__", "__repr__") or name[0] != "_")
    methods = {name: _wrapped(getattr(base, name)) for name in names if callable(vars(base)[name])}
    return type(base.__name__, (base,), methods | {"__slots__": (), "__module__": base.__module__})


_SUBCLASSES = {
    base: _subclass(base) for base in (_duckdb.DuckDBPyConnection, _duckdb.DuckDBPyRelation)
}
