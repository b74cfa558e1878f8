"""Figures drawn from the public SQL. Each function returns its matplotlib figure.

Keyword arguments that a function does not name go to its SQL macro: `horizon=12` is
`horizon := 12`. A figure of one panel can be drawn into an `ax` of your own.
"""

from .bimodality import density
from .comi import bands, fold_change
from .cox import forest, forest_cohorts, forest_model
from .files import save
from .grids import density_grid, kaplan_meier_grid, panels
from .pan_cancer import bimodal_counts, recurrence
from .pathways import subsystems
from .rankings import odds, odds_cohorts, precision
from .signatures import heatmap
from .survival import cluster_survival, kaplan_meier

__all__ = [
    "bands",
    "bimodal_counts",
    "cluster_survival",
    "density",
    "density_grid",
    "fold_change",
    "forest",
    "forest_cohorts",
    "forest_model",
    "heatmap",
    "kaplan_meier",
    "kaplan_meier_grid",
    "odds",
    "odds_cohorts",
    "panels",
    "precision",
    "recurrence",
    "save",
    "subsystems",
]
