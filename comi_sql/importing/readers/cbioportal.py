"""A cBioPortal study folder: data_*.txt files, each described by a meta_*.txt file."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import ComiError, listed
from ...study.tables import COPY_NUMBER, MUTATION
from . import wide
from .clinical import read_clinical_table
from .matrix import Expression, Matrix, Request
from .sheet import open_sheet

# In order of preference.
_UNIT_WORDS = {
    "counts": r"(read|raw)[ _]counts?",
    "rsem": "rsem",
    "tpm": "tpm",
    "fpkm": "[fr]pkm",
    "fpkm-uq": r"fpkm[-_ ]?uq|fpkm.{0,40}upper[- ]quartile|upper[- ]quartile.{0,40}fpkm",
}
_NORMALS = r"(?i)_normal(s|_samples)(?=\.)"

# Each assay's alteration type, its data types in order of preference, and its default file names.
_OTHER_ASSAYS = {
    MUTATION: ("MUTATION_EXTENDED", ["MAF"], ["data_mutations.txt", "data_mutations_extended.txt"]),
    COPY_NUMBER: (
        "COPY_NUMBER_ALTERATION",
        ["DISCRETE", "DISCRETE_LONG", "LOG2-VALUE", "CONTINUOUS"],
        ["data_cna.txt", "data_CNA.txt", "data_log2_cna.txt", "data_linear_cna.txt"],
    ),
}


def recognises(folder: Path) -> bool:
    return any(folder.glob("meta_*.txt")) or any(folder.glob("data_clinical*.txt"))


def expression_file(folder: Path, request: Request) -> Path:
    """The study's expression file in the requested unit. Z-scores and files of normals are
    skipped."""
    described = {
        folder / Path(meta.get("data_filename", "")).name
        for meta in _descriptions(folder)
        if meta.get("genetic_alteration_type") == "MRNA_EXPRESSION"
    }
    named = {p for p in folder.glob("data_*") if re.search("(?i)mrna|expression|rna_seq", p.name)}
    files = sorted(
        path
        for path in described | named
        if path.is_file()
        and not (re.search("(?i)mirna|normal_?s", path.name) or _has_z_scores(path))
    )
    units = {path: _units(path) for path in files}
    if request.unit:
        files = [path for path in files if request.unit in units[path]] or files
    elif files and all(units.values()):
        best = next(
            unit for unit in _UNIT_WORDS if any(unit in file_units for file_units in units.values())
        )
        files = [path for path in files if best in units[path]]
    if len(files) != 1:
        raise ComiError(
            f"{folder} must have one expression file, and has {listed(f.name for f in files)}. "
            "Pick one by its --unit, or give --expression the file itself and --clinical the "
            "clinical files."
        )
    return files[0]


def with_clinical(expression: Expression, folder: Path) -> Expression:
    """Add the study's sample table, patient table and cancer type to its expression."""
    expression.notes.insert(0, f"The values come from {expression.name}.")
    for path in sorted(folder.glob("data_*clinical_*.txt")):
        if "_sample" in path.name:
            expression.sample_table = read_clinical_table(path)
        elif "_patient" in path.name:
            expression.clinical_tables.append(read_clinical_table(path))
    kinds = (meta.get("type_of_cancer") for meta in _descriptions(folder))
    expression.disease = next(
        (kind for kind in kinds if kind not in (None, "mixed", "other")), None
    )
    return expression


def other_assay_files(folder: Path) -> dict[str, Path]:
    """The study's files of mutations and of copy number, thresholded if it has that, by assay."""
    described = {
        (meta.get("genetic_alteration_type"), meta.get("datatype")): meta.get("data_filename", "")
        for meta in _descriptions(folder)
    }
    file_of_assay = {}
    for assay, (alteration, datatypes, default_names) in _OTHER_ASSAYS.items():
        names = [
            *(described.get((alteration, data_type), "") for data_type in datatypes),
            *default_names,
        ]
        if files := [path for name in names if (path := folder / Path(name).name).is_file()]:
            file_of_assay[assay] = files[0]
    return file_of_assay


def with_unit_and_normals(expression: Expression, path: Path, request: Request) -> Expression:
    """Add to a data file's expression its unit, and the normal samples that a separate file has."""
    if _has_z_scores(path):
        raise ComiError(f"{path.name} holds z-scores. Give the file of values that they came from.")
    units = _units(path)
    if len(units) > 1 and "counts" in units:
        # The file's name and its description disagree. Only counts are whole numbers.
        block = next(expression.matrix.blocks(range(expression.matrix.height)))
        units = set() if np.nan_to_num(block % 1).any() else {"counts"}
    expression.implied_unit = units.pop() if len(units) == 1 else None
    normals = _normals_file(path)
    if normals is None:
        return expression
    with open_sheet(normals) as sheet:
        return _with_normals(expression, wide.read_genes_in_rows(sheet, request), request)


