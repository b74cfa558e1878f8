"""Readers: from the files that users have to a matrix of numbers and tables of text."""
