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
    GroupCodes,
    Ints,
    Labels,
    Lists,
    Stored,
    runs,
)
from comi_sql.numerics.arrow import from_arrow, to_arrow

from . import universe
from .declare import Columns, Function, concatenated, declare_udf, struct

# Where a join leaves few genes of each row group, DuckDB gathers them into one batch of 2,048.
_MOST_VALUES = 1_500_000

Result = TypeVar("Result")

# `packed` has 32-bit floats, end to end.
_STORED = struct(
    design=TEXT, packed=pa.binary(), checksum=pa.int64(), reach=INTEGER, is_coding=BOOLEAN
)


@dataclass(frozen=True)
class Genes:
    """A batch of the genes of one design's universe.

    scaled: The genes by all of the cohort's samples, on the linear scale.
    measured: The batch as it was stored, with any genes outside the universe.
    """

    design: Design
    scaled: Block
    measured: Block

    def __len__(self) -> int:
        return len(self.scaled)

    @property
    def pseudocount(self) -> float:
        return float(self.design.request.assay.facts["pseudocount"])

    def linear(self) -> Floats:
        """The linear values: genes by the design's samples, with NaN where missing."""
        return gathered(self.scaled, self.design.sample_index, np.nan)

    def log2(self) -> Floats:
        """Genes by the design's samples, as log2(value + pseudocount).

        Values that are no amounts stay as they are.
        """
        return gathered(self.scaled, self.design.sample_index, self.pseudocount)


def gathered(scaled: Block, sample_index: Ints, pseudocount: float) -> Floats:
    """Some samples of each gene: as log2(value + pseudocount) or, if that is NaN, as they are."""
    return vectors.gather(scaled, sample_index.astype(np.uint32), pseudocount)


def scan_udf(returns: pa.DataType, **parameters: pa.DataType) -> Callable[[Function], Function]:
    """A function from `Genes`, and further columns of numbers, to a value for each gene."""

    def decorate(function: Function) -> Function:
        def scan(design: Design, stored: Stored, columns: list[Any]) -> pa.Array:
            genes, in_universe = select_genes(design, stored)
            result = pa.nulls(0, returns)
            if len(genes):
                arguments = (column[in_universe] for column in columns)
                result = to_arrow(function(genes, *arguments), returns)
            if in_universe.all():
                return result
            return _with_filtered_genes(result, in_universe, design.filtered_status)

        def run(batch: pa.Array, *others: pa.Array) -> pa.Array:
            if isinstance(batch, pa.ChunkedArray):
                batch = concatenated(batch.chunks)
            design_keys, packed, *facts = (from_arrow(batch.field(name)) for name in _STORED.names)
            columns = [from_arrow(column) for column in others]
            most_genes = _MOST_VALUES // np.diff(packed.offsets).max(initial=1) + 1
            results = []
            for rows, design_key in runs(design_keys, most_genes):
                values = Lists(packed.values, packed.offsets[rows.start : rows.stop + 1])
                stored = Stored(values, *(column[rows] for column in facts))
                arguments = [column[rows] for column in columns]
                results.append(scan(find_design(design_key), stored, arguments))
            return concatenated(results)

        return declare_udf(function, run, returns, {"stored": _STORED} | parameters)

    return decorate


def select_genes(design: Design, stored: Stored, by_name: bool = False) -> tuple[Genes, Flags]:
    """A batch's genes that are in the universe, checked and scaled, and which those are.

    Genes that were asked for `by_name` are all kept, whether in the universe or not.
    """
    assay = design.request.assay
    takes_all = design.universe == "all"
    is_candidate = _is_eligible(design, stored) & (stored.reach >= design.min_n_expressed)
    measured = assay.values.checked_block(stored.packed, stored.checksum)
    kept, is_expressed = scaled(
        measured,
        assay.factors,
        assay.facts["expressed_level"],
        design.group_of_sample,
        is_candidate,
        keeps_all=by_name or takes_all,
        min_mutants=design.min_mutants,
    )
    if design.repeats:
        kept = with_means(kept, design)
    return Genes(design, kept, measured), is_expressed | takes_all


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


def scan_one_gene(scan: Callable[[Genes], Columns], design: Design, stored: Stored) -> Columns:
    """A scan's row for one gene. Outside the universe it is scored too, and its status says so."""
    genes, (in_universe,) = select_genes(design, stored, by_name=True)
    row = scan(genes)
    if in_universe:
        return row
    status = design.filtered_status if _is_eligible(design, stored)[0] else "not_coding"
    return row | {"status": Labels(np.zeros(1), [status])}


def over_universe(
    design: Design,
    name: str,
    measure: Callable[[Genes], Any],
    combine: Callable[[list[Any]], Result],
    *,
    ignores_arguments: bool = False,
) -> Result:
    """A summary of all the universe's genes, which an analysis must have before it can scan.

    `measure` gets each batch of genes, and `combine` the list of its results. The connection keeps
    the summary under its name, for the design and the request's arguments. One that
    `ignores_arguments` depends on the design alone, and is shared by all requests that have it.
    """
    assay = design.request.assay

    def measure_batch(read: Callable[[], Stored]) -> Any:
        return measure(select_genes(design, read())[0])

    def plan() -> SharedPass:
        batches = assay.values.row_group_readers(
            design.min_n_expressed, design.universe == "coding"
        )
        return SharedPass([partial(measure_batch, read) for read in batches], combine)

    arguments = "" if ignores_arguments else design.request.arguments_key
    summary: Result = assay.cached_pass((measure.__module__, name, design.digest, arguments), plan)
    return summary


def scaled(
    measured: Block,
    factors: Block,
    level: float,
    group_of_sample: GroupCodes,
    is_candidate: Flags,
    keeps_all: bool,
    min_mutants: int = 0,
) -> tuple[Block, Flags]:
    """The scaled values of the expressed candidates, or of all genes; and which genes are those."""
    values = np.empty(measured.shape, np.float32)
    is_expressed = np.zeros(len(measured), np.bool_)
    n_kept = universe.scale_rows(
        measured,
        factors,
        np.float32(level),
        min_mutants,
        group_of_sample,
        is_candidate,
        keeps_all,
        values,
        is_expressed,
    )
    values.flags.writeable = False
    return values[:n_kept], is_expressed


def _with_filtered_genes(result: pa.Array, in_universe: Flags, status: str) -> pa.Array:
    """A scan's result, with a row of NULLs and a status for each gene outside the universe."""
    kind = result.type
    filtered = pa.nulls(1, kind)
    if pa.types.is_struct(kind) and "status" in kind.names:
        children = filtered.flatten()
        children[kind.get_field_index("status")] = to_arrow([status], TEXT)
        filtered = pa.StructArray.from_arrays(children, fields=list(kind))
    index = np.where(in_universe, np.cumsum(in_universe) - 1, len(result))
    return pa.concat_arrays([result, filtered]).take(to_arrow(index, INTEGER))
