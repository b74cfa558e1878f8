"""The panels of one gene."""

from collections.abc import Callable

from ....errors import ComiError
from ..context import PageContext
from ..parts import Panel, Topic
from . import alterations, correlates, groups, survival
from .rows import gene_in_cohort


def _gene_topic(
    title: str,
    fill: Callable[[Panel, PageContext], None],
    *,
    is_main: bool = False,
    reports_absence: bool = False,
) -> Topic:
    """A topic that is filled under the cohort's name for the gene. If the cohort lacks the gene,
    the one topic that `reports_absence` says so, and the others stay empty."""

    def fill_if_measured(panel: Panel, context: PageContext) -> None:
        try:
            context = gene_in_cohort(context, context.cohort)
        except ComiError:
            if reports_absence:
                raise
            return
        fill(panel, context)

    return Topic(title, fill_if_measured, is_main)


TOPICS = (
    _gene_topic("Difference", groups.difference, is_main=True, reports_absence=True),
    _gene_topic("Survival", survival.cox_model, is_main=True),
    _gene_topic("Stage and subtype", groups.stage_and_subtype),
    _gene_topic("Low and high levels", groups.modes),
    _gene_topic("Mutations and copy number", alterations.mutations_and_copy_number),
    _gene_topic("Genes that go with it", correlates.coexpressed_genes),
    _gene_topic("Pathways", correlates.pathways),
    _gene_topic("Immune and stromal cells", correlates.cell_types),
)
POOLED = Topic("Pooled survival", survival.pooled, is_main=True)
