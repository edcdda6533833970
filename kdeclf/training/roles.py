"""This file parses the columns that say something about a row as a whole: its label, weight, id, group and time."""

import numpy as np

from kdeclf.columns.numbers import Measure
from kdeclf.columns.schema import Schema
from kdeclf.errors import DataError
from kdeclf.infer.finding import Finding
from kdeclf.infer.tags import MayBeTags, are_mostly_blank, blank_tags_remedy, find_blank_tags, find_tags
from kdeclf.infer.times import by_instant
from kdeclf.messages.wording import option, or_skip, quoted
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.options.columns import CHOSEN, DRAW, NONE, ColumnOptions
from kdeclf.options.text import trimmed
from kdeclf.rows.blank_labels import fill_blank_labels
from kdeclf.rows.groups import group_keys
from kdeclf.rows.ids import parse_ids
from kdeclf.rows.labels import parse_blank_labels
from kdeclf.rows.rows import UNLABELLED, Rows
from kdeclf.rows.tags import NO_TAG, parse_tags
from kdeclf.rows.weights import parse_weights
from kdeclf.tables.batch import Batch
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.names import unescaped
from kdeclf.tables.parsed import Fault, Parsed

DRAW_KEY = Key(DRAW, Purpose.DRAW)


def settle_tags(batch: Batch, named: ColumnOptions) -> tuple[str | None, list[Finding]]:
    """Return the separator of a training table's tags, or None for one label a row, and the findings behind it."""
    if named.label_sep == NONE:
        return None, []
    key = Key(named.label, Purpose.LABEL)
    where = f"{batch.origin.name}, column {quoted(named.label)}"
    blank = parse_blank_labels(batch, key).values & (named.blank_label is None)
    weights = parse_weights(batch, None if named.weight is None else Key(named.weight, Purpose.WEIGHT)).values
    separator = named.label_sep
    findings: list[Finding] = []
    if separator is None:
        try:
            separator, findings = find_tags(batch.text(key).blanked(batch.origin.numerals.blanks), named.label, where)
        except MayBeTags as error:
            if are_mostly_blank(blank, weights):
                # Both questions are asked at once, so that the next run does not stop too.
                raise MayBeTags(f"{error}\nMost rows are blank, too. {blank_tags_remedy()}") from None
            raise
    if separator is None:
        return None, []
    return separator, findings + find_blank_tags(blank, weights, named.label, where)


def check_new_blanks(batch: Batch, schema: Schema, held: Rows) -> None:
    """Refuse an update that is mostly blank, if nothing has told the model that a blank means no tag."""
    if schema.label_sep is None or schema.blank_label or NO_TAG in held.classes:
        return
    blank = parse_blank_labels(batch, Key(schema.label, Purpose.LABEL)).values
    if are_mostly_blank(blank, np.ones(len(batch))):
        raise DataError(
            f"{batch.origin.name}, column {quoted(schema.label)} is blank in most rows, but every row of the model "
            f"has a tag.\nLeave out unlabelled rows and write {NO_TAG} for no tag, or fit with {option('blank_label')}."
        )


def parse_roles(batch: Batch, schema: Schema) -> Rows:
    """Return every row of the batch, as yet without features, and with a class for each spelling of a label.

    Faults flag their rows in the batch, and its blank labels are filled in where they stand for one. A time that nobody
    named is left for the caller to parse.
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
    """Return the labels' spellings in alphabetical order, and each row's position among them or UNLABELLED."""
    key = Key(schema.label, Purpose.LABEL)
    unlabelled = fill_blank_labels(batch, key, schema.blank_label, has_tags=schema.label_sep is not None)
    column = batch.accept(parse_tags(batch, key, schema.label_sep), key) if schema.label_sep else batch.text(key)
    if DRAW_KEY in batch.cells:
        # `suggest` wrote this sheet, and may have escaped its labels.
        column = column.respelled(list(map(unescaped, column.texts)))
    spellings = sorted({str(trimmed(text)) for text in column.texts})
    positions = {text: position for position, text in enumerate(spellings)}
    labels = column.map(lambda text: positions[trimmed(text)], int)
    labels[unlabelled] = UNLABELLED
    return spellings, labels


def _parse_times(batch: Batch, key: Key, clock: Measure) -> Parsed[Floats]:
    parsed = by_instant(clock).parse(batch, key)
    remedy = or_skip("Fill it in")
    timeless = Fault(~np.isfinite(parsed.values), lambda _: f"the row has no time to be placed by.\n{remedy}")
    return Parsed(parsed.values, [*parsed.faults, timeless], parsed.doubts)
