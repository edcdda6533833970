"""This package holds the rows that a model learns from, the columns that identify them, and the ways to split them."""
