"""The files of an import, by their roles: which sheet of each is read, and their checksums."""

import hashlib
from collections.abc import Sequence
from typing import Any

from ...errors import ComiError, listed
from .. import ids
from ..readers import gdc_clinical, workbook
from ..readers.clinical import clinical_table
from ..readers.expression import expression_score
from ..readers.genes import gene_list_score
from ..readers.sheet import Sheet
from ..readers.source import Source, member_of, name_of, path_of
from ..readers.worksheets import SheetScorer, choose_sheet, named_sheets, sheet_score
from .endpoints import find_columns, survival_date_columns
from .options import Options, as_list
from .report import Report

Sources = dict[str, list[Source]]


def gather(
    given: dict[str, Source | Sequence[Source]], options: Options, report: Report
) -> Sources:
    """Each role's sources as a list, with a workbook's sheet chosen and the GDC's archive
    opened."""
    sources = {role: _as_list(source) for role, source in given.items()}
    for role, role_sources in sources.items():
        if len(role_sources) > 1 and role not in ("clinical", "genes"):
            raise ComiError(
                f"{role} takes one path or frame, not {len(role_sources)}. Join them into one."
            )
    sources["clinical"] = gdc_clinical.unpack(sources["clinical"])
    everything = [source for role_sources in sources.values() for source in role_sources]
    names = as_list(options.sheet)
    paths = list(map(path_of, everything))
    for name in names:
        if not any(named_sheets(source, [name]) for source in everything):
            books = (path for path in dict.fromkeys(paths) if path and workbook.is_workbook(path))
            known = [each for path in books for each in workbook.sheet_names(path)]
            raise ComiError(
                f"--sheet: no workbook has a sheet {name!r}. They have {listed(known)}."
            )

    for role, role_sources in sources.items():
        scorer = _scorer(role, options)
        for i, source in enumerate(role_sources):
            path = path_of(source)
            named = named_sheets(source, names)
            if paths.count(path) > 1:
                # Where one workbook serves several options, a name is for the one that it suits.
                named = [
                    name for name in named if _suits_best(f"{path}#{name}", role, given, options)
                ]
            role_sources[i] = choose_sheet(source, scorer, named)
            if path and role_sources[i] is not source and not named:
                option = role.replace("_", "-")
                report.notes.append(
                    f"For --{option}, sheet {member_of(role_sources[i])!r} of {path.name} was "
                    "read. --sheet picks another."
                )
    return sources


def id_names(options: Options) -> list[str]:
    return [name for name in (options.sample_column, options.patient_column) if name]


def checksums(sources: Sources) -> list[dict[str, Any]]:
    """The rows of the table `sources`: each file's role, name and SHA-256."""
    rows = []
    for role, role_sources in sources.items():
        for source in role_sources:
            path = path_of(source)
            digest = None
            if path and path.is_file():
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
            rows.append({"role": role, "file": name_of(source), "sha256": digest})
    return rows


def _as_list(sources: Source | Sequence[Source]) -> list[Source]:
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def _suits_best(sheet: Source, role: str, given: dict[str, Any], options: Options) -> bool:
    """Whether no other of the roles that are in use fits the sheet better."""
    scores = {
        each: sheet_score(sheet, _scorer(each, options)) for each in given if _as_list(given[each])
    }
    return scores[role] == max(scores.values()) > 0


def _scorer(role: str, options: Options) -> SheetScorer:
    """A function that scores a sheet for a role: 1 if it could serve, and 2 if it plainly does."""

    def table_score(sheet: Sheet) -> int:
        table = clinical_table(sheet, id_names(options))
        has_samples = table.find(*ids.SAMPLE_KEYS) or table.named(options.sample_column or "sample")
        has_patients = table.find(*ids.PATIENT_KEYS) or table.named(
            options.patient_column or "patient"
        )
        if role == "samples":
            has_states = table.named(options.state_column or "state")
            return 2 if has_samples and (has_states or has_patients) else bool(has_samples)
        if options.endpoint in find_columns(table, options) or survival_date_columns(table):
            return 2
        return bool(has_samples or has_patients)

    if role in ("expression", "values"):
        return expression_score
    return table_score if role in ("samples", "clinical") else gene_list_score
