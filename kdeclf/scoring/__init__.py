"""Rows through a model: the scoring loop, what it warns of, and the reasons and neighbours behind an answer."""
