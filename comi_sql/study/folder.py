"""The study folder: immutable snapshots, and a pointer file that names the current one.

A change builds a new snapshot, with unchanged files hard-linked, and swaps the pointer in one
step. Readers hold a shared lock on their snapshot, which keeps writers from deleting it.
"""

import json
import os
import re
import shutil
import time
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from ..errors import ComiError, DamagedStudyError, listed
from ..locks import Lock, try_lock, wait_for_lock
from ..progress import note
from .snapshot import FIRST_WITH_ASSAYS, FORMAT, Snapshot

POINTER = "comi-study.json"
_NEXT_POINTER = ".comi-study.next"
_WRITER_LOCK = ".comi-writer.lock"
_READER_LOCK = "readers.lock"
_SNAPSHOTS = "snapshots"
_SNAPSHOT_NAME = re.compile(r"[0-9a-f]{16}")
_DAY = 24 * 3600

StrPath = str | os.PathLike[str]


class _ReadersLock:
    """Keeps writers from deleting a snapshot, for as long as it lives."""

    def __init__(self, folder: Path) -> None:
        file = (folder / _READER_LOCK).open("rb")
        weakref.finalize(self, file.close)
        wait_for_lock(file, is_shared=True)


def cohort_names(study: StrPath) -> list[str]:
    """The names of the study's cohorts, or an empty list if there is no study yet."""
    root = _root(study)
    snapshot = _read_pointer(root) if (root / POINTER).exists() else None
    return list(snapshot.cohorts) if snapshot else []


def lock_snapshot(study: StrPath) -> Snapshot:
    """The current snapshot in its stored format, locked so that no writer deletes it.

    To read a study of any format, use `importing.studies.open_snapshot`.
    """
    root = _root(study)
    while True:
        snapshot = _read_pointer(root)
        lock = None
        if snapshot is None:
            raise ComiError(f"The study {root} has no cohort yet. Add one with comi-sql import.")
        with suppress(FileNotFoundError):
            lock = _ReadersLock(snapshot.folder)
        if _read_pointer(root) == snapshot:
            if lock is None:
                raise DamagedStudyError(f"{DamagedStudyError.START}{snapshot.folder} is not whole.")
            return replace(snapshot, lock=lock)


@contextmanager
def draft_snapshot(
    study: StrPath, upgrade: Callable[[Snapshot], Snapshot], *, create: bool = False
) -> Iterator[Snapshot]:
    """A copy of the current snapshot, which replaces it if the block ends without an error.

    `upgrade` gives the current snapshot in a format that can be read as it stands.
    """
    root = _root(study)
    with _writing(root, create):
        current = started_from = _read_pointer(root)
        draft = Snapshot(root / _SNAPSHOTS / uuid.uuid4().hex[:16], {})
        _prune(root)
        try:
            draft.folder.mkdir(parents=True)
            if current:
                current = upgrade(current)
                draft.previous = current
                draft.cohorts = dict(current.cohorts)
                draft.lost = dict(current.lost)
                draft.entries = dict(current.entries)
                draft.diseases = dict(current.diseases)
                shutil.copytree(
                    current.folder,
                    draft.folder,
                    ignore=shutil.ignore_patterns(_READER_LOCK, "*.json", "*.txt"),
                    copy_function=_link,
                    dirs_exist_ok=True,
                )
            (draft.folder / _READER_LOCK).touch()
            yield draft
            # The upgrade would delete what is left of a cohort that it could not read.
            if draft.lost:
                raise DamagedStudyError(next(iter(draft.lost.values())))
            draft.close()
            for path in (*draft.folder.rglob("*"), draft.folder, draft.folder.parent):
                _flush(path)
            # Only where the file system has no locks can another change have come between.
            if _read_pointer(root) != started_from:
                raise ComiError(
                    f"Another change to {root} finished first, so this one was not made. Run it "
                    "again. This file system has no locks, so make one change at a time."
                )
            if started_from:
                with suppress(OSError):
                    os.utime(started_from.folder)
            _write_pointer(root, draft)
        finally:
            _prune(root, draft.folder)


def _root(study: StrPath) -> Path:
    if os.fspath(study).startswith(":memory:"):
        raise ComiError(
            "A study is a folder, and cannot be ':memory:'. For a temporary one, use "
            "comi_sql.load(); for the functions alone, comi_sql.connect()."
        )
    return Path(study).expanduser().resolve()


