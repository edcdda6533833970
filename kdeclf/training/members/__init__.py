"""The members that a model may have: one declaration each. plans.py lists those that `auto` tries."""
