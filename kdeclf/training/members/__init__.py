"""This package declares the members that a model may have. lineup.py lists those that `auto` tries."""
