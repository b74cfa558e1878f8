"""One state of a study: its files, and their checksums."""

import functools
import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import xxhash

from ..errors import ComiError, DamagedStudyError, listed
from . import checksums
from .checksums import Entry
from .tables import MUTATION, SCHEMAS

FORMAT = 4
# From this format on, a study has assays and checksums, and is read as it stands.
FIRST_WITH_ASSAYS = 3
EXPRESSION = "expression"

# The tables that a cohort has once for each assay.
ASSAY_TABLES = ("assays", "values", "genes", "scales")

_CHECKSUMS = "checksums.json"
_LONGEST_PARTITION = 240


@dataclass
class Snapshot:
    """One immutable state of a study, or the draft of its next state.

    `cohorts` has each cohort's survival endpoints, and `diseases` its disease if that is known.
    `seal` is the checksum of both and of the list of files; a draft has none yet. `lost` has the
    error message for each cohort of an older format that could not be converted, and under None the
    message for the gene sets.
    """

    folder: Path
    cohorts: dict[str, list[str]]
    format: int = FORMAT
    seal: str = ""
    diseases: dict[str, str] = field(default_factory=dict)
    lost: dict[str | None, str] = field(default_factory=dict, compare=False)
    # The snapshot that a draft started from.
    previous: "Snapshot | None" = field(default=None, compare=False)
    # A reader's lock, which is released when nothing refers to it.
    lock: object = field(default=None, compare=False)

    def file(self, table: str, cohort: str | None = None, assay: str = EXPRESSION) -> Path:
        """The path of a table's Parquet file, whether or not it exists."""
        partitions = [partition("cohort", cohort)] if cohort else []
        if table in ASSAY_TABLES and self.format >= FIRST_WITH_ASSAYS:
            partitions.append(partition("assay", assay))
        return self.folder.joinpath(table, *partitions, "data.parquet")

    @functools.cached_property
    def entries(self) -> dict[str, Entry]:
        """The files that the snapshot should have, by their paths within it."""
        if not self.seal:
            return {}
        path = self.folder / _CHECKSUMS
        text = path.read_bytes() if path.is_file() else b""
        if self._seal_of(text) != self.seal:
            raise DamagedStudyError(
                f"{DamagedStudyError.START}{path} is missing, or does not fit the study's "
                "comi-study.json. Restore both from a copy."
            )
        return {name: Entry(*entry) for name, entry in json.loads(text).items()}

    def has(self, table: str) -> bool:
        """Whether a study-wide table, such as the gene sets, was ever written. It may be
        damaged."""
        return None in self.lost or self._name(self.file(table)) in self.entries

    def assays(self, cohort: str) -> list[str]:
        start = f"values/{partition('cohort', cohort)}/assay="
        names = (name.removeprefix(start) for name in self.entries if name.startswith(start))
        return [unquote(name.partition("/")[0]) for name in names]

    def damage(self, table: str, cohort: str | None = None, assay: str = EXPRESSION) -> str | None:
        """The error message for a table whose file is not as it was written, or None."""
        path = self.file(table, cohort, assay)
        entry = self.entries.get(self._name(path))
        problem = entry and checksums.fault(path, entry)
        return self.lost.get(cohort) or (
            checksums.damage(path, problem, cohort) if problem else None
        )

    def fault(self, cohort: str) -> str | None:
        """The error message for the first damaged file of a cohort, or None if all are whole."""
        files = [(table, EXPRESSION) for table in (*SCHEMAS, "mutations")]
        others = (assay for assay in self.assays(cohort) if assay != EXPRESSION)
        files += [(table, assay) for assay in others for table in ASSAY_TABLES]
        messages = (self.damage(table, cohort, assay) for table, assay in files)
        return next(filter(None, messages), None)

    def read(self, table: str, cohort: str | None = None, assay: str = EXPRESSION) -> bytes:
        """The bytes of a table's file, once its checksum has been verified."""
        if message := self.damage(table, cohort, assay):
            raise DamagedStudyError(message)
        return self.file(table, cohort, assay).read_bytes()

    def table(self, table: str, cohort: str | None, *columns: str, assay: str = EXPRESSION) -> Any:
        """Read a table as Arrow: the named columns, or all if none is named."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        file = pq.ParquetFile(pa.BufferReader(self.read(table, cohort, assay)), pre_buffer=False)
        return file.read(list(columns) or None, use_threads=False)

    def column_names(self, table: str, cohort: str) -> list[str]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        with pa.OSFile(str(self.file(table, cohort))) as file:
            return list(pq.read_schema(file).names)

    def require(self, cohort: str) -> None:
        if cohort not in self.cohorts:
            raise ComiError(
                f"There is no cohort {cohort!r}. The cohorts are: {listed(self.cohorts, 40)}."
            )

    def add(self, cohort: str) -> None:
        """Add an empty cohort to a draft. Its name must differ from the others in more than
        case."""
        clashing = [name for name in self.cohorts if name.casefold() == cohort.casefold()]
        if clashing:
            raise ComiError(
                f"The study already has a cohort {clashing[0]!r}. "
                f"Choose another name, or give --cohort {clashing[0]!r} --replace. That replaces "
                "its expression, and keeps the rest only for the samples that still match."
            )
        self.cohorts = dict(sorted({**self.cohorts, cohort: []}.items()))

    def remove(self, cohort: str) -> None:
        self.require(cohort)
        del self.cohorts[cohort]
        self.lost.pop(cohort, None)
        self.diseases.pop(cohort, None)
        subfolder = partition("cohort", cohort)
        self.entries = {
            name: entry for name, entry in self.entries.items() if name.split("/")[1] != subfolder
        }
        for table in self.folder.iterdir():
            if (table / subfolder).exists():
                shutil.rmtree(table / subfolder)

    def remove_assay(self, cohort: str, assay: str) -> None:
        tables = (*ASSAY_TABLES, "mutations") if assay == MUTATION else ASSAY_TABLES
        for table in tables:
            self.vacate(table, cohort, assay).parent.rmdir()

    def vacate(self, table: str, cohort: str | None = None, assay: str = EXPRESSION) -> Path:
        """Unlink a table's file from a draft, and return its path for writing a new one.

        The file may be a hard link that earlier snapshots share, so it must never be overwritten.
        """
        path = self.file(table, cohort, assay)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        self.entries.pop(self._name(path), None)
        return path

    def record(self, path: Path, skipped: list[list[int]]) -> None:
        """Store the checksum of a file that has just been written to a draft."""
        self.entries[self._name(path)] = checksums.entry_of(path, skipped)

    def close(self) -> None:
        """Checksum a draft's new files, and seal it. A file that was damaged stays marked so."""
        for path in sorted(self.folder.rglob("*.parquet")):
            if self._name(path) not in self.entries:
                self.record(path, [])
        text = json.dumps(self.entries).encode()
        (self.folder / _CHECKSUMS).write_bytes(text)
        self.seal = self._seal_of(text)

    def _seal_of(self, text: bytes) -> str:
        diseases = json.dumps(self.diseases) if self.diseases else ""
        return xxhash.xxh3_64_hexdigest(f"{json.dumps(self.cohorts)}{diseases}".encode() + text)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()


def check_cohort_name(name: str) -> None:
    if not name.strip() or not name.isprintable():
        raise ComiError(f"A cohort's name must be printable and not blank, but it is {name!r}.")
    if len(partition("cohort", name)) > _LONGEST_PARTITION:
        raise ComiError(f"The cohort's name is too long for a folder: {name[:40]!r}...")


def partition(key: str, value: str) -> str:
    """The name of a Hive partition's folder, such as `cohort=TCGA-BRCA`, percent-encoded."""
    # Other tools read a partition called NULL as a missing value; Windows drops a last dot.
    name = f"%{ord(value[0]):02X}{value[1:]}" if value.upper() == "NULL" else quote(value, "")
    return f"{key}={name.replace('.', '%2E')}"
