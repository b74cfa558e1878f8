"""Building a cohort from what the readers return, and storing it in a study."""
