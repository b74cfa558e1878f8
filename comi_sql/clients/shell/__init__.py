"""The stock DuckDB shell, and the loadable extension that gives it the UDFs.

`launch` starts the shell with the file that `loadable` makes from `shim.c`. Inside the shell, the
shim starts Python and calls `extension`, which registers `functions` through the `capi`. The
study's SQL comes from `scripts`.
"""
