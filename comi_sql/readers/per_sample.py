"""What the layouts with a file for each sample share. Programs write these files, so they need
none of the care that people's tables do."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .. import progress
from ..errors import ComiError, listed
from .matrix import check_size
from .text import open_bytes, unpacking


def files_in(folder: Path) -> list[Path]:
    """Every file below the folder that is not hidden. An unpacked copy counts once."""
    found, seen = {}, set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        # A link may lead back to a folder above it.
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names, reverse=True):
            if not name.startswith("."):
                found[Path(parent, plain(name))] = Path(parent, name)
    return sorted(found.values())


def plain(name: str) -> str:
    return name.removesuffix(".gz")


def read_file(path: Path, column: str | None) -> pl.DataFrame:
    """The file as text, with its first column as `id` and the given one as the numbers `value`.

    `column` is None in a file of two columns with no header.
    """
    name = f"{path.parent.name}/{path.name}"
    with open_bytes(path) as (stream, _), unpacking(name):
        table = pl.read_csv(
            stream.read(),
            separator="\t",
            comment_prefix="#",
            infer_schema=False,
            has_header=column is not None,
        ).filter(pl.any_horizontal(pl.all().is_not_null()))
    if column is None and table.width == 2:
        column = table.columns[1]
    if column not in table.columns or table.is_empty():
        raise ComiError(
            f"{name} has no values of {column or 'counts'!r} between tabs, only the columns "
            f"{listed(table.columns)}. Give the file as its program wrote it."
        )
    genes, text = table.to_series(0).fill_null(""), table[str(column)]
    values = text.cast(pl.Float64, strict=False)
    is_summary = genes.str.starts_with("N_")
    if len(wrong := (~values.is_finite().fill_null(False) & ~is_summary).arg_true()):
        gene, cell = genes[wrong[0]], text[wrong[0]]
        raise ComiError(f"{name}, row {gene!r}: {cell or ''!r} is not a number.")
    check_size(name, genes=len(table))
    return table.with_columns(id=genes, value=values)


def read_values(
    paths: list[Path], column: str | None, order: pl.Series
) -> Iterator[NDArray[np.float64]]:
    """Each file's values, in the order of these ids, which are the first file's."""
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
            yield table["value"].to_numpy()
            advance(done)
