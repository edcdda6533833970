"""This module guesses each feature's kind again, from all the rows that an updated model holds.

Numbers, levels and texts are held as they were read, so the guesses of a fit apply to them. A date or an amount is held
as the number that it was parsed to, and stays what it is.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Column, Feature, Role
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.text import Text
from kdeclf.errors import DataError
from kdeclf.infer.finding import announce
from kdeclf.infer.kinds import KIND, Choice, choose_kinds
from kdeclf.rows.rows import UNLABELLED, Rows
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import Cells
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.numerals import Numerals
from kdeclf.training.reading import parse_columns
from kdeclf.training.table import TrainingTable


def with_fresh_kinds(table: TrainingTable, auto: bool) -> TrainingTable:
    """Return the table with a new kind and new values for each feature that a fit would now read differently."""
    guessed = {each.column for each in table.findings if each.code == KIND}
    features = {each.name: each for each in table.schema.used if each.name in guessed and _is_as_read(each)}
    rows = _with_pool(table.rows)
    cells = {Key(name): rows.columns[name] for name in table.schema.used_names}
    cells[Key(table.named.label, Purpose.LABEL)] = rows.labels.astype(float)
    origin = Origin(rows.source, numerals=Numerals(table.schema.reading()))
    batch = Batch(origin, rows.lines, cells)

    choices: list[Choice] = []
    with suppress(DataError):
        # Named dates have been parsed already.
        choices = choose_kinds(batch, rows, table.schema.used_names, replace(table.named, dates=()), auto)
    choices = [each for each in choices if each.column.name in features and not _is_same(each.column, features)]
    values = parse_columns(batch, choices)
    choices = [each for each in choices if each.column.name not in batch.bad_columns]
    changed = {each.column.name: values[each.column.name] for each in choices}

    new_findings = [each.finding() for each in choices]
    announce(new_findings)
    kept = (each for each in table.findings if not (each.code == KIND and each.column in changed))
    return replace(
        table,
        rows=_with_values(table.rows, changed),
        schema=table.schema.with_columns(each.column for each in choices),
        findings=(*kept, *new_findings),
        dates=() if auto else tuple(each.dates for each in choices if each.dates),
    )


def _is_as_read(feature: Feature) -> bool:
    """Return whether the feature's stored values are its cells as they were read, and not converted from them."""
    if isinstance(feature, Numbers):
        return type(feature) is Numbers and not (feature.ticks or feature.durations)
    if isinstance(feature, Text):
        return feature.encoder is None
    return isinstance(feature, Categories) and feature.role != Role.GROUP


def _is_same(column: Column, features: Mapping[str, Feature]) -> bool:
    """Return whether the column is of the kind that it was.

    A constant or empty column counts as unchanged, since the fit leaves it out anyway.
    """
    return column.role in (features[column.name].role, Role.CONSTANT, Role.EMPTY)


def _with_pool(rows: Rows) -> Rows:
    """Return the rows followed by those without a label, since a fit guesses from both."""
    if rows.pool is None:
        return rows
    pool = replace(rows.pool, labels=np.full(len(rows.pool), UNLABELLED))
    bare = replace(rows, ids=None, groups=None, times=None, draws=None)
    return replace(bare, columns={name: rows.columns[name] for name in pool.columns}).followed_by(pool)


def _with_values(rows: Rows, changed: Mapping[str, Cells]) -> Rows:
    """Return the rows with these columns replaced. Each has the values of the rows, followed by those of the pool."""

    def filled(part: Rows, start: int) -> Rows:
        places = start + np.arange(len(part))
        return replace(part, columns={**part.columns, **{name: values[places] for name, values in changed.items()}})

    return replace(filled(rows, 0), pool=rows.pool and filled(rows.pool, len(rows)))
