"""One assay of a cohort, such as its expression or its mutations: what its values mean."""

import math
from collections.abc import Callable, Hashable
from functools import cached_property
from threading import Lock
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from ..numerics.arrays import Block, Floats
from ..study.snapshot import Snapshot
from ..study.tables import MUTANT, SCORE, STEPS
from .cohort_errors import InsufficientDataError
from .features import genes_of
from .gene_names import GeneNames
from .shared_pass import SharedPass
from .stored_values import StoredValues

Result = TypeVar("Result")

_MOST_CACHED_RESULTS = 200
_HAZARD_RATIO_UNITS = {
    MUTANT: "mutant against wild type",
    STEPS: "step of copy number",
    SCORE: "SD",
}


class Assay:
    """An assay's unit and scale. `genes` looks up its genes' names, and `values` reads them."""

    def __init__(self, snapshot: Snapshot, cohort: str, name: str) -> None:
        self.cohort = cohort
        self.name = name
        self._snapshot = snapshot
        self.genes = GeneNames(lambda *columns: self._table("genes", *columns), name)
        self.values = StoredValues(snapshot, cohort, name)
        self._passes: dict[Hashable, SharedPass] = {}
        self._passes_lock = Lock()

    @cached_property
    def facts(self) -> dict[str, Any]:
        """The assay's row of the table `assays`."""
        (row,) = self._table("assays").to_pylist()
        return dict(row)

    @property
    def factors(self) -> Block:
        """Each sample's scale factor, which is NaN if the sample lacks this assay."""
        return self.values.factors

    @property
    def is_mutation(self) -> bool:
        return bool(self.facts["unit"] == MUTANT)

    @property
    def is_amount(self) -> bool:
        """Whether the values are amounts, which are analysed as logarithms. Other values, such as
        steps of copy number, are analysed as they are."""
        return not math.isnan(self.facts["pseudocount"])

    @property
    def hazard_ratio_unit(self) -> str:
        """The change in a value that a hazard ratio is given for."""
        if self.is_amount:
            return "doubling"
        return _HAZARD_RATIO_UNITS.get(self.facts["unit"], "unit as given")

    def require_counts(self, reason: str = "") -> None:
        """Raise an error, which starts with `reason`, unless the assay has raw counts."""
        if self.facts["has_counts"]:
            return
        if self.facts["unit"] == "counts":
            raise InsufficientDataError(
                f"{reason}Cohort {self.cohort!r} was imported by a release that kept no raw "
                "counts. Import it again, with --replace."
            )
        raise InsufficientDataError(
            f"{reason}Cohort {self.cohort!r} holds {self.facts['unit']}, not counts."
        )

    def log2(self, values: Floats) -> Floats:
        """log2(value / pseudocount + 1), which is the CoMI paper's scale; or log2(value) if there
        is no pseudocount. Values that are not amounts stay as they are."""
        if not self.is_amount:
            return values
        pseudocount = self.facts["pseudocount"]
        return np.log2(values / pseudocount + 1 if pseudocount > 0 else values)

    def genes_of_features(self, expression: "Assay") -> dict[str, str]:
        """Map this assay's features to the genes of the cohort's expression that they measure."""

        def match() -> dict[str, str]:
            features = self._table("genes", "gene", "ensembl_id", "entrez_id", "gene_id")
            return genes_of(features.to_pydict(), expression.genes)

        return self.cached("genes of features", match)

    def cached(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Compute something of this assay once, and keep it under `key` for all requests."""
        result: Result = self.cached_pass(key, lambda: SharedPass([], lambda _: compute()))
        return result

    def cached_pass(self, key: Hashable, plan: Callable[[], SharedPass]) -> Any:
        """As `cached`, for a pass over all genes whose jobs the calling threads share."""
        with self._passes_lock:
            if key not in self._passes:
                if len(self._passes) >= _MOST_CACHED_RESULTS:
                    self._passes.clear()
                self._passes[key] = plan()
            shared_pass = self._passes[key]
        return shared_pass.result()

    def _table(self, table: str, *columns: str) -> pa.Table:
        return self._snapshot.table(table, self.cohort, *columns, assay=self.name)
