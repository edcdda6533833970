"""Typed columns to a float matrix: roles, labels, categories, gaps and scales."""
