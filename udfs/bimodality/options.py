"""The bimodality paper's parameters, and the record in which the kernels take them."""

import math
from collections.abc import Mapping
from typing import Any

from comi_sql.design import rules
from comi_sql.design.assay import Assay
from comi_sql.design.cohort_errors import InsufficientDataError
from comi_sql.design.parameters import Parameter, parameter
from comi_sql.design.request import CohortRequest
from comi_sql.numerics.arrays import Records, blank, record
from comi_sql.study.tables import MUTANT, STEPS

SCALES = ("none", "log2", "log10", "log2p1")
_LEAST_EVIDENCE = 21

USE_LOG = parameter(
    "use_log",
    "both",
    rules.one_of("both", *SCALES),
    "The scale: `'none'`, `'log2'`, `'log10'`, `'log2p1'`, or `'both'` for the first and the "
    "last. A column, or an assay that is kept as given, has `'none'` for `'both'`.",
)
MIN_EXPRESSION = parameter(
    "min_expression",
    0.02,
    rules.or_null(rules.number()),
    "Values under this are left out, but on the scale `'log2p1'`.",
)
MIN_SAMPLE_SIZE = parameter(
    "min_sample_size",
    50,
    rules.number("3 or more", lambda size: 3 <= size < math.inf),
    "The fewest values in which modes are sought.",
)
MIN_CLUSTER_SIZE = parameter(
    "min_cluster_size", 0.1, rules.SHARE, "The least share of the samples in a mode."
)
THRESHOLD_UP = parameter(
    "threshold_up", 0.1, rules.SHARE, "How far a peak must rise above the valleys beside it."
)
THRESHOLD_DOWN = parameter(
    "threshold_down", 0.2, rules.SHARE, "How high a peak must be, the highest being 1."
)
SMOOTH = parameter(
    "smooth", True, rules.FLAG, "Whether the density's slope passes through a spline."
)
MAX_UNCERTAINTY = parameter(
    "max_uncertainty",
    0.45,
    rules.SHARE,
    "A sample this uncertain of its mode is set aside.",
    brings=("min_evidence",),
)
MODE_OPTIONS: tuple[Parameter[Any], ...] = (
    USE_LOG,
    MIN_EXPRESSION,
    MIN_SAMPLE_SIZE,
    MIN_CLUSTER_SIZE,
    THRESHOLD_UP,
    THRESHOLD_DOWN,
    SMOOTH,
    MAX_UNCERTAINTY,
)
MIN_EVIDENCE = parameter(
    "min_evidence",
    None,
    rules.or_null(rules.between(0, 10_000)),
    f"The least `evidence` of a confirmed gene. NULL is {_LEAST_EVIDENCE}, which noise hardly "
    "reaches in a genome. 0 is the paper's screen, and is the default if `use_log` names one of "
    "the paper's scales: `'none'`, `'log2'` or `'log10'`.",
)
EXPRESSED_LEVEL = parameter(
    "expressed_level", 0, rules.number(), "The value from which a list counts as expressed."
)
MIN_COHORTS = parameter(
    "min_cohorts", 2, rules.whole(1, 10_000), "In how many cohorts a recurrent gene is bimodal."
)

# `coarsest` is the most that one read can be worth.
_OPTIONS = record(
    *(option.name for option in MODE_OPTIONS),
    "min_evidence",
    "expressed_level",
    "pseudocount",
    "floor",
    "coarsest",
    "is_amount",
)


def scales_of(request: CohortRequest, assay: Assay | None) -> dict[str, Records]:
    """The options for each scale to screen. Values imported as log2 have no linear scale, and
    those that are no amounts no floor."""
    if assay and assay.facts["unit"] in (MUTANT, STEPS):
        raise InsufficientDataError(
            f"The values of {assay.name} are classes already, so they have no modes."
        )
    assay = assay if assay and assay.is_amount else None
    given, asked = {option.name: request[option] for option in MODE_OPTIONS}, request["use_log"]
    facts = assay.facts if assay else {}
    is_logged, scales = facts.get("unit") == "log2", [asked]
    if asked == "both":
        scales = ["none"] * (not is_logged) + ["log2p1"] * bool(assay)
    elif asked == "none" and is_logged:
        raise InsufficientDataError(
            f"Cohort {request.cohort.name!r} was imported as log2, so it has no linear scale to "
            "screen. Leave use_log at its default."
        )
    given |= {
        "min_evidence": least_evidence(request["min_evidence"], asked),
        "is_amount": bool(assay),
    }
    if is_logged or not assay:
        given["min_expression"] = None
    given |= {name: facts[name] for name in ("expressed_level", "pseudocount", "floor") if facts}
    return {s: options_of(given | {"use_log": s}, facts.get("unit", "rsem")) for s in scales}


def least_evidence(given: float | None, use_log: str) -> float:
    if given is not None:
        return given
    return _LEAST_EVIDENCE if use_log in ("both", "log2p1") else 0


def options_of(given: Mapping[str, Any], unit: str = "rsem") -> Records:
    """One record. What is not given is as for a plain list of values."""
    values = {option.name: option.default for option in MODE_OPTIONS}
    values |= {"use_log": "none", "min_expression": None, "expressed_level": 0}
    values |= {"pseudocount": 1, "floor": 0, "is_amount": False, **given}
    values["min_evidence"] = least_evidence(values.get("min_evidence"), values["use_log"])
    values["use_log"] = SCALES.index(rules.one_of(*SCALES).check("use_log", values["use_log"])) + 1
    # Where values are per kilobase and a gene is short, a read is worth much.
    is_per_gene = unit in ("counts", "rsem", "intensity")
    values["coarsest"] = values["expressed_level"] * (0.5 if is_per_gene else 16)
    options = blank(1, _OPTIONS)
    for name, value in values.items():
        options[name] = math.nan if value is None else value
    return options
