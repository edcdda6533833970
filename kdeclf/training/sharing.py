"""This stage makes a table fit to share: nothing that is learned from it may rest on only a few people.

People are known by the units that were named or found, and by copies that differ only in time. They are presumed from
the values that recur as one person's would. A column that the user keeps need only rest on those who are known.
"""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from kdeclf.columns.categories import RARE, Categories
from kdeclf.columns.column import Column, Feature, Role
from kdeclf.columns.grams import Grams, incidence
from kdeclf.columns.numbers import Measure
from kdeclf.columns.schema import Schema
from kdeclf.columns.text import Text
from kdeclf.columns.timestamps import Elapsed, Timestamp, period_of
from kdeclf.drift.profiles import DAY, Profile, commonest_time
from kdeclf.errors import ModelError
from kdeclf.infer.finding import Finding, flag
from kdeclf.infer.people import FEW_VALUES, copy_owners, could_name_people, group_owners, value_owners, without_names
from kdeclf.messages.wording import listed, option, quoted
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.scaling import median, value_shares
from kdeclf.numerics.support import ENOUGH, NOBODY, Support, aggregated
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import Units
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.tables.vectors import Vectors
from kdeclf.training.learning import learn_columns
from kdeclf.training.structure import settle_columns
from kdeclf.training.table import TrainingTable

WITHHELD = "withheld"
"""This is the code of the finding that a column was left out, since it could identify someone."""
BLURRED = "blurred"
"""This is the code of the finding that a column stays, but without what could identify someone."""
ROWS_OF_A_PERSON = 5
"""Where no group was named, a word or a level needs this many times as many rows."""


@dataclass(frozen=True)
class Floor:
    """A floor says how many people each part of a shared model must rest on, and how they are counted."""

    known: Support
    """This counts only the people who are known."""
    presumed: Support
    """This also counts the people who are presumed."""
    doubtful: frozenset[str]
    """Anything in these columns may be one person's. They are all but the kept ones, or none if a group was named."""
    kept: tuple[str, ...]
    """The user says that these columns identify nobody."""

    def support_for(self, name: str) -> Support:
        return self.known if name in self.kept else self.presumed

    def least_shares(self, name: str) -> float:
        """Return what the shares of a word's or a level's rows must add up to in this column."""
        return ENOUGH * (ROWS_OF_A_PERSON if name in self.doubtful else 1)


def with_floor(table: TrainingTable, auto: bool) -> TrainingTable:
    """Return the table without whatever could identify someone, or unchanged if it has no `min_rows`."""
    if table.min_rows is None:
        return table
    withheld = _withheld_columns(table)
    floor, personal = _floor_of(table, withheld, table.min_rows)
    table = _without_columns(table, withheld)
    schema = table.schema
    columns = {each.name: _without_rare_cells(each, table, floor) for each in schema.used}
    shareable = {text.name: _shareable_words(text, as_text(columns[text.name]), floor) for text in schema.of_kind(Text)}
    table = table.with_findings(_blurred_columns(table, floor, personal))
    rows = replace(table.rows, columns=columns, support=floor.presumed, shareable=shareable)
    # What the columns have learned so far holds the very cells that were just taken out.
    table = replace(table, rows=rows, schema=schema.with_columns(each.unfitted() for each in schema.used))
    table = settle_columns(learn_columns(table, auto), auto)
    schema = _blurred_schema(table.schema, rows, floor.presumed)
    return replace(table, schema=_without_lost_placeholder(schema))


def _withheld_columns(table: TrainingTable) -> list[str]:
    """Return the names of the features whose levels could name people, but for those that the user keeps."""
    return [
        each.name
        for each in table.schema.used
        if each.name not in table.kept
        and (each is table.schema.key or could_name_people(each, table.rows.columns[each.name]))
    ]


def _floor_of(table: TrainingTable, withheld: list[str], min_rows: int) -> tuple[Floor, list[str]]:
    """Return the floor, and the columns from whose values it presumes people.

    A class of too few known people is an error.
    """
    rows = table.rows
    schema = table.schema
    roles = schema.roles
    parts = _distinct_shares(rows, roles.units)
    units = [] if rows.groups is None or roles.group in table.kept else [group_owners(rows.groups)]
    # A run of consecutive rows holds a person's rows together, but may hold many people.
    people = [] if roles.units == Units.ORDER else units
    copies = copy_owners(rows, schema)
    known = Support.of(parts, min_rows, [copies, *people])
    _check_classes(rows, known, min_rows, roles.group if people else None)

    doubtful = frozenset() if people and roles.named("group") else frozenset(schema.used_names) - {*table.kept}
    by_column: dict[str, Ints] = {}
    for feature in schema.used:
        recurs_as_a_person = not (isinstance(feature, Categories) or feature.name in schema.time_names)
        if feature.name in withheld or (feature.name in doubtful and recurs_as_a_person):
            by_column[feature.name] = value_owners(feature, rows.columns[feature.name], parts)
    presumed = Support.of(parts, min_rows, [copies, *units, *by_column.values()])
    personal = [name for name, owners in by_column.items() if (owners != NOBODY).any()]
    return Floor(known, presumed, doubtful, table.kept), personal


