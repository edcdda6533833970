"""Opening a file as a Table."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, closing

from kdeclf.tables.csv.reader import CsvTable
from kdeclf.tables.options import ReadOptions
from kdeclf.tables.table import Table


def open_table(path: str, options: ReadOptions, expected: Sequence[str] = ()) -> AbstractContextManager[Table]:
    """`expected` are column names that help to find the header."""
    return closing(CsvTable(path, options, expected))
