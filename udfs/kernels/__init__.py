"""Compiled kernels: arrays in, arrays out, the GIL released.

Importing this package imports numba, so the wrappers do it only when they are first called.

A `*_rows` kernel takes a batch as `values` and `offsets`: row i is
`values[offsets[i]:offsets[i + 1]]`, with NaN for a missing value. What is known of its samples
begins at `starts[i]` in the other arrays, so that many genes can share one copy.
"""
