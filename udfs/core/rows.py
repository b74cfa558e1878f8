"""The two ways in which an analysis computes its rows with no SQL of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from comi_sql.catalog import Analysis
from comi_sql.design.designs import Design, design_name
from comi_sql.design.request import CohortRequest
from comi_sql.errors import listed

from .declare import Columns, declared_udf, table_udf
from .scan import Genes, scan_udf


@dataclass(frozen=True)
class Table:
    """A small table, such as of one gene, which a function makes from a cohort's request.

    The function returns each of the analysis's columns but `cohort`.
    """

    function: Callable[[CohortRequest], Columns]

    def prepare(self, analysis: Analysis) -> str:
        table_udf(analysis.row_type())(self.function)
        udf_name = declared_udf(self.function).name
        return f"""
            SELECT a.cohort, unnest({udf_name}(a.request_key), max_depth := 2)
            FROM query_table(_requests) AS a"""


@dataclass(frozen=True)
class Scan:
    """A row for each gene, which a function computes for a batch of the universe's genes at a time.

    The function returns each of the analysis's columns but `cohort`, `gene`, `q_value` and those of
    the `summaries`. A gene outside the universe gets NULLs and a `status`. If the analysis has a
    `q_value`, that is `p_value` corrected by Benjamini-Hochberg within the cohort.

    summaries: Functions marked `@design_udf`, which give the columns that all genes share.
    """

    function: Callable[[Genes], Columns]
    design: Callable[[CohortRequest], Design]
    summaries: Sequence[Callable[[Design], Any]] = ()

    def prepare(self, analysis: Analysis) -> str:
        has_q = "q_value" in analysis.meanings
        needed = ["cohort", "gene", "status", *(["p_value"] if has_q else [])]
        if missing := [name for name in needed if name not in analysis.meanings]:
            raise ValueError(f"The scan {analysis.name} must list the column {listed(missing)}.")
        if "universe" not in analysis.signature:
            raise ValueError(f"The scan {analysis.name} must list the parameter UNIVERSE.")

        design = f"'{design_name(self.design)}'"
        shared = [name for name in self._summary_columns() if name in analysis.meanings]
        of_each_gene = analysis.row_type(without=["cohort", "gene", "q_value", *shared])
        scan_udf(of_each_gene)(self.function)

        query = f"""
            WITH _scanned AS (
                SELECT
                    g.cohort,
                    g.gene,
                    unnest([{declared_udf(self.function).name}(g.stored)], max_depth := 2),
                    0 AS family
                FROM _comi_genes(_requests, {design}) AS g
            )
            SELECT {", ".join(["t.*", *(f's."{name}"' for name in shared)])}
            FROM {"_comi_scan_with_q" if has_q else "_comi_completed"}(
                '_scanned', _requests, {design}
            ) AS t"""
        if shared:
            query += f"""
            JOIN (
                SELECT d.cohort, {", ".join(map(_summary_sql, self.summaries))}
                FROM _comi_designs(_requests, {design}) AS d
            ) AS s ON s.cohort = t.cohort"""
        return query

    def _summary_columns(self) -> list[str]:
        names: list[str] = []
        for summary in self.summaries:
            returns = declared_udf(summary).returns
            names += returns.names if pa.types.is_struct(returns) else [summary.__name__]
        return names


def _summary_sql(summary: Callable[[Design], Any]) -> str:
    """A struct gives a column for each field. Another value is computed only when selected."""
    udf = declared_udf(summary)
    if pa.types.is_struct(udf.returns):
        return f"unnest([{udf.name}(d.design)], max_depth := 2)"
    return f"{udf.name}(d.design) AS {summary.__name__}"
