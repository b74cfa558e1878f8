"""Scans: UDFs over stored genes. Genes outside the universe get NULLs and a status."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from comi_sql.catalog import BOOLEAN, INTEGER, TEXT
from comi_sql.design.assay import Assay
from comi_sql.design.designs import Design, find_design
from comi_sql.design.shared_pass import SharedPass
from comi_sql.numerics import vectors
from comi_sql.numerics.arrays import (
    Block,
    Flags,
    Floats,
    Ints,
    Labels,
    Lists,
    Sides,
    Stored,
    constant,
    runs,
)
from comi_sql.numerics.arrow import from_arrow, to_arrow

from . import universe
from .declare import Columns, Function, declare_udf, joined, struct

# Where a join leaves few genes of each row group, DuckDB gathers them into one batch of 2,048.
_MOST_VALUES = 1_500_000

Result = TypeVar("Result")

# `packed` has 32-bit floats, end to end.
_STORED = struct(
    design=TEXT, packed=pa.binary(), checksum=pa.int64(), reach=INTEGER, is_coding=BOOLEAN
)


@dataclass(frozen=True)
class Genes:
    """A batch of one design's genes. `scaled` has them by all of the cohort's samples, and
    `measured` is the batch as it was stored, with any genes outside the universe."""

    design: Design
    scaled: Block
    measured: Block

    def __len__(self) -> int:
        return len(self.scaled)

    @property
    def pseudocount(self) -> float:
        return float(self.design.request.assay.facts["pseudocount"])

    @property
    def starts(self) -> Ints:
        """For a kernel: every gene has the same samples."""
        return np.zeros(len(self), np.int64)

    def linear(self) -> Floats:
        """Genes by the design's samples."""
        return gathered(self.scaled, self.design.sample_index, np.nan)

    def log2(self) -> Floats:
        """As `linear`, of log2(value + pseudocount): `log2_value` but for a constant.

        Values that are no amounts stay as they are.
        """
        return gathered(self.scaled, self.design.sample_index, self.pseudocount)

    def each(self, value: float) -> Floats:
        return constant(len(self), value)


def gathered(scaled: Block, places: Ints, pseudocount: float) -> Floats:
    return vectors.gather(scaled, places.astype(np.uint32), pseudocount)


def scan_udf(returns: pa.DataType, **parameters: pa.DataType) -> Callable[[Function], Function]:
    """A function from `Genes`, and further columns of numbers, to a value for each gene."""

    def decorate(function: Function) -> Function:
        def scan(design: Design, stored: Stored, columns: list[Any]) -> pa.Array:
            genes, is_inside = chosen(design, stored)
            result = pa.nulls(0, returns)
            if len(genes):
                result = to_arrow(function(genes, *(own[is_inside] for own in columns)), returns)
            return result if is_inside.all() else _spread(result, is_inside, design.filtered_status)

        def run(batch: pa.Array, *others: pa.Array) -> pa.Array:
            batch = joined(batch.chunks) if isinstance(batch, pa.ChunkedArray) else batch
            keys, packed, *facts = (from_arrow(batch.field(name)) for name in _STORED.names)
            columns, parts = [from_arrow(column) for column in others], []
            most = _MOST_VALUES // np.diff(packed.offsets).max(initial=1) + 1
            for rows, key in runs(keys, most):
                own = Lists(packed.values, packed.offsets[rows.start : rows.stop + 1])
                stored = Stored(own, *(column[rows] for column in facts))
                parts.append(scan(find_design(key), stored, [column[rows] for column in columns]))
            return joined(parts)

        return declare_udf(function, run, returns, {"stored": _STORED} | parameters)

    return decorate


def chosen(design: Design, stored: Stored, by_name: bool = False) -> tuple[Genes, Flags]:
    """The batch's genes that are in the universe or, `by_name`, all; and which are the former."""
    assay, is_all = design.request.assay, design.universe == "all"
    is_candidate = _is_eligible(design, stored) & (stored.reach >= design.least_reach)
    block = assay.values.checked_block(stored.packed, stored.checksum)
    rule = assay.facts["expressed_level"], design.group_of_sample, is_candidate
    kept, is_expressed = scaled(
        block, assay.factors, *rule, by_name or is_all, design.least_mutants
    )
    if design.repeats:
        kept = with_means(kept, design)
    return Genes(design, kept, block), is_expressed | is_all


def with_means(scaled: Block, design: Design, assay: Assay | None = None) -> Block:
    """Genes by all samples, where a subject's first sample has the mean of its log2 values. A
    subject is mutant if any of its samples is."""
    assay = assay or design.request.assay
    if not design.repeats:
        return scaled
    if assay.is_amount:
        pseudocount = np.float32(assay.facts["pseudocount"])
        logs = design.repeats.averaged(np.log2(scaled + pseudocount))[:, design.repeats.firsts]
        means = scaled.copy()
        means[:, design.repeats.firsts] = np.maximum(np.exp2(logs) - pseudocount, 0)
    else:
        means = design.repeats.averaged(scaled)
        means = np.ceil(means) if assay.is_mutation else means
    means.flags.writeable = False
    return means


def _is_eligible(design: Design, stored: Stored) -> Flags:
    return np.asarray((stored.is_coding == 1) | (design.universe != "coding"))


def scanned(scan: Callable[[Genes], Columns], own: Design, stored: Stored) -> Columns:
    """A scan of one gene. Outside the universe it is scored too, and its status says so."""
    genes, (is_inside,) = chosen(own, stored, by_name=True)
    status = own.filtered_status if _is_eligible(own, stored)[0] else "not_coding"
    return scan(genes) | ({} if is_inside else {"status": Labels(np.zeros(1), [status])})


def over_universe(
    design: Design,
    name: str,
    measure: Callable[[Genes], Any],
    combine: Callable[[list[Any]], Result],
) -> Result:
    """What an analysis must know of all its genes before it can scan. It is kept under its name,
    for every design with the same genes, samples and terms."""
    assay = design.request.assay

    def part(read: Callable[[], Stored]) -> Any:
        return measure(chosen(design, read())[0])

    def plan() -> SharedPass:
        batches = assay.values.row_group_readers(design.least_reach, design.universe == "coding")
        return SharedPass([partial(part, read) for read in batches], combine)

    found: Result = assay.cached_pass((name, design.digest), plan)
    return found


def scaled(
    block: Block,
    factors: Block,
    level: float,
    sides: Sides,
    is_candidate: Flags,
    keeps_all: bool,
    least: int = 0,
) -> tuple[Block, Flags]:
    """The scaled rows that are candidates and expressed, or all rows; and which are the former."""
    values, is_inside = np.empty(block.shape, np.float32), np.zeros(len(block), np.bool_)
    count = universe.scale_rows(
        block, factors, np.float32(level), least, sides, is_candidate, keeps_all, values, is_inside
    )
    values.flags.writeable = False
    return values[:count], is_inside


def _spread(result: pa.Array, is_inside: Flags, status: str) -> pa.Array:
    """With a row of NULLs, but for any status, in the place of each gene outside the universe."""
    kind = result.type
    other = pa.nulls(1, kind)
    if pa.types.is_struct(kind) and "status" in kind.names:
        children = other.flatten()
        children[kind.get_field_index("status")] = to_arrow([status], TEXT)
        other = pa.StructArray.from_arrays(children, fields=list(kind))
    places = np.where(is_inside, np.cumsum(is_inside) - 1, len(result))
    return pa.concat_arrays([result, other]).take(to_arrow(places, INTEGER))
