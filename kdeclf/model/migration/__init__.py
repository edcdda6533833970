"""This package turns the files of earlier releases into current models. Nothing else knows their formats."""
