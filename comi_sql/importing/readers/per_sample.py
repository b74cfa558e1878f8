"""What the layouts with a file for each sample share."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ... import progress
from ...errors import ComiError, listed
from .matrix import check_size
from .table import key, read_table
from .text import open_bytes, unpacking

_ID_KEYS = ("name", "target_id", "transcript_id", "gene_id")
_PROGRAM_WORDS = re.compile(
    r"(?i)(_vs_[^.]*|[._-](quant|salmon|kallisto|rsem|out|mutect2?|strelka2?|varscan2?|vep|vcf"
    r"|funcotat(ed|or)|annotated|ann|filtered|somatic|pass|final|snvs?|indels?|hg19|hg38))+$"
)


def files_in(folder: Path) -> list[Path]:
    """Every file below the folder that is not hidden. An unpacked copy counts once."""
    files = {}
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        # A link may lead back to a folder above it.
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names, reverse=True):
            if not name.startswith("."):
                files[Path(parent, plain(name))] = Path(parent, name)
    return sorted(files.values())


def plain(name: str) -> str:
    return name.removesuffix(".gz")


def sample_names(folder: Path, files: list[Path], ending: str) -> list[str]:
    """Each file's sample: the part of its path that tells it from the other files.

    The pattern `ending` and programs' names are dropped, so `A/salmon/quant.sf`, `A_quant/quant.sf`
    and `A.mutect2.maf` are all sample A.
    """

    def components(path: Path) -> list[str]:
        stem = re.sub(ending, "", plain(path.name), count=1).rstrip("._-")
        names = (*path.parent.relative_to(folder).parts, stem)
        return [_PROGRAM_WORDS.sub("", name) for name in names if name]

    paths = [components(path) for path in files]
    shared = set(paths[0]).intersection(*paths[1:])
    distinctive = [
        [component for component in names_in_path if component not in shared] or names_in_path[-1:]
        for names_in_path in paths
    ]
    names = [
        names_in_path[-1] if names_in_path else folder.resolve().name
        for names_in_path in distinctive
    ]
    if len(set(names)) < len(names):
        names = ["_".join(dict.fromkeys(names_in_path)) for names_in_path in distinctive]
    return names


def read_file(path: Path, column: str | None) -> pl.DataFrame:
    """Read one sample's file as text, adding its ids as `id` and `column` as the numbers `value`.

    `column` is None for a file of two columns with no header.
    """
    name = f"{path.parent.name}/{path.name}"
    try:
        return _with_values(name, _as_written(name, path, column is not None), column)
    except ComiError:
        if column is None:
            raise
        # It may have been through a spreadsheet, and is then read as people's tables are.
        table = read_table(path, [key(column)])
        return _with_values(name, pl.DataFrame(table.columns), table.named(column) or column)


def _as_written(name: str, path: Path, has_header: bool) -> pl.DataFrame:
    with open_bytes(path) as (stream, _), unpacking(name):
        table = pl.read_csv(
            stream.read(),
            separator="\t",
            comment_prefix="#",
            infer_schema=False,
            has_header=has_header,
        )
    return table.filter(pl.any_horizontal(pl.all().is_not_null()))


def _with_values(name: str, table: pl.DataFrame, column: str | None) -> pl.DataFrame:
    if column is None and table.width == 2:
        column = table.columns[1]
    if column is None or column not in table.columns or table.is_empty():
        raise ComiError(
            f"{name} has no values of {column or 'counts'!r}, only the columns "
            f"{listed(table.columns)}. Give the file as its program wrote it."
        )
    ids = next((each for each in table.columns if key(each) in _ID_KEYS), table.columns[0])
    genes = table[ids].fill_null("")
    text = table[column]
    values = text.cast(pl.Float64, strict=False)
    is_summary = genes.str.starts_with("N_")
    if len(wrong := (~values.is_finite().fill_null(False) & ~is_summary).arg_true()):
        gene = genes[wrong[0]]
        cell = text[wrong[0]]
        raise ComiError(f"{name}, row {gene!r}: {cell or ''!r} is not a number.")
    check_size(name, genes=len(table))
    return table.with_columns(id=genes, value=values)


def read_files(paths: list[Path], column: str | None, order: pl.Series) -> Iterator[pl.DataFrame]:
    """Yield each file as `read_file` gives it, with its rows in the `order` of the first's ids."""
    with progress.step(f"Reading {len(paths):,} files", len(paths)) as advance:
        for done, path in enumerate(paths, 1):
            table = read_file(path, column)
            if not table["id"].equals(order):
                if not table["id"].sort().equals(order.sort()) or order.is_duplicated().any():
                    one, other = (f"{each.parent.name}/{each.name}" for each in (path, paths[0]))
                    raise ComiError(
                        f"{one} and {other} do not have the same genes. One is cut off, or they "
                        "were made with different annotations."
                    )
                table = order.to_frame().join(table, on="id", maintain_order="left")
            yield table
            advance(done)
