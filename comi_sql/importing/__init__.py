"""From files and downloads to the cohorts and gene sets of a study."""
