"""Classify table rows with one density per class and Bayes' rule."""

__version__ = "1.0.0"
