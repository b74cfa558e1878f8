"""Writing a file whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import ComiError


def check_target(path: Path) -> None:
    if not path.parent.is_dir():
        raise ComiError(f"There is no folder {path.parent} to write {path.name} in.")
    if path.is_dir():
        raise ComiError(f"{path} is a folder. Give the name of a file.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that, if written, takes the path's place when the block ends without an error."""
    check_target(path)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if draft.exists():
            draft.replace(path)
