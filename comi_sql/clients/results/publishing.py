"""Results are built in a draft folder, and moved into place only when all of them are there."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...errors import ComiError, listed
from ...locks import Lock, try_lock
from ...study.folder import StrPath

_DRAFT = ".comi-draft"
# Locked during a run. Once written to, it marks the results as a run's, for the next to replace.
_MARK = ".comi-results"


def folder_for(study: StrPath, out: StrPath) -> Path:
    """The folder that --out names, once it is known to be a safe one for results."""
    folder = Path(out).expanduser().resolve()
    if folder.is_relative_to(Path(study).expanduser().resolve() / "snapshots"):
        raise ComiError("--out cannot be inside the study's snapshots.")
    if folder.is_file():
        raise ComiError(f"{folder} is a file. --out takes a folder.")
    return folder


@contextmanager
def publishing(folder: Path, names: list[str]) -> Iterator[Path]:
    """Yield a draft folder. If the block succeeds, the named files move from it into `folder`.

    Only files that an earlier run wrote are replaced, and only one run may write at a time.
    """
    taken = [name for name in names if (folder / name).exists()]
    if taken and not ((folder / _MARK).exists() and (folder / _MARK).stat().st_size):
        raise ComiError(
            f"{folder} has {listed(taken)}, which no run wrote. Give --out another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / _DRAFT
    with (folder / _MARK).open("ab") as lock:
        if try_lock(lock) is Lock.BUSY:
            raise ComiError(f"Another run is writing to {folder}.")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            yield draft
            lock.truncate(0)
            lock.write(b"comi-sql run wrote the results in this folder, and may replace them.\n")
            lock.flush()
            for name in names:
                # A client's log of changes to an earlier database must not be replayed on this one.
                if name.endswith(".duckdb"):
                    (folder / f"{name}.wal").unlink(missing_ok=True)
                (draft / name).replace(folder / name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
