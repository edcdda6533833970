"""Reading the ids that an update is to forget."""

from dataclasses import replace

from kdeclf.errors import DataError
from kdeclf.messages.wording import quoted
from kdeclf.options.reading import ReadOptions
from kdeclf.options.text import trimmed
from kdeclf.tables.batch import BadRows
from kdeclf.tables.keys import Key
from kdeclf.tables.names import match_names
from kdeclf.tables.sources import open_tables
from kdeclf.tables.table import Empty, NoRows, Request


def read_ids(path: str, name: str, options: ReadOptions, shared: bool) -> list[str]:
    """From the column of this name, or else from the file's only column. Other tables may share the options."""
    try:
        with open_tables([path], replace(options, header=False, header_rows=1)) as table:
            batch = table.whole(Request(verbatim={Key(each): at for at, each in enumerate(table.names)}, totals=False))
        BadRows(False).settle(batch)
        names = table.names
        columns = [batch.text(key).map(str, object).tolist() for key in batch.cells]
    except (Empty, NoRows):
        names = []
        columns = []
    if found := match_names([name], names):
        return list(columns[found[name]])
    if found := match_names([name], [trimmed(column[0]) for column in columns]):
        return list(columns[found[name]][options.header_rows :])
    if shared and options.skip_rows:
        # A bare list has no title to skip.
        return read_ids(path, name, replace(options, skip_rows=0), False)
    if columns and len(columns) > 1 + table.trailing:
        raise DataError(
            f"{table.name} has several columns, and none is {quoted(name)}.\n"
            "Name the ids' column so, or list one id on each line, in double quotes if it holds a separator."
        )
    return list(columns[0]) if columns else []