def _without_columns(table: TrainingTable, names: list[str]) -> TrainingTable:
    """Return the table without these features, and with a finding for each."""
    roles = table.schema.roles
    if roles.key in names:
        roles = replace(roles, key=None)
    left_out = (Column(name, Role.GROUP if name == roles.group else Role.WITHHELD) for name in names)
    schema = replace(table.schema.with_columns(left_out), roles=roles)
    if not schema.used:
        raise ModelError(
            f"the model cannot be shared: it has no feature but {listed(names)}, whose values could name people.\n"
            f"If they do not, pass {option('keep')} with the columns to keep."
        )
    evidence = f"it is the key, holds addresses, or has over {FEW_VALUES} values"
    findings = (Finding(WITHHELD, name, "its values could name people", evidence, flag("keep", name)) for name in names)
    return replace(table, schema=schema).with_findings(findings)


def _without_lost_placeholder(schema: Schema) -> Schema:
    """Return the schema without the key's placeholder, unless that is one of the levels that are shared."""
    if schema.key and schema.roles.placeholder in schema.key.numbers:
        return schema
    return replace(schema, roles=replace(schema.roles, placeholder=None))


def _blurred_columns(table: TrainingTable, floor: Floor, personal: list[str]) -> list[Finding]:
    """Return a finding for each feature that loses more than it would if the user kept it."""
    findings = []
    for feature in table.schema.used:
        if feature.name not in floor.doubtful:
            continue
        if isinstance(feature, Text):
            risk = "its names, numbers and rarer words could identify someone"
        elif feature.name in personal:
            risk = "its exact values recur, as one person's would"
        elif isinstance(feature, Categories) and _loses_levels(feature, table.rows, floor):
            risk = "its rarer levels could identify someone"
        else:
            continue
        evidence = "no group was named to say whom each row is about"
        findings.append(Finding(BLURRED, feature.name, risk, evidence, flag("keep", feature.name)))
    return findings


def _distinct_shares(rows: Rows, units: Units | None) -> Floats:
    """Return each row's part of a distinct row.

    Copies are one row, except in a table whose rows mostly recur by nature.
    """
    distinct = np.unique(rows.exact_keys, return_inverse=True)[1]
    copies = np.bincount(distinct, rows.counts)[distinct]
    together = np.inf if units == Units.COPIES else np.asarray(rows.together)
    natural = np.average(together < copies, weights=rows.counts) > 0.5
    return np.asarray(rows.counts / (np.minimum(copies, together) if natural else copies))


def _check_classes(rows: Rows, support: Support, min_rows: int, group: str | None) -> None:
    """Refuse to share a model in which a class, a tag or the lack of a tag rests on too few people."""
    if rows.label_sep:
        members = rows.varying_tags | {f"not {tag}": ~has for tag, has in rows.varying_tags.items()}
        small = [name for name, has in members.items() if not support.is_enough(has)]
    else:
        small = [name for name, size in zip(rows.classes, support.of_cells(rows.labels), strict=True) if size < ENOUGH]
    if not small:
        return
    counted = f"values of {quoted(group)} in the rows" if group else "distinct rows"
    otherwise = f" If those values are not people, pass {option('keep', group)}." if group else ""
    raise ModelError(
        f"the model cannot be shared: there are under {min_rows} {counted} of {listed(small)}.\n"
        f"Fit without such a class, add rows, or lower {option('min_rows')}.{otherwise}"
    )


def _without_rare_cells(feature: Feature, table: TrainingTable, floor: Floor) -> Cells:
    """Return the feature's values without any level that too few people have.

    A column that too few have filled is emptied.
    """
    values = table.rows.columns[feature.name]
    support = floor.support_for(feature.name)
    if isinstance(feature, Categories):
        return _with_rare_levels_pooled(feature, as_text(values), floor, feature is table.schema.key)
    if isinstance(values, Vectors) and not support.is_enough(np.isfinite(values.values[:, 0])):
        return Vectors(np.full_like(values.values, np.nan), np.zeros_like(values.lengths))
    if isinstance(values, np.ndarray) and not support.is_enough(np.isfinite(values)):
        return np.full(len(values), np.nan)
    return values


def _rare_texts(feature: Categories, column: TextColumn, floor: Floor) -> Mask:
    """Return, for each of the column's distinct texts, whether too few people have its level."""
    levels = np.unique([feature.level_of(text) or "" for text in column.texts], return_inverse=True)[1]
    row_levels = levels[column.codes]
    shares = np.bincount(row_levels, floor.known.shares, len(levels))
    enough = floor.support_for(feature.name).of_cells(row_levels, len(levels)) >= ENOUGH
    enough &= shares >= floor.least_shares(feature.name)
    common = (shares * FEW_VALUES >= shares.sum()) & (floor.known.of_cells(row_levels, len(levels)) >= ENOUGH)
    return np.asarray(~(enough | common)[levels])


