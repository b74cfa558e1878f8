"""Gene sets: their genes in a cohort, their enrichment in a ranking, and their scores."""
