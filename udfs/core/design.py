"""Designs: which of a cohort's samples an analysis reads, and what is known of each.

DuckDB copies a UDF's arguments for every row, so a scan is not handed the design itself. SQL
builds it once per cohort through `_comi_design`, and passes the short key that comes back.
"""

import hashlib
import itertools
import threading
from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from comi_sql.errors import ComiError

from .arrays import Floats, Ints, Labels, Lists, Records, constant, leading, offsets_of
from .declare import DOUBLE, DOUBLES, INTEGER, TEXT, struct, udf

# Far more than the cohorts of all running queries; a scan renews its key with every batch.
_CAPACITY = 2048

# `grp` is 1 for a target and 0 for a control or, in a survival model, the number of a stratum.
_MEMBER = struct(position=INTEGER, grp=DOUBLE, patient=DOUBLE, months=DOUBLE, event=DOUBLE)

_kept: OrderedDict[str, Any] = OrderedDict()
_lock = threading.Lock()


class Scan(NamedTuple):
    """A batch of genes, cut down to their designs' samples and in their order.

    The samples of row i are described by `samples[starts[i]:]`.
    """

    genes: Lists
    samples: Records
    starts: Ints

    def column(self, name: str) -> Floats:
        return self.samples[name].copy()

    def positions(self, counts: Ints) -> Lists:
        """Where in the cohort the first `counts[i]` samples of each row are."""
        return leading(self.samples["position"], self.starts, counts)


@udf(TEXT, samples=pa.list_(_MEMBER))
def design(samples: Lists) -> Labels:
    """Keep a cohort's design, in the order given, and return its key."""
    return remember(samples)


@udf(TEXT, numbers=DOUBLES)
def keep(numbers: Lists) -> Labels:
    """Keep a cohort's matrix, such as its covariates, and return its key."""
    return remember(numbers)


def remember(lists: Lists) -> Labels:
    keys = []
    with _lock:
        for start, end in itertools.pairwise(lists.offsets):
            own = lists.values[start:end].copy()
            key = hashlib.blake2b(
                own.tobytes() + own.dtype.str.encode(), digest_size=16
            ).hexdigest()
            _kept[key] = own
            _kept.move_to_end(key)
            keys.append(key)
        while len(_kept) > _CAPACITY:
            _kept.popitem(last=False)
    return Labels(np.arange(len(keys), dtype=np.float64), keys)


def recall(key: str) -> Any:
    with _lock:
        if key not in _kept:
            raise ComiError("Too many analyses ran at the same time. Run this query again.")
        _kept.move_to_end(key)
        return _kept[key]


def recall_rows(keys: Labels) -> tuple[Any, Ints, Ints]:
    """All that the keys stand for, end to end, with where each row's part starts and its size."""
    parts = [recall(key) for key in keys.names]
    sizes, which = np.array([len(part) for part in parts]), keys.codes.astype(np.int64)
    return np.concatenate(parts), offsets_of(sizes)[which], sizes[which]


def scan(stored: Lists, keys: Labels, pseudocount: Floats | None = None) -> Scan:
    """Read the designs' samples from stored vectors: as log2(x + pseudocount) if one is given."""
    from . import vectors

    samples, starts, sizes = recall_rows(keys)
    offsets, columns = offsets_of(sizes), (samples["position"] - 1).astype(np.uint32)
    pseudocount = constant(len(sizes), np.nan) if pseudocount is None else pseudocount
    values = vectors.gather(*stored, columns, starts, offsets, pseudocount)
    values.flags.writeable = False
    return Scan(Lists(values, offsets), samples, starts)
