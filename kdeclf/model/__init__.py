"""This package holds a fitted model, the decisions made with it, and its file."""
