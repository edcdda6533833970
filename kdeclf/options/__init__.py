"""This package declares each option of the command line and of Python once.

Nothing here imports NumPy, pandas or Typer, so that `kdeclf --help` stays instant.
"""
