"""A table through a model: reading what it needs, and deciding batch by batch."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from kdeclf.arrays import Floats
from kdeclf.decisions import Decider, Decisions
from kdeclf.densities.embedding import owners
from kdeclf.errors import DataError
from kdeclf.features.roles import Role
from kdeclf.features.schema import Schema
from kdeclf.model import Model
from kdeclf.tables.batch import BadRows, Batch
from kdeclf.tables.reader import Columns, Table
from kdeclf.watch import Watch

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
    if len(table.names) == len(header) and table.trailing and not has_label and header[-1] != schema.label:
        raise DataError(
            f"{table.name}: rows end in a separator, so either the label or the last column's value is missing.\n"
            "Remove the separator or, if the last column is empty, write NA in its first row."
        )
    if len(table.names) == len(header) - 1 and not has_label:
        header.remove(schema.label)
    if not table.has_width(len(header)):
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
        watch.see(batch, matrix)
        watch.see_decisions(batch, matrix, decisions)
        yield Scored(batch, decisions)
    bad_rows.warn()
    watch.warn()


def read_features(table: Table, model: Model, features: Columns, words: Columns, cells: Columns) -> Iterator[Batch]:
    numeric = {column.name: features[column.name] for column in model.schema.used if column.role == Role.NUMERIC}
    text = {name: position for name, position in features.items() if name not in numeric}
    # With no id or label beside features that all have gaps, an empty row is how a real one gets written,
    # and dropping it would shift every later answer.
    table.bare_rows = len(table.names) == len(features) and all(column.gaps for column in model.schema.used)
    return table.batches({**numeric, **cells}, {**text, **words}, "scoring", batch_rows(model))


def batch_rows(model: Model) -> int:
    """Batches shrink as classes and coordinates grow, so that their matrices stay small."""
    return max(256, min(2**19 // len(model.classes), 2**21 // len(owners(model.sample.levels))))
