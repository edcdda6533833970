"""From a table's cells to a float matrix: one file per kind of column, and the rules that choose the kind."""