def _loses_levels(feature: Categories, rows: Rows, floor: Floor) -> bool:
    """Return whether the column has a level that is rare, but would not be if the user kept the column."""
    column = as_text(rows.columns[feature.name])
    if_kept = replace(floor, doubtful=frozenset(), kept=(feature.name,))
    return bool((_rare_texts(feature, column, floor) & ~_rare_texts(feature, column, if_kept)).any())


def _with_rare_levels_pooled(feature: Categories, column: TextColumn, floor: Floor, is_key: bool) -> TextColumn:
    """Return the column with all its rare levels respelled as one level, or as blank if it is the key."""
    rare = _rare_texts(feature, column, floor)
    if is_key:
        # A pooled level would make every stranger's key a known one.
        pooled = ""
    elif rare.all() or floor.known.is_enough(rare[column.codes]):
        pooled = RARE
    else:
        # Rare levels that are too few even together join the commonest.
        pooled = column.texts[int(np.bincount(column.codes, floor.known.shares * ~rare[column.codes]).argmax())]
    return column.respelled(np.where(rare, pooled, np.array(column.texts, object)).tolist())


def _shareable_words(text: Text, values: TextColumn, floor: Floor) -> frozenset[str]:
    """Return the tokens and the grams that enough people wrote.

    In a doubtful column, a use as a name does not count.
    """
    if text.name in floor.doubtful:
        values = values.respelled([without_names(text.visible(each)) for each in values.texts])
    tokens, holds = incidence(text.tokens(values))
    grams, (inputs,) = Grams.of([text.prose(values)])
    support = floor.support_for(text.name)
    shareable: set[str] = set()
    for words, by_row in ((tokens, holds[values.codes]), (grams.grams, inputs.astype(bool))):
        members = by_row.T.tocsr().astype(float)
        enough = (support.of_sets(members) >= ENOUGH) & (members @ support.shares >= floor.least_shares(text.name))
        shareable.update(compress(words, enough))
    return frozenset(filter(text.may_share, shareable))


def _blurred_schema(schema: Schema, rows: Rows, support: Support) -> Schema:
    """Return the schema without any value that it took from a single cell."""
    measures = {
        each.name: _blurred(each, np.asarray(rows.columns[each.name]), support) for each in schema.of_kind(Measure)
    }
    clock = schema.clock
    if clock and isinstance(measures.get(clock.name), type(clock)):
        clock = measures[clock.name]
    elif clock:
        clock = _blurred(clock, np.asarray(rows.arrivals), support)
    return replace(schema.with_columns(measures.values()), clock=clock)


def _blurred(measure: Measure, values: Floats, support: Support) -> Measure:
    """Return the measure with its range and its filler taken from means of several people's values."""
    means = aggregated(values, support)
    if isinstance(measure, Timestamp):
        ends = measure.learned(means[np.isfinite(means)])
        arrivals = measure.arrivals and period_of(means, support.shares)
        measure = replace(measure, first=ends.first, last=ends.last, arrivals=arrivals)
    if measure.fill is None:
        return measure
    return replace(measure, fill=median(np.where(np.isinf(means), np.nan, means), support.shares))


def corrected_profiles(profiles: tuple[Profile, ...], schema: Schema, rows: Rows) -> tuple[Profile, ...]:
    """Return a shared model's profiles, mended so that taking means does not make the training rows seem to drift."""

    def corrected(feature: Feature, profile: Profile) -> Profile:
        if not (isinstance(feature, Measure) and rows.support):
            return profile
        values = np.asarray(rows.columns[feature.name])
        known = np.isfinite(values)
        profile = _with_true_precision(profile, values[known], rows.counts[known], rows.support[known])
        if isinstance(feature, Elapsed):
            return _with_true_times_of_day(profile, values[known], rows.counts[known])
        return profile

    return tuple(map(corrected, schema.features, profiles))


def _with_true_precision(profile: Profile, values: Floats, counts: Floats, support: Support) -> Profile:
    """Return the profile with fewer `rows`, if its means are too coarse for so many.

    A drift test is then no sharper than the heaviest mean allows: that mean's share of `rows` is at most the floor's
    `min_rows`.
    """
    means = aggregated(values, support)
    moved = means != values
    if not moved.any():
        return profile
    heaviest = np.bincount(np.unique(means[moved], return_inverse=True)[1], counts[moved]).max() / counts.sum()
    return replace(profile, rows=min(profile.rows, float(1 / (support.one_row * heaviest))))


def _with_true_times_of_day(profile: Profile, days: Floats, counts: Floats) -> Profile:
    """Return the profile with how many timestamps share a time of day, which their means no longer show."""
    shares = value_shares((days * DAY).round(), counts)[1]
    ties = max(1.0, profile.rows * float(np.square(shares).sum()))
    return replace(profile, same_time=commonest_time(days, counts), ties=ties)
