"""A read-only PostgreSQL-protocol endpoint over a study's views and macros.

`server` accepts clients, and `protocol` talks to each. A statement is either one of `commands`, or
a `query`: `parameters` and `dialect` make it DuckDB's, `guard` checks it, and it runs in a locked
`database`. `pg_catalog` answers what tools ask of PostgreSQL's catalogue.
"""
