"""A whole run: built in a draft folder, and moved into place only when all of it is there."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import portalocker

from ... import progress
from ...engine.reuse import connect_reusing
from ...engine.sqltext import literal
from ...errors import ComiError, listed
from ...report import write_report
from ...study.folder import StrPath, open_snapshot
from . import featured, provenance
from .compute import compute, views
from .export import DATABASE, export

REPORT = "report.html"
_DRAFT = ".comi-draft"
# Locked during a run. Once written to, it marks the results as a run's, for the next to replace.
_MARK = ".comi-results"


def run(study: StrPath, out: StrPath, *, top: int = 10) -> Path:
    """Compute every standard analysis, and write Parquet files, results.duckdb and report.html.

    The `top` genes of each main analysis also get their curves and sample values.
    """
    if not 1 <= top <= 1000:
        raise ComiError(f"--top must be from 1 to 1000, not {top}.")
    snapshot, folder = open_snapshot(study), Path(out).expanduser().resolve()
    if not snapshot.cohorts:
        raise ComiError(f"The study {study} has no cohort. Add one with comi-sql import.")
    if folder.is_relative_to(Path(study).expanduser().resolve() / "snapshots"):
        raise ComiError("--out cannot be inside the study's snapshots.")
    tables = {view.name: view.description for view in views()} | featured.DESCRIPTIONS
    tables["provenance"] = provenance.DESCRIPTION

    names = [DATABASE, REPORT, *(f"{name}.parquet" for name in tables)]
    with _publishing(folder, names) as draft, connect_reusing(snapshot) as con:
        scratch = draft / "scratch"
        scratch.mkdir()
        con.execute(f"SET temp_directory = {literal(str(scratch))}")
        compute(con, list(snapshot.cohorts), scratch)
        sources = featured.feature(con, top) | {"provenance": provenance.provenance(con, top)}
        with progress.step("Writing the tables"):
            export(con, tables, sources, draft)
        write_report(con, draft / REPORT)
    return folder


@contextmanager
def _publishing(folder: Path, names: list[str]) -> Iterator[Path]:
    if folder.is_file():
        raise ComiError(f"{folder} is a file. --out takes a folder.")
    taken = [name for name in names if (folder / name).exists()]
    if taken and not ((folder / _MARK).exists() and (folder / _MARK).stat().st_size):
        raise ComiError(
            f"{folder} has {listed(taken)}, which no run wrote. Give --out another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / _DRAFT
    with (folder / _MARK).open("ab") as lock:
        try:
            portalocker.lock(lock, portalocker.LOCK_EX | portalocker.LOCK_NB)
        except portalocker.AlreadyLocked:
            raise ComiError(f"Another run is writing to {folder}.") from None
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            yield draft
            lock.truncate(0)
            lock.write(b"comi-sql run wrote the results in this folder, and may replace them.\n")
            lock.flush()
            # A client's log of changes to the earlier database must not be replayed on this one.
            (folder / f"{DATABASE}.wal").unlink(missing_ok=True)
            for name in names:
                (draft / name).replace(folder / name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
