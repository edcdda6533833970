"""This package takes rows through a model: the scoring loop, its warnings, and an answer's reasons and neighbours."""
