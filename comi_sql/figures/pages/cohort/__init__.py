"""The report's panels of one cohort."""

from ..parts import Topic
from . import alterations, comi, groups, modes, samples, survival

TOPICS = (
    Topic("Samples", samples.overview),
    Topic("Differences", groups.differences, is_main=True),
    Topic("Pathways", groups.pathways),
    Topic("Survival", survival.prognostic_genes, is_main=True),
    Topic("A risk signature", survival.risk_signature),
    Topic("Genes with two levels", modes.bimodal_genes),
    Topic("Mutations", alterations.mutations),
    Topic("Copy number", alterations.copy_number),
    Topic("Markers by CoMI", comi.markers),
    Topic("Clusters of the markers", comi.clusters),
)