def datatype(path: Path | None) -> str:
    """What the description beside a data file calls its values, such as DISCRETE or Z-SCORE."""
    described = _descriptions(path.parent) if path else []
    kinds = (
        m.get("datatype", "") for m in described if path and m.get("data_filename") == path.name
    )
    return next(kinds, "").upper()


def _has_z_scores(path: Path) -> bool:
    return bool(re.search("(?i)z[-_]?score", path.name)) or datatype(path) == "Z-SCORE"


def _units(path: Path) -> set[str]:
    """The units that a file's name and description give, unless they speak of logs."""
    descriptions = [
        meta for meta in _descriptions(path.parent) if meta.get("data_filename") == path.name
    ]
    fields = ("stable_id", "profile_name", "profile_description")
    text = " ".join(
        [path.name, *(meta.get(name, "") for meta in descriptions for name in fields)]
    ).lower()
    units = {unit for unit, words in _UNIT_WORDS.items() if re.search(words, text)}
    if re.search(r"(?<![a-z])log", text):
        return set()
    return units - {"fpkm"} if "fpkm-uq" in units else units


def _normals_file(path: Path) -> Path | None:
    """The file of normal samples for the same profile. Older studies call it mRNA, not
    expression."""

    def profile(name: str) -> str:
        return re.sub(_NORMALS, "", name).lower().replace("_expression_", "_mrna_").split(".")[0]

    files = sorted([*path.parent.glob("normals/data_*"), *path.parent.glob("data_*")])
    normals = (file for file in files if re.search(_NORMALS, file.name) and file != path)
    return next((file for file in normals if profile(file.name) == profile(path.name)), None)


def _with_normals(tumors: Expression, normals: Expression, request: Request) -> Expression:
    present = set(tumors.samples)
    new = [i for i, sample in enumerate(normals.samples) if sample not in present]
    rows = _matching_rows(tumors.gene_columns, normals.gene_columns)
    if (rows < 0).all():
        raise ComiError(f"{tumors.name} and {normals.name} have no gene in common.")
    matrix = Matrix(tumors.matrix.width + len(new), request.scratch)
    for block in tumors.matrix.blocks(range(len(rows))):
        normal_rows = rows[matrix.height : matrix.height + len(block)]
        added = normals.matrix.read(np.maximum(normal_rows, 0).tolist())[:, new]
        matrix.append(np.hstack([block, np.where(normal_rows[:, np.newaxis] < 0, np.nan, added)]))
    lacking = f", which lacks {(rows < 0).sum():,} of the genes" if (rows < 0).any() else ""
    tumors.notes.append(f"Normal samples ({len(new):,}) come from {normals.name}{lacking}.")
    samples = tumors.samples + [normals.samples[i] for i in new]
    return replace(tumors, matrix=matrix, samples=samples, normals=frozenset(normals.samples))


def _matching_rows(
    wanted: dict[str, list[str]], offered: dict[str, list[str]]
) -> np.typing.NDArray[np.intp]:
    """Each wanted gene's row among the offered, or -1. It is matched by all its ids, then by
    each."""
    roles = [
        role for role in ("entrez_id", "symbol", "gene_id") if role in wanted and role in offered
    ]
    rows = np.full(len(wanted["gene_id"]), -1)
    for matched_roles in (roles, *([role] for role in roles)):
        taken = set(rows.tolist())
        rows_by_names = dict[tuple[str, ...], list[int]]()
        for row, names in enumerate(zip(*(offered[role] for role in matched_roles), strict=True)):
            if row not in taken and any(name not in ("", "0", "NA") for name in names):
                rows_by_names.setdefault(names, []).append(row)
        # A gene that both files repeat is matched copy by copy.
        for row, names in enumerate(zip(*(wanted[role] for role in matched_roles), strict=True)):
            if rows[row] < 0 and rows_by_names.get(names):
                rows[row] = rows_by_names[names].pop(0)
    return rows


def _descriptions(folder: Path) -> list[dict[str, str]]:
    """The fields of each meta_*.txt file in a folder."""
    texts = (path.read_text("utf-8-sig", errors="replace") for path in folder.glob("meta_*.txt"))
    return [dict(re.findall(r"(?m)^(\w+):[ \t]*(.*?)[ \t]*$", text)) for text in texts]
