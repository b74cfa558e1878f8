"""What a cBioPortal study says of its sequencing: which samples, and with which gene panel."""

import re
from pathlib import Path
from typing import NamedTuple

from .numbers import is_missing
from .source import Source, path_of
from .table import read_table

# cBioPortal's panel matrix has NA for a sample of which every gene was sequenced.
WHOLE_EXOME = ""
_WHOLE = re.compile(r"(?i)w[exg]s|whole[ _-]?(exome|genome).*")


class Coverage(NamedTuple):
    """Which samples were sequenced, each sample's gene panel, and each known panel's genes."""

    sequenced: set[str]
    panels: dict[str, str]
    genes: dict[str, list[str]]


def read_coverage(mutations: Source) -> Coverage:
    """Read the case list and gene panels beside a mutation file. Without them it is empty."""
    path = path_of(mutations)
    if path is None:
        return Coverage(set(), {}, {})
    folder = path if path.is_dir() else path.parent
    panels = _panels(folder)
    listed = _fields(folder / "case_lists" / "cases_sequenced.txt").get("case_list_ids", "")
    on_panels = {sample for sample, panel in panels.items() if panel != WHOLE_EXOME}
    files = (*folder.glob("*gene_panel*.txt"), *folder.glob("*panels/*.txt"))
    genes = {
        fields["stable_id"]: fields["gene_list"].split()
        for fields in map(_fields, files if panels else ())
        if {"stable_id", "gene_list"} <= fields.keys()
    }
    return Coverage(set(listed.split()) or on_panels, panels, genes)


def _fields(path: Path) -> dict[str, str]:
    text = path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
    return dict(re.findall(r"(?m)^(\w+):[ \t]*(.*?)\s*$", text))


def _panels(folder: Path) -> dict[str, str]:
    for path in sorted(folder.glob("data_gene_*matrix.txt")):
        table = read_table(path, ("sample_id",))
        if (samples := table.find("sample_id")) and (panels := table.find("mutations")):
            return {
                sample: WHOLE_EXOME if is_missing(panel) or _WHOLE.fullmatch(panel) else panel
                for sample, panel in zip(table.columns[samples], table.columns[panels], strict=True)
            }
    return {}
