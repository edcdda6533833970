"""This file opens files as a `Table`, choosing the reader of each by its content."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import cast

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.options.reading import WHITESPACE, ReadOptions
from kdeclf.tables import arff
from kdeclf.tables.compression import CODECS, decompressed, member_blocks, only_member, open_zip
from kdeclf.tables.content import Content
from kdeclf.tables.csv.reader import CsvTable
from kdeclf.tables.csv.stream import TextStream
from kdeclf.tables.folders import Partition, files_in, partition_keys
from kdeclf.tables.jsonl import JsonLinesTable
from kdeclf.tables.jsonl_pipe import PipedJsonLines
from kdeclf.tables.limits import LONGEST_ROW
from kdeclf.tables.parquet import ParquetTable
from kdeclf.tables.several import Opener, SeveralTables
from kdeclf.tables.table import Table
from kdeclf.tables.workbook import workbook_table

_NOT_TABLES = {
    "HTML or XML": re.compile(rb"\s*<(!doctype|!--|\?xml|(html|head|body|table|meta|div)[\s>])", re.IGNORECASE),
    "a JSON array, not JSON Lines": re.compile(rb"\s*\[\s*([\[{]|\]\s*$)"),
}
_JSON = re.compile(rb'\s*\{\s*["}]')
_TELLING_LINE = re.compile(rb"(?:[\s{\[]|%[^\r\n]*+)*+[^\r\n]++[\r\n]")
"""This matches text up to the end of the first line that shows its format. A bracket or ARFF comment does not."""
_CLIENTS = {
    "an SQLite database": "sqlite3 -csv -header {}",
    "a DuckDB database": "duckdb -csv {}",
    "a PostgreSQL dump": "psql --csv -d RESTORED_DATABASE -c",
}
"""For each kind of database, this is the command that an error suggests for getting CSV out of it."""
MOST_LAYERS = 3
"""A table and the layers of compression around it may be this many in all."""


@contextmanager
def open_tables(
    paths: Sequence[str],
    options: ReadOptions,
    expected: Sequence[str] = (),
    keep_text: bool = False,
    live: bool = False,
) -> Iterator[Table]:
    """Yield the files as one table. `expected` are column names that help to find the header.

    Under `keep_text`, a single CSV file holds on to its text, so that its rows can be written back as they were.
    Under `live`, the batches of a pipe hold the rows that have arrived when its writer pauses.
    """
    files, opener = files_with_opener(paths, options, expected, keep_text, live)
    with ExitStack() as stack:
        yield stack.enter_context(opener(files[0])) if len(files) == 1 else SeveralTables(files, opener, stack)


def files_with_opener(
    paths: Sequence[str], options: ReadOptions, expected: Sequence[str], keep_text: bool = False, live: bool = False
) -> tuple[list[str], Opener]:
    """Return the files that the paths stand for, and a function that opens one of them with its partition keys."""
    named = [(path, file) for path in paths for file in files_in(path)]
    files = [file for _, file in named]
    keys = partition_keys(named, expected)

    @contextmanager
    def opener(file: str) -> Iterator[Table]:
        with open_table(file, options, expected, keep_text and len(files) == 1, live) as table:
            # Without a header columns go by position, which the path of a named file must not shift.
            has_keys = keys[file] and (table.options.header or file not in paths)
            yield Partition(table, keys[file]) if has_keys else table

    return files, opener


@contextmanager
def open_table(
    path: str, options: ReadOptions, expected: Sequence[str] = (), keep_text: bool = False, live: bool = False
) -> Iterator[Table]:
    """Yield one file as a table. A file of JSON Lines is first read through once, to find all its JSON keys."""
    with ExitStack() as stack:
        content = Content(path, stack, live)
        table = _table_in(content, options, expected, keep_text)
        table.packing = tuple(content.packing)
        if isinstance(table, JsonLinesTable) and path != "-" and os.path.isfile(path):
            with ExitStack() as again, notices.listening(notices.Listener()):
                table.add_late_keys(cast(JsonLinesTable, _table_in(Content(path, again), options, expected)))
        yield table


def _table_in(content: Content, options: ReadOptions, expected: Sequence[str], keep_text: bool = False) -> Table:
    """Return the table that the content holds, unpacking any compression on the way."""
    name = content.name
    for _ in range(MOST_LAYERS):
        if content.kind == "text":
            text = TextStream(
                name, content.blocks, options.encoding, lambda: content.share_read, keep_text, content.pipe
            )
            return _text_table(text, options, expected)
        if content.kind == "parquet":
            return ParquetTable(content.seekable(), name, options)
        if content.kind == "xls":
            return workbook_table(content.seekable(), None, name, options, expected)
        if content.kind == "zip":
            archive = open_zip(stream := content.seekable(), name)
            if "xl/workbook.xml" in archive.namelist():
                return workbook_table(stream, archive, name, options, expected)
            content.unpack(member_blocks(archive, only_member(archive, name), name))
        elif content.kind in CODECS.values():
            content.unpack(decompressed(content.blocks, content.kind, name))
        else:
            raise _not_a_table(name, content.kind)
    raise _not_a_table(name, "compressed many times over")


def _text_table(stream: TextStream, options: ReadOptions, expected: Sequence[str]) -> Table:
    """Return the text as a table of JSON Lines, ARFF or CSV, as its start shows."""
    while stream.pipe and not (
        stream.ended or len(stream.pending) > LONGEST_ROW or _TELLING_LINE.match(stream.pending)
    ):
        stream.fill()
    if _JSON.match(stream.pending):
        return PipedJsonLines(stream, options, expected) if stream.pipe else JsonLinesTable(stream, options)
    if arff.START.match(stream.pending):
        return arff.ArffTable(stream, options)
    for kind, start in _NOT_TABLES.items():
        if start.match(stream.pending) and not options.skip_rows:
            raise _not_a_table(stream.name, kind)
    table = CsvTable(stream, options, expected)
    if not table.titled and options.sep != WHITESPACE:
        table.rewritable_as = ("csv",)
    return table


def _not_a_table(name: str, kind: str) -> DataError:
    """Return the error for a file of a kind that is not read, with advice on how to get a table out of it."""
    if kind in _CLIENTS:
        client = _CLIENTS[kind].format(shlex.quote(name) if os.path.isfile(name) else "FILE")
        pipe = f"{client} 'SELECT * FROM my_table' | kdeclf fit - --label COLUMN"
        return DataError(f"{name} is {kind}, not a table. Pipe a query in, with - as the table:\n{pipe}")
    packed = "archive" in kind or "compressed" in kind
    remedy = "Unpack it first" if packed else "Save the table as CSV, Parquet, Excel or JSON Lines"
    return DataError(f"{name} is {kind}, which kdeclf does not read as a table.\n{remedy}.")
