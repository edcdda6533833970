"""This file defines `Rows`, the one type for training rows, from reading a table to storing them in a model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from kdeclf.messages.wording import quoted
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import Hashes, scramble
from kdeclf.numerics.support import Support
from kdeclf.rows.tags import incidence_of
from kdeclf.tables.cells import Cells, TextColumn, stacked

UNLABELLED = -1
"""This stands in `labels` for a row that has no label."""
READ = ("labels", "weights", "counts", "files", "lines", "ids", "groups", "times", "chosen", "draws")
"""These fields have an entry for each row, and come from its table."""
FOUND = ("positions", "arrivals", "fingerprints", "together", "support")
"""These fields have an entry for each row, and are only needed until a fit ends."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows:
    """These are parsed rows. They no longer depend on how their file spelled numbers, dates or missing cells."""

    columns: Mapping[str, Cells]
    """This holds each feature's values as its `parse` gave them. Until a fit ends, it has some other columns too."""
    classes: list[str]
    """These are the classes' names. With several tags a row, each class is a set of tags joined by `label_sep`."""
    labels: Ints
    """This holds each row's position in `classes`."""
    weights: Floats
    """These are the rows' weights as the table gave them."""
    counts: Floats
    """This says how many observations each row counts as."""
    files: TextColumn
    """This names each row's file."""
    lines: Ints
    """This holds each row's place in its file, as the user counts it."""
    source: str = "the model"
    """This is what a message calls the rows as a whole."""
    unit: str = "line"
    """This is a message's word for what `lines` counts. It has nothing to do with the units of a split."""
    label_sep: str | None = None
    ids: TextColumn | None = None
    groups: Hashes | None = None
    """These hashes are equal within a group, and zero for a row in none. Found units of any sort are kept here too."""
    times: Floats | None = None
    """These are the rows' times as the clock read them."""
    chosen: Mask | None = None
    """This marks the rows that `suggest` picked on purpose, which are therefore no fair sample."""
    draws: Floats | None = None
    """Where the rows are a sample of a table, this holds the number from 0 to 1 by which each was drawn.

    A row was kept because its number lay below its class's rate.
    """
    pool: "Rows | None" = None
    """These are the rows without a label, where there are enough of them to learn from."""

    positions: Ints | None = None
    """This holds each row's position among all the rows that were read."""
    arrivals: Floats | None = None
    """These are the times, with each missing or stray one replaced by the start of the period."""
    fingerprints: Hashes | None = None
    """These hashes are equal for rows whose features are equal."""
    together: Floats | None = None
    """This says how many of a row's exact copies are held out as one. It is infinite if all of them are."""
    support: Support | None = None
    """This is set for a model to be shared, every part of which must rest on rows whose support is at least one.

    Support is the number of people behind some rows, as a multiple of the minimum.
    """
    shareable: Mapping[str, frozenset[str]] | None = None
    """For a model to be shared, this has the tokens and the grams that it may hold of each column of text."""

    @classmethod
    def of(cls, columns: Mapping[str, Cells], classes: list[str], labels: Ints) -> Self:
        """Return rows that come from no file, and count once each."""
        ones = np.ones(len(labels))
        files = TextColumn(np.zeros(len(labels), int), [""])
        lines = np.arange(len(labels))
        return cls(columns=columns, classes=classes, labels=labels, weights=ones, counts=ones, files=files, lines=lines)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def priors(self) -> Floats:
        """Return each class's share of the counts."""
        return np.bincount(self.labels, self.counts) / float(self.counts.sum())

    @property
    def exact_keys(self) -> Hashes:
        """Return a hash for each row that is equal for exact copies, label and all."""
        assert self.fingerprints is not None
        return scramble(self.fingerprints) + self.labels.astype(np.uint64)

    def take(self, which: Mask | Ints) -> Self:
        """Return only the rows that `which` picks. No text of the other rows stays."""
        if which.dtype == bool and which.all():
            return self
        present = (name for name in (*READ, *FOUND) if getattr(self, name) is not None)
        parts: dict[str, Any] = {name: getattr(self, name)[which] for name in present}
        return replace(self, columns={name: values[which] for name, values in self.columns.items()}, **parts)

    def counted_as(self, counts: Floats) -> Self:
        """Return the rows with these counts, leaving out those whose count is zero and any class that is then empty."""
        kept = replace(self, weights=counts, counts=counts).take(counts > 0)
        return kept.without_empty_classes()

    def without_empty_classes(self) -> Self:
        present = np.bincount(self.labels, minlength=len(self.classes)) > 0
        if present.all():
            return self
        classes = [label for label, is_present in zip(self.classes, present, strict=True) if is_present]
        return replace(self, classes=classes, labels=(present.cumsum() - 1)[self.labels])

    def followed_by(self, others: Self) -> Self:
        """Return these rows and then the given ones, which must number their classes in the same way."""
        present = [name for name in READ if name != "chosen" and getattr(self, name) is not None]
        parts: dict[str, Any] = {name: stacked([getattr(self, name), getattr(others, name)]) for name in present}
        if self.chosen is not None or others.chosen is not None:
            parts["chosen"] = np.append(~self.fair, ~others.fair)
        columns = {name: stacked([values, others.columns[name]]) for name, values in self.columns.items()}
        return replace(self, columns=columns, **parts)

    @property
    def fair(self) -> Mask:
        """Return the rows that `suggest` did not pick on purpose, and so are a fair test."""
        return np.ones(len(self), bool) if self.chosen is None else ~self.chosen

    def names(self, which: Ints) -> TextColumn:
        """Return the name of each of these rows: its id, or else its file and line."""
        if self.ids is not None:
            return self.ids[which]
        distinct, codes = np.unique(which, return_inverse=True)
        return TextColumn(codes, [f"{self.files.at(row)}:{self.lines[row]}" for row in distinct.tolist()])

    def place(self, row: int, column: str | None) -> str:
        """Return where a row or its cell stood, for a message."""
        line = f"{self.files.at(row)}, {self.unit} {self.lines[row]}"
        return f"{line}, column {quoted(column)}" if column else line

    @cached_property
    def tags(self) -> dict[str, Mask]:
        """Return for each tag a mask of the rows that have it. It is empty where a row has one label."""
        if self.label_sep is None:
            return {}
        names, of_classes = incidence_of(self.classes, self.label_sep)
        return {name: has[self.labels] for name, has in zip(names, of_classes.T, strict=True)}

    @cached_property
    def varying_tags(self) -> dict[str, Mask]:
        """Return for each tag a mask of the rows that have it, leaving out the tags that every row has."""
        return {tag: has for tag, has in self.tags.items() if not has.all()}

    def for_tag(self, tag: str) -> Self:
        """Return the same rows in two classes, of which the second has the tag."""
        return replace(self, classes=[f"not {tag}", tag], labels=self.tags[tag].astype(int), label_sep=None)

    def with_one_label(self) -> Self:
        """Return the rows with one label each, for the stages that all tags share.

        The label says whether a row has the tag whose share of the rows is nearest to a half.
        """
        if not self.varying_tags:
            return self
        shares = {tag: self.counts @ has / self.counts.sum() for tag, has in self.varying_tags.items()}
        return self.for_tag(min(shares, key=lambda tag: abs(shares[tag] - 0.5)))


def observations(counts: Floats) -> Floats:
    """Return how many observations each row stands for: its count if all the counts are whole, or else one.

    A weight that is not a whole count only says how much its row matters.
    """
    return np.ones(len(counts)) if (counts % 1).any() else counts
