"""Differential expression: limma, voom, the negative-binomial model, Welch's t, SAM and COPA.

A scan fits each gene. SQL then gathers a cohort's fits, and `moderate` tests them all together.
"""
