"""Opening a study of format 1 or 2, through a copy of its snapshot in the current format.

The copy lies beside the snapshot, which is left as it is for the release that wrote it. The
study's next change starts from the copy, and then deletes both.
"""

import atexit
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from ..progress import note
from . import checksums
from .snapshot import FORMAT, Snapshot

_KEPT = ("samples", "patients", "attributes", "survival", "exclusions", "sources")
_SETS = ("gene_sets", "hierarchy")
_SEAL = "seal.txt"

# The copies that could not be kept in their study, and last as long as this process.
_temporary: dict[Path, Snapshot] = {}


def upgraded(old: Snapshot) -> Snapshot:
    if old.folder in _temporary:
        return _temporary[old.folder]
    copy = old.folder.with_name(f"{old.folder.name}.format-{FORMAT}")
    if not (copy / _SEAL).exists():
        shutil.rmtree(copy, ignore_errors=True)
        note(f"Converting the study from format {old.format} to format {FORMAT}.")
        draft = _convert(old, _scratch(copy))
        if draft.lost or draft.folder.parent != copy.parent:
            return _temporary.setdefault(old.folder, draft)
        with suppress(OSError):  # Another process was first.
            draft.folder.rename(copy)
    return Snapshot(copy, old.cohorts, seal=(copy / _SEAL).read_text())


def _scratch(copy: Path) -> Path:
    """A folder beside the copy's place or, if the study is read-only, a temporary one."""
    try:
        folder = Path(tempfile.mkdtemp(prefix=f"{copy.name}.", dir=copy.parent))
        shutil.copymode(copy.parent, folder)
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="comi-sql-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _convert(old: Snapshot, folder: Path) -> Snapshot:
    from ..importing.cohort.earlier import UnreadableError, convert_assay, copy_table

    draft = Snapshot(folder, old.cohorts)
    wanted: dict[str | None, tuple[str, ...]] = dict.fromkeys(old.cohorts, _KEPT)
    if any((old.folder / table).exists() for table in _SETS):
        wanted[None] = _SETS
    for cohort, tables in wanted.items():
        try:
            for table in tables:
                copy_table(old, draft, table, cohort)
            if cohort:
                convert_assay(old, draft, cohort)
        except UnreadableError as error:
            wrong = "cannot be read" if error.path.exists() else "is missing"
            draft.lost[cohort] = checksums.damage(error.path, wrong, cohort)
    draft.close()
    (folder / _SEAL).write_text(draft.seal)
    return draft
