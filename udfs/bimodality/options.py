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

_OPTIONS = record(
    *(option.name for option in MODE_OPTIONS),  # `use_log` counts among the `SCALES`, from 1.
    "min_evidence",
    "expressed_level",
    "pseudocount",
    "floor",  # The value of a gene that is not detected.
    "largest_read",  # The most that one read can be worth.
    "is_amount",
)


def options_by_scale(request: CohortRequest, assay: Assay | None) -> dict[str, Records]:
    """The kernels' options for each scale on which an assay, or with None a column, is screened.

    Values that were imported as log2 have no linear scale. Neither they nor values that are not
    amounts have a `min_expression`.
    """
    if assay and assay.facts["unit"] in (MUTANT, STEPS):
        raise InsufficientDataError(
            f"The values of {assay.name} are classes already, so they have no modes."
        )
    use_log = request[USE_LOG]
    options = {option.name: request[option] for option in MODE_OPTIONS}
    options["min_evidence"] = least_evidence(request[MIN_EVIDENCE], use_log)

    if assay is None or not assay.is_amount:
        scale = "none" if use_log == "both" else use_log
        return {scale: options_record(options | {"use_log": scale, "min_expression": None})}

    unit = assay.facts["unit"]
    options["is_amount"] = True
    options |= {name: assay.facts[name] for name in ("expressed_level", "pseudocount", "floor")}
    scales = ["none", "log2p1"] if use_log == "both" else [use_log]
    if unit == "log2":
        if use_log == "none":
            raise InsufficientDataError(
                f"Cohort {request.cohort.name!r} was imported as log2, so it has no linear scale "
                "to screen. Leave use_log at its default."
            )
        scales = [scale for scale in scales if scale != "none"]
        options["min_expression"] = None
    return {scale: options_record(options | {"use_log": scale}, unit) for scale in scales}


def least_evidence(min_evidence: float | None, use_log: str) -> float:
    """The argument `min_evidence` or, if that is NULL, its default for the scale."""
    if min_evidence is not None:
        return min_evidence
    return _LEAST_EVIDENCE if use_log in ("both", "log2p1") else 0


def options_record(given: Mapping[str, Any], unit: str = "rsem") -> Records:
    """An array of one record of options. Those that are not given are as for a user's list."""
    values: dict[str, Any] = {option.name: option.default for option in MODE_OPTIONS}
    values |= {
        "use_log": "none",
        "min_expression": None,
        "min_evidence": None,
        "expressed_level": 0,
        "pseudocount": 1,
        "floor": 0,
        "is_amount": False,
        **given,
    }
    scale = rules.one_of(*SCALES).check(USE_LOG.name, values["use_log"])
    values["use_log"] = SCALES.index(scale) + 1
    values["min_evidence"] = least_evidence(values["min_evidence"], scale)
    # Where values are per kilobase and a gene is short, a read is worth much.
    is_per_gene = unit in ("counts", "rsem", "intensity")
    values["largest_read"] = values["expressed_level"] * (0.5 if is_per_gene else 16)

    options = blank(1, _OPTIONS)
    for name, value in values.items():
        options[name] = math.nan if value is None else value
    return options
