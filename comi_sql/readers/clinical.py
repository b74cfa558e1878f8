"""Sample and clinical tables."""

from collections.abc import Iterable

from ..ids import PATIENT_KEYS, SAMPLE_KEYS
from .frames import Source
from .table import Table, key, read_table


def read_clinical_table(source: Source, id_names: Iterable[str] = ()) -> Table:
    return read_table(source, {*PATIENT_KEYS, *SAMPLE_KEYS, *map(key, id_names)})
