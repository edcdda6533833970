"""These first stages of a fit choose each column's kind, and parse the table with those kinds."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from kdeclf.columns.column import Column, Feature, Role
from kdeclf.columns.encoder import Encoder
from kdeclf.columns.numbers import Measure
from kdeclf.columns.schema import Roles, Schema
from kdeclf.columns.text import Text
from kdeclf.columns.timestamps import Elapsed
from kdeclf.errors import DataError
from kdeclf.infer.finding import Finding, announce
from kdeclf.infer.kinds import Choice, choose_kinds
from kdeclf.infer.raw_column import RawColumn
from kdeclf.infer.times import as_clock
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, option, quoted
from kdeclf.numerics.arrays import Mask
from kdeclf.options.columns import ColumnOptions
from kdeclf.rows.labels import warn_unlabelled
from kdeclf.rows.rows import UNLABELLED, Rows
from kdeclf.tables.batch import BadRows, Batch, RowTally
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.table import Table
from kdeclf.training.labelling import are_a_pool, with_classes
from kdeclf.training.request import training_request
from kdeclf.training.roles import parse_roles, settle_tags
from kdeclf.training.table import TrainingTable


def read_training_table(source: Table, named: ColumnOptions, auto: bool) -> TrainingTable:
    """Return the whole table with its classes, parsed for `auto` or for a named backend."""
    named, request = training_request(source, named)
    return with_classes(parse_table(source.whole(request), source, named, auto))


def parse_table(
    batch: Batch, source: Table, named: ColumnOptions, auto: bool, every: bool = False, whole: bool = True
) -> TrainingTable:
    """Return the batch's usable rows, with a class for each spelling of a label.

    Rows without a label stay if they are enough to learn from, or if `every` one is wanted. Unless the batch is the
    `whole` table, it is for the caller to warn of bad rows.
    """
    remedy = f" If the column is not numeric, name it in {option('categorical')} or {option('ignore')}."
    batch.origin.numerals.other_remedy = remedy
    schema, findings = _schema_of_roles(batch, source, named)
    rows = replace(parse_roles(batch, schema), positions=np.arange(len(batch)))

    unlabelled = rows.labels == UNLABELLED
    usable = ~batch.bad & (rows.weights > 0)
    may_pool = auto and not schema.label_sep
    pooled = every or (may_pool and are_a_pool(int((usable & unlabelled).sum()), int((usable & ~unlabelled).sum())))
    usable &= pooled | ~unlabelled
    part = batch.take(usable)
    table = TrainingTable(rows.take(usable), schema, replace(named, label_sep=schema.label_sep or named.label_sep))
    table = with_kinds(table.with_findings(findings), part, source, auto)
    batch.accept_faults_of(part, usable)
    if (unused := ~usable & ~batch.bad).any():
        # A row of units of measure, or a note below the table, has no label. It is still a sign that the file was
        # misread.
        rest = batch.take(unused)
        parse_columns(rest, map(Choice, table.schema.used))
        batch.accept_faults_of(rest, unused)
    _warn_of_idle_date_format(table, source)

    bad_rows = BadRows(source.options.skip_bad_rows)
    bad_rows.settle(batch)
    bad_rows.require_good_rows()
    announce(table.findings)
    warn_of_unreadable_cells(part, table.schema.used, table.rows)
    if whole:
        bad_rows.warn()
    blanks = RowTally()
    blanks.add(batch, unlabelled & ~batch.bad & (not pooled))
    warn_unlabelled(blanks, source.name)
    return replace(table, rows=table.rows.take(~batch.bad[usable]))


def _schema_of_roles(batch: Batch, source: Table, named: ColumnOptions) -> tuple[Schema, list[Finding]]:
    """Return a schema with no columns yet, which can parse the label and weights, and any findings on tags."""
    separator, findings = settle_tags(batch, named)
    clock = None
    if named.time:
        cells = batch.cells[Key(named.time, Purpose.TIME)]
        clock = as_clock(RawColumn(named.time, cells, np.ones(len(batch)), batch.origin.numerals, True), named)
    schema = Schema(
        columns=(),
        label=named.label,
        header=(),
        roles=Roles(named.id, named.weight, named.group, named.time, off=named.off),
        clock=clock,
        na_values=source.options.na_values,
        decimal=source.options.decimal,
        thousands=source.options.thousands,
        label_order=next(source.parts()).order_of(named.label),
        label_sep=separator,
        blank_label=named.blank_label,
    )
    return schema, findings


def with_kinds(table: TrainingTable, batch: Batch, source: Table, auto: bool) -> TrainingTable:
    """Return the table with each column's kind and values. The batch holds its rows, and records their faults."""
    choices = choose_kinds(batch, table.rows, source.names, table.named, auto)
    choices = [each for each in choices if each.column.name not in source.beside]
    columns = tuple(each.column for each in choices)
    schema = replace(table.schema, columns=columns, header=_header(source, columns, table.named.label))
    dates = () if auto else tuple(each.dates for each in choices if each.dates)
    table = replace(table, schema=schema, rows=replace(table.rows, columns=parse_columns(batch, choices)), dates=dates)
    return table.with_findings(each.finding() for each in choices if each.evidence)


