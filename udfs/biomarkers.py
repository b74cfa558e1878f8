"""The UDF that sums up one gene in a cohort, by the scans' own functions."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from comi_sql.design.choice import Choice
from comi_sql.design.designs import Design
from comi_sql.design.follow_up import survival_model
from comi_sql.design.groups import comparison, is_usual
from comi_sql.design.lacking import LackingError
from comi_sql.design.variables import find_variable
from comi_sql.errors import ComiError

from .bimodality import scan_strata, screens
from .comi import scores_of, sigma_of
from .core.arrays import Labels, Stored
from .core.declare import BOOLEAN, DOUBLE, INTEGER, TEXT, Columns, struct, table_udf
from .core.scan import OUTSIDE, Genes, chosen, universe_of
from .cox import FIT, scan_cox
from .differential import MOMENTS, moments_of, prior_of, scan_moments

_PRIOR = dict.fromkeys(("df", "variance", "pooled_df"), DOUBLE)
_SUMMARY = struct(
    gene=TEXT,
    tumors=INTEGER,
    median=DOUBLE,
    moments=struct(**MOMENTS),
    prior=struct(**_PRIOR),
    comi=DOUBLE,
    is_bimodal=BOOLEAN,
    bimodal_on=TEXT,
    model=struct(**FIT),
)


@table_udf(_SUMMARY)
def gene_summary(choice: Choice) -> Columns:
    """One row, with NULLs for each analysis that the cohort lacks the data for."""
    variable = find_variable(choice, choice["gene_name"], gene_first=True)
    if not variable.assay:
        raise ComiError(f"gene_summary takes a gene, and {variable.name!r} is a column.")
    choice = choice.amended(assay=variable.assay.name, gene_name=None)
    stored, row = variable.assay.stored(variable.name), _nulls(_SUMMARY) | {"gene": [variable.name]}
    with suppress(LackingError):
        known = variable.values[choice.places("tumor")]
        if len(known := known[~np.isnan(known)]):
            row |= {"tumors": [len(known)], "median": [np.median(known)]}
    with suppress(LackingError):
        row |= _difference(choice, stored)
    with suppress(LackingError):
        scales = sorted(own.part for own in choice.made(screens) if _is_bimodal(own, stored))
        row |= {"is_bimodal": [bool(scales)], "bimodal_on": [" and ".join(scales) or None]}
    is_wanted = any(choice.study.snapshot.cohorts.values()) or choice["endpoint"].upper() != "OS"
    if is_wanted and (own := choice.unless_lacking(lambda each: each.made(survival_model))):
        row["model"] = _scanned(scan_cox, own, stored)
    return dict(row)


def _difference(choice: Choice, stored: Stored) -> Columns:
    own = choice.amended(universe=choice["universe"] or "expressed").made(comparison)

    def measure() -> dict[str, float]:
        return prior_of(moments_of(genes.log2(), own.targets, False) for genes in universe_of(own))

    prior = choice.assay.facts["prior"]
    if own.universe != "expressed" or not is_usual(own):
        prior = choice.assay.summary(("prior", own.universe, own.sides.tobytes()), measure)
    return {
        "moments": _scanned(scan_moments, own, stored),
        "prior": {name: [value] for name, value in prior.items()},
        "comi": scores_of(chosen(own, stored, by_name=True)[0], sigma_of(choice))["comi"],
    }


def _is_bimodal(own: Design, stored: Stored) -> bool:
    genes, _ = chosen(own, stored)
    return bool(len(genes) and len(scan_strata(genes)["modes"].values))


def _scanned(scan: Callable[[Genes], Columns], own: Design, stored: Stored) -> Columns:
    """A gene outside the universe is scored too, and its status says so."""
    genes, outside = chosen(own, stored, by_name=True)
    return scan(genes) | ({} if np.isnan(outside[0]) else {"status": Labels(outside, OUTSIDE)})


def _nulls(kind: Any) -> Any:
    return {field.name: _nulls(field.type) for field in kind} if kind.num_fields else [None]
