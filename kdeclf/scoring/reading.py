"""This reads a table for a model: it finds the model's columns, asks the table for them, and parses them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import lru_cache

import numpy as np

from kdeclf.columns.column import Role
from kdeclf.columns.numbers import Measure, Numbers
from kdeclf.columns.prose import Prose
from kdeclf.columns.schema import Schema
from kdeclf.densities.embedding import owners
from kdeclf.errors import DataError
from kdeclf.model.model import Model
from kdeclf.model.router import Queries
from kdeclf.rows.groups import lone_group_keys
from kdeclf.rows.ties import Ties
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.limits import MOST_COLUMNS
from kdeclf.tables.names import match_names, nearest_name
from kdeclf.tables.table import MOST_ROWS, Request, Table


def locate_features(table: Table, schema: Schema, has_label: bool) -> dict[str, int]:
    """Return each feature's position in the table.

    Without a header, they go by their positions in the training file.
    """
    names = schema.required_names
    optional = [name for name in schema.used_names if name not in names]
    if table.options.header:
        positions = match_names(schema.header, table.names)
        unknown = set(table.names) - {table.names[at] for at in positions.values()}
        # A record may omit an empty cell, but beside an unknown JSON key of a like name it has renamed the column.
        absent = (column.name for column in schema.used if column.missing and column.name not in positions)
        table.expect([name for name in absent if not nearest_name(name, unknown)])
        return table.locate(names, "for the model") | {name: positions[name] for name in optional if name in positions}
    header = positional_header(table, schema, has_label)
    if header is None:
        return table.locate(names, f"for the model, which was fitted on {len(schema.header)} columns")
    return {name: header.index(name) for name in (*names, *optional) if name in header}


def positional_header(table: Table, schema: Schema, has_label: bool) -> list[str] | None:
    """Return the names of a headerless table's columns. If it is narrow, it lacks the label, the group or both.

    It is None if the table has a header, or if no such list fits its width.
    """
    header = list(schema.header)
    group = [column.name for column in schema.columns if column.role == Role.GROUP]
    group = [name for name in group if name not in schema.required_names]
    if table.options.header:
        return None
    if len(table.names) == len(header) and table.trailing and not has_label and header[-1] != schema.label:
        raise DataError(
            f"{table.name}: rows end in a separator, so either the label or the last column's value is missing.\n"
            "Remove the separator or, if the last column is empty, write NA in its first row."
        )
    for lacking in [[], group] if has_label else [[], [schema.label], [schema.label, *group]]:
        if table.has_width(len(header) - len(lacking)):
            return [name for name in header if name not in lacking]
    return None


def place_of(table: Table, header: list[str] | None, name: str, purpose: str) -> int:
    """Return a column's position in the table. `header` names the columns of a table that has no header of its own."""
    return header.index(name) if header and name in header else table.locate([name], purpose)[name]


def scoring_request(table: Table, model: Model, has_label: bool = False, number: int = 0) -> Request:
    """Return the request for the model's columns. Where several models read one table, each has its own `number`."""
    # With the columns spelled as in training there is nothing to warn of, so the answer can be kept.
    if table.options.header and set(table.names).issuperset(model.schema.used_names):
        return model.prepared((number, *table.names), lambda: _request(table, model, has_label, number))
    return _request(table, model, has_label, number)


def _request(table: Table, model: Model, has_label: bool, number: int) -> Request:
    schema = model.schema
    positions = locate_features(table, schema, has_label)
    present = [feature for feature in schema.used if feature.name in positions]
    request = Request(
        {Key(each.name, number=number): positions[each.name] for each in present if not each.verbatim},
        {Key(each.name, number=number): positions[each.name] for each in present if each.verbatim},
        batch_rows=batch_rows(model),
        stage="scoring",
        # With no id or label beside features that can all be missing, an empty row is how a real one gets written,
        # and dropping it would shift every later answer.
        bare_rows=len(table.names) == len(positions) and all(column.missing for column in schema.used),
    )
    header = positional_header(table, schema, has_label) or table.names
    return with_ties(request, header, *_routing_columns(model), number)


