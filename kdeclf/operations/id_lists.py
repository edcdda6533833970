"""This module reads the list of ids that an update is given, and finds them among a model's."""

from collections.abc import Sequence
from dataclasses import replace

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import joined, listed, quoted
from kdeclf.options.reading import ReadOptions
from kdeclf.options.text import trimmed
from kdeclf.rows.ids import Forgotten, IdFinder, id_key
from kdeclf.rows.rows import Rows
from kdeclf.tables.batch import BadRows
from kdeclf.tables.keys import Key
from kdeclf.tables.names import match_names
from kdeclf.tables.sources import open_tables
from kdeclf.tables.table import Empty, NoRows, Request


def read_ids(path: str, name: str, options: ReadOptions, shared: bool) -> list[str]:
    """Return the ids in a file, from the column of this name or else from its only column.

    `shared` says that the options also apply to other tables, so `skip_rows` may not be meant for this file.
    """
    try:
        with open_tables([path], replace(options, header=False, header_rows=1)) as table:
            batch = table.whole(Request(verbatim={Key(each): at for at, each in enumerate(table.names)}, totals=False))
        BadRows(False).settle(batch)
        names = table.names
        columns = [batch.text(key).map(str, object).tolist() for key in batch.cells]
    except (Empty, NoRows):
        names = []
        columns = []
    if place_of := match_names([name], names):
        return list(columns[place_of[name]])
    if place_of := match_names([name], [trimmed(column[0]) for column in columns]):
        return list(columns[place_of[name]][options.header_rows :])
    if shared and options.skip_rows:
        # A bare list has no title to skip.
        return read_ids(path, name, replace(options, skip_rows=0), False)
    if columns and len(columns) > 1 + table.trailing:
        raise DataError(
            f"{table.name} has several columns, and none is {quoted(name)}.\n"
            "Name the ids' column so, or list one id on each line, in double quotes if it holds a separator."
        )
    return list(columns[0]) if columns else []


def ids_to_forget(
    ids: Sequence[str], held: Rows, offered: Rows | None, before: Forgotten
) -> tuple[list[str], Forgotten]:
    """Return the `id_key` of each id as the rows spell it, and all the ids that are forgotten from now on.

    A list of which no id is found, and none was forgotten before, is an error.
    """
    keys = list(dict.fromkeys(filter(None, map(id_key, ids))))
    if not keys:
        return [], before
    finder = IdFinder(text for rows in (held, held.pool, offered) if rows and rows.ids for text in rows.ids.texts)
    gone = {key for key, is_gone in zip(keys, before.holds(keys), strict=True) if is_gone}
    # An id that is gone already must not take a lookalike with it when the list is given again.
    respelled = {key: spelling for key, spelling in finder.respelled(keys).items() if key not in gone}
    keys = [respelled.get(key, key) for key in keys]
    if not gone and finder.held.isdisjoint(keys):
        raise DataError(
            f"the model holds none of the ids to forget, and forgot none of them before: {listed(keys)}.\n"
            "Check that the list is for this model, and spells its ids as the training table did."
        )
    _warn_of_respelled(respelled)
    return keys, before.with_ids(keys, held.labels, loosely=not finder.spelling_matters)


def with_known_ids(new: Rows, held: Rows) -> Rows:
    """Return the new rows with their ids as the held rows spell them, if the table spells none of them so."""
    if new.ids is None or held.ids is None:
        return new
    finder = IdFinder(held.ids.texts)
    if not finder.held.isdisjoint(map(id_key, new.ids.texts)):
        return new
    respelled = finder.respelled(new.ids.texts)
    if not respelled:
        return new
    _warn_of_respelled(respelled)
    return replace(new, ids=new.ids.respelled([respelled.get(id_key(text), text) for text in new.ids.texts]))


def _warn_of_respelled(respelled: dict[str, str]) -> None:
    if respelled:
        pairs = joined(f"{quoted(given)} as {quoted(held)}" for given, held in respelled.items())
        notices.warn("merged-spellings", f"the model spells these ids in another way. Took {pairs}.")
