"""The files of an import, by their roles: which sheet of each is read, and their checksums."""

import hashlib
from collections.abc import Sequence
from typing import Any

from ...errors import ComiError, listed
from .. import ids
from ..readers import gdc_clinical, workbook
from ..readers.clinical import clinical_table
from ..readers.expression import expression_fit
from ..readers.genes import genes_fit
from ..readers.sheet import Sheet
from ..readers.source import Source, name_of, part_of, path_of
from ..readers.worksheets import Fit, choose_sheet, fit_of, named_sheets
from .endpoints import find_columns, plain_dates
from .options import Options, several
from .report import Report

Sources = dict[str, list[Source]]


def gather(
    given: dict[str, Source | Sequence[Source]], options: Options, report: Report
) -> Sources:
    """Each role's sources, with workbooks narrowed to a sheet and the GDC's archive opened."""
    sources = {role: _many(source) for role, source in given.items()}
    for role, own in sources.items():
        if len(own) > 1 and role not in ("clinical", "genes"):
            raise ComiError(f"{role} takes one path or frame, not {len(own)}. Join them into one.")
    sources["clinical"] = gdc_clinical.unpack(sources["clinical"])
    everything = [source for own in sources.values() for source in own]
    names, paths = several(options.sheet), list(map(path_of, everything))
    for name in names:
        if not any(named_sheets(source, [name]) for source in everything):
            books = (path for path in dict.fromkeys(paths) if path and workbook.is_workbook(path))
            known = [each for path in books for each in workbook.sheet_names(path)]
            raise ComiError(
                f"--sheet: no workbook has a sheet {name!r}. They have {listed(known)}."
            )

    for role, own in sources.items():
        fit = _fit(role, options)
        for place, source in enumerate(own):
            path, named = path_of(source), named_sheets(source, names)
            if paths.count(path) > 1:
                # Where one workbook serves several options, a name is for the one that it suits.
                named = [name for name in named if _suits(f"{path}#{name}", role, given, options)]
            own[place] = choose_sheet(source, fit, named)
            if path and own[place] is not source and not named:
                report.notes.append(
                    f"For --{role.replace('_', '-')}, sheet {part_of(own[place])!r} of {path.name} "
                    "was read. --sheet picks another."
                )
    return sources


def id_names(options: Options) -> list[str]:
    return [name for name in (options.sample_column, options.patient_column) if name]


def checksums(sources: Sources) -> list[dict[str, Any]]:
    rows = []
    for role, own in sources.items():
        for source in own:
            path, digest = path_of(source), None
            if path and path.is_file():
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
            rows.append({"role": role, "file": name_of(source), "sha256": digest})
    return rows


def _many(sources: Source | Sequence[Source]) -> list[Source]:
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def _suits(sheet: Source, role: str, given: dict[str, Any], options: Options) -> bool:
    """Whether no other of the roles that are in use fits the sheet better."""
    fits = {each: fit_of(sheet, _fit(each, options)) for each in given if _many(given[each])}
    return fits[role] == max(fits.values()) > 0


def _fit(role: str, options: Options) -> Fit:
    """1 for a sheet that could serve the role, and 2 for one that plainly does."""

    def table_fit(sheet: Sheet) -> int:
        table = clinical_table(sheet, id_names(options))
        has_samples = table.find(*ids.SAMPLE_KEYS) or table.named(options.sample_column or "sample")
        has_patients = table.find(*ids.PATIENT_KEYS) or table.named(
            options.patient_column or "patient"
        )
        if role == "samples":
            has_states = table.named(options.state_column or "state")
            return 2 if has_samples and (has_states or has_patients) else bool(has_samples)
        if options.endpoint in find_columns(table, options) or plain_dates(table):
            return 2
        return bool(has_samples or has_patients)

    if role in ("expression", "values"):
        return expression_fit
    return table_fit if role in ("samples", "clinical") else genes_fit
