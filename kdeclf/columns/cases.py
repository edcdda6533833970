"""The training rows as they were read, with their names: what a model shows as cases, and is updated from."""

import os
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import Any, Self

import numpy as np

from kdeclf.columns.arrival import arrival_times
from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Column, Feature
from kdeclf.columns.dataset import Dataset, are_a_pool
from kdeclf.columns.kinds import Kinds, codes_of
from kdeclf.columns.numbers import Measure
from kdeclf.columns.schema import Schema
from kdeclf.columns.split_dates import SplitDate
from kdeclf.columns.structure import Structure
from kdeclf.columns.text import Text
from kdeclf.columns.timestamps import Elapsed
from kdeclf.columns.weights import as_counts
from kdeclf.messages import notices
from kdeclf.numerics.arrays import Floats, Ints, Mask, are_texts, within
from kdeclf.numerics.hashing import Hashes, hash_rows
from kdeclf.options.columns import ColumnOptions
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import Cells, TextColumn, Timestamps, as_text, keys_of, stacked
from kdeclf.tables.names import folded
from kdeclf.tables.numerals import Numeral
from kdeclf.tables.vectors import Vectors

ROLES_KEPT = ("id", "weight", "group", "time")
PER_ROW = ("labels", "weights", "ids", "files", "lines", "groups", "times", "draws", "chosen")


