"""This file sets the limits on how large a table may be."""

MOST_COLUMNS = 10_000
LONGEST_FIELD = 2**20
LONGEST_ROW = 2**24
