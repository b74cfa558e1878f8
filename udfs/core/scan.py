"""The universe: which of the stored genes a scan computes. The others get NULLs and a status."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from comi_sql.errors import ComiError, listed

from .arrays import Floats, Labels, Lists, Stored, offsets_of
from .arrow import to_arrow
from .declare import INTEGER, PACKED, TEXT, Udf
from .design import recall
from .stored import Block, blocks

Flags = NDArray[np.bool_]
Sides = NDArray[np.int8]

_UNIVERSES = ("coding", "expressed", "all")
_OUTSIDE = ("not_expressed", "not_coding")


def scan_udf(returns: pa.DataType, **parameters: pa.DataType) -> Callable[[Any], Udf]:
    """As `udf`, for a function whose first arguments are genes' scaled values and their design.

    It is given only the genes of the universe, and those that were asked for by name.
    """

    def declare(function: Callable[..., Any]) -> Udf:
        def run(stored: Stored, design: Labels, *settings: Any) -> pa.Array:
            genes, is_kept, outside = _choose(stored, design)
            if not is_kept.any():
                return _with_status(pa.nulls(len(is_kept), returns), outside)
            columns = (_rows(column, is_kept) for column in (design, *settings))
            result = to_arrow(function(genes, *columns), returns)
            if not is_kept.all():
                places = np.where(is_kept, np.cumsum(is_kept) - 1, np.nan)
                result = result.take(to_arrow(places, INTEGER))
            return _with_status(result, outside)

        name, description = f"_comi_{function.__name__}", inspect.getdoc(function) or ""
        return Udf(name, description, {"stored": PACKED, "design": TEXT} | parameters, returns, run)

    return declare


def least_reach(sides: Sides) -> float:
    """No gene is expressed that is below the level in all but fewer samples than this."""
    controls, targets = np.count_nonzero(sides == 0), np.count_nonzero(sides == 1)
    return min((controls + targets) / 10, *(size / 2 for size in (controls, targets) if size), 1e9)


def scaled(
    block: Block,
    factors: NDArray[np.float32],
    level: float,
    sides: Sides,
    which: NDArray[np.int64],
    is_candidate: Flags,
    is_forced: Flags,
) -> tuple[Block, Flags]:
    """The scaled rows that are forced, or are candidates and expressed; and which are the latter.

    Row i is judged in the samples of `sides[which[i]]`.
    """
    from . import universe

    values = np.empty((np.count_nonzero(is_candidate | is_forced), block.shape[1]), np.float32)
    is_inside = np.zeros(len(block), np.bool_)
    count = universe.scale_rows(
        block, factors, np.float32(level), sides, which, is_candidate, is_forced, values, is_inside
    )
    return values[:count], is_inside


def _choose(stored: Stored, design: Labels) -> tuple[Lists, Flags, Floats]:
    """The values of the genes to compute, which rows those are, and why a row is outside."""
    codes, names = stored.universe
    if wrong := [name for name in names if name not in _UNIVERSES]:
        raise ComiError(f"universe must be one of {listed(_UNIVERSES)}, not {listed(wrong)}.")
    asked = np.array([[name == "all", name == "coding"] for name in names])
    is_all, must_code = asked[codes.astype(np.int64)].T
    is_eligible = (stored.is_coding == 1) | ~must_code
    is_forced, is_inside, parts = is_all | (stored.by_name == 1), is_all.copy(), []
    for rows, source, block in blocks(stored):
        keys, which = np.unique(design.codes[rows].astype(np.int64), return_inverse=True)
        sides, least = zip(*(_sides(design.names[c], block.shape[1]) for c in keys), strict=True)
        is_candidate = is_eligible[rows] & (stored.reach[rows] >= np.array(least)[which])
        if not (is_candidate | is_forced[rows]).any():
            continue
        source.check(block, stored.checksum[rows])
        values, is_expressed = scaled(
            block,
            source.factors,
            source.level,
            np.array(sides),
            which,
            is_candidate,
            is_forced[rows],
        )
        is_inside[rows] |= is_expressed
        parts.append(values.ravel())
    is_kept = is_inside | is_forced
    values = parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, np.float32), *parts])
    values.flags.writeable = False
    genes = Lists(values, offsets_of(np.diff(stored.packed.offsets)[is_kept]))
    return genes, is_kept, np.where(is_inside, np.nan, ~is_eligible)


@functools.lru_cache(maxsize=256)
def _sides(key: str, width: int) -> tuple[Sides, float]:
    """For each of a cohort's samples: 1 for a target, 0 for any other of the design, else -1."""
    samples, sides = recall(key), np.full(width, -1, np.int8)
    # With follow-up, the group is a stratum, and is not compared with anything.
    is_target = (samples["grp"] == 1) & np.isnan(samples["months"])
    sides[samples["position"].astype(np.int64) - 1] = is_target
    return sides, least_reach(sides)


def _rows(column: Any, is_kept: Flags) -> Any:
    if isinstance(column, Labels):
        return Labels(_rows(column.codes, is_kept), column.names)
    kept = column[is_kept]
    kept.flags.writeable = column.flags.writeable
    return kept


def _with_status(result: pa.Array, outside: Floats) -> pa.Array:
    is_inside = np.isnan(outside)
    if is_inside.all() or not pa.types.is_struct(result.type) or "status" not in result.type.names:
        return result
    children, place = result.flatten(), result.type.get_field_index("status")
    reasons = to_arrow(Labels(np.arange(len(_OUTSIDE), dtype=float), _OUTSIDE), TEXT)
    picks = np.where(is_inside, np.arange(len(result)), len(result) + outside)
    children[place] = pa.concat_arrays([children[place], reasons]).take(to_arrow(picks, INTEGER))
    return pa.StructArray.from_arrays(children, fields=list(result.type))
