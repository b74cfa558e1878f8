"""The names of cancers, so that BRCA, breast and Breast cancer are one disease.

diseases.tsv has TCGA's 33 projects, with the codes of the tissue source sites that stand second
in their barcodes. Each site gave tissue to one project only.
"""

import csv
import functools
import re
from collections import Counter
from collections.abc import Sequence
from importlib import resources

_IGNORED_WORDS = re.compile(
    r"tcga|cancers?|carcinomas?|tumou?rs?|neoplasms?|invasive|primary|of|the|and|nos"
)
# A few odd diagnoses, such as sarcomas among breast tumors, do not make a cohort mixed.
_MIN_SHARE = 0.9


def standard_name(text: str) -> str | None:
    """The standard name of the cancer that has this name or code, or None if it is not known."""
    return _by_name().get(_key(text))


def of_tcga_patient(patient: str) -> str | None:
    """The disease of a TCGA patient, from the tissue source site in the barcode."""
    match = re.match(r"TCGA-(..)-", patient)
    return _by_site().get(match[1]) if match else None


def shared(diseases: Sequence[str | None]) -> str | None:
    """The disease that nearly all the patients have, if need be a broader one, such as glioma."""
    broader = {row["disease"]: row["part_of"] for row in _rows() if row["part_of"]}
    for names in (diseases, [broader.get(name or "", name) for name in diseases]):
        for name, count in Counter(names).most_common(1):
            if name and count >= _MIN_SHARE * len(names):
                return name
    return None


def _key(text: str) -> str:
    words = re.findall(r"[^\W_]+", text.casefold())
    return " ".join(word for word in words if not _IGNORED_WORDS.fullmatch(word))


@functools.cache
def _rows() -> list[dict[str, str]]:
    text = (resources.files(__package__) / "diseases.tsv").read_text("utf-8")
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


@functools.cache
def _by_name() -> dict[str, str]:
    return {
        _key(name): row["disease"]
        for row in _rows()
        for name in (row["disease"], *row["names"].split("|"))
    }


@functools.cache
def _by_site() -> dict[str, str]:
    return {site: row["disease"] for row in _rows() for site in row["tcga_sites"].split()}
