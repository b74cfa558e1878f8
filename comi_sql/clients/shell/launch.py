"""Becoming the stock DuckDB shell, with the extension and a study loaded."""

import os
import signal
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from ...errors import ComiError
from ...importing.studies import open_snapshot
from ...sqltext import literal
from ...study.folder import StrPath
from .loadable import extension_file


def run_shell(study: StrPath, arguments: Sequence[str]) -> NoReturn:
    """Replace this process by the shell, so that the terminal, signals and exit code are its."""
    setup = setup_statements(study)
    if not {"-unsigned", "--unsigned"} & set(arguments):
        setup.append("SET allow_unsigned_extensions = false;")
    options = [word for statement in setup for word in ("-cmd", statement)]
    shell = str(stock_shell())
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    os.execv(shell, [shell, "-unsigned", *options, *arguments])


def setup_statements(study: StrPath) -> list[str]:
    """The SQL that loads the extension and the study in any shell started with -unsigned."""
    open_snapshot(study)  # A wrong study is refused before there is a prompt.
    folder = Path(study).expanduser().absolute()
    return [
        f"LOAD {literal(str(extension_file()))};",
        f"PRAGMA import_database(comi_study({literal(str(folder))}));",
    ]


def stock_shell() -> Path:
    package = find_spec("duckdb_cli")
    if package and package.origin and (shell := Path(package.origin).with_name("duckdb")).is_file():
        return shell
    raise ComiError(
        "The DuckDB shell is missing: install the package duckdb-cli. "
        "For a shell of your own, use --print-setup."
    )
