"""A training table after its roles are settled and its bad rows are dealt with."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from kdeclf import notices
from kdeclf.arrays import Floats, Ints
from kdeclf.errors import DataError, OptionError, counted, listed, quoted
from kdeclf.features.labels import find_classes, flag_spreadsheet_errors, unlabelled
from kdeclf.features.roles import Role, guess_role
from kdeclf.hashing import distinct_rows
from kdeclf.tables.batch import BadRows, Batch, LineTally, Words
from kdeclf.tables.options import ReadOptions
from kdeclf.tables.reader import Table

HEAVIEST = 1e15


@dataclass(frozen=True)
class ColumnChoices:
    label: str
    weight: str | None = None
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    batch: Batch
    """Numeric columns are floats in `cells`; categories and dates are in `words`."""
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


def read_dataset(path: str, options: ReadOptions, choices: ColumnChoices) -> Dataset:
    expected = [choices.label, *choices.features, *choices.ignore, *choices.categorical]
    with Table(path, options, [*expected, *filter(None, [choices.weight])]) as table:

        def spelled(names: tuple[str, ...], flag: str) -> tuple[str, ...]:
            return tuple(table.names[position] for position in table.locate(names, f"for {flag}").values())

        choices = ColumnChoices(
            spelled((choices.label,), "--label")[0],
            spelled((choices.weight,), "--weight")[0] if choices.weight else None,
            spelled(choices.features, "--features"),
            spelled(choices.ignore, "--ignore"),
            spelled(choices.categorical, "--categorical"),
        )
        candidates = candidate_columns(table.names, choices)
        positions = {name: position for position, name in enumerate(table.names)}
        text = [choices.label, *(name for name in candidates if name in choices.categorical)]
        cells = [name for name in [*candidates, choices.weight] if name and name not in text]
        batch = table.whole({name: positions[name] for name in cells}, {name: positions[name] for name in text})
        data = settle_dataset(batch, table.names, choices, options.skip_bad_rows)
    # A trailing separator is no column, and counting it would make a clean file look one short.
    stray = table.trailing and data.roles.get(table.names[-1]) in (Role.EMPTY, Role.IGNORED)
    return replace(data, header=table.names[:-1]) if stray else data


def candidate_columns(header: list[str], choices: ColumnChoices) -> list[str]:
    special = [choices.label, *filter(None, [choices.weight])]
    if choices.label == choices.weight:
        raise OptionError("--label and --weight name the same column.")
    if clash := set(choices.features) & {*special, *choices.ignore} or set(choices.ignore) & set(special):
        raise OptionError(f"{listed(sorted(clash))} can be in only one of --label, --weight, --features and --ignore.")
    excluded, chosen = {"", *special, *choices.ignore}, set(choices.features or header)
    return [name for name in header if name not in excluded and name in chosen]


def read_counts(batch: Batch, weight: str | None) -> Floats:
    if weight is None:
        return np.ones(len(batch))
    counts = batch.numbers(weight)
    wrong = ~((counts >= 0) & (counts <= HEAVIEST))
    advice = f"a weight must be a number from 0 to {HEAVIEST:g}.\nFix the cell, or pass --on-bad-rows skip."
    batch.flag(wrong, lambda row: f"{'empty' if np.isnan(counts[row]) else counts[row]}, but {advice}", weight)
    return np.where(wrong, 0.0, counts)


def warn_unlabelled(tally: LineTally, source: str, unit: str = "line") -> None:
    if tally.count:
        notices.warn(f"{source}: left out {counted(tally.count, 'row')} with an empty label ({tally.where(unit)}).")


def settle_dataset(batch: Batch, header: list[str], choices: ColumnChoices, skip_bad_rows: bool) -> Dataset:
    counts = read_counts(batch, choices.weight)
    batch.conventions.numerals.other_remedy = " If the column is not numeric, name it in --categorical or --ignore."
    empty = unlabelled(batch, choices.label)
    roles = _roles(batch.take(usable := ~batch.bad & ~empty & (counts > 0)), header, choices, counts[usable])
    for name, role in roles.items():
        if role == Role.NUMERIC:
            batch.numbers(name)
        elif role in (Role.CATEGORICAL, Role.ELAPSED):
            column = batch.cells.get(name)
            if column is not None:
                # Of the columns read as numbers, only a tick box gets here.
                batch.words[name] = (
                    column if isinstance(column, Words) else Words.of(np.where(column == 1, "1", "").tolist())
                )
            batch.days(name) if role == Role.ELAPSED else flag_spreadsheet_errors(batch, name)
    bad_rows, blanks = BadRows(skip_bad_rows), LineTally()
    bad_rows.settle(batch)
    bad_rows.warn()
    blanks.add(batch.lines[empty & ~batch.bad])
    warn_unlabelled(blanks, batch.source, batch.unit)
    keep = usable & ~batch.bad
    cells = {name: batch.numbers(name) for name, role in roles.items() if role == Role.NUMERIC}
    batch = replace(batch, cells=dict(cells)).take(keep)
    counts = _as_counts(counts[keep])
    where = f"{batch.source}, column {quoted(choices.label)}"
    if not len(batch):
        raise DataError(f"{where} has no usable row: each is unlabelled, bad or of weight zero. Check the file.")
    classes, labels = find_classes(batch.words[choices.label], counts, where)
    return Dataset(batch, roles, header, choices, classes, labels, counts)


def _as_counts(weights: Floats) -> Floats:
    """Weights that sum to one would otherwise describe a table of one row."""
    if (weights == weights.round()).all():
        return weights
    notices.note("the weights are not whole counts, so they were scaled to average one.")
    return (weights / float(np.sort(weights).mean())).clip(1 / HEAVIEST)


def _roles(batch: Batch, header: list[str], choices: ColumnChoices, counts: Floats) -> dict[str, Role]:
    roles, candidates = {}, set(candidate_columns(header, choices))
    for position, name in enumerate(header):
        if not name:
            roles[f"(column {position + 1})"] = Role.UNNAMED
        elif name not in candidates:
            roles |= {} if name in (choices.label, choices.weight) else {name: Role.IGNORED}
        elif name not in batch.cells:
            roles[name] = Role.CATEGORICAL
        else:
            chosen = name in choices.features
            roles[name] = guess_role(
                name,
                batch.cells[name],
                counts,
                batch.conventions.numerals,
                chosen,
                partial(_distinct_rows, batch, name),
            )
    return roles


def _distinct_rows(batch: Batch, without: str) -> int:
    columns = [column for name, column in (batch.cells | batch.words).items() if name != without]
    values = [column.codes if isinstance(column, Words) else np.nan_to_num(column) for column in columns]
    return len(distinct_rows(np.column_stack(values).astype(float))[0])
