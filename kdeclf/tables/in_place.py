"""Deciding whether a table's rows may replace the file that they came from."""

import codecs

from kdeclf.tables.table import Table
from kdeclf.tables.writers import OutputFormat


def can_replace(table: Table, written: OutputFormat) -> bool:
    """Returns whether the rows, written in this format, hold all that the table's file holds.

    The table is judged by its content. A name decides only what would be written.
    """
    options = table.options
    packing = (written.codec,) if written.codec else ()
    same_format = written.kind in table.rewritable_as and table.packing == packing
    same_encoding = codecs.lookup(options.encoding).name == "utf-8"
    return same_format and same_encoding and options.header and options.header_rows == 1 and not options.skip_bad_rows
