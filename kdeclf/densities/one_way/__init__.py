"""Ratios of two classes' densities that move only one way with some of the coordinates."""
