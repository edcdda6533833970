"""Per-class densities over float matrices. Knows nothing of tables, names or priors."""
