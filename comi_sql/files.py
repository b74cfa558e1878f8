"""Writing a file whole or not at all."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import ComiError
from .locks import Lock, try_lock, wait_for_lock

_SCRATCH = ".comi-scratch-"
_IN_USE = ".comi-in-use"


def check_target(path: Path) -> None:
    """Refuse a path at which no file can be written."""
    if path.is_dir():
        raise ComiError(f"{path} is a folder. Give the name of a file.")
    if path.exists():
        if not os.access(path, os.W_OK):
            raise ComiError(f"{path} is read-only. Give another name.")
        return
    folder = Path(os.path.realpath(path)).parent if path.is_symlink() else path.parent
    if not folder.is_dir():
        raise ComiError(f"There is no folder {folder} to write {path.name} in.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` if the block ends without an error.

    If nothing was written there, `path` is left alone. A link, a pipe or a device stays what it is,
    and a file keeps its permissions.
    """
    check_target(path)
    target = Path(os.path.realpath(path))
    in_place = path.exists() and (_is_stream(path) or path.stat().st_nlink > 1)
    with scratch_folder(None if in_place else target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if draft.exists() and in_place:
            with draft.open("rb") as source, _opened(path) as file:
                shutil.copyfileobj(source, file)
        elif draft.exists():
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            draft.replace(target)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A hidden folder in `parent`, or in the system's temporary folder, that lasts for the block.

    Scratch folders that killed processes left there are deleted first.
    """
    parent = parent or Path(tempfile.gettempdir())
    for marker in parent.glob(f"{_SCRATCH}*/{_IN_USE}"):
        with suppress(OSError):
            with marker.open("r+b") as file:
                is_abandoned = try_lock(file) is Lock.TAKEN and bool(file.read(1))
            if is_abandoned:
                shutil.rmtree(marker.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=parent) as folder,
        Path(folder, _IN_USE).open("wb", buffering=0) as lock,
    ):
        wait_for_lock(lock)
        lock.write(b"locked")  # Until now, another process could have taken the lock.
        yield Path(folder)


def _is_stream(path: Path) -> bool:
    """Whether a path is a pipe, a device, or a file that the calling process opened for us."""
    return not path.is_file() or _is_stdout(path) or path.parent == Path("/dev/fd")


def _is_stdout(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    except (OSError, AttributeError):  # A notebook's output is no file.
        return False


def _opened(path: Path) -> AbstractContextManager[BinaryIO]:
    if path.is_file() and _is_stdout(path):
        sys.stdout.flush()
        return nullcontext(sys.stdout.buffer)
    return path.open("ab") if _is_stream(path) else path.open("wb")
