"""Reading the rows that an update is to learn, by the columns of its model."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Role
from kdeclf.columns.schema import Roles, Schema
from kdeclf.columns.split_dates import SplitDate
from kdeclf.columns.timestamps import Elapsed
from kdeclf.errors import DataError
from kdeclf.infer.classes import in_classes_of
from kdeclf.infer.finding import announce
from kdeclf.infer.kinds import choose_kinds
from kdeclf.infer.raw_column import RawColumn
from kdeclf.infer.times import as_clock
from kdeclf.messages import notices
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats
from kdeclf.operations.id_lists import with_known_ids
from kdeclf.options.columns import DRAW, ColumnOptions
from kdeclf.rows.labels import warn_unlabelled
from kdeclf.rows.rows import UNLABELLED, Rows
from kdeclf.rows.units import by_rows
from kdeclf.scoring.diagnostics import Diagnostics
from kdeclf.scoring.reading import parse_features, parse_ties, place_of, positional_header, scoring_request, with_ties
from kdeclf.tables.batch import BadRows, Batch, RowTally
from kdeclf.tables.cells import Cells, as_text
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.names import match_names
from kdeclf.tables.table import NoRows, Request, Table
from kdeclf.training.encoding import encode
from kdeclf.training.labelling import MOST_UNLABELLED, as_pool
from kdeclf.training.learning import learn_columns
from kdeclf.training.reading import parse_columns, warn_of_unreadable_cells
from kdeclf.training.roles import DRAW_KEY, parse_roles
from kdeclf.training.structure import find_structure
from kdeclf.training.table import TrainingTable


@dataclass(frozen=True)
class Offer:
    """What a table offers to an update."""

    rows: Rows | None = None
    """Its classes are the model's, followed by any new ones."""
    withdrawn: Sequence[str] = ()
    """The ids of rows that now weigh nothing."""
    pool: Rows | None = None
    """The rows without a label, for a model that learns from such."""
    unused: Sequence[str] = ()
    """Columns that a fit would take, and whose cells the model does not hold."""


def read_offer(source: Table, model: Model, label: str, roles: Roles) -> Offer:
    """The table's rows. `label` and `roles` name its columns for those purposes."""
    held = model.require_rows("be updated")
    request, spare = _request(source, model, label, roles)
    try:
        batch = source.whole(request)
    except NoRows:
        notices.warn("no-rows", f"{source.name} has a header but no data rows.")
        return Offer()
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
    unused = _telling(batch, rows, [name for name in spare if Key(name) in batch.cells], label, model.schema)
    rows, findings = in_classes_of(with_known_ids(rows, held), held, model.schema, model.labels)
    announce(findings)
    return Offer(rows, withdrawn, pool, unused)


def _request(source: Table, model: Model, label: str, roles: Roles) -> tuple[Request, list[str]]:
    """The request, and the names of the columns that it asks for only to see whether they tell something."""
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
    spare = _spare_columns(source, model, taken)
    request = replace(request, inferred=inferred | spare, verbatim=verbatim, optional=set(spare))
    # A group or a timestamp that was only found need not be there.
    found_group = roles.group if "group" in roles.found and roles.group not in model.schema.used_names else None
    found_clock = None if isinstance(clock, SplitDate) else clock
    return with_ties(request, header or source.names, found_group, found_clock), [key.name for key in spare]


def _spare_columns(source: Table, model: Model, taken: set[int]) -> dict[Key, int]:
    """The columns that are new, and those that had nothing to tell at fit."""
    if not source.options.header or model.parameters.get("features"):
        return {}
    schema = model.schema
    undecided = {each.name for each in schema.columns if each.tried or each.role in (Role.EMPTY, Role.CONSTANT)}
    decided = match_names([name for name in schema.header if name not in undecided], source.names)
    taken = taken | set(decided.values())
    return {Key(name): place for place, name in enumerate(source.names) if name and place not in taken}


def _parse(batch: Batch, model: Model, label: str, roles: Roles) -> Rows:
    """Every row of the batch, with each part that the model's own rows have."""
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
    """The times by a clock that nobody named. They are NaN if the table lacks its column."""
    clock = schema.clock and schema.clock.unfitted()
    if clock and clock.name in columns and clock.name in {each.name for each in schema.of_kind(Elapsed)}:
        return np.asarray(columns[clock.name])
    times = parse_ties(batch, None, clock).times
    return np.full(len(batch), np.nan) if times is None else times


def _telling(batch: Batch, rows: Rows, names: list[str], label: str, schema: Schema) -> list[str]:
    """Those of these columns that a fit of these rows would use. Rows of one class can only go by the first fit."""
    if not names:
        return []
    named = ColumnOptions(label)
    with suppress(DataError):
        choices = choose_kinds(batch, rows, names, named, auto=True)
        parsed = parse_columns(batch.copy(), choices)
        rows = replace(rows, columns={name: parsed[name] for name in names}, groups=None, times=None)
        spare = Schema(tuple(each.column for each in choices), label, tuple(names))
        table = learn_columns(TrainingTable(rows.with_one_label(), spare, named), auto=True)
        if len(table.rows.classes) == 1:
            idle = {each.name for each in schema.columns if each.tried}
            return [name for name in table.schema.used_names if name not in idle]
        table = find_structure(table, auto=True)
        encoding, _ = encode(table, by_rows(table.rows, seed=0), auto=True)
        return [each.name for each in encoding.schema.used if each.is_predictive]
    return []
