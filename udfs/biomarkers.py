"""The UDF that sums up one gene in a cohort, by the scans' own functions."""

from contextlib import suppress
from typing import Any

import numpy as np

from comi_sql.design.across import needed_model
from comi_sql.design.choice import Choice
from comi_sql.design.designs import Design, designs_of
from comi_sql.design.follow_up import followed, is_followed
from comi_sql.design.lacking import ConfoundedError, LackingError, UnknownError
from comi_sql.design.parameters import ALL_COHORTS
from comi_sql.design.variables import Variable, find_variable
from comi_sql.errors import ComiError

from .bimodality import scan_strata, screens
from .comi import scores_of, sigma_of
from .core.arrays import Stored
from .core.declare import BOOLEAN, DOUBLE, INTEGER, TEXT, Columns, struct, table_udf
from .core.scan import chosen, scanned
from .cox import FIT, scan_cox
from .differential import tested_gene
from .replication import EFFECT, effects_of

_SUMMARY = struct(
    gene=TEXT,
    tumors=INTEGER,
    median=DOUBLE,
    difference=struct(n_control=INTEGER, log2_fc=DOUBLE, p_value=DOUBLE, status=TEXT),
    comi=DOUBLE,
    is_bimodal=BOOLEAN,
    bimodal_on=TEXT,
    model=struct(**FIT, per=TEXT, endpoint=TEXT),
    effect=EFFECT,
    own=TEXT,
)


@table_udf(_SUMMARY)
def gene_summary(choice: Choice) -> Columns:
    """One row, with NULLs for each analysis that the cohort lacks the data for."""
    try:
        variable = _variable(choice)
    except UnknownError:
        if choice["cohort_names"] == [ALL_COHORTS] or not choice.holds_elsewhere(_variable):
            raise
        row = _nulls(_SUMMARY) | {"gene": [choice["gene_name"]]}
        row["difference"]["status"] = row["model"]["status"] = ["not_measured"]
        return dict(row)
    if not variable.assay:
        raise ComiError(f"gene_summary takes a gene, and {variable.name!r} is a column.")
    choice = choice.amended(assay=variable.assay.name, gene_name=None)
    stored, row = (
        variable.assay.stored(variable.feature),
        _nulls(_SUMMARY) | {"gene": [variable.name], "own": [choice.key]},
    )
    with suppress(LackingError):
        known = variable.values[choice.places("tumor")]
        if len(known := known[~np.isnan(known)]):
            row |= {"tumors": [len(known)], "median": [np.median(known)]}
    try:
        row |= _difference(choice.amended(adjust_for=None), stored)
    except LackingError as error:
        row["difference"]["status"] = [_lack(choice, error)]
    with suppress(LackingError):
        scales = sorted(own.part for own in choice.made(screens) if _is_bimodal(own, stored))
        row |= {"is_bimodal": [bool(scales)], "bimodal_on": [" and ".join(scales) or None]}
    is_wanted = is_followed(choice) or choice["endpoint"]
    if is_wanted and choice.unless_lacking(lambda own: own.made(followed)):
        row["model"] = scanned(scan_cox, needed_model(choice), stored)
        row["effect"] = effects_of(choice, row["model"])
    return dict(row)


def _variable(choice: Choice) -> Variable:
    return find_variable(choice, choice["gene_name"], gene_first=True)


def _lack(choice: Choice, error: LackingError) -> str:
    """Why there is no comparison of tumors with normals."""
    if isinstance(error, ConfoundedError):
        return "confounded_by_batch"
    if choice.cohort.is_experiment:
        return "no_groups"
    return "too_few_samples" if len(choice.places("normal")) else "no_normals"


@table_udf(struct(asked=TEXT, lack=TEXT))
def if_compared(choice: Choice) -> Columns:
    """The choice without the survival model's covariates, and why it has no groups, if so."""
    choice, lack = choice.amended(adjust_for=None), None
    try:
        designs_of(choice, "comparison")
    except LackingError as error:
        lack = _lack(choice, error)
    return {"asked": [choice.key], "lack": [lack]}


def _difference(choice: Choice, stored: Stored) -> Columns:
    (own,) = designs_of(choice.amended(universe=choice["universe"] or "expressed"), "replicated")
    return {
        "difference": tested_gene(own, stored),
        "comi": scores_of(chosen(own, stored, by_name=True)[0], sigma_of(choice))["comi"],
    }


def _is_bimodal(own: Design, stored: Stored) -> bool:
    genes, _ = chosen(own, stored)
    return bool(len(genes) and len(scan_strata(genes)["modes"].values))


def _nulls(kind: Any) -> Any:
    return {field.name: _nulls(field.type) for field in kind} if kind.num_fields else [None]
