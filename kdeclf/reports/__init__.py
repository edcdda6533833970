"""Figures as text for a terminal or a log, and as HTML pages."""
