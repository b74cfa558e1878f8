"""Designs: which of a cohort's samples an analysis reads, and what is known of each.

DuckDB copies a UDF's arguments for every row, so a scan is not handed the design itself. SQL
builds it once per cohort through `_comi_design`, and passes the short key that comes back.
"""

import hashlib
import itertools
import threading
from collections import OrderedDict
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from comi_sql.errors import ComiError

from .arrays import Floats, Ints, Labels, Lists, Records, leading, offsets_of
from .declare import DOUBLE, INTEGER, TEXT, struct, udf

# Far more than the cohorts of all running queries; a scan renews its key with every batch.
_CAPACITY = 2048

_designs: OrderedDict[str, Records] = OrderedDict()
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


@udf(TEXT, samples=pa.list_(struct(position=INTEGER, target=DOUBLE, months=DOUBLE, event=DOUBLE)))
def design(samples: Lists) -> Labels:
    """Keep a cohort's design, in the order given, and return its key."""
    keys = []
    with _lock:
        for start, end in itertools.pairwise(samples.offsets):
            rows = samples.values[start:end]
            key = hashlib.blake2b(rows.tobytes(), digest_size=16).hexdigest()
            _designs[key] = rows
            _designs.move_to_end(key)
            keys.append(key)
        while len(_designs) > _CAPACITY:
            _designs.popitem(last=False)
    return Labels(np.arange(len(keys), dtype=np.float64), keys)


def scan(stored: Lists, keys: Labels, pseudocount: Floats | None = None) -> Scan:
    """Read the designs' samples from stored vectors: as log2(x + pseudocount) if one is given."""
    from .kernels import vectors

    designs = [_recall(key) for key in keys.names]
    which = keys.codes.astype(np.int64)
    sizes = np.array([len(rows) for rows in designs])
    samples = np.concatenate(designs)
    starts = offsets_of(sizes)[which]
    offsets = offsets_of(sizes[which])
    last = np.array([rows["position"].max(initial=0) for rows in designs])
    if (np.diff(stored.offsets) < last[which]).any():
        raise ComiError("The study is damaged: a gene has fewer values than its cohort's samples.")

    columns = (samples["position"] - 1).astype(np.uint32)
    values = vectors.gather(*stored, columns, starts, offsets)
    if pseudocount is not None:
        vectors.log2_rows(values, offsets, pseudocount)
    values.flags.writeable = False
    return Scan(Lists(values, offsets), samples, starts)


def _recall(key: str) -> Records:
    with _lock:
        if key not in _designs:
            raise ComiError("Too many analyses ran at the same time. Run this query again.")
        _designs.move_to_end(key)
        return _designs[key]
