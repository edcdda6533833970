"""One file for each verb, from a Table to a result."""
