"""Log-rank tests and Kaplan-Meier curves.

`logrank` tests a block of genes, `groups` describes one variable's groups, and `lists` serves the
SQL functions over a user's own rows.
"""