@dataclass(frozen=True, eq=False)
class Cases:
    cells: dict[str, Cells]
    """Of the features."""
    labels: Ints
    weights: Floats
    ids: TextColumn | None
    files: TextColumn
    lines: Ints
    groups: Ints | None
    times: Floats | None
    roles: dict[str, str | None]
    """The column that was named for each of ROLES_KEPT."""
    forgotten: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Salted hashes of the ids that are never to be learned again."""
    salt: bytes = b""
    chosen: Ints | None = None
    """One for a row that `suggest` picked on purpose."""
    pool: "Cases | None" = None
    """Rows without a label. Their own labels and weights mean nothing."""
    draws: Floats | None = None
    """If these are a sample of the rows: each one's number from 0 to 1, which had to lie below its class's rate."""

    @classmethod
    def of(cls, data: Dataset, schema: Schema) -> Self:
        batch, structure, name = data.batch, data.structure, data.choices.id
        files, lines = batch.origin.places(batch.lines)
        with notices.listening(notices.Listener()):
            cells = {feature.name: _settled(feature, batch) for feature in schema.features}
        times = structure.times
        if "time" in structure.found:
            # A split date's year may be constant so far, and then it is not among the cells.
            times = schema.clock.values(batch) if isinstance(schema.clock, SplitDate) else None
        return cls(
            cells,
            data.labels,
            data.counts if data.weights is None else data.weights,
            None if name not in batch.cells or name is None else _bare(batch.text(name)),
            # A file's name need not be valid text.
            TextColumn(files.codes, [os.path.basename(text).encode(errors="replace").decode() for text in files.texts]),
            lines,
            None if structure.groups is None else structure.groups.view(np.int64),
            times,
            {role: getattr(data.choices, role) for role in ROLES_KEPT},
            chosen=np.zeros(len(batch), np.int8) if structure.chosen is None else structure.chosen.astype(np.int8),
            pool=cls.unlabelled(data.pool, data.choices, schema) if data.pool else None,
        )

    @classmethod
    def unlabelled(cls, batch: Batch, choices: ColumnOptions, schema: Schema) -> Self:
        ones = np.ones(len(batch))
        return cls.of(Dataset(batch, [], [], choices, [], np.zeros(len(batch), int), ones, Structure()), schema)

    def only(self, names: list[str]) -> Self:
        return replace(self, cells={name: self.cells[name] for name in names}, pool=self.pool and self.pool.only(names))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def batch(self) -> Batch:
        return Batch(Origin("the model", "row"), np.arange(len(self)), dict(self.cells))

    def _mapped(self, change: Callable[[list[Any]], Any], *others: Self) -> Self:
        """With each per-row part made from that part of these cases and of the others."""
        every, present = (self, *others), [key for key in PER_ROW if getattr(self, key) is not None]
        parts = {key: change([getattr(each, key) for each in every]) for key in present}
        return replace(self, cells={name: change([each.cells[name] for each in every]) for name in self.cells}, **parts)

    def take(self, rows: Ints) -> Self:
        """No text of the other rows stays."""
        return self._mapped(lambda parts: parts[0][rows])

    def followed_by(self, other: Self) -> Self:
        own = replace(self, chosen=np.zeros(len(self), np.int8)) if self.chosen is None else self
        return own._mapped(stacked, other)

    def forgetting(self, ids: Collection[str]) -> Self:
        """The salt differs from model to model, so that no one table of hashes serves for all."""
        salted = replace(self, salt=self.salt or blake2b(f"{self.labels.tolist()}{[*ids]}".encode()).digest()[:16])
        return replace(salted, forgotten=np.union1d(self.forgotten, salted._hashed(ids)))

    def were_forgotten(self, ids: Collection[str]) -> Mask:
        return np.isin(self._hashed(ids), self.forgotten) if self.salt else np.zeros(len(ids), bool)

    def _hashed(self, ids: Iterable[str]) -> Ints:
        hashes = (blake2b(each.encode(errors="replace"), digest_size=8, salt=self.salt).digest() for each in ids)
        return np.frombuffer(b"".join(hashes), "<i8")

    def fingerprints(self, schema: Schema) -> Hashes:
        """Equal for those of these rows that differ only in their names, labels and weights."""
        parts: list[Any] = [each for each in (self.groups, self.times) if each is not None]
        with notices.listening(notices.Listener()):
            # A time is the same whether it was typed or spelled.
            for each in schema.used:
                parts.append(each.values(self.batch) if isinstance(each, Measure) else keys_of(self.cells[each.name]))
        return hash_rows(np.nan_to_num(np.column_stack(parts), nan=np.inf))

    def dataset(self, schema: Schema, classes: list[str], found: tuple[str, ...]) -> Dataset:
        """With only the classes that some row has. A timestamp that was `found` is looked for again."""
        present, labels = np.unique(self.labels, return_inverse=True)
        groups, times = None if self.groups is None else self.groups.view(np.uint64), self.times
        if times is not None and "time" in found:
            times = arrival_times(times, self.weights) if np.isfinite(times).any() else None
        found = tuple(role for role in found if times is not None or role != "time")
        structure = Structure(groups, times, None if times is None else schema.clock, found=found)
        choices = ColumnOptions(schema.label, schema.weight, group=self.roles["group"], time=self.roles["time"])
        choices = replace(choices, label_order=schema.label_order)
        kinds = [Kinds(column, self._unfitted(column)) for column in schema.columns]
        classes = [classes[label] for label in present]
        batch = Batch(self.batch.origin, self.batch.lines, dict(self.cells))
        header, counts = list(schema.header), as_counts(self.weights)
        structure = replace(structure, chosen=None if self.chosen is None else self.chosen > 0)
        pool = self.pool.batch.copy() if self.pool and are_a_pool(len(self.pool), len(self)) else None
        return Dataset(
            batch, kinds, header, choices, classes, labels, counts, structure, weights=self.weights, pool=pool
        )

    def _unfitted(self, column: Column) -> Column:
        """Whether a category has many levels, and whether a text tells anything, depends on the rows."""
        if isinstance(column, Categories):
            plain = Categories(column.name, column.role)
            return codes_of(column.name, as_text(self.cells[column.name]).texts) or plain
        return replace(column, informative=True, topics=None) if isinstance(column, Text) else column

    def names(self, rows: Ints) -> TextColumn:
        if self.ids is not None:
            return self.ids[rows]
        distinct, codes = np.unique(rows, return_inverse=True)
        return TextColumn(codes, [f"{self.files.at(row)}:{self.lines[row]}" for row in distinct.tolist()])

    def is_valid(self, schema: Schema, classes: int) -> bool:
        shape = (len(self),)

        def whole(cells: Cells) -> bool:
            if isinstance(cells, Vectors):
                return within(cells.lengths, shape, 0, kind="i") and cells.values.shape[:-1] == shape
            if isinstance(cells, TextColumn):
                size, vectors = len(cells.texts), cells.embeddings
                embedded = vectors is None or within(vectors, (size, vectors.shape[-1]), -2, 2)
                return embedded and are_texts(cells.texts, False) and within(cells.codes, shape, 0, size - 1, "i")
            parts = [cells.seconds, cells.offsets] if isinstance(cells, Timestamps) else [cells]
            return all(isinstance(part, np.ndarray) and (part.shape, part.dtype.kind) == (shape, "f") for part in parts)

        return (
            self.cells.keys() == set(schema.used_names)
            and all(map(whole, [*self.cells.values(), *(each for each in (self.ids, self.times) if each is not None)]))
            and all(isinstance(each, TextColumn) and whole(each) for each in (self.files, self.ids or self.files))
            and within(self.labels, shape, 0, classes - 1, "i")
            and within(self.weights, shape, 5e-324, 1e30)
            and within(self.lines, shape, kind="i")
            and within(self.forgotten, (self.forgotten.size,), kind="i")
            and (self.draws is None or within(self.draws, shape, 0, 1))
            and (self.chosen is None or within(self.chosen, shape, 0, 1, "i"))
            and (self.pool is None or self.pool.is_valid(schema, 1))
            and isinstance(self.salt, bytes)
            and len(self.salt) in (0, 16)
            and (self.groups is None or within(self.groups, shape, kind="i"))
            and are_texts([self.roles[role] or "" for role in ROLES_KEPT], False)
        )


def _bare(column: TextColumn) -> TextColumn:
    return TextColumn(column.codes, list(map(str, column.texts)), None, column.embeddings)[np.arange(len(column.codes))]


def _settled(feature: Feature, batch: Batch) -> Cells:
    """Cells that no longer need their file's decimal mark, or its spellings of a missing cell."""
    if (numbers := feature.quantities(batch)) is not None:
        return np.asarray(numbers)
    cells, numerals = batch.cells[feature.name], batch.origin.numerals
    cells = feature.portable(batch) if isinstance(feature, Elapsed) else cells
    if isinstance(cells, Timestamps | Vectors):
        return cells
    cells = as_text(cells) if feature.verbatim or type(cells) is not np.ndarray else cells
    if not isinstance(cells, TextColumn):
        return cells
    texts = ["" if text.strip() in numerals.declared_missing else text for text in cells.texts]
    if feature.every_level:
        own = set(map(folded, texts))
        texts = [_as_level(text, feature.respelled(text, numerals) or text, own) for text in texts]
    return _bare(replace(cells, texts=texts))


def _as_level(text: str, level: str, beside: set[str]) -> str:
    """7.0 is learned as the level 7, unless that stands `beside` it. The version 1.10 is never 1.1."""
    fraction = not isinstance(text, Numeral) and re.fullmatch(r"\d+\.\d*[1-9]\d*", text.strip())
    return text if fraction or folded(level) in beside else level
