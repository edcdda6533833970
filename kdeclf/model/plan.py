"""What a model keeps of its validation plan: enough to tell which kind of row it is scoring."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.columns.structure import Structure
from kdeclf.messages.wording import quoted
from kdeclf.model.blend import Scheme
from kdeclf.model.precedents import Precedents
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.hashing import Hashes, hash_rows
from kdeclf.tables.batch import Batch


@dataclass(frozen=True)
class Queries:
    """Rows as a model scores them."""

    matrix: Floats
    unfamiliar: Mask
    """Whether each lies outside the training period, or is of a group that training never saw."""
    groups: Hashes | None = None
    cells: Hashes | None = None

    def take(self, rows: Mask) -> Self:
        parts: dict[str, Any] = {name: own[rows] for name, own in vars(self).items() if own is not None}
        return replace(self, **parts)


@dataclass(frozen=True, eq=False)
class Plan:
    group: str | None = None
    time: str | None = None
    """The columns by which rows were held out."""
    found: tuple[str, ...] = ()
    """Which of "group" and "time" nobody named."""
    copies: str | None = None
    """Held out together: "exact" copies, or "near" ones too. None if there are none."""
    period: tuple[float, ...] = ()
    """The ends of training, by a clock that is no timestamp among the features."""
    known_groups: Precedents | None = None
    """By a hash of each one's id. None if a row's group does not choose its blend."""
    known_rows: Precedents | None = None
    """By `cell_keys`, if copies in training agreed."""
    one_blend: bool = False
    """Whether the blend was chosen for unfamiliar rows, and serves them all."""

    def queries(self, schema: Schema, batch: Batch, structure: Structure) -> Queries:
        matrix, unfamiliar, groups = schema.encode(batch), np.zeros(len(batch), bool), None
        if len(schema.clocks):
            unfamiliar = schema.outside_period(matrix)
        elif self.period:
            times = np.full(len(batch), np.nan) if structure.times is None else structure.times
            unfamiliar = ~((times >= self.period[0]) & (times <= self.period[1]))
        if self.known_groups:
            groups = np.zeros(len(batch), np.uint64) if structure.groups is None else structure.groups
            unfamiliar |= ~self.known_groups.holds(groups)
        return Queries(matrix, unfamiliar, groups, cell_keys(schema, batch, matrix) if self.known_rows else None)

    @property
    def knows_no_group(self) -> bool:
        """As where scored rows will not say theirs, so that none is familiar."""
        return self.known_groups is not None and not len(self.known_groups.keys)

    @property
    def unfamiliar_rows(self) -> str:
        return "later rows of new groups" if self.group and self.time else "later rows" if self.time else "new groups"

    def describe(self, scheme: Scheme) -> dict[str, object]:
        """How rows were held out under this scheme, with a line for people."""
        group = self.group if scheme != Scheme.RANDOM else None
        time = self.time if scheme in (Scheme.FORWARD, Scheme.STRETCHES) else None
        ways = {
            Scheme.FORWARD: f"forward in time by {quoted(str(time))}, each tested on the past alone",
            Scheme.STRETCHES: f"in whole stretches of {quoted(str(time))}",
            Scheme.GROUPS: f"in whole groups of {quoted(str(group))}",
            Scheme.RANDOM: "at random",
        }
        together = [f"each {quoted(group)}"] if group and scheme != Scheme.GROUPS else []
        together += [{"exact": "copies", "near": "copies and near copies"}[self.copies]] if self.copies else []
        summary = f"rows were held out {ways[scheme]}" + f", with {' and '.join(together)} kept together" * bool(
            together
        )
        found = [role for role, name in (("group", group), ("time", time)) if name and role in self.found]
        described = {"scheme": str(scheme), "group": group, "time": time, "found": found, "copies": self.copies}
        return described | {"summary": summary}


def cell_keys(schema: Schema, batch: Batch, matrix: Floats) -> Hashes:
    """Equal for rows that differ only in columns that told nothing."""
    parts: list[Floats] = [np.zeros((len(batch), 1))]
    for feature, places in schema.placed:
        if any(feature.predictive) or feature.spaces:
            exact = not (feature.supervised or feature.spaces) or feature.name not in batch.cells
            parts.append(matrix[:, places] if exact else feature.identity(batch)[0])
    return hash_rows(np.nan_to_num(np.hstack(parts), nan=np.inf))
