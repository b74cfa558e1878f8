"""What `gsea` and `enrichment` rank the genes by: two groups, a variable, or the user's list."""

from typing import Any

import pyarrow as pa

from comi_sql.catalog import DOUBLE, TEXT
from comi_sql.design.designs import Design, designs_of
from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import find_variable
from comi_sql.errors import ComiError, listed

from ..core.declare import Columns, struct, table_udf

# The rows of the scan that ranks the genes. NULL if there is none.
SCANNED = pa.list_(struct(gene=TEXT, score=DOUBLE, q_value=DOUBLE))
Scanned = list[dict[str, Any]] | None

NO_RANKING = "\x01no ranking"
_OF_GROUPS = ("group_by", "control", "target", "paired", "test")
_OF_ANY_SCAN = ("adjust_for", "split", "batch")


def source_of(request: CohortRequest) -> str | None:
    """'groups' or 'variable'; None for a bare ranking or list. With nothing, tumors are set against
    normals."""
    has_groups = any(request[name] for name in _OF_GROUPS)
    if request["variable"] is not None:
        if has_groups:
            raise ComiError("Give either the groups or variable, but not both.")
        return "variable"
    if has_groups or not request["ranking" if "ranking" in request else "genes"]:
        return "groups"
    if idle := [name for name in _OF_ANY_SCAN if request[name] is not None]:
        raise ComiError(
            f"{listed(idle)} needs the groups or a variable: give group_by or variable."
        )
    return None


def scanning(request: CohortRequest) -> CohortRequest:
    """The choice as `differential_expression` or `correlation_scan` would have it."""
    shared = {"universe": request["universe"] or "expressed", "ranking": NO_RANKING}
    if source_of(request) == "variable":
        return request.with_arguments(method=None, **shared)
    return request.with_arguments(group_by=request["group_by"] or "state", permutations=0, **shared)


def design_of(request: CohortRequest) -> Design:
    kind = "correlation_design" if source_of(request) == "variable" else "two_group_design"
    return designs_of(scanning(request), kind)[0]


def without_defining_gene(request: CohortRequest, scanned: Scanned) -> list[dict[str, Any]]:
    """The gene that makes the groups, or that is the variable, differs by design."""
    inner = scanning(request)
    is_variable = source_of(request) == "variable"
    name = inner["variable" if is_variable else "group_by"]
    variable = find_variable(inner, name, gene_first=is_variable)
    defining = variable.feature if variable.assay is inner.assay else None
    if not (rows := [row for row in scanned or () if row["gene"] != defining]):
        raise request.lacks("no gene with enough values for a test.")
    return rows


@table_udf(struct(source=TEXT, scanning=TEXT))
def ranking_source(request: CohortRequest) -> Columns | None:
    """No row for a cohort that lacks the groups or the variable."""
    if (source := source_of(request)) is None:
        return {"source": [None], "scanning": [None]}
    design_of(request)
    return {"source": [source], "scanning": [scanning(request).key]}
