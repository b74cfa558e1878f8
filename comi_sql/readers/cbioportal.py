"""A cBioPortal study folder: data_*.txt files, each described by a meta_*.txt file."""

import re
from pathlib import Path

from ..errors import ComiError, listed
from .clinical import read_clinical_table
from .matrix import Expression

_UNIT_WORDS = {"rsem": "rsem", "tpm": "tpm", "[fr]pkm": "fpkm", "read_counts": "counts"}


def recognises(folder: Path) -> bool:
    return any(folder.glob("meta_*.txt")) or any(folder.glob("data_clinical*.txt"))


def expression_file(folder: Path) -> Path:
    """The one file of expression values. Z-scores and the files of normals alone do not count."""
    described = {
        folder / Path(meta.get("data_filename", "")).name
        for meta in _descriptions(folder)
        if meta.get("genetic_alteration_type") == "MRNA_EXPRESSION"
    }
    named = {p for p in folder.glob("data_*") if re.search("(?i)mrna|expression|rna_seq", p.name)}
    files = sorted(
        path
        for path in described | named
        if path.is_file() and not re.search("(?i)z-?score|mirna|normal_?s", path.name)
    )
    if len(files) != 1:
        raise ComiError(
            f"{folder} must have one expression file, and has {listed(f.name for f in files)}. "
            "Give --expression the file itself, and --clinical the clinical files."
        )
    return files[0]


def with_clinical(expression: Expression, folder: Path) -> Expression:
    files = sorted(folder.glob("data_*clinical_*.txt"))
    for path in files:
        if "_sample" in path.name:
            expression.sample_table = read_clinical_table(path)
        elif "_patient" in path.name:
            expression.clinical_tables.append(read_clinical_table(path))
    return expression


def unit_of(path: Path) -> str | None:
    """The unit that a cBioPortal file's name or description gives, unless they speak of logs."""
    if not path.name.startswith("data_"):
        return None
    if re.search("(?i)z-?score", path.name):
        raise ComiError(f"{path.name} holds z-scores. Give the file of values that they came from.")
    own = [meta for meta in _descriptions(path.parent) if meta.get("data_filename") == path.name]
    text = " ".join([path.name, *(value for meta in own for value in meta.values())]).lower()
    units = {unit for word, unit in _UNIT_WORDS.items() if re.search(word, text)}
    return units.pop() if len(units) == 1 and not re.search(r"(?<![a-z])log", text) else None


def _descriptions(folder: Path) -> list[dict[str, str]]:
    texts = (path.read_text("utf-8-sig", errors="replace") for path in folder.glob("meta_*.txt"))
    return [dict(re.findall(r"(?m)^(\w+): *(.*?) *$", text)) for text in texts]
