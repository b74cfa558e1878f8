"""Gene sets: their genes in a cohort, their enrichment in a ranking, and their scores."""

from . import gsea, members, scores

__all__ = ["gsea", "members", "scores"]