def _routing_columns(model: Model) -> tuple[str | None, Measure | None]:
    """Return the group's column and the clock, as far as the model needs them to tell a row's kind."""
    group = model.schema.roles.group if model.router.known_groups else None
    return group, model.schema.own_clock if model.router.period else None


def with_ties(
    request: Request, header: list[str], group: str | None, clock: Measure | None, number: int = 0
) -> Request:
    """Return the request with the group's column and those of the clock, as far as the header has them."""

    def located(names: tuple[str, ...], purpose: Purpose) -> dict[Key, int]:
        with suppress(DataError):
            return {Key(name, purpose, number): place for name, place in match_names(names, header).items()}
        return {}

    groups = located((group,), Purpose.GROUP) if group else {}
    times = located(clock.names_read, Purpose.TIME) if clock else {}
    if clock and clock.verbatim:
        return replace(request, verbatim={**request.verbatim, **groups, **times})
    return replace(request, verbatim={**request.verbatim, **groups}, inferred={**request.inferred, **times})


def batch_rows(model: Model) -> int:
    """Return how many rows to read at once. Batches shrink as classes and coordinates grow, to keep matrices small."""
    return min(MOST_ROWS, max(256, min(2**19 // len(model.head.classes), 2**21 // len(owners(model.sample.levels)))))


def scoring_batches(
    table: Table, model: Model, request_for: Callable[[Table], Request] | None = None
) -> Iterator[Batch]:
    """Return the table's batches. Each file's columns are found in its own header."""
    for part in table.parts():
        yield from part.batches(request_for(part) if request_for else scoring_request(part, model))


def parse_queries(model: Model, batch: Batch, number: int = 0) -> tuple[Mapping[str, Cells], Queries]:
    """Return the parsed features and the queries for the whole batch. Cells that cannot be read flag their rows."""
    columns = parse_features(model.schema, batch, number)
    ties = parse_ties(batch, *_routing_columns(model), number)
    return columns, model.queries(columns, ties, len(batch))


@lru_cache(maxsize=MOST_COLUMNS)
def _key_of(name: str, number: int) -> Key:
    return Key(name, number=number)


def parse_features(schema: Schema, batch: Batch, number: int = 0) -> dict[str, Cells]:
    """Return the values of each feature that the batch has. Cells that cannot be read flag their rows."""
    columns: dict[str, Cells] = {}
    for feature in schema.features:
        key = _key_of(feature.name, number)
        cells = batch.cells.get(key)
        if type(feature) is Numbers and type(cells) is np.ndarray:
            # Cells that are already stored as numbers need no parsing.
            columns[feature.name] = cells
            continue
        if cells is None:
            if feature.role != Role.GROUP:
                continue
            batch.cells[key] = TextColumn(np.zeros(len(batch), int), [""])
        values = batch.accept(feature.parse(batch, key), key)
        if isinstance(feature, Prose) and feature.encoder:
            values = batch.accept(feature.embedded(as_text(values)), key)
        columns[feature.name] = values
    return columns


def parse_ties(batch: Batch, group: str | None, clock: Measure | None, number: int = 0) -> Ties:
    """Return the rows' groups and times. Scoring can do without either, so an absent or unreadable cell is no fault."""
    groups = times = None
    if group and (key := Key(group, Purpose.GROUP, number)) in batch.cells:
        groups = lone_group_keys(batch.cells[key], batch.origin.numerals.blanks)
    if clock and (key := Key(clock.name, Purpose.TIME, number)) in batch.cells:
        # What these cells show of the file's spelling must not change how the features are read.
        origin = Origin(batch.origin.name, numerals=copy(batch.origin.numerals))
        with suppress(DataError):
            times = clock.parse(Batch(origin, batch.lines, batch.cells), key).values
    return Ties(groups, times)
