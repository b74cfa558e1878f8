"""The lines of a text file, which may be compressed or lie in an archive."""

import io
import itertools
import os
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import charset_normalizer
from xopen import xopen

from ...errors import ComiError, listed

MAX_LINE = 20_000_000

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 1 << 23


def is_archive(path: Path) -> bool:
    return bool(re.search(r"(?i)\.(zip|tgz|tar(\.\w+)?)$", path.name))


def members(path: Path) -> list[str]:
    """The files in an archive, less those that macOS adds."""
    with unpacking(path.name):
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as zipped:
                names = [each.filename for each in zipped.infolist() if not each.is_dir()]
        else:
            with tarfile.open(path) as tarred:
                names = [each.name for each in tarred if each.isfile()]
    return [name for name in names if not Path(name).name.startswith(".")]


@contextmanager
def open_lines(
    name: str, path: Path, member: str | None = None
) -> Iterator[tuple[Iterator[str], Callable[[], float]]]:
    """Open a text file in any encoding: its lines, and a function that gives the share read so
    far."""
    with open_bytes(path, member) as (stream, _), unpacking(name):
        sample = stream.read(_SAMPLE_BYTES)
        # The sample ends with a whole character.
        while sample[-1:] >= b"\x80" and (more := stream.read(2)):
            sample += more
    # No text is too odd to count, and a valid run of several bytes is no accident.
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    match = min(matches, key=lambda each: len(str(each)), default=None)
    if match is None:
        raise not_text(name)
    with open_bytes(path, member) as (stream, done):
        text = io.TextIOWrapper(stream, encoding=match.encoding)
        lines = _bounded_lines(name, text)
        yield itertools.chain([next(lines, "").removeprefix("\ufeff")], lines), done


@contextmanager
def open_bytes(
    path: Path, member: str | None = None
) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
    """The unpacked content, and a function that tells the share of it that has been read."""
    size = max(path.stat().st_size, 1)
    # Opened by descriptor, so that xopen goes by the content: browsers unpack files named .gz.
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    with os.fdopen(descriptor, "rb") as raw, ExitStack() as stack:
        stream: IO[bytes]
        with unpacking(path.name):
            if not is_archive(path):
                stream = xopen(raw, "rb", threads=0)
            elif path.suffix.lower() == ".zip":
                stream = stack.enter_context(zipfile.ZipFile(raw)).open(_member(path, member))
            else:
                archive = stack.enter_context(tarfile.open(fileobj=raw))
                stream = archive.extractfile(_member(path, member)) or io.BytesIO()
        with stream:
            yield stream, lambda: raw.tell() / size


@contextmanager
def unpacking(name: str) -> Iterator[None]:
    """Report any error in the block as a damaged file. Each decompressor has its own exceptions."""
    try:
        yield
    except (ComiError, MemoryError):
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise ComiError(f"{name} is cut off or damaged ({reason}). Get it again.") from error


def not_text(name: str) -> ComiError:
    return ComiError(
        f"{name} is not text in UTF-8, UTF-16 or Windows-1252 throughout. Save it as 'CSV UTF-8' "
        "or as an xlsx workbook."
    )


def _member(path: Path, wanted: str | None) -> str:
    names = members(path)
    matches = [name for name in names if wanted is None or Path(name) == Path(wanted)]
    if len(matches) != 1:
        raise ComiError(f"{path.name} holds {listed(names)}. Unpack it, and give the one meant.")
    return matches[0]


def _bounded_lines(name: str, text: IO[str]) -> Iterator[str]:
    with unpacking(name):
        try:
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
                if len(line) == MAX_LINE:
                    raise ComiError(
                        f"{name}, line {number}: over the limit of {MAX_LINE:,} characters."
                    )
                yield line
        except UnicodeError as error:
            raise not_text(name) from error
