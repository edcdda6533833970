"""This package reads and writes tables, with one `Table` for each file format. It knows nothing of models."""
