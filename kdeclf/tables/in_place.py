"""Deciding whether a table's rows may replace the file that they came from, and how they are written back."""

import codecs

from kdeclf.tables.csv.original import OriginalCsv
from kdeclf.tables.csv.reader import CsvTable
from kdeclf.tables.table import Table
from kdeclf.tables.writers import OutputFormat

_PROMISED_SEPARATORS = {".csv": ",;", ".tsv": "\t"}


def can_replace(table: Table, written: OutputFormat) -> bool:
    """Returns whether the rows, written in this format, hold all that the table's file holds.

    The table is judged by its content. A name decides only what would be written.
    """
    options = table.options
    packing = (written.codec,) if written.codec else ()
    same_format = written.kind in table.rewritable_as and table.packing == packing
    same_encoding = codecs.lookup(options.encoding).name == "utf-8"
    return same_format and same_encoding and options.header and options.header_rows == 1 and not options.skip_bad_rows


def is_csv_file(table: Table) -> bool:
    """Returns whether the table, opened with `keep_text`, is one CSV file.

    A spreadsheet makes the same of its cells in a copy as in that file, so escaping them would only spoil them.
    """
    return isinstance(table, CsvTable) and table.keeps_text


def text_to_copy(table: Table, written: OutputFormat, in_place: bool) -> OriginalCsv | None:
    """Returns the text from which the output's rows are copied, or None if they have to be spelled anew.

    A new file whose name promises another separator gets that one.
    """
    original = table.original() if isinstance(table, CsvTable) and written.kind == "csv" else None
    if original is None or in_place:
        return original
    return original if original.separator in _PROMISED_SEPARATORS.get(written.suffix, original.separator) else None
