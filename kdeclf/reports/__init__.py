"""This package turns figures into text for a terminal or a log, and into HTML pages."""
