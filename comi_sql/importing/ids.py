"""Sample and patient ids: barcodes, and matching one id across files that spell it apart."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

_BARCODE = re.compile(
    r"(?P<patient>TCGA[-._][A-Z\d]{2}[-._][A-Z\d]{4}|TARGET[-._]\d\d[-._][A-Z\d]{6})"
    r"(?:[-._](?P<type>\d\d)(?P<vial>[A-Z]?))?(?P<rest>[-._].*)?",
    re.IGNORECASE,
)
_TYPE_STATES = {
    **dict.fromkeys((1, 3, 5, 9), "tumor"),
    **dict.fromkeys((2, 4, 40), "recurrent"),
    **dict.fromkeys((6, 7), "metastatic"),
    **dict.fromkeys(range(10, 16), "normal"),
}

# The columns that hold ids, in order of preference.
SAMPLE_KEYS = (
    *("sample", "sample_id", "sampleid", "sample_name", "samples", "sample_barcode"),
    *("bcr_sample_barcode", "geo_accession", "modelid", "depmap_id"),
)
PATIENT_KEYS = (
    *("patient", "patient_id", "patientid", "bcr_patient_barcode", "patient_barcode"),
    *("cases_submitter_id", "case_submitter_id", "submitter_id", "case_id"),
    *("subject", "subject_id", "participant", "participant_id", "donor", "donor_id"),
    *("usubjid", "subjid", "individual", "individual_id", "mouse_id", "animal_id"),
)


class Barcode(NamedTuple):
    """The fields of a TCGA or TARGET barcode: TCGA-AB-1234-01A-11R has type 01 and vial A."""

    patient: str
    type: str
    vial: str
    rest: str

    @property
    def state(self) -> str | None:
        return _TYPE_STATES.get(int(self.type)) if self.type else None


def barcode(text: str) -> Barcode | None:
    if (match := _BARCODE.fullmatch(text.upper())) is None:
        return None
    patient = re.sub(r"[._]", "-", match["patient"])
    rest = re.sub(r"[._]", "-", match["rest"] or "")
    return Barcode(patient, match["type"] or "", match["vial"] or "", rest)


def canonical(text: str) -> str:
    """An id in its standard spelling: a barcode in capitals with dashes, and any other as it is."""
    code = barcode(text)
    if code is None:
        return text
    return code.patient + (f"-{code.type}{code.vial}" if code.type else "") + code.rest


def patient_of(text: str) -> str:
    code = barcode(text)
    return code.patient if code else text


def _loose(text: str) -> str:
    """An id without what R changes (case, punctuation) or a spreadsheet drops (leading zeros)."""
    text = re.sub(r"\W", ".", re.sub(r"^x(?=\d)|(?<=\d)\.0$", "", text.casefold()))
    return text.lstrip("0") if text.isdigit() else text


def _file_stem(text: str) -> str:
    """The sample in a file's name: featureCounts calls sample A's column bam/A.sorted.bam."""
    ending = r"(?:[._]?(?:Aligned|sorted(?:ByCoord)?|out|markdup|dedup))*\.(?:bam|sam|cram)"
    match = re.fullmatch(rf"(?:.*[/\\])?(.+?)(?:{ending}|\.(?:raw|d|mzML|RCC))", text)
    return _loose(match[1] if match else text)


def _vial(text: str) -> str:
    code = barcode(text)
    return code.patient + code.type + code.vial if code else text


def _sample_type(text: str) -> str:
    code = barcode(text)
    return code.patient + code.type if code else text


def _are_different_vials(one: str, other: str) -> bool:
    """Whether two barcodes name different vials. One that names no vial fits any."""
    a = barcode(one)
    b = barcode(other)
    return bool(a and b and a.vial and b.vial and a.vial != b.vial)


def match(wanted: Iterable[str], offered: Iterable[str]) -> dict[str, str]:
    """Map each wanted id to the offered id that means the same sample, if exactly one does.

    Spellings are tried from the strictest to the loosest.
    """
    wanted = set(wanted)
    offered = set(offered) - {""}
    matches = {name: name for name in wanted & offered}
    for spelling in (canonical, _vial, _sample_type):
        candidates = _grouped(offered, spelling)
        for name in wanted - matches.keys():
            compatible = [
                other
                for other in candidates[spelling(name)]
                if not _are_different_vials(name, other)
            ]
            if len(compatible) == 1:
                matches[name] = compatible[0]

    for spelling in (_loose, _file_stem):
        if unmatched := wanted - matches.keys():
            candidates = _grouped(offered - set(matches.values()), spelling)
            for loose, names in _grouped(unmatched, spelling).items():
                if len(names) == len(candidates[loose]) == 1:
                    matches[names[0]] = candidates[loose][0]
    return matches


def _grouped(names: Iterable[str], spelling: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[spelling(name)].append(name)
    return groups


def of_samples(
    samples: Iterable[tuple[str, str | None]], offered: Iterable[str]
) -> dict[str, list[str]]:
    """Map each sample to the ids under which another assay has it.

    `samples` are pairs of a sample's id and, for a tumor, its patient. Assays are made of different
    portions, so any vial of the same tissue will do where there is no closer match. An id of the
    patient alone stands for their tumors.
    """
    patients = dict(samples)
    offered = sorted(set(offered) - {""})
    matches = {name: [other] for name, other in match(patients, offered).items()}
    tissues = _grouped(offered, _sample_type)
    patient_ids = (name for name in offered if not ((code := barcode(name)) and code.type))
    by_patient = match(filter(None, patients.values()), set(patient_ids) - patients.keys())
    for name, patient in patients.items():
        others = tissues[_sample_type(name)]
        others = [other for other in others if not _are_different_vials(name, other)] or others
        if not others and patient in by_patient:
            others = [by_patient[patient]]
        if others:
            matches.setdefault(name, others)
    return matches
