"""The training rows as they were read, with their names: what a model shows as cases, and is updated from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.dataset import Dataset
from kdeclf.columns.schema import Schema
from kdeclf.messages import notices
from kdeclf.numerics.arrays import Floats, Ints, are_texts, within
from kdeclf.tables.batch import Batch, Origin
from kdeclf.tables.cells import Cells, TextColumn, Timestamps, as_text

ROLES_KEPT = ("id", "weight", "group", "time")


@dataclass(frozen=True, eq=False)
class Cases:
    cells: dict[str, Cells]
    """Of the features."""
    labels: Ints
    counts: Floats
    ids: TextColumn | None
    files: TextColumn
    lines: Ints
    groups: Ints | None
    times: Floats | None
    roles: dict[str, str | None]
    """The column that was named for each of ROLES_KEPT."""

    @classmethod
    def of(cls, data: Dataset, schema: Schema) -> Self:
        batch, structure, name = data.batch, data.structure, data.choices.id
        with notices.listening(notices.Listener()):
            cells = {feature.name: _settled(feature, batch) for feature in schema.features}
        return cls(
            cells,
            data.labels,
            data.counts,
            None if name is None else _bare(batch.text(name)),
            *batch.origin.places(batch.lines),
            None if structure.groups is None else structure.groups.view(np.int64),
            structure.times,
            {role: getattr(data.choices, role) for role in ROLES_KEPT},
        )

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def batch(self) -> Batch:
        return Batch(Origin("the model", "row"), np.arange(len(self)), dict(self.cells))

    def names(self, rows: Ints) -> TextColumn:
        if self.ids is not None:
            return self.ids[rows]
        distinct, codes = np.unique(rows, return_inverse=True)
        return TextColumn(codes, [f"{self.files.at(row)}:{self.lines[row]}" for row in distinct.tolist()])

    def is_valid(self, schema: Schema, classes: int) -> bool:
        shape = (len(self),)

        def whole(cells: Cells | None) -> bool:
            if isinstance(cells, TextColumn):
                return are_texts(cells.texts, False) and within(cells.codes, shape, 0, len(cells.texts) - 1, "i")
            parts = [cells.seconds, cells.offsets] if isinstance(cells, Timestamps) else [cells]
            return all(part is None or (part.shape, part.dtype.kind) == (shape, "f") for part in parts)

        return (
            self.cells.keys() == set(schema.used_names)
            and all(map(whole, [*self.cells.values(), self.ids, self.files, self.times]))
            and within(self.labels, shape, 0, classes - 1, "i")
            and within(self.counts, shape, 1e-30, 1e30)
            and all(each is None or within(each, shape, kind="i") for each in (self.lines, self.groups))
            and are_texts([self.roles[role] or "" for role in ROLES_KEPT], False)
        )


def _bare(column: TextColumn) -> TextColumn:
    return TextColumn(column.codes, list(map(str, column.texts)))[np.arange(len(column.codes))]


def _settled(feature: Feature, batch: Batch) -> Cells:
    """Cells that no longer need their file's decimal mark, or its spellings of a missing cell."""
    if (numbers := feature.quantities(batch)) is not None:
        return np.asarray(numbers)
    cells, declared = batch.cells[feature.name], batch.origin.numerals.declared_missing
    if isinstance(cells, Timestamps):
        return cells
    cells = as_text(cells) if feature.verbatim or type(cells) is not np.ndarray else cells
    if isinstance(cells, TextColumn):
        return _bare(TextColumn(cells.codes, ["" if text.strip() in declared else text for text in cells.texts]))
    return cells