def _header(source: Table, columns: tuple[Column, ...], label: str) -> tuple[str, ...]:
    """Return the names of the columns that a table for this model is expected to have."""
    # A trailing separator is no column, and counting it would make a clean file look one short.
    unused = {each.name for each in columns if each.role in (Role.EMPTY, Role.IGNORED)}
    names = source.names[:-1] if source.trailing and source.names[-1] in unused else source.names
    return tuple(name for name in names if name == label or name not in source.beside)


def parse_columns(batch: Batch, choices: Iterable[Choice]) -> dict[str, Cells]:
    """Return the features' values by name. Other columns that were read are there too, as possible groups or clocks."""
    missing = batch.origin.numerals.declared_missing
    columns = {key.name: cells for key, cells in batch.cells.items() if key.purpose == Purpose.FEATURE}
    for choice in choices:
        key = Key(choice.column.name, Purpose.GROUP if choice.column.role == Role.GROUP else Purpose.FEATURE)
        if isinstance(choice.column, Feature):
            columns[key.name] = batch.accept(choice.column.parse(batch, key), key)
        elif choice.dates:
            columns[key.name] = choice.dates.parse(batch, key).values
        elif isinstance(cells := columns.get(key.name), TextColumn):
            columns[key.name] = cells.blanked(missing)
    return columns


def warn_of_unreadable_cells(batch: Batch, features: Iterable[Feature], rows: Rows) -> None:
    """Warn of the cells that count as unknown, in columns where they are no fault. The rows are the batch's."""
    for feature in features:
        if not isinstance(feature, Measure):
            continue
        unreadable: Mask = np.isinf(np.asarray(rows.columns[feature.name])) & ~batch.bad
        tally = RowTally()
        tally.add(batch, unreadable)
        if tally.count:
            example = batch.text(Key(feature.name)).at(int(unreadable.argmax()))
            notices.warn(
                "unreadable-cells",
                f"column {quoted(feature.name)}: {counted(tally.count, 'cell')} such as {quoted(example)} could not "
                f"be read as a {feature.role}, and will count as unknown ({tally.where()}).",
            )


def _warn_of_idle_date_format(table: TrainingTable, source: Table) -> None:
    """Warn if the user gave a date format that reads no column."""
    pattern = table.named.date_format
    readers = [each for each in (table.schema.clock, *table.schema.used, *table.dates) if isinstance(each, Elapsed)]
    if pattern and all(each.spelling != pattern for each in readers):
        remedy = f"Check it against the cells, and name a column of digits in {option('dates')}."
        notices.warn(
            "unused-date-format", f"{option('date_format', pattern)} reads no column of {source.name}. {remedy}"
        )


def with_encoder(table: TrainingTable, name: str | None) -> TrainingTable:
    """Return the table with each distinct text put through this encoder, once for every fit and fold to come."""
    if name is None:
        return table
    if not (texts := table.schema.of_kind(Text)):
        raise DataError(f"{table.rows.source} has no text to embed. Name its column in {option('text')}.")
    encoder = Encoder.named(name)
    schema = table.schema.with_columns(replace(text, encoder=encoder) for text in texts)
    return replace(table, schema=schema, rows=embedded(table.rows, schema))


def embedded(rows: Rows, schema: Schema) -> Rows:
    """Return the rows, and their pool, with a vector for each text of the columns that have an encoder."""
    columns = dict(rows.columns)
    for text in schema.of_kind(Text):
        if text.encoder:
            parsed = text.embedded(as_text(columns[text.name]))
            columns[text.name] = parsed.values
            for limit, cells in parsed.cuts.items():
                if cells:
                    notices.warn("cut-text", f"{limit}, which cut {counted(cells, 'cell')}.")
    return replace(rows, columns=columns, pool=rows.pool and embedded(rows.pool, schema))
