"""The size and checksum of each file of a snapshot, by which damage is found and named."""

from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from ..errors import DamagedStudyError

CHANGED = "has changed since it was written"

_BLOCK = 1 << 20


class Entry(NamedTuple):
    """A file's size in bytes, and its checksum.

    `digest` covers the file except for the byte ranges in `skipped`. Those hold the genes' values,
    which have a checksum for each gene, so that checking one gene need not read them all.
    """

    size: int
    digest: str
    skipped: list[list[int]]


def entry_of(path: Path, skipped: list[list[int]]) -> Entry:
    """Measure and hash a file, leaving out the `skipped` [start, end) byte ranges."""
    size = path.stat().st_size
    digest = xxhash.xxh3_64()
    bounds = [0, *(bound for span in skipped for bound in span), size]
    with path.open("rb", buffering=0) as file:
        for start, end in zip(bounds[::2], bounds[1::2], strict=True):
            file.seek(start)
            for offset in range(start, end, _BLOCK):
                digest.update(file.read(min(_BLOCK, end - offset)))
    return Entry(size, digest.hexdigest(), skipped)


def of_rows(block: Any) -> Any:
    """The checksum of each row of a block of values (genes by samples), as 64-bit integers."""
    import numpy as np

    rows = np.ascontiguousarray(block, "<f4")
    return np.array(list(map(xxhash.xxh3_64_intdigest, rows)), np.uint64).view(np.int64)


def fault(path: Path, entry: Entry) -> str | None:
    """What is wrong with a file, such as "is missing", or None if it is as it was written."""
    if not path.is_file():
        return "is missing"
    if (size := path.stat().st_size) != entry.size:
        return f"has {size:,} bytes, not {entry.size:,}"
    return None if entry_of(path, entry.skipped) == entry else CHANGED


def damage(path: Path, problem: str, cohort: str | None) -> str:
    """The error message for a damaged file of a cohort or, without one, of the gene sets."""
    remedy = (
        f"import cohort {cohort!r} again with --replace"
        if cohort
        else "add the gene sets again with annotate --replace"
    )
    return f"{DamagedStudyError.START}{path} {problem}. Restore it from a copy, or {remedy}."
