"""This package holds the stages of a fit, one to a file. `fit.py` runs them in order."""
