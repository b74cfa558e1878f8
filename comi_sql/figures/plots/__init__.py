"""Figures drawn from the public SQL. `comi_sql.plots` lists those that users call."""
