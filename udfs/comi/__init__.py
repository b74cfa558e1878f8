"""UDFs for discretization and CoMI."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from ..core import checks
from ..core.arrays import Floats, Ints, Labels, Lists, blank, fields
from ..core.declare import DOUBLE, DOUBLES, INTEGER, TEXT, struct, udf
from ..core.design import recall_rows, scan
from ..core.scan import scan_udf

_SAMPLE_SYMBOLS = pa.list_(struct(position=INTEGER, symbol=INTEGER))
_SCORE = struct(
    s_mi=DOUBLE,
    s_dist=DOUBLE,
    comi=DOUBLE,
    comi_normalized=DOUBLE,
    log2_fc=DOUBLE,
    n_control=INTEGER,
    n_target=INTEGER,
    status=TEXT,
)


@udf(pa.list_(INTEGER), values=DOUBLES, is_tumor=DOUBLES, sigma=DOUBLE)
def discretize(values: Lists, is_tumor: Lists, sigma: Floats) -> Lists:
    """The symbol, 0 to 6, of each of a list of log values."""
    return _symbols(values, *_groups(values, is_tumor), sigma)


@udf(_SCORE, values=DOUBLES, is_tumor=DOUBLES, sigma=DOUBLE)
def score(values: Lists, is_tumor: Lists, sigma: Floats) -> dict[str, Any]:
    """CoMI and its two factors for a list of log values."""
    from . import kernel as comi

    return _scores(comi.score_rows, *values, *_groups(values, is_tumor), sigma=sigma)


@scan_udf(DOUBLE, pseudocount=DOUBLE)
def scan_sd(stored: Lists, design: Labels, pseudocount: Floats) -> Floats:
    """The SD of a stored gene's log values over a design's samples."""
    from . import kernel as comi

    return comi.sd_rows(*scan(stored, design, pseudocount).genes)


@scan_udf(_SAMPLE_SYMBOLS, pseudocount=DOUBLE, sigma=DOUBLE)
def scan_symbols(stored: Lists, design: Labels, pseudocount: Floats, sigma: Floats) -> Lists:
    """A stored gene's symbol in each of a design's samples."""
    batch = scan(stored, design, pseudocount)
    symbols, offsets = _symbols(batch.genes, batch.column("grp"), batch.starts, sigma)
    return Lists({"position": batch.positions(np.diff(offsets)).values, "symbol": symbols}, offsets)


@scan_udf(_SCORE, pseudocount=DOUBLE, sigma=DOUBLE)
def scan_score(stored: Lists, design: Labels, pseudocount: Floats, sigma: Floats) -> dict[str, Any]:
    """A stored gene's CoMI between a design's two groups."""
    from . import kernel as comi

    return _scores(comi.stored_score_rows, *stored, *recall_rows(design), pseudocount, sigma=sigma)


def _groups(values: Lists, is_tumor: Lists) -> tuple[Floats, Ints]:
    checks.same_lengths(values=values, is_tumor=is_tumor)
    checks.finite("A value", values.values)
    checks.zero_or_one("is_tumor", is_tumor.values)
    return np.array(is_tumor.values), is_tumor.offsets


def _symbols(genes: Lists, targets: Floats, starts: Ints, sigma: Floats) -> Lists:
    from . import kernel as comi

    return Lists(comi.symbol_rows(*genes, targets, starts, sigma), genes.offsets)


def _scores(kernel: Callable[..., None], *rows: Any, sigma: Floats) -> dict[str, Any]:
    from . import kernel as comi

    out = blank(len(sigma), comi.SCORE)
    kernel(*rows, sigma, out)
    return fields(out) | {"status": Labels(out["status"], comi.STATUSES)}
