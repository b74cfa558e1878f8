"""Finding a gene in a cohort, and its row in a scan."""

from dataclasses import replace

from ....errors import ComiError, DamagedStudyError
from ....sqltext import constant
from ...plots.query import Row
from ...plots.words import stated
from ..parts import FDR, WholeCohortError
from ..question import Question


def in_cohort(question: Question, cohort: str) -> Question:
    """With the cohort's own name for the gene."""
    own = question.of(cohort)
    try:
        (gene,) = own.analysis("cox_scan").genes(cohort, [question.gene])
    except ComiError as error:
        if len(question.cohorts) == 1 or isinstance(error, DamagedStudyError):
            raise
        raise WholeCohortError(f"{question.gene} is not measured here. {error}") from None
    return replace(own, gene=gene)


def find(question: Question, name: str) -> Question:
    """The question of a gene that some cohort has."""
    errors = []
    for cohort in question.cohorts:
        try:
            return replace(
                question,
                gene=in_cohort(replace(question, gene=name, cohorts=[cohort]), cohort).gene,
            )
        except ComiError as error:
            errors.append(error)
    raise errors[0]


def is_gene(question: Question) -> str:
    return f"gene = {constant(question.gene)}"


def tested(question: Question, scan: str) -> Row:
    """The gene's row of a whole scan, so that its q is over all genes."""
    (row,) = question.rows(scan, where=is_gene(question)).to_dicts()
    if row["p_value"] is None:
        reason = "it is barely expressed" if row["status"] == "not_expressed" else row["status"]
        raise ComiError(f"{question.gene} was not tested: {reason.replace('_', ' ')}")
    return row


def verdict(row: Row) -> tuple[str, str]:
    """Its numbers, and how far to trust them."""
    trust = "corrected" if row["q_value"] < FDR else "nominal" if row["p_value"] < FDR else "none"
    return stated("p", row["p_value"]), trust


def measured(question: Question) -> str:
    """The gene as a sentence names it. Where a cohort has several assays, that says which."""
    assay = str(question.settings.get("assay", "expression")).lower().replace("_", " ")
    if len(question.assays) == 1:
        return question.gene
    return f"{question.gene} {'RNA' if assay == 'expression' else assay}"
