"""What every topic's UDFs and kernels are built from.

A scan's kernel takes a matrix of genes by samples, with NaN for a missing value, and one copy of
what is known of the samples. A kernel for users' lists takes `values` and `offsets`, where list i
is `values[offsets[i]:offsets[i + 1]]`.
"""
