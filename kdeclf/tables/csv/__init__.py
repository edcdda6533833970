"""This package reads and writes delimited text.

Reading goes from bytes to records, to the layout, and then to cells.
"""
