"""`comi-sql fetch`: TCGA cohorts from the UCSC Xena hubs."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from .. import progress
from ..errors import ComiError, listed
from ..study.folder import check_vacant, cohort_names
from ..study.tables import AS_GIVEN, COPY_NUMBER, MUTATION
from . import diseases
from .cohort.importer import import_cohort
from .cohort.other_assays import assay_name
from .cohort.report import Report
from .download import MissingFileError, download
from .studies import open_snapshot

_LEGACY_HUB = "https://tcga.xenahubs.net/download/"
_GDC_HUB = "https://gdc.xenahubs.net/download/"


class Files(NamedTuple):
    """Where a Xena hub keeps a project's files. `{0}` stands for the project's code.

    In `clinical`, the curated survival table comes last, so that its follow-up is the one used.
    """

    hub: str
    unit: str
    expression: str
    clinical: tuple[str, str]
    probe_map: str


_GDC = Files(
    _GDC_HUB,
    "fpkm",
    "TCGA-{0}.star_fpkm.tsv.gz",
    ("TCGA-{0}.clinical.tsv.gz", "TCGA-{0}.survival.tsv.gz"),
    "gencode.v36.annotation.gtf.gene.probemap",
)
_SOURCES = {
    "gdc": _GDC,
    "gdc-counts": _GDC._replace(unit="counts", expression="TCGA-{0}.star_counts.tsv.gz"),
    "legacy": Files(
        _LEGACY_HUB,
        "rsem",
        "TCGA.{0}.sampleMap/HiSeqV2.gz",
        ("TCGA.{0}.sampleMap/{0}_clinicalMatrix", "survival/{0}_survival.txt"),
        "probeMap/hugo_gencode_good_hg19_V24lift37_probemap",
    ),
}
# All are in the legacy hub, and fit the samples of either.
_ASSAYS = {
    MUTATION: "mc3/{0}_mc3.txt.gz",
    COPY_NUMBER: "TCGA.{0}.sampleMap/Gistic2_CopyNumber_Gistic2_all_thresholded.by_genes.gz",
    "protein": "TCGA.{0}.sampleMap/RPPA.gz",
}
# The GDC's calls are of more samples than MC3's, and LAML has no others.
_GDC_MUTATIONS = "TCGA-{0}.somaticmutation_wxs.tsv.gz"
# Xena joins these from several projects, and only in its legacy hub.
_JOINED = ("COADREAD", "GBMLGG", "LUNG")


def fetch(
    study: Path,
    projects: Sequence[str],
    *,
    source: str | None = None,
    mirror: str | None = None,
    cache: Path | None = None,
    genes: Sequence[Path] = (),
    assays: Sequence[str] = (),
    replace: bool = False,
    **options: Any,
) -> Iterator[Report]:
    """Download and import each project in turn. One that the study has already gets only the
    assays that it lacks. A file that Xena does not have stops no other project.

    The GDC is the default source. The legacy files have only the samples of one kind of
    sequencer, which for some projects is a third of them.
    """
    if source is not None and source not in _SOURCES:
        raise ComiError(f"--source must be one of {listed(_SOURCES)}, not {source!r}.")
    if wrong := [name for name in projects if not re.fullmatch("(?i)(TCGA-)?[A-Z]{2,8}", name)]:
        raise ComiError(f"{listed(wrong)} is not a TCGA project. They are named like TCGA-LIHC.")
    assays = [assay_name(name) for given in assays for name in given.split(",")]
    if wrong := [name for name in assays if name not in _ASSAYS]:
        raise ComiError(f"--assay must be one of {listed(_ASSAYS)}, not {listed(wrong)}.")
    if mirror and not mirror.startswith(("http://", "https://")):
        raise ComiError("--mirror must begin with https:// or http://.")
    check_vacant(study)
    folder = cache or platformdirs.user_cache_path("comi-sql") / "downloads"

    def get(hub: str, path: str) -> Path:
        return download(f"{(mirror or hub).rstrip('/')}/{path}", folder)

    def import_expression(cohort: str, code: str) -> Report:
        files = _SOURCES[source or ("legacy" if code in _JOINED else "gdc")]
        return import_cohort(
            study,
            cohort,
            clinical=[get(files.hub, path.format(code)) for path in files.clinical],
            genes=[get(files.hub, files.probe_map), *genes],
            expression=get(files.hub, files.expression.format(code)),
            unit=files.unit,
            logged=True,
            time_unit="days",
            disease=diseases.standard_name(code),
            replace=replace,
            **options,
        )

    def import_assay(cohort: str, code: str, assay: str) -> Report:
        if assay != MUTATION:
            path = get(_LEGACY_HUB, _ASSAYS[assay].format(code))
            return import_cohort(
                study, cohort, assay=assay, values=path, unit=AS_GIVEN, replace=replace
            )
        locations = [(_GDC_HUB, _GDC_MUTATIONS), (_LEGACY_HUB, _ASSAYS[MUTATION])]
        if source == "legacy" or code in _JOINED:
            locations.reverse()
        (hub, pattern), (fallback_hub, fallback_pattern) = locations
        try:
            path = get(hub, pattern.format(code))
        except MissingFileError:
            path = get(fallback_hub, fallback_pattern.format(code))
        return import_cohort(study, cohort, mutations=path, sample_column="sample", replace=replace)

    missing = []
    for code in dict.fromkeys(name.upper().removeprefix("TCGA-") for name in projects):
        cohort = f"TCGA-{code}"
        if cohort in cohort_names(study) and not replace:
            progress.note(f"The study has {cohort} already. --replace imports it again.")
        else:
            try:
                yield import_expression(cohort, code)
            except MissingFileError as error:
                missing.append(str(error))
                continue
        for assay in assays:
            if replace or assay not in open_snapshot(study).assays(cohort):
                try:
                    yield import_assay(cohort, code, assay)
                except MissingFileError:
                    progress.note(f"Xena has no {assay} for {cohort}, so it goes without.")
    if missing:
        raise ComiError(" ".join(missing))
