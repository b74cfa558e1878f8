"""What a source is: a file, a part of one, or a data frame."""

import importlib
import os
from pathlib import Path
from typing import Any

from ...errors import ComiError

# A path, or a pandas or polars frame. `book.xlsx#TPM` is a sheet, and `all.zip#a.tsv` a member.
Source = Any


def path_of(source: Source) -> Path | None:
    return _split(source)[0] if isinstance(source, str | os.PathLike) else None


def member_of(source: Source) -> str | None:
    """The sheet or the archive's member that is named after the file."""
    return _split(source)[1] if isinstance(source, str | os.PathLike) else None


def name_of(source: Source) -> str:
    path = path_of(source)
    member = member_of(source)
    if path is None:
        return "the data frame"
    return f"{path.name}#{member}" if member else path.name or str(path)


def _split(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    text = str(Path(source).expanduser())
    for position, character in enumerate(text):
        if character == "#" and Path(text[:position]).is_file() and not Path(text).exists():
            return Path(text[:position]), text[position + 1 :]
    return Path(text), None


def is_pandas(source: Source) -> bool:
    return hasattr(source, "reset_index") and hasattr(source, "columns")


def library(module: str, extra: str, name: str) -> Any:
    """Import an optional package, or say which of comi-sql's extras reading the file `name`
    needs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ComiError(
            f"Reading {name} takes the {module} package. Install comi-sql with its extra: "
            f"'comi-sql[{extra}]'."
        ) from error
