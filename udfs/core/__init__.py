"""What every topic's UDFs and kernels are built from.

A `*_rows` kernel takes a batch as `values` and `offsets`: row i is
`values[offsets[i]:offsets[i + 1]]`, with NaN for a missing value. What is known of its samples
begins at `starts[i]` in the other arrays, so that many genes can share one copy.
"""
