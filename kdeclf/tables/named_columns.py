"""This file finds, in a table, the columns that the options name."""

from dataclasses import replace
from typing import Any

from kdeclf.messages.wording import option
from kdeclf.options.columns import COLUMN_LISTS, NONE, ColumnOptions
from kdeclf.tables.names import match_names
from kdeclf.tables.table import Table


def spelled_in(options: ColumnOptions, table: Table, need_label: bool = True) -> ColumnOptions:
    """Return the options with each column's name spelled as in the table's header.

    A column that the table lacks is an error, except for the label if `need_label` is false.
    """
    off = tuple(role for role in ("group", "time") if getattr(options, role) == NONE and NONE not in table.names)
    if off:
        unnamed: dict[str, Any] = dict.fromkeys(off)
        options = replace(options, off=off, **unnamed)
    spelled: dict[str, Any] = {}
    for key, wanted in options.names_by_key().items():
        if key == "label" and not (need_label or match_names(wanted, table.names)):
            continue
        positions = table.locate(wanted, f"for {option(key)}").values()
        names = tuple(table.names[position] for position in positions)
        spelled[key] = names if key in COLUMN_LISTS else names[0]
    return replace(options, **spelled)
