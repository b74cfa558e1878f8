"""A folder of NanoString's RCC files, each of which has one sample's counts."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...errors import ComiError
from . import long
from .matrix import Expression, Request
from .per_sample import sample_names
from .sheet import Sheet
from .text import open_lines

_ENDING = r"(?i)\.rcc(\.gz)?$"


def recognises(paths: list[Path]) -> bool:
    return any(re.search(_ENDING, path.name) for path in paths)


def read(folder: Path, paths: list[Path], request: Request) -> Expression:
    """Read the RCC files. A sample is named after its file, with the ending if the sample table
    is."""
    files = [path for path in paths if re.search(_ENDING, path.name)]
    samples = sample_names(folder, files, _ENDING)
    samples = [
        f.name if f.name in request.known_ids else s for f, s in zip(files, samples, strict=True)
    ]
    return long.read(Sheet(folder.name, _long_lines(files, samples), lambda: 0), request)


def _long_lines(files: list[Path], samples: list[str]) -> Iterator[str]:
    yield "sample\tCodeClass\tgene\tcounts\n"
    for path, sample in zip(files, samples, strict=True):
        with open_lines(path.name, path) as (lines, _):
            summary = re.search(r"(?s)<Code_Summary>(.*)</Code_Summary>", "".join(lines))
        rows = [line.split(",") for line in summary[1].strip().splitlines()[1:]] if summary else []
        if not rows or any(len(cells) < 4 for cells in rows):
            raise ComiError(
                f"{path.name} has no whole Code_Summary. It is cut off, or no RCC file."
            )
        for code_class, name, _, count, *_ in rows:
            yield f"{sample}\t{code_class}\t{name.partition('|')[0]}\t{count}\n"
