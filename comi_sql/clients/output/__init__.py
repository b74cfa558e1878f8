"""A query's result as an aligned table, CSV, JSON, Parquet or a workbook."""

from .table import as_table
from .write import write_result

__all__ = ["as_table", "write_result"]
