"""The panels of one gene."""

from ....errors import ComiError
from ..parts import Panel, Topic
from ..question import Question
from .causes import alterations
from .context import cells, companions, pathways
from .groups import classes, difference, levels
from .rows import in_cohort
from .survival import outcome, pooled


def _of_gene(topic: Topic) -> Topic:
    def fill(panel: Panel, question: Question) -> None:
        try:
            own = in_cohort(question, question.cohort)
        except ComiError:
            if topic.fill is difference:  # Once is enough.
                raise
            return
        topic.fill(panel, own)

    return topic._replace(fill=fill)


TOPICS = tuple(
    map(
        _of_gene,
        (
            Topic("Difference", difference, is_main=True),
            Topic("Survival", outcome, is_main=True),
            Topic("Stage and subtype", classes),
            Topic("Low and high levels", levels),
            Topic("Mutations and copy number", alterations),
            Topic("Genes that go with it", companions),
            Topic("Pathways", pathways),
            Topic("Immune and stromal cells", cells),
        ),
    )
)
POOLED = Topic("Pooled survival", pooled, is_main=True)
