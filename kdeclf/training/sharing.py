"""The stage that makes a table fit to share: nothing that is learned from it may rest on only a few rows."""

from dataclasses import replace

import numpy as np

from kdeclf.columns.categories import RARE, Categories
from kdeclf.columns.column import Column, Feature, Role
from kdeclf.columns.numbers import Measure
from kdeclf.columns.schema import Schema
from kdeclf.columns.timestamps import Elapsed, Timestamp, period_of
from kdeclf.drift.profiles import DAY, Profile, commonest_time
from kdeclf.errors import ModelError
from kdeclf.messages.wording import listed, option
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.scaling import ENOUGH, aggregated, median, value_shares
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import Units
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.tables.vectors import Vectors
from kdeclf.training.learning import learn_columns
from kdeclf.training.structure import settle_columns
from kdeclf.training.table import TrainingTable


def with_floor(table: TrainingTable, auto: bool) -> TrainingTable:
    """The table as it is, unless it has `min_rows`. Then its rare levels are pooled and its columns blurred."""
    if table.min_rows is None:
        return table
    support = _distinct_shares(table.rows, table.schema.roles.units) / table.min_rows
    _check_classes(table.rows, support, table.min_rows)
    table = _without_key(table)
    features = table.schema.used
    columns = {each.name: _without_rare_cells(each, table.rows.columns[each.name], support) for each in features}
    rows = replace(table.rows, columns=columns, support=support)
    # What the columns have learned so far holds the very cells that were just taken out.
    table = replace(table, rows=rows, schema=table.schema.with_columns(each.unfitted() for each in features))
    table = settle_columns(learn_columns(table, auto), auto)
    return replace(table, schema=_blurred_schema(table.schema, rows, support))


def _without_key(table: TrainingTable) -> TrainingTable:
    """The table without the column that names its units, whose every level is one person or the like."""
    schema = table.schema
    if schema.key and schema.roles.units:
        schema = schema.with_columns([Column(schema.key.name, Role.GROUP)])
    return replace(table, schema=replace(schema, roles=replace(schema.roles, key=None)))


def _distinct_shares(rows: Rows, units: Units | None) -> Floats:
    """Each row's part of a distinct row. Copies are one row, except in a table whose rows mostly recur by nature."""
    distinct = np.unique(rows.exact_keys, return_inverse=True)[1]
    copies = np.bincount(distinct, rows.counts)[distinct]
    together = np.inf if units == Units.COPIES else np.asarray(rows.together)
    natural = np.average(together < copies, weights=rows.counts) > 0.5
    return np.asarray(rows.counts / (np.minimum(copies, together) if natural else copies))


def _check_classes(rows: Rows, support: Floats, min_rows: int) -> None:
    if rows.label_sep:
        sizes = {tag: support @ has for tag, has in rows.varying_tags.items()}
        sizes |= {f"not {tag}": support @ ~has for tag, has in rows.varying_tags.items()}
    else:
        sizes = dict(zip(rows.classes, np.bincount(rows.labels, support), strict=True))
    if small := [name for name, size in sizes.items() if size < ENOUGH]:
        raise ModelError(
            f"the model cannot be shared: there are under {min_rows} distinct rows of {listed(small)}.\n"
            f"Fit without such a class, add rows, or lower {option('min_rows')}."
        )


def _without_rare_cells(feature: Feature, values: Cells, support: Floats) -> Cells:
    """The values without any level that too few rows have. A column with too few filled cells is emptied."""
    if isinstance(feature, Categories):
        return _with_rare_levels_pooled(feature, as_text(values), support)
    if isinstance(values, Vectors) and support @ np.isfinite(values.values[:, 0]) < ENOUGH:
        return Vectors(np.full_like(values.values, np.nan), np.zeros_like(values.lengths))
    if isinstance(values, np.ndarray) and support @ np.isfinite(values) < ENOUGH:
        return np.full(len(values), np.nan)
    return values


def _with_rare_levels_pooled(feature: Categories, column: TextColumn, support: Floats) -> TextColumn:
    levels = np.unique([feature.level_of(text) or "" for text in column.texts], return_inverse=True)[1]
    sizes = np.bincount(levels[column.codes], support, len(levels))
    # Rare levels that are too few even together join the commonest.
    pooled = RARE if sizes[sizes < ENOUGH].sum() >= ENOUGH else column.texts[int(sizes[levels].argmax())]
    return column.respelled(np.where(sizes[levels] < ENOUGH, pooled, np.array(column.texts, object)).tolist())


def _blurred_schema(schema: Schema, rows: Rows, support: Floats) -> Schema:
    """The schema without any value that it took from a single cell."""
    measures = {
        each.name: _blurred(each, np.asarray(rows.columns[each.name]), support) for each in schema.of_kind(Measure)
    }
    clock = schema.clock
    if clock and isinstance(measures.get(clock.name), type(clock)):
        clock = measures[clock.name]
    elif clock:
        clock = _blurred(clock, np.asarray(rows.arrivals), support)
    return replace(schema.with_columns(measures.values()), clock=clock)


def _blurred(measure: Measure, values: Floats, support: Floats) -> Measure:
    means = aggregated(values, support)
    if isinstance(measure, Timestamp):
        ends = measure.learned(means[np.isfinite(means)])
        arrivals = measure.arrivals and period_of(means, support)
        measure = replace(measure, first=ends.first, last=ends.last, arrivals=arrivals)
    if measure.fill is None:
        return measure
    return replace(measure, fill=median(np.where(np.isinf(means), np.nan, means), support))


def with_true_times_of_day(profiles: tuple[Profile, ...], schema: Schema, rows: Rows) -> tuple[Profile, ...]:
    """The profiles with how many timestamps share a time of day, which their means no longer show."""

    def corrected(feature: Feature, profile: Profile) -> Profile:
        if not isinstance(feature, Elapsed):
            return profile
        days = np.asarray(rows.columns[feature.name])
        known = np.isfinite(days)
        shares = value_shares((days[known] * DAY).round(), rows.counts[known])[1]
        ties = max(1.0, profile.rows * float(np.square(shares).sum()))
        return replace(profile, same_time=commonest_time(days[known], rows.counts[known]), ties=ties)

    return tuple(map(corrected, schema.features, profiles))
