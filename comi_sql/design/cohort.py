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
    """Every array has an item for each sample, in the order of the stored values."""

    def __init__(self, snapshot: Snapshot, name: str) -> None:
        self.name, self.endpoints = name, snapshot.cohorts[name]
        self.disease: str | None = snapshot.diseases.get(name)
        self._snapshot = snapshot
        self._assays: dict[str, Assay] = {}
        self._columns: dict[str, tuple[Labels, Floats]] = {}
        self._follow_ups: dict[str, tuple[Floats, Floats]] = {}

    @cached_property
    def samples(self) -> dict[str, Texts]:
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
        return SAMPLE if self.is_experiment else "tumor"

    @cached_property
    def patient_numbers(self) -> Ints:
        """From 0, in the order of the patients' ids."""
        return np.unique(self.samples["patient"], return_inverse=True)[1]

    @cached_property
    def column_names(self) -> list[str]:
        names: list[str] = self.assay("expression").facts["attributes"]
        return names

    @cached_property
    def assay_names(self) -> list[str]:
        return self._snapshot.assays(self.name)

    def assay(self, name: str) -> Assay:
        if name not in self._assays:
            names = {own.lower(): own for own in self.assay_names}
            if name.lower() not in names:
                raise UnknownError(
                    f"Cohort {self.name!r} has no assay {name!r}. "
                    f"Its assays are: {choices(name, names.values())}."
                )
            own = names[name.lower()]
            self._assays[name] = self._assays.setdefault(own, Assay(self._snapshot, self.name, own))
        return self._assays[name]

    def column(self, name: str) -> tuple[Labels, Floats]:
        """A sample or clinical column as text, and as numbers if it is numeric."""
        if name not in self._columns:
            table, names, places = self._attributes
            rows = np.flatnonzero(names.codes == names.names.index(name))
            own = table.take(
                pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])
            )
            text, numbers = from_arrow(own["text"]), from_arrow(own["number"])
            codes, numbers = (self._spread(x, places[rows]) for x in (text.codes, numbers))
            self._columns[name] = Labels(codes, text.names), numbers
        return self._columns[name]

    def follow_up(self, endpoint: str) -> tuple[Floats, Floats]:
        """The months and the event of each sample's patient."""
        if endpoint not in self._follow_ups:
            names = ("endpoint", "patient", "months", "event")
            columns = self._snapshot.table("survival", self.name, *names).columns
            rows = zip(*(column.to_pylist() for column in columns), strict=True)
            known = {patient: outcome for own, patient, *outcome in rows if own == endpoint}
            outcomes = [known.get(patient, (None, None)) for patient in self.samples["patient"]]
            months, events = np.array(outcomes, float).T
            self._follow_ups[endpoint] = months, events
        return self._follow_ups[endpoint]

    @cached_property
    def _attributes(self) -> tuple[pa.Table, Labels, Ints]:
        table = self._snapshot.table("attributes", self.name, "sample", "name", "text", "number")
        samples = from_arrow(table["sample"])
        place = {sample: i for i, sample in enumerate(self.samples["sample"])}
        places = np.array([place[sample] for sample in samples.names])[samples.codes.astype(int)]
        return table.select(["text", "number"]), from_arrow(table["name"]), places

    def _spread(self, values: NDArray[Any], places: Ints) -> Floats:
        column = np.full(len(self.samples["sample"]), np.nan)
        column[places] = values
        return column
