"""What `gsea` and `enrichment` rank the genes by: two groups, a variable, or the user's list."""

from typing import Any, Literal

import pyarrow as pa

from comi_sql.catalog import DOUBLE, TEXT
from comi_sql.design import parameters
from comi_sql.design.designs import Design, design_name, designs_of
from comi_sql.design.linear_designs import two_group_design
from comi_sql.design.parameters import Parameter
from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import find_variable
from comi_sql.errors import ComiError, listed

from ..core.declare import Columns, struct, table_udf
from ..correlation import correlation_design
from ..signatures.parameters import GENES
from .parameters import NO_RANKING, RANKING

# The rows of the scan that ranks the genes. NULL if there is none.
SCANNED = pa.list_(struct(gene=TEXT, score=DOUBLE, q_value=DOUBLE))
Scanned = list[dict[str, Any]] | None

_OF_GROUPS: tuple[Parameter[Any], ...] = (
    *parameters.TWO_GROUPS,
    parameters.PAIRED,
    parameters.TEST,
)
_OF_ANY_SCAN: tuple[Parameter[Any], ...] = (
    parameters.ADJUST_FOR,
    parameters.SPLIT,
    parameters.BATCH,
)


def source_of(request: CohortRequest) -> Literal["groups", "variable"] | None:
    """What the genes are scanned against. It is None if the user gave only a ranking or a list.

    A request that gives nothing sets tumors against normals.
    """
    has_groups = any(request[parameter] for parameter in _OF_GROUPS)
    if request[parameters.VARIABLE] is not None:
        if has_groups:
            raise ComiError("Give either the groups or variable, but not both.")
        return "variable"
    users_genes = request[RANKING] if RANKING in request else request[GENES]
    if has_groups or not users_genes:
        return "groups"
    if unused := [parameter.name for parameter in _OF_ANY_SCAN if request[parameter] is not None]:
        raise ComiError(
            f"{listed(unused)} needs the groups or a variable: give group_by or variable."
        )
    return None


def scan_request(request: CohortRequest) -> CohortRequest:
    """The request for the `differential_expression` or `correlation_scan` that ranks the genes."""
    shared = {"universe": request[parameters.UNIVERSE] or "expressed", "ranking": NO_RANKING}
    if source_of(request) == "variable":
        return request.with_arguments(method=None, **shared)
    group_by = request[parameters.GROUP_BY] or "state"
    return request.with_arguments(group_by=group_by, permutations=0, **shared)


def scan_design(request: CohortRequest) -> Design:
    """The design of the scan that ranks the genes."""
    build = correlation_design if source_of(request) == "variable" else two_group_design
    return designs_of(scan_request(request), design_name(build))[0]


def without_defining_gene(request: CohortRequest, scanned: Scanned) -> list[dict[str, Any]]:
    """The scan's rows, less any gene that makes the groups or that is the variable itself."""
    scan = scan_request(request)
    is_variable = source_of(request) == "variable"
    name = scan[parameters.VARIABLE if is_variable else parameters.GROUP_BY]
    variable = find_variable(scan, name, gene_first=is_variable)
    defining_gene = variable.feature if variable.assay is scan.assay else None
    rows = [row for row in scanned or () if row["gene"] != defining_gene]
    if not rows:
        raise request.lacks("no gene with enough values for a test.")
    return rows


@table_udf(struct(source=TEXT, scan_request_key=TEXT))
def ranking_source(request: CohortRequest) -> Columns:
    """One row, with the source of the ranking and the request for its scan."""
    source = source_of(request)
    if source is None:
        return {"source": [None], "scan_request_key": [None]}
    scan_design(request)  # A cohort that lacks the groups or the variable stops here.
    return {"source": [source], "scan_request_key": [scan_request(request).key]}
