"""Figures drawn from the public SQL. Each function returns its matplotlib figure.

Keyword arguments that a function does not name go to its SQL macro: `horizon=12` is
`horizon := 12`. A figure of one panel can be drawn into an `ax` of your own.
"""

from .figures.plots.alterations import alterations
from .figures.plots.bimodality import density
from .figures.plots.comi import bands, fold_change
from .figures.plots.correlation import scatter
from .figures.plots.cox import forest, forest_cohorts, forest_model
from .figures.plots.differential import volcano
from .figures.plots.files import save
from .figures.plots.gene_heatmap import gene_heatmap
from .figures.plots.gene_sets import gsea, set_dots
from .figures.plots.grids import density_grid, kaplan_meier_grid, panels
from .figures.plots.groups import box
from .figures.plots.oncoprint import oncoprint
from .figures.plots.pan_cancer import bimodal_counts, recurrence
from .figures.plots.pathways import subsystems
from .figures.plots.quality import pca
from .figures.plots.rankings import odds, odds_cohorts, precision
from .figures.plots.replication import replication
from .figures.plots.roc import roc
from .figures.plots.signatures import heatmap
from .figures.plots.survival import cluster_survival, kaplan_meier
from .figures.plots.validation import lasso_path, risk_groups, time_roc

__all__ = [
    "alterations",
    "bands",
    "bimodal_counts",
    "box",
    "cluster_survival",
    "density",
    "density_grid",
    "fold_change",
    "forest",
    "forest_cohorts",
    "forest_model",
    "gene_heatmap",
    "gsea",
    "heatmap",
    "kaplan_meier",
    "kaplan_meier_grid",
    "lasso_path",
    "odds",
    "odds_cohorts",
    "oncoprint",
    "panels",
    "pca",
    "precision",
    "recurrence",
    "replication",
    "risk_groups",
    "roc",
    "save",
    "scatter",
    "set_dots",
    "subsystems",
    "time_roc",
    "volcano",
]
