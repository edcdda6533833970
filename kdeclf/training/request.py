"""This file decides which columns of a training table to read, and for what purpose."""

from dataclasses import replace

from kdeclf.errors import DataError
from kdeclf.infer.ids import looks_like_id
from kdeclf.options.columns import DRAW, OWN, ROLES, ColumnOptions
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.named_columns import spelled_in
from kdeclf.tables.table import Request, Table
from kdeclf.training.roles import DRAW_KEY

MOST_LEFT_OUT = 8
"""At most this many columns that are no features are read, in case one of them is a group."""


def training_request(table: Table, named: ColumnOptions, need_label: bool = True) -> tuple[ColumnOptions, Request]:
    """Return the options as this table spells and declares its columns, and the request for those columns."""
    if named.weight == "instance_weight" and named.weight not in table.names and next(table.parts()).weighted:
        named = replace(named, weight=None)
    named = spelled_in(named, table, need_label)
    if table.names == [named.label]:
        raise DataError(f"{table.name} has no usable feature column: there is only the label.\n{table.hint([])}")
    declared = set(table.categorical) - {"", *named.names(*ROLES, "dates", "text", "categorical")}
    named = replace(named, categorical=(*named.categorical, *sorted(declared)))
    return named, _request(table, named)


def _request(table: Table, named: ColumnOptions) -> Request:
    positions = {name: position for position, name in enumerate(table.names)}
    candidates = named.candidates(table.names)
    left_out = _possible_groups(table, named, candidates)
    spelled = set(named.names("categorical", "dates", "text"))
    inferred = {Key(name): positions[name] for name in candidates + left_out if name not in spelled}
    verbatim = {Key(name): positions[name] for name in candidates + left_out if name in spelled}
    for role in (*ROLES, "time"):
        if (name := getattr(named, role)) in positions:
            mode = inferred if role == "weight" else verbatim
            mode[Key(name, Purpose(role))] = positions[name]
    if DRAW in positions:
        verbatim[DRAW_KEY] = positions[DRAW]
    return Request(inferred, verbatim, optional={DRAW_KEY, *map(Key, left_out)}, find_codes=True)


def _possible_groups(table: Table, named: ColumnOptions, candidates: list[str]) -> list[str]:
    """Return a few of the columns that are left out. One of them may still show that the rows come in groups."""
    if named.group:
        return []
    taken = {"", *candidates, *named.names(*ROLES, "time")}
    left_out = [name for name in table.names if name not in taken and not name.startswith(OWN)]
    # No cell has been read yet, so where there are too many only their names can choose among them.
    return sorted(left_out, key=lambda name: (not looks_like_id(name), name not in named.ignore))[:MOST_LEFT_OUT]
