"""What instruments and their programs call the columns of a long table."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ...study.tables import CT, DELTA_CT
from .numbers import is_number
from .table import key


class Rule(NamedTuple):
    """A row is left out for this `reason` if one of these `columns` has such a cell."""

    columns: tuple[str, ...]
    is_met: Callable[[str], object]
    reason: str


class Platform(NamedTuple):
    """How an instrument names its columns.

    `values` are the names of the measurement, in order of preference. `names` maps each of our
    column names to the platform's.
    """

    unit: str
    values: tuple[str, ...]
    names: dict[str, tuple[str, ...]]
    rules: tuple[Rule, ...] = ()


def _matches(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.IGNORECASE).fullmatch


def _is_above(limit: float) -> Callable[[str], object]:
    return lambda cell: is_number(cell) and float(cell.replace(",", ".")) > limit


# One maker spells Ct with a Cyrillic letter.
_CYCLES = ("ct", "cq", "c\N{CYRILLIC SMALL LETTER TE}", "c_t", "crt", "cp")
_WELLS = {
    "gene": ("gene", "target_name", "target", "detector_name", "detector", "assay", "primer"),
    "sample": ("sample_name", "sample", "sample_id", "well_name"),
}
_WELL_RULES = (
    Rule(("sample", "gene"), _matches(""), "an empty well"),
    Rule(
        ("sample",),
        _matches(r"(ntc|nrt|no[ _-]?rt|-rt|h2o|water|blank)[ _-]?\d*"),
        "a control well",
    ),
    Rule(
        ("task", "content", "well_type"),
        _matches(r"(ntc|nrt|std|standard|(neg|pos) ctrl).*"),
        "a control well",
    ),
    Rule(("omit",), _matches("true|yes"), "omitted in the instrument's program"),
)
_PLATFORMS = (
    Platform(
        CT,
        tuple(form.format(c) for form in ("{}", "{}_value", "{}_mean", "mean_{}") for c in _CYCLES),
        _WELLS,
        _WELL_RULES,
    ),
    Platform(
        DELTA_CT,
        tuple(
            d * n + gap + c
            for n in (1, 2)
            for d in ("d", "δ", "delta", "delta_")
            for gap in ("", "_")
            for c in _CYCLES
        ),
        _WELLS,
        _WELL_RULES,
    ),
    # Olink.
    Platform(
        "log2",
        ("npx",),
        {"gene_id": ("olinkid", "olink_id"), "symbol": ("assay",)},
        (
            Rule(("sample_type", "sampletype"), _matches(".*control"), "a control sample"),
            Rule(
                ("sampleid", "sample_id"),
                _matches("(control_sample|neg_ctrl|plate_ctrl).*"),
                "a control sample",
            ),
            Rule(("assaytype", "assay_type"), _matches(".*ctrl"), "a control assay"),
            Rule(
                ("symbol",), _matches(r"(inc|ext|det|amp)\w* (ctrl|control).*"), "a control assay"
            ),
            Rule(
                ("qc_warning", "sampleqc"),
                _matches("fail|excluded"),
                "failed Olink's quality control",
            ),
        ),
    ),
    # DIA-NN's main report and Spectronaut's, which repeat a protein's value for each precursor.
    Platform(
        "intensity",
        ("pg_maxlfq", "pg_quantity"),
        {
            "gene_id": ("protein_group", "pg_proteingroups"),
            "symbol": ("genes", "pg_genes"),
            "sample": ("run", "r_filename", "file_name"),
        },
        (
            Rule(
                ("global_pg_q_value", "lib_pg_q_value"), _is_above(0.01), "a protein's q over 0.01"
            ),
        ),
    ),
)


def platform_of(header: list[str]) -> tuple[Platform | None, list[str]]:
    """The platform that wrote these columns, or None, and the columns' keys translated to ours."""
    keys = list(map(key, header))
    platform = next((each for each in _PLATFORMS if set(each.values) & set(keys)), None)
    if platform is None:
        return None, keys
    for ours, theirs in platform.names.items():
        if present := next((name for name in theirs if name in keys), None):
            # Another column that already has our name must make way.
            translation = {ours: f"{ours}_", present: ours}
            keys = [translation.get(name, name) for name in keys]
    return platform, keys
