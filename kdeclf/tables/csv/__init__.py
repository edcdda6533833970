"""Delimited text: bytes, records, the layout, then cells."""
