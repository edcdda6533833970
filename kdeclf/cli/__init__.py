"""This package is the command line. Commands import NumPy and pandas only when they run, so that --help is instant."""
