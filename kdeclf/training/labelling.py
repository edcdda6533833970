"""This stage settles a table's classes, spellings and counts, and sets its unlabelled rows aside as a pool."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kdeclf.errors import DataError
from kdeclf.infer.classes import find_classes
from kdeclf.infer.finding import announce
from kdeclf.infer.spellings import find_levels
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, for_caller, quoted
from kdeclf.rows.rows import UNLABELLED, Rows
from kdeclf.rows.weights import as_counts
from kdeclf.training.table import TrainingTable

FEWEST_UNLABELLED = 20
MOST_UNLABELLED = 6000
"""A pool holds about this many rows at most."""
MOST_LABELLED = 5000
"""A table with more labelled rows than this gets no pool."""


def are_a_pool(unlabelled: int, labelled: int) -> bool:
    """Return whether so many unlabelled rows are worth learning from, beside so many labelled ones."""
    return unlabelled >= max(FEWEST_UNLABELLED, labelled / 2) and labelled <= MOST_LABELLED


def as_pool(rows: Rows) -> Rows:
    """Return the rows as a pool holds them: with their cells and names alone."""
    ones = np.ones(len(rows))
    bare = replace(rows, classes=[""], labels=np.zeros(len(rows), int), weights=ones, counts=ones, label_sep=None)
    return replace(bare, groups=None, times=None, chosen=None, draws=None, pool=None)


def with_classes(table: TrainingTable, known: Sequence[str] = ()) -> TrainingTable:
    """Return the table with only its labelled rows, in their classes. A model's `known` classes stay as they are."""
    has_label = table.rows.labels != UNLABELLED
    where = f"{table.rows.source}, column {quoted(table.schema.label)}"
    if not has_label.any():
        remedy = f"{for_caller('kdeclf suggest', 'kdeclf.suggest')} picks rows to label."
        raise DataError(f"{where} has no usable row: each is unlabelled, bad or of weight zero.\n{remedy}")
    rows = table.rows.take(has_label).without_empty_classes()
    rows = replace(rows, counts=as_counts(rows.weights))
    if rows.counts is not rows.weights:
        notices.note("the weights are not whole counts, so they were scaled to average one.")
    _check_heaviest(rows, table.schema.roles.weight)

    rows, findings = find_classes(rows, table.schema, where, known, begun=not has_label.all())
    schema, merged_levels = find_levels(rows, table.schema)
    findings += merged_levels
    announce(findings)

    unlabelled = int((~has_label).sum())
    if are_a_pool(unlabelled, len(rows)):
        notices.note(f"{rows.source}: {counted(unlabelled, 'row')} without a label may help to place the rest.")
        drawn = np.random.default_rng(0).random(len(has_label)) < MOST_UNLABELLED / unlabelled
        rows = replace(rows, pool=as_pool(table.rows.take(~has_label & drawn)))
    return replace(table, rows=rows, schema=schema).with_findings(findings)


def _check_heaviest(rows: Rows, weight: str | None) -> None:
    """Refuse a row that outweighs all the others, which leaves nothing for scales and bandwidths to go by."""
    if len(rows) < 20:
        return
    heaviest = int(rows.counts.argmax())
    ratio = float(rows.counts[heaviest] / np.delete(rows.counts, heaviest).sum())
    if ratio > 100:
        text = f"{rows.place(heaviest, weight)}: this row outweighs all the others together {ratio:,.0f} times."
        if ratio > 1e4:
            raise DataError(f"{text}\nCorrect its weight, or delete the row.")
        notices.warn("heavy-row", f"{text} Check its weight.")
