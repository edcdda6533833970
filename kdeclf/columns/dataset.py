"""A training table after its roles are settled and its bad rows are dealt with."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Column, Role
from kdeclf.columns.labels import find_classes, unlabelled, warn_unlabelled
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.roles import RawColumn, guess_role
from kdeclf.columns.schema import Schema
from kdeclf.columns.timestamps import Elapsed
from kdeclf.columns.weights import as_counts, read_counts
from kdeclf.errors import DataError, OptionError
from kdeclf.messages.wording import joined, listed, option, quoted
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import distinct_rows
from kdeclf.numerics.scaling import typical
from kdeclf.tables.batch import BadRows, Batch, RowTally
from kdeclf.tables.cells import TextColumn, Timestamps
from kdeclf.tables.table import Request, Table

UNFITTED: dict[Role, type[Numbers] | type[Categories]] = {
    Role.NUMERIC: Numbers,
    Role.ELAPSED: Elapsed,
    Role.CATEGORICAL: Categories,
}


@dataclass(frozen=True)
class ColumnChoices:
    """What the user said about columns: each field names one, or lists several."""

    label: str
    weight: str | None = None
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()

    def names(self) -> list[str]:
        return [name for given in vars(self).values() for name in ([given] if isinstance(given, str) else given or ())]

    def as_spelled_in(self, table: Table) -> Self:
        def spelled(key: str, given: str | tuple[str, ...]) -> Any:
            found = table.locate([given] if isinstance(given, str) else given, f"for {option(key)}")
            names = tuple(table.names[position] for position in found.values())
            return names[0] if isinstance(given, str) else names

        return replace(self, **{key: spelled(key, given) for key, given in vars(self).items() if given is not None})

    def candidates(self, header: list[str]) -> list[str]:
        special = [self.label, *filter(None, [self.weight])]
        if self.label == self.weight:
            raise OptionError(f"{option('label')} and {option('weight')} name the same column.")
        if clash := set(self.features) & {*special, *self.ignore} or set(self.ignore) & set(special):
            options = ", ".join(map(option, ("label", "weight", "features")))
            raise OptionError(f"{listed(sorted(clash))} can be in only one of {options} and {option('ignore')}.")
        excluded, chosen = {"", *special, *self.ignore}, set(self.features or header)
        return [name for name in header if name not in excluded and name in chosen]


@dataclass(frozen=True)
class Dataset:
    batch: Batch
    roles: dict[str, Role]
    header: list[str]
    choices: ColumnChoices
    classes: list[str]
    labels: Ints
    counts: Floats

    @property
    def priors(self) -> Floats:
        return np.bincount(self.labels, self.counts) / float(self.counts.sum())

    def reweighted(self, counts: Floats) -> Self:
        """The rows with a positive count, and the classes that they hold."""
        keep = counts > 0
        present, labels = np.unique(self.labels[keep], return_inverse=True)
        classes = [self.classes[label] for label in present]
        return replace(self, batch=self.batch.take(keep), classes=classes, labels=labels, counts=counts[keep])

    def learn_schema(self) -> Schema:
        columns = tuple(
            UNFITTED[role](name, role).fitted(self.batch, self.counts) if role in UNFITTED else Column(name, role)
            for name, role in self.roles.items()
        )
        schema = Schema(columns, self.choices.label, self.choices.weight, tuple(self.header))
        if not schema.used:
            reasons = joined(f"{quoted(each.name)} ({each.role})" for each in columns) or "there is only the label"
            raise DataError(
                f"{self.batch.origin.name} has no usable feature column: {reasons}.\n"
                f"Add columns that vary, or name ids and dates in {option('features')} to use them anyway."
            )
        return schema

    def matrix(self, schema: Schema) -> Floats:
        """Every training row must have a place, so an unknown cell gets the median or the commonest level."""
        matrix = schema.encode(self.batch)
        for position in np.flatnonzero(np.isnan(matrix).any(axis=0)):
            values = matrix[:, position]
            values[np.isnan(values)] = typical(values, self.counts, bool(schema.levels[position]))
        return matrix


def read_dataset(table: Table, choices: ColumnChoices) -> Dataset:
    choices = choices.as_spelled_in(table)
    batch = table.whole(_request(table, choices))
    remedy = f" If the column is not numeric, name it in {option('categorical')} or {option('ignore')}."
    batch.origin.numerals.other_remedy = remedy
    counts, empty = read_counts(batch, choices.weight), unlabelled(batch, choices.label)
    usable = ~batch.bad & ~empty & (counts > 0)
    roles = _roles(batch.take(usable), table.names, choices, counts[usable])
    _check_cells(batch, roles)
    bad_rows, blanks = BadRows(table.options.skip_bad_rows), RowTally()
    bad_rows.settle(batch)
    bad_rows.warn()
    blanks.add(batch, empty & ~batch.bad)
    warn_unlabelled(blanks, table.name)
    keep = usable & ~batch.bad
    batch, counts = batch.take(keep), as_counts(counts[keep])
    where = f"{table.name}, column {quoted(choices.label)}"
    if not len(batch):
        raise DataError(f"{where} has no usable row: each is unlabelled, bad or of weight zero. Check the table.")
    classes, labels = find_classes(batch.text(choices.label), counts, where)
    # A trailing separator is no column, and counting it would make a clean file look one short.
    stray = table.trailing and roles.get(table.names[-1]) in (Role.EMPTY, Role.IGNORED)
    return Dataset(batch, roles, table.names[: -1 if stray else None], choices, classes, labels, counts)


def _request(table: Table, choices: ColumnChoices) -> Request:
    positions = {name: position for position, name in enumerate(table.names)}
    wanted = [choices.label, *choices.candidates(table.names), *filter(None, [choices.weight])]
    verbatim = {choices.label, *choices.categorical} - {choices.weight}
    return Request(
        {name: positions[name] for name in wanted if name not in verbatim},
        {name: positions[name] for name in wanted if name in verbatim},
    )


def _check_cells(batch: Batch, roles: dict[str, Role]) -> None:
    """Flag the rows whose cells do not suit their column's role, and keep numbers as they were read."""
    for name, role in roles.items():
        if role == Role.NUMERIC:
            batch.cells[name] = batch.numbers(name)
        elif role == Role.ELAPSED:
            Elapsed(name, role).values(batch)
        elif role == Role.CATEGORICAL:
            batch.cells[name] = batch.text(name)
            batch.flag_spreadsheet_errors(name)


def _roles(batch: Batch, header: list[str], choices: ColumnChoices, counts: Floats) -> dict[str, Role]:
    roles, candidates = {}, set(choices.candidates(header))
    for position, name in enumerate(header):
        if not name:
            roles[f"(column {position + 1})"] = Role.UNNAMED
        elif name not in candidates:
            roles |= {} if name in (choices.label, choices.weight) else {name: Role.IGNORED}
        elif name in choices.categorical:
            roles[name] = Role.CATEGORICAL
        else:
            others, chosen = partial(_distinct_rows, batch, name), name in choices.features
            roles[name] = guess_role(RawColumn(name, batch.cells[name], counts, batch.origin.numerals, chosen, others))
    return roles


def _distinct_rows(batch: Batch, without: str) -> int:
    values = [
        column.codes if isinstance(column, TextColumn) else column.seconds if isinstance(column, Timestamps) else column
        for name, column in batch.cells.items()
        if name != without
    ]
    return len(distinct_rows(np.nan_to_num(np.column_stack(values).astype(float)))[0])
