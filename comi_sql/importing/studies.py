"""Opening and changing a study of any format. One of format 1 or 2 is converted first."""

from contextlib import AbstractContextManager
from dataclasses import replace

from ..study.folder import StrPath, draft_snapshot, lock_snapshot
from ..study.snapshot import FIRST_WITH_ASSAYS, Snapshot


def open_snapshot(study: StrPath) -> Snapshot:
    """The study's current state, which stays readable while it is held, whatever comes later."""
    stored = lock_snapshot(study)
    return replace(_in_readable_format(stored), lock=stored.lock)


def change(study: StrPath, *, create: bool = False) -> AbstractContextManager[Snapshot]:
    """A draft of the study's next state, published only if the block ends without an error.

    A file of the draft may be shared with earlier snapshots: unlink it, never write into it.
    """
    return draft_snapshot(study, _in_readable_format, create=create)


def remove_cohort(study: StrPath, cohort: str) -> None:
    """Delete a cohort from a study."""
    with change(study) as draft:
        draft.remove(cohort)


def _in_readable_format(snapshot: Snapshot) -> Snapshot:
    if snapshot.format >= FIRST_WITH_ASSAYS:
        return snapshot
    from .old_formats import upgraded  # It loads most of the importer, which is slow.

    return upgraded(snapshot)
