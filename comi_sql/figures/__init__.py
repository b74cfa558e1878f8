"""Plots, and the pages made of them."""
