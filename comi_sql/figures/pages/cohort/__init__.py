"""The report's panels of one cohort."""

from ..parts import Topic
from . import alterations, groups, modes, papers, samples, survival

TOPICS = (
    Topic("Samples", samples.fill),
    Topic("Differences", groups.differences, is_main=True),
    Topic("Pathways", groups.pathways),
    Topic("Survival", survival.genes, is_main=True),
    Topic("A risk signature", survival.signature),
    Topic("Genes with two levels", modes.fill),
    Topic("Mutations", alterations.mutations),
    Topic("Copy number", alterations.copy_number),
    Topic("Markers by CoMI", papers.markers),
    Topic("Clusters of the markers", papers.clusters),
)
