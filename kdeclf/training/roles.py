"""Parsing the columns that say something about a row as a whole: its label, weight, id, group and time."""

import numpy as np

from kdeclf.columns.numbers import Measure
from kdeclf.columns.schema import Schema
from kdeclf.infer.times import by_instant
from kdeclf.messages.wording import or_skip
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.options.columns import CHOSEN, DRAW
from kdeclf.options.text import trimmed
from kdeclf.rows.groups import group_keys
from kdeclf.rows.ids import parse_ids
from kdeclf.rows.labels import parse_blank_labels
from kdeclf.rows.rows import UNLABELLED, Rows
from kdeclf.rows.tags import parse_tags
from kdeclf.rows.weights import parse_weights
from kdeclf.tables.batch import Batch
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.parsed import Fault, Parsed

DRAW_KEY = Key(DRAW, Purpose.DRAW)


def parse_roles(batch: Batch, schema: Schema) -> Rows:
    """Every row of the batch, as yet without features, and with a class for each spelling of a label.

    Faults flag their rows in the batch. A time that nobody named is left for the caller to parse.
    """
    roles = schema.roles
    weight_key = None if roles.weight is None else Key(roles.weight, Purpose.WEIGHT)
    weights = batch.accept(parse_weights(batch, weight_key), weight_key)
    spellings, labels = _parse_labels(batch, schema)
    groups = times = ids = chosen = None
    if roles.group and (key := Key(roles.group, Purpose.GROUP)) in batch.cells:
        groups = group_keys(batch.cells[key], batch.origin.numerals.blanks)
    if schema.clock and (name := roles.named("time")):
        key = Key(name, Purpose.TIME)
        times = batch.accept(_parse_times(batch, key, schema.clock), key)
    if roles.id:
        key = Key(roles.id, Purpose.ID)
        ids = batch.accept(parse_ids(batch, key, ~batch.bad & (weights > 0) & (labels != UNLABELLED)), key)
    if DRAW_KEY in batch.cells:
        chosen = batch.text(DRAW_KEY).map(lambda text: CHOSEN in text, bool)
    files, lines = batch.origin.places(batch.lines)
    return Rows(
        columns={},
        classes=spellings,
        labels=labels,
        weights=weights,
        counts=weights,
        files=files,
        lines=lines,
        source=batch.origin.name,
        unit=batch.origin.unit,
        label_sep=schema.label_sep,
        ids=ids,
        groups=groups,
        times=times,
        chosen=chosen,
    )


def _parse_labels(batch: Batch, schema: Schema) -> tuple[list[str], Ints]:
    """The spellings in alphabetical order, and each row's position among them."""
    key = Key(schema.label, Purpose.LABEL)
    if schema.label_sep:
        column = batch.accept(parse_tags(batch, key, schema.label_sep), key)
        blank = np.zeros(len(batch), bool)
    else:
        column = batch.text(key)
        blank = batch.accept(parse_blank_labels(batch, key), key)
    spellings = sorted({str(trimmed(text)) for text in column.texts})
    positions = {text: position for position, text in enumerate(spellings)}
    labels = column.map(lambda text: positions[trimmed(text)], int)
    labels[blank] = UNLABELLED
    return spellings, labels


def _parse_times(batch: Batch, key: Key, clock: Measure) -> Parsed[Floats]:
    parsed = by_instant(clock).parse(batch, key)
    remedy = or_skip("Fill it in")
    timeless = Fault(~np.isfinite(parsed.values), lambda _: f"the row has no time to be placed by.\n{remedy}")
    return Parsed(parsed.values, [*parsed.faults, timeless], parsed.doubts)