def _read_pointer(root: Path) -> Snapshot | None:
    """The snapshot that the pointer file names, or None if the study has none yet."""
    if not (root / POINTER).is_file():
        raise ComiError(f"{root} is not a study. Make one with comi-sql import or comi-sql demo.")
    try:
        state = json.loads((root / POINTER).read_bytes())
        if state["format"] > FORMAT:
            obstacle = (
                f"has format {state['format']}, and this comi-sql reads up to format {FORMAT}"
            )
        elif state.get("requires"):
            # A later release lists what it stored that would change results if it were ignored.
            obstacle = f"holds {listed(state['requires'])}, which this comi-sql does not know"
        elif state["snapshot"] is None:
            return None
        else:
            folder = root / _SNAPSHOTS / state["snapshot"]
            seal = state["checksum"] if state["format"] >= FIRST_WITH_ASSAYS else ""
            diseases = state.get("diseases", {})
            return Snapshot(folder, state["cohorts"], state["format"], seal, diseases)
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedStudyError(
            f"{DamagedStudyError.START}{root / POINTER} cannot be read."
        ) from error
    raise ComiError(f"The study {root} {obstacle}. Upgrade comi-sql to open it.")


def _write_pointer(root: Path, snapshot: Snapshot | None) -> None:
    """Make a snapshot the current one, by replacing the pointer file in one step."""
    state: dict[str, object] = {
        "format": FORMAT,
        "snapshot": snapshot.folder.name if snapshot else None,
        "cohorts": snapshot.cohorts if snapshot else {},
        "diseases": snapshot.diseases if snapshot else {},
        "requires": [],
        "checksum": snapshot.seal if snapshot else None,
    }
    (root / _NEXT_POINTER).write_text(json.dumps(state, indent=2) + "\n")
    _flush(root / _NEXT_POINTER)
    (root / _NEXT_POINTER).replace(root / POINTER)
    _flush(root)


@contextmanager
def _writing(root: Path, create: bool) -> Iterator[None]:
    """Hold the writer's lock. If a new study fails to get its first snapshot, delete it again."""
    existed = root.exists()
    if create:
        check_vacant(root)
    else:
        _read_pointer(root)
    with _lock_writer(root) as lock:
        try:
            if not (root / POINTER).exists():
                _write_pointer(root, None)
            yield
        finally:
            if not (root / POINTER).exists() or _read_pointer(root) is None:
                with suppress(OSError):
                    if (root / _SNAPSHOTS).exists():
                        (root / _SNAPSHOTS).rmdir()
                    for name in (_NEXT_POINTER, POINTER):
                        (root / name).unlink(missing_ok=True)
                    if os.name == "nt":  # Windows deletes no file that is open.
                        lock.close()
                    (root / _WRITER_LOCK).unlink()
                    if not existed:
                        root.rmdir()


def check_vacant(study: StrPath) -> None:
    """Refuse a path that is not a study, an empty folder or a name that is still free."""
    root = _root(study)
    if root.is_file():
        raise ComiError(f"{root} is a file. A study is a folder.")
    names = {path.name for path in root.glob("[!.]*")}
    if names and POINTER not in names:
        raise ComiError(f"{root} holds other files and is not a study. Name a new or empty folder.")


def _lock_writer(root: Path) -> IO[bytes]:
    path = root / _WRITER_LOCK
    while True:
        root.mkdir(parents=True, exist_ok=True)
        lock = path.open("ab")
        if try_lock(lock) is Lock.BUSY:
            note("Waiting for another change to this study to finish.")
            wait_for_lock(lock)
        # The writer before us deletes the lock file if it failed to create the study.
        if os.fstat(lock.fileno()).st_nlink:
            return lock
        lock.close()


def _is_unused(root: Path, folder: Path) -> bool:
    """Whether a snapshot that is not the current one can be deleted.

    Without locks, a reader or another writer may be using it, so it is kept for a day. Its folder
    is touched when it stops being the current one.
    """
    path = folder / _READER_LOCK
    with (path if path.exists() else root / POINTER).open("r+b") as file:
        lock = try_lock(file)
    if lock is Lock.UNSUPPORTED:
        return time.time() - folder.stat().st_mtime > _DAY
    return lock is Lock.TAKEN or not path.exists()


def _prune(root: Path, draft: Path | None = None) -> None:
    """Delete the snapshots that are not current and that no reader holds, and a failed `draft`."""
    current = _read_pointer(root)
    for folder in (root / _SNAPSHOTS).glob("*"):
        if _SNAPSHOT_NAME.fullmatch(folder.name) and not (current and folder == current.folder):
            with suppress(OSError):
                if folder == draft or _is_unused(root, folder):
                    shutil.rmtree(folder, ignore_errors=True)
    # An older format's converted copy goes with its snapshot.
    for copy in (root / _SNAPSHOTS).glob("*.*"):
        name = copy.name.partition(".")[0]
        if _SNAPSHOT_NAME.fullmatch(name) and not copy.with_name(name).exists():
            shutil.rmtree(copy, ignore_errors=True)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _flush(path: Path) -> None:
    """Make a file or a folder's entries survive a power cut. Windows cannot open a folder."""
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
