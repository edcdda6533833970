"""A table through a model: reading what it needs, deciding, and the warnings that a whole file earns."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from kdeclf import notices
from kdeclf.arrays import Floats, Mask
from kdeclf.decisions import Decider, Decisions
from kdeclf.errors import counted, joined, listed, quoted
from kdeclf.features.roles import Role
from kdeclf.features.schema import Schema
from kdeclf.model import Model
from kdeclf.novelty import NOVEL_BELOW
from kdeclf.tables.batch import BadRows, Batch, LineTally
from kdeclf.tables.reader import Columns, Table

Mapper = Callable[[Iterator[Floats]], Iterator[Decisions]]
"""Decides each matrix, in order."""


@dataclass(frozen=True)
class Scored:
    batch: Batch
    decisions: Decisions
    """For the rows that are not `batch.bad`."""


def expected_names(schema: Schema) -> list[str]:
    return [column.name for column in schema.used]


def locate_features(table: Table, schema: Schema, has_label: bool) -> dict[str, int]:
    """Where the model's columns are. Without a header they go by their places in the training file."""
    names = expected_names(schema)
    if table.options.header:
        return table.locate(names, "for the model")
    header = list(schema.header)
    if len(table.names) == len(header) - 1 and not has_label:
        header.remove(schema.label)
    if len(table.names) != len(header):
        return table.locate(names, f"for the model, which was fitted on {len(schema.header)} columns")
    return {name: header.index(name) for name in names}


def score_table(
    table: Table,
    decider: Decider,
    features: Columns,
    words: Columns,
    cells: Columns | None = None,
    check: Callable[[Batch], object] | None = None,
    mapper: Mapper | None = None,
) -> Iterator[Scored]:
    """`words` and `cells` are further columns to read; `check` may flag rows for what it finds in them."""
    model, waiting = decider.model, deque[tuple[Batch, Floats]]()
    bad_rows, watch = BadRows(table.options.skip_bad_rows), Watch(model)

    def matrices() -> Iterator[Floats]:
        for batch in read_features(table, model, features, words, cells or {}):
            matrix = model.schema.encode(batch)
            if check:
                check(batch)
            bad_rows.settle(batch)
            waiting.append((batch, matrix[~batch.bad]))
            yield waiting[-1][1]

    for decisions in mapper(matrices()) if mapper else map(decider.decide, matrices()):
        batch, matrix = waiting.popleft()
        watch.see(batch, matrix, decisions)
        yield Scored(batch, decisions)
    bad_rows.warn()
    watch.warn()


def read_features(
    table: Table, model: Model, features: Columns, words: Columns, cells: Columns
) -> Iterator[Batch]:
    numeric = {
        column.name: features[column.name] for column in model.schema.used if column.role == Role.NUMERIC
    }
    text = {name: position for name, position in features.items() if name not in numeric}
    # Batches shrink as classes grow, so that a rows x classes matrix stays small.
    return table.batches({**numeric, **cells}, {**text, **words}, "scoring", 2**19 // len(model.classes))


class Watch:
    """Counts what was odd about the scored rows, to warn once for each kind."""

    def __init__(self, model: Model) -> None:
        self._model, self._rows = model, 0
        self._unsupported, self._novel, self._blank = LineTally(), LineTally(), LineTally()
        self._unseen: Counter[str] = Counter()
        self._gaps: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._suspects: list[Floats] = []
        self._unit = "line"

    def see(self, batch: Batch, matrix: Floats, decisions: Decisions | None) -> None:
        schema, rows = self._model.schema, np.flatnonzero(~batch.bad)
        self._rows += len(rows)
        self._unit = batch.unit
        if not np.isfinite(matrix).all():
            unseen: Mask = np.isinf(matrix)
            self._unseen += schema.count_by_column(unseen)
            self._gaps += schema.count_by_column(np.isnan(matrix))
            self._blank.add(batch.lines[rows[~np.isfinite(matrix).any(axis=1)]])
            for position in np.flatnonzero(unseen.any(axis=0)):
                name = schema.features[position].name
                self._examples.setdefault(name, batch.words[name].at(rows[unseen[:, position].argmax()]))
        if decisions:
            self._unsupported.add(batch.lines[rows[decisions.unsupported]])
            self._novel.add(batch.lines[rows[decisions.novel]])
            novel = matrix[decisions.novel]
            if len(novel):
                # The batches with the most novel rows are the ones that tell why.
                self._suspects = sorted([*self._suspects, novel[:: 1 + len(novel) // 200].copy()], key=len)[
                    -3:
                ]

    def warn(self) -> None:
        unit = self._unit
        if self._unseen:
            where = joined(
                f"{quoted(self._examples[name])} in {quoted(name)} ({counted(n, 'row')})"
                for name, n in self._unseen.most_common()
            )
            notices.warn(f"unseen levels, which training never met, favour no class: {where}.")
        usually_full = {column.name for column in self._model.schema.used if not column.gaps}
        if gaps := [(name, n) for name, n in self._gaps.most_common() if name in usually_full]:
            where = joined(f"{quoted(name)} ({counted(n, 'row')})" for name, n in gaps)
            notices.warn(
                f"cells are missing in columns that had no gap in training: {where}. The other columns decided."
            )
        if self._blank.count:
            notices.warn(
                f"{counted(self._blank.count, 'row')} had no usable cell and got the priors ({self._blank.where(unit)})."
            )
        if self._unsupported.count:
            notices.warn(
                f"no class has support at {counted(self._unsupported.count, 'row')} ({self._unsupported.where(unit)}); "
                "a wider bandwidth, or else the priors, decided."
            )
        expected = NOVEL_BELOW * self._rows
        if self._novel.count > max(5 * expected, expected + 2 * expected**0.5 + 1.5):
            notices.warn(
                f"{self._novel.count:,} of {self._rows:,} rows are novel, where about 1% is usual. "
                f"Most responsible: {listed(self._culprits())}. Check units and coding."
            )

    def _culprits(self) -> list[str]:
        schema = self._model.schema
        shares = np.bincount(
            schema.sources, self._model.novelty.blame(np.vstack(self._suspects)).mean(axis=0)
        )
        return [schema.features[j].name for j in np.argsort(-shares)[:3] if shares[j] >= shares.max() / 3]
