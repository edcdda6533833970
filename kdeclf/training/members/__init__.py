"""The members that a model may have: one declaration each. lineup.py lists those that `auto` tries."""
