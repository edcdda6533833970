"""This file decides whether a table's rows may replace the file that they came from, and how they are written back."""

import codecs

from kdeclf.tables.csv.original import OriginalCsv
from kdeclf.tables.csv.reader import CsvTable
from kdeclf.tables.table import Table
from kdeclf.tables.writers import OutputFormat

_PROMISED_SEPARATORS = {".csv": ",;", ".tsv": "\t"}


def why_not_replace(table: Table, written: OutputFormat) -> str | None:
    """Return why the rows, written in this format, would not hold all that the table's file holds, or else None.

    The table is judged by its content. A name decides only what would be written.
    """
    options = table.options
    packing = (written.codec,) if written.codec else ()
    if not options.header or options.header_rows > 1:
        return "It does not have exactly one header row."
    if options.skip_bad_rows:
        return "Skipped rows cannot be written back."
    if codecs.lookup(options.encoding).name != "utf-8":
        return "Only UTF-8 is written."
    if is_csv_file(table) and not table.rewritable_as:
        return "It has lines above its header."
    if not table.rewritable_as:
        return "Its format holds more than can be written back."
    if written.kind not in table.rewritable_as or table.packing != packing:
        return "Its format or compression is not the one that its name says."
    return None


def is_csv_file(table: Table) -> bool:
    """Return whether the table, opened with `keep_text`, is one CSV file.

    A spreadsheet makes the same of its cells in a copy as in that file, so escaping them would only spoil them.
    """
    return isinstance(table, CsvTable) and table.keeps_text


def text_to_copy(table: Table, written: OutputFormat, in_place: bool) -> OriginalCsv | None:
    """Return the text from which the output's rows are copied, or None if they have to be spelled anew.

    A new file whose name promises another separator gets that one.
    """
    original = table.original() if isinstance(table, CsvTable) and written.kind == "csv" else None
    if original is None or in_place:
        return original
    return original if original.separator in _PROMISED_SEPARATORS.get(written.suffix, original.separator) else None
