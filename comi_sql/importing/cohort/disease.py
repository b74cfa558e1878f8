"""A cohort's disease: the one that the user names, or that its barcodes or its tables tell."""

import polars as pl

from ...errors import ComiError
from ...study.tables import SAMPLE
from .. import diseases
from ..readers.table import key
from .report import Report
from .store import Store

_LONGEST_NAME = 200
# The columns of the GDC, TCGA-CDR, Xena, cBioPortal and DepMap, the more exact ones first.
_COLUMNS = (
    *("project", "project_id", "project_project_id", "cancer_type_acronym", "disease_code", "type"),
    *("oncotree_code", "oncotreecode", "cancer_type_detailed", "primary_disease", "cancer_type"),
    "disease",
)


def check_disease(name: str | None) -> None:
    if name is not None and (not name.isprintable() or len(name) > _LONGEST_NAME):
        raise ComiError(f"--disease takes a short, printable name, unlike {name[:40]!r}.")


def set_disease(store: Store, given: str | None, stated: str | None, report: Report) -> None:
    """Record a cohort's disease: the user's (`given`), the one it had, or else an inferred one.

    `stated` is the disease that the download names. A blank `given` makes the disease unknown.
    """
    known = store.snapshot.diseases
    earlier = known.pop(store.cohort, None)
    name = (
        (earlier or _inferred_disease(store, stated)) if given is None else " ".join(given.split())
    )
    if name:
        name = diseases.standard_name(name) or name
        # SQL compares the names as they stand, so cohorts share one spelling.
        spellings = (other for other in known.values() if other.casefold() == name.casefold())
        report.disease = known[store.cohort] = next(spellings, name)


def _inferred_disease(store: Store, stated: str | None) -> str | None:
    """Infer a cohort's disease from its TCGA barcodes, its clinical columns, or its download."""
    tumors = store.read("samples").filter(pl.col("state").is_in(["tumor", SAMPLE]))
    if by_site := diseases.shared(list(map(diseases.of_tcga_patient, tumors["patient"]))):
        return by_site
    attributes = store.read("attributes").join(tumors, "sample", "semi")
    names = {key(name): name for name in attributes["name"].unique().sort()}
    columns = {
        wanted: attributes.filter(name=names[wanted])["text"].to_list()
        for wanted in _COLUMNS
        if wanted in names
    }
    candidates = [
        diseases.shared(list(map(diseases.standard_name, cells))) for cells in columns.values()
    ]
    # Only cBioPortal's own column is sure to hold a disease, whatever it is called.
    candidates += [stated and diseases.standard_name(stated)]
    candidates += [diseases.shared(columns.get("cancer_type", [])), stated]
    return next(filter(None, candidates), None)
