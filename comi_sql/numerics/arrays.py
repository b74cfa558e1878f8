"""The plain arrays that pass between the Arrow wrappers and the kernels."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
# Each sample's group, from 0, or -1 for a sample in none.
GroupCodes = NDArray[np.int8]
# Genes by samples.
Block = NDArray[np.float32]
Record = Any
Records = NDArray[Any]


class Lists(NamedTuple):
    """A column of lists: row i is `values[offsets[i]:offsets[i + 1]]`. NaN stands for NULL."""

    values: Any
    offsets: Ints


class Labels(NamedTuple):
    """A column of text, as positions in `names`. NaN stands for NULL."""

    codes: Floats
    names: Sequence[str]


class Stored(NamedTuple):
    """A batch of genes, as the table `values` has them.

    `reach` is the stored count of the samples in which a gene is at the expressed level or above.
    """

    packed: Lists
    checksum: Ints
    reach: Floats
    is_coding: Floats


def labels_of(texts: Sequence[str | None]) -> Labels:
    """Texts as codes, which follow the sorted names."""
    names = sorted({text for text in texts if text is not None})
    codes = {name: code for code, name in enumerate(names)}
    return Labels(np.array([codes.get(text, np.nan) for text in texts], float), names)  # type: ignore[arg-type]


def midranks(x: Floats) -> Floats:
    """One variable's ranks from 1, where ties share their mean rank. NaN stays."""
    _, which, counts = np.unique(x, return_inverse=True, return_counts=True)
    return np.where(np.isnan(x), np.nan, (np.cumsum(counts) - (counts - 1) / 2)[which])


def lists_of_matrix(matrix: NDArray[Any]) -> Lists:
    """A list for each row. It is read-only, as those from Arrow are."""
    values = np.ascontiguousarray(matrix).reshape(-1).view()
    values.flags.writeable = False
    return Lists(values, np.arange(len(matrix) + 1) * matrix.shape[1])


def record(*names: str) -> np.dtype[Any]:
    """A record type of float fields, which is how a kernel returns one row."""
    return np.dtype([(name, np.float64) for name in names])


def blank(rows: int, dtype: np.dtype[Any]) -> Records:
    """`rows` records with every field NULL, for a kernel to fill."""
    return np.full(rows * (dtype.itemsize // 8), np.nan).view(dtype)


def constant(rows: int, value: float) -> Floats:
    """A column that is read-only, as those from Arrow are, so that one compilation serves both."""
    column = np.full(rows, value)
    column.flags.writeable = False
    return column


def fields(records: Records) -> dict[str, Any]:
    return {name: records[name] for name in records.dtype.names or ()}


def offsets_of(lengths: NDArray[Any] | Sequence[int]) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    offsets[1:] = np.cumsum(lengths)
    return offsets


def rows_of(lists: Lists) -> list[Any]:
    """Each row's list. For UDFs that get a row per cohort, never one per gene."""
    return np.split(lists.values[: lists.offsets[-1]], lists.offsets[1:-1])


def lists_of(rows: Iterable[NDArray[Any]]) -> Lists:
    rows = list(rows)
    return Lists(np.concatenate(rows), offsets_of(np.array([len(row) for row in rows])))


def leading(records: Records, room: Ints, counts: NDArray[Any]) -> Lists:
    """Lists of the first `counts[i]` records from each `room[i]`, where a kernel wrote them."""
    lengths = np.nan_to_num(counts).astype(np.int64)
    offsets = offsets_of(lengths)
    kept = np.repeat(room[: len(lengths)] - offsets[:-1], lengths) + np.arange(offsets[-1])
    return Lists(records[kept], offsets)


def runs(keys: Labels, most: int = 2048) -> Iterator[tuple[slice, str]]:
    """The stretches of a batch that share a key, of `most` rows at most. Usually there is one."""
    changes = np.flatnonzero(np.diff(keys.codes)) + 1 if len(keys.names) > 1 else ()
    for start, end in itertools.pairwise([0, *changes, len(keys.codes)]):
        for first in range(start, end, most):
            yield slice(first, min(first + most, end)), keys.names[int(keys.codes[start])]
