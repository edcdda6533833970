"""The options of the command line and of Python, each declared once.

Nothing here imports NumPy, pandas or Typer, so that `kdeclf --help` stays instant.
"""
