"""A cohort's small tables, each read once: a snapshot never changes."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import choices
from ..numerics.arrays import Floats, Ints, Labels
from ..numerics.arrow import from_arrow
from ..study.snapshot import Snapshot
from ..study.tables import SAMPLE
from .assay import Assay
from .cohort_errors import UnknownError

Texts = NDArray[np.object_]


class Cohort:
    """A cohort's samples, clinical columns, follow-up and assays.

    Every array has an item for each sample, in the order of the stored values.
    """

    def __init__(self, snapshot: Snapshot, name: str) -> None:
        self.name = name
        self.endpoints = snapshot.cohorts[name]
        self.disease: str | None = snapshot.diseases.get(name)
        self._snapshot = snapshot
        self._assays: dict[str, Assay] = {}
        self._columns: dict[str, tuple[Labels, Floats]] = {}
        self._follow_ups: dict[str, tuple[Floats, Floats]] = {}

    @cached_property
    def samples(self) -> dict[str, Texts]:
        """The columns `sample`, `patient`, `state` and `original_state`, by name."""
        names = ("sample", "patient", "state", "original_state")
        table = self._snapshot.table("samples", self.name, *names, "position")
        order = np.argsort(from_arrow(table["position"]))
        return {name: np.array(table[name].to_pylist(), object)[order] for name in names}

    @cached_property
    def is_experiment(self) -> bool:
        """Whether its samples are neither tumors nor normals."""
        return bool(self.samples["state"][0] == SAMPLE)

    @property
    def noun(self) -> str:
        """What a message calls the samples that are analysed."""
        return SAMPLE if self.is_experiment else "tumor"

    @cached_property
    def patient_numbers(self) -> Ints:
        """Each sample's patient, numbered from 0 in the order of the patients' ids."""
        return np.unique(self.samples["patient"], return_inverse=True)[1]

    @cached_property
    def column_names(self) -> list[str]:
        names: list[str] = self.assay("expression").facts["attributes"]
        return names

    @cached_property
    def assay_names(self) -> list[str]:
        return self._snapshot.assays(self.name)

    def assay(self, name: str) -> Assay:
        """The assay of this name, in any letter case."""
        if name not in self._assays:
            names = {stored.lower(): stored for stored in self.assay_names}
            if name.lower() not in names:
                raise UnknownError(
                    f"Cohort {self.name!r} has no assay {name!r}. "
                    f"Its assays are: {choices(name, names.values())}."
                )
            stored_name = names[name.lower()]
            assay = Assay(self._snapshot, self.name, stored_name)
            self._assays[name] = self._assays.setdefault(stored_name, assay)
        return self._assays[name]

    def column(self, name: str) -> tuple[Labels, Floats]:
        """A sample or clinical column as text, and as numbers if it is numeric."""
        if name not in self._columns:
            table, column_of_row, sample_of_row = self._attributes
            rows = np.flatnonzero(column_of_row.codes == column_of_row.names.index(name))
            indices = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])
            cells = table.take(indices)
            text = from_arrow(cells["text"])
            codes = self._for_all_samples(text.codes, sample_of_row[rows])
            numbers = self._for_all_samples(from_arrow(cells["number"]), sample_of_row[rows])
            self._columns[name] = Labels(codes, text.names), numbers
        return self._columns[name]

    def follow_up(self, endpoint: str) -> tuple[Floats, Floats]:
        """The months and the event of each sample's patient."""
        if endpoint not in self._follow_ups:
            names = ("endpoint", "patient", "months", "event")
            columns = self._snapshot.table("survival", self.name, *names).columns
            rows = zip(*(column.to_pylist() for column in columns), strict=True)
            known = {patient: outcome for name, patient, *outcome in rows if name == endpoint}
            outcomes = [known.get(patient, (None, None)) for patient in self.samples["patient"]]
            months, events = np.array(outcomes, float).T
            self._follow_ups[endpoint] = months, events
        return self._follow_ups[endpoint]

    @cached_property
    def _attributes(self) -> tuple[pa.Table, Labels, Ints]:
        """The long table of all columns' cells, with each row's column and sample index."""
        table = self._snapshot.table("attributes", self.name, "sample", "name", "text", "number")
        samples = from_arrow(table["sample"])
        index_of = {sample: index for index, sample in enumerate(self.samples["sample"])}
        index_of_code = np.array([index_of[sample] for sample in samples.names])
        sample_of_row = index_of_code[samples.codes.astype(int)]
        return table.select(["text", "number"]), from_arrow(table["name"]), sample_of_row

    def _for_all_samples(self, values: NDArray[Any], sample_index: Ints) -> Floats:
        """Put the values of some samples into a column that is NaN for the others."""
        column = np.full(len(self.samples["sample"]), np.nan)
        column[sample_index] = values
        return column
