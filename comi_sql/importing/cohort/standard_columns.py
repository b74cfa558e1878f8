"""Deriving the standard columns sex, age and stage from what each source calls them."""

import re

from ..readers.table import key
from .report import Report

STANDARD_COLUMNS = ("sex", "age", "stage")
# The columns that can give a standard one, in order of preference.
_ALIASES = {
    "sex": ("sex_at_birth", "gender"),
    "age": ("age_at_initial_pathologic_diagnosis", "age_at_index", "years_to_birth"),
}
_STAGE_KEYS = (
    *("ajcc_pathologic_tumor_stage", "ajcc_pathologic_stage", "pathologic_stage"),
    *("ajcc_tumor_pathologic_stage", "ajcc_stage", "tumor_stage", "ajcc_clinical_stage"),
    *("figo_stage", "clinical_stage", "ann_arbor_pathologic_stage", "ann_arbor_clinical_stage"),
    *("ann_arbor_stage", "masaoka_stage", "ensat_pathologic_stage"),
    *("uicc_pathologic_stage", "uicc_clinical_stage"),
)


def standard_columns(
    columns: dict[str, dict[str, str]], report: Report
) -> dict[str, dict[str, str]]:
    """Derive whichever of sex, age and stage a table lacks. All are cells by column and patient."""
    filled = {key(name): cells for name, cells in columns.items() if any(cells.values())}
    derived = {}
    for name, sources in _ALIASES.items():
        if name not in filled and (candidates := [filled[s] for s in sources if s in filled]):
            # Each patient's first value: the GDC is moving from one column to another.
            firsts = {
                p: next(filter(None, (column[p] for column in candidates)), "")
                for p in candidates[0]
            }
            derived[name] = {patient: cell.capitalize() for patient, cell in firsts.items()}
    stages = {
        source: {patient: cell and _stage(cell) for patient, cell in filled[source].items()}
        for source in _STAGE_KEYS
        if source in filled
    }
    if "stage" not in filled and stages:
        # Systems of staging are not mixed. The first is taken, unless it leaves most patients out.
        counts = {
            s: sum(cell not in ("", "NA") for cell in column.values())
            for s, column in stages.items()
        }
        source = next(s for s in stages if 2 * counts[s] >= max(counts.values()))
        derived["stage"] = stages[source]
        if source != _STAGE_KEYS[0]:
            report.notes.append(f"The stage comes from column {source!r}.")
    return derived


def _stage(text: str) -> str:
    """The stage as I to IV, from the likes of "Stage IIB" and "3C1". 0, X and "I/II" give "NA"."""
    pattern = r"(?:FIGO )?(?:STAGE ?)?(IV|III|II|I|[1-4])(?: ?[A-C]\d?(?:\(?II?\)?)?)?[ES]?"
    match = re.fullmatch(pattern, text.upper())
    return {"1": "I", "2": "II", "3": "III", "4": "IV"}.get(match[1], match[1]) if match else "NA"
