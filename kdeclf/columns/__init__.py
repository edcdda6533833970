"""This package turns a table's cells into a matrix of floats. It has one file for each kind of column."""
