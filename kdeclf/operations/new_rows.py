"""This module reads the rows that an update is to learn, by the columns of its model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.schema import Roles, Schema
from kdeclf.columns.split_dates import SplitDate
from kdeclf.columns.timestamps import Elapsed
from kdeclf.infer.classes import in_classes_of
from kdeclf.infer.finding import announce
from kdeclf.infer.raw_column import RawColumn
from kdeclf.infer.times import as_clock
from kdeclf.messages import notices
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats
from kdeclf.operations.id_lists import with_known_ids
from kdeclf.operations.refit import column_options
from kdeclf.operations.spare_columns import Spare, judge_spare, spare_places
from kdeclf.options.columns import DRAW, ColumnOptions
from kdeclf.rows.labels import warn_unlabelled
from kdeclf.rows.rows import UNLABELLED, Rows
from kdeclf.scoring.diagnostics import Diagnostics
from kdeclf.scoring.reading import parse_features, parse_ties, place_of, positional_header, scoring_request, with_ties
from kdeclf.tables.batch import BadRows, Batch, RowTally
from kdeclf.tables.cells import Cells, as_text
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.table import NoRows, Request, Table
from kdeclf.training.labelling import MOST_UNLABELLED, as_pool
from kdeclf.training.reading import warn_of_unreadable_cells
from kdeclf.training.roles import DRAW_KEY, check_new_blanks, parse_roles


@dataclass(frozen=True)
class Offer:
    """An offer is what a table brings to an update."""

    rows: Rows | None = None
    """These are the labelled rows. Their classes are the model's, followed by any new ones."""
    withdrawn: Sequence[str] = ()
    """These are the ids of the rows whose weight is now zero."""
    pool: Rows | None = None
    """These are the rows without a label, if the model has a pool."""
    spare: Spare = field(default_factory=Spare)
    """These are the cells of the `rows` in columns that the model does not use."""


def read_offer(source: Table, model: Model, label: str, roles: Roles) -> Offer:
    """Return what the table brings to an update. `label` and `roles` name its columns for those purposes."""
    held = model.require_rows("be updated")
    request, spare_names = _request(source, model, label, roles)
    try:
        batch = source.whole(request)
    except NoRows:
        notices.warn("no-rows", f"{source.name} has a header but no data rows.")
        return Offer()
    check_new_blanks(batch, replace(model.schema, label=label), held)
    rows = _parse(batch, model, label, roles)
    bad_rows = BadRows(source.options.skip_bad_rows)
    bad_rows.settle(batch)
    bad_rows.require_good_rows()
    warn_of_unreadable_cells(batch, model.schema.used, rows)
    bad_rows.warn()

    unlabelled = (rows.labels == UNLABELLED) & ~batch.bad
    pool = None
    if held.pool and unlabelled.any():
        pool = as_pool(rows.take(unlabelled & (unlabelled.cumsum() <= MOST_UNLABELLED)))
    blanks = RowTally()
    blanks.add(batch, unlabelled & (pool is None))
    warn_unlabelled(blanks, source.name)
    withdrawn = rows.ids[~batch.bad & (rows.weights == 0)].texts if rows.ids else []
    usable = ~batch.bad & ~unlabelled & (rows.weights > 0)
    if not usable.any():
        return Offer(withdrawn=withdrawn, pool=pool)

    batch = batch.take(usable)
    rows = rows.take(usable).without_empty_classes()
    watcher = Diagnostics(model)
    watcher.watch(batch, rows.columns, model.schema.encode(rows.columns, len(rows)))
    watcher.warn()
    spare = judge_spare(batch, rows, [name for name in spare_names if Key(name) in batch.cells], label, model)
    rows, findings = in_classes_of(with_known_ids(rows, held), held, model.schema, model.labels)
    announce(findings)
    return Offer(rows, withdrawn, pool, spare)


def _request(source: Table, model: Model, label: str, roles: Roles) -> tuple[Request, list[str]]:
    """Return what to ask of the reader, and the names of the unused columns that are read to see if they now help."""
    request = scoring_request(source, model, has_label=True)
    inferred = {key: place for key, place in request.inferred.items() if key.purpose == Purpose.FEATURE}
    verbatim = {key: place for key, place in request.verbatim.items() if key.purpose == Purpose.FEATURE}
    header = positional_header(source, model.schema, has_label=True)
    needed = [(role, name) for role in ("id", "weight", "group", "time") if (name := roles.named(role))]
    clock = model.schema.clock if "time" in roles.found else None
    if isinstance(clock, SplitDate):
        needed += [("time", name) for name in clock.names_read]
    for role, name in [("label", label), *needed]:
        mode = inferred if role == "weight" else verbatim
        mode[Key(name, Purpose(role))] = place_of(source, header, name, f"for the model's {role}")
    if DRAW in source.names:
        verbatim[DRAW_KEY] = source.names.index(DRAW)
    # A part of a split date that was constant so far may tell something now.
    taken = {place for key, place in (verbatim | inferred).items() if not (clock and key.purpose == Purpose.TIME)}
    spare = spare_places(header or source.names, model, taken) if header or source.options.header else {}
    spelled = column_options(model).names("categorical", "dates", "text")
    for name, place in spare.items():
        mode = verbatim if name in spelled else inferred
        mode[Key(name)] = place
    optional = set(map(Key, spare))
    request = replace(request, inferred=inferred, verbatim=verbatim, optional=optional, find_codes=bool(spare))
    # A group or a timestamp that was only found need not be there.
    found_group = roles.group if "group" in roles.found and roles.group not in model.schema.used_names else None
    found_clock = None if isinstance(clock, SplitDate) else clock
    return with_ties(request, header or source.names, found_group, found_clock), list(spare)


def _parse(batch: Batch, model: Model, label: str, roles: Roles) -> Rows:
    """Return every row of the batch, parsed, with groups and times wherever the model's own rows have them."""
    schema = replace(model.schema, label=label, roles=roles)
    if schema.clock is None and (name := roles.named("time")):
        # The times were passed beside X to a release that did not keep how it read them. It knew no Unix times.
        cells = RawColumn(name, batch.cells[Key(name, Purpose.TIME)], np.ones(len(batch)), batch.origin.numerals, True)
        schema = replace(schema, clock=as_clock(cells, ColumnOptions(label), find_unix=False))
    rows = parse_roles(batch, schema)
    columns = parse_features(schema, batch)
    for feature in schema.of_kind(Categories):
        columns[feature.name] = feature.as_known_levels(as_text(columns[feature.name]))
    groups = np.zeros(len(batch), np.uint64) if roles.group and rows.groups is None else rows.groups
    times = _found_times(batch, schema, columns) if "time" in roles.found else rows.times
    return replace(rows, columns=columns, groups=groups, times=times)


def _found_times(batch: Batch, schema: Schema, columns: Mapping[str, Cells]) -> Floats:
    """Return each row's time by the clock that the fit found by itself. It is NaN if the table lacks that column."""
    clock = schema.clock and schema.clock.unfitted()
    if clock and clock.name in columns and clock.name in {each.name for each in schema.of_kind(Elapsed)}:
        return np.asarray(columns[clock.name])
    times = parse_ties(batch, None, clock).times
    return np.full(len(batch), np.nan) if times is None else times
