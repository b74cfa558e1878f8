"""Parquet files and data frames, as lines of tab-separated text."""

import io
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import ComiError
from .source import Source, is_pandas, name_of, path_of

_CELLS_PER_BATCH = 2_000_000
_NANOSECONDS_PER_DAY = 86_400 * 10**9


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def as_lines(source: Source) -> tuple[Iterator[str], Callable[[], float]]:
    """A frame's lines as text, and a function that gives the share of them read so far."""
    rows_read = 0
    total = 1

    def lines() -> Iterator[str]:
        nonlocal rows_read, total
        try:
            header, batches, total = _open(source)
            if header:
                yield "\t".join('"{}"'.format(name.replace('"', '""')) for name in header) + "\n"
            for batch in batches:
                rows_read += len(batch)
                text = _in_days(batch).write_csv(separator="\t", include_header=False)
                yield from io.StringIO(text, newline=None)
        except (OSError, pa.ArrowException, pl.exceptions.PolarsError) as error:
            reason = str(error).partition("\n")[0]
            raise ComiError(f"{name_of(source)} cannot be read as a table: {reason}") from error

    return lines(), lambda: rows_read / max(total, 1)


def _open(source: Source) -> tuple[list[str], Iterable[pl.DataFrame], int]:
    """The column names, the rows in batches, and the number of rows."""
    if path := path_of(source):
        return _open_parquet(path)
    if isinstance(source, pl.DataFrame):
        header = source.columns
        frame = source
    elif is_pandas(source):
        header, frame = _from_pandas(source)
    else:
        raise ComiError(
            f"Expected a path, or a pandas or polars frame, not {type(source).__name__}."
        )
    return header, frame.iter_slices(_batch_rows(frame.width)), len(frame)


def _batch_rows(width: int) -> int:
    return max(_CELLS_PER_BATCH // max(width, 1), 1)


def _in_days(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with its durations as text, such as "300 days"."""
    days = pl.col(pl.Duration).dt.total_nanoseconds() / _NANOSECONDS_PER_DAY
    return frame.with_columns(days.cast(pl.String) + " days")


def _open_parquet(path: Path) -> tuple[list[str], Iterable[pl.DataFrame], int]:
    file = pq.ParquetFile(path, buffer_size=1 << 14, pre_buffer=False)
    # pandas stores its index, which holds the ids, after the other columns.
    index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in index if isinstance(name, str)]
    others = [name for name in file.schema_arrow.names if name not in index]
    names = [name for name in index if _holds_ids(name, file.schema_arrow.field(name).type)]
    batches = file.iter_batches(_batch_rows(len(others)))
    frames = (pl.DataFrame(batch).select(pl.selectors.by_name(names + others)) for batch in batches)
    header = ["" if name.startswith("__index_level") else name for name in names + others]
    return header, frames, file.metadata.num_rows


def _holds_ids(name: str, kind: pa.DataType) -> bool:
    return not (name.startswith("__index_level") and pa.types.is_integer(kind))


def _from_pandas(source: Any) -> tuple[list[str], pl.DataFrame]:
    """A pandas frame's header and data. An index that is named or text becomes the first column."""
    header = [str(name) for name in source.columns]
    keep_index = source.index.name is not None or source.index.dtype.kind not in "iu"
    if keep_index:
        header = [str(name or "") for name in source.index.names] + header
    frame = source.set_axis([f"column {i}" for i in range(source.shape[1])], axis=1)
    frame = frame.reset_index(drop=not keep_index)
    mixed = frame.select_dtypes(["object", "category"]).columns
    return header, pl.from_pandas(frame.astype(dict.fromkeys(mixed, "string")))
