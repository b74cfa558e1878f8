"""The calibration suite: every analysis that gives a p, an interval or a verdict must find nothing
in each null that applies to it, and must find what is planted.

`tumors` is the noise, `nulls` makes studies of it, `checks` has each analysis's queries, and
`judging` counts their calls. The tests run it on simulated tumors, and the benchmarks on real ones.
"""
