"""Finding a page's gene in a cohort, and its row in a scan."""

from dataclasses import replace

from ....errors import ComiError, DamagedStudyError
from ....sqltext import constant
from ...query import Row
from ..context import PageContext, WholeCohortError
from ..parts import FDR


def with_gene(context: PageContext, name: str) -> PageContext:
    """The context of a gene's page, with the gene named as in the first cohort that has it."""
    errors = []
    for cohort in context.cohorts:
        try:
            return replace(context, gene=_find_gene(context, cohort, name))
        except ComiError as error:
            errors.append(error)
    raise errors[0]


def gene_in_cohort(context: PageContext, cohort: str) -> PageContext:
    """The context of one cohort, with that cohort's name for the page's gene."""
    try:
        gene = _find_gene(context, cohort, context.gene)
    except ComiError as error:
        if len(context.cohorts) == 1 or isinstance(error, DamagedStudyError):
            raise
        raise WholeCohortError(f"{context.gene} is not measured here. {error}") from None
    return replace(context, cohort=cohort, gene=gene)


def _find_gene(context: PageContext, cohort: str, name: str) -> str:
    return context.analysis("cox_scan").find_gene(cohort, name)


def gene_filter(context: PageContext) -> str:
    """The SQL condition that selects the gene's rows."""
    return f"gene = {constant(context.gene)}"


def tested_row(context: PageContext, scan: str) -> Row:
    """The gene's row of a whole scan, so that its q is over all genes. It must have a p."""
    (row,) = context.rows(scan, where=gene_filter(context)).to_dicts()
    if row["p_value"] is None:
        reason = "it is barely expressed" if row["status"] == "not_expressed" else row["status"]
        raise ComiError(f"{context.gene} was not tested: {reason.replace('_', ' ')}")
    return row


def trust_of(test: Row) -> str:
    """How far to trust a row with a p and a q, as a key of `TRUST`."""
    if test["q_value"] < FDR:
        return "corrected"
    return "nominal" if test["p_value"] < FDR else "none"


def gene_phrase(context: PageContext) -> str:
    """The gene as a sentence names it: 'EGFR', or 'EGFR RNA' where a cohort has several assays."""
    if len(context.assays) == 1:
        return context.gene
    assay = str(context.settings.get("assay", "expression")).lower().replace("_", " ")
    return f"{context.gene} {'RNA' if assay == 'expression' else assay}"
