"""This stage finds how a table's rows hang together: in time, as copies of one another, and in units."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from kdeclf.columns.categories import Categories
from kdeclf.columns.codes import Codes
from kdeclf.columns.column import Column, Role
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.schema import identities
from kdeclf.columns.timestamps import Timestamp
from kdeclf.infer.clock import arrival_times, find_clock, with_arrivals
from kdeclf.infer.copies import copies_finding, pasted_together
from kdeclf.infer.ids import NEARLY_ALL
from kdeclf.infer.units import NUMBERED_NAMES, Verdict, find_units
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.hashing import hash_rows
from kdeclf.rows.groups import group_keys
from kdeclf.rows.rows import observations
from kdeclf.rows.split import Units
from kdeclf.tables.cells import as_text
from kdeclf.tables.numerals import Numeral
from kdeclf.training.learning import learn_columns
from kdeclf.training.levels import with_levels_in_order
from kdeclf.training.table import TrainingTable


def find_structure(table: TrainingTable, auto: bool) -> TrainingTable:
    """Return the table with its clock, its copies and its units. A fold keeps what was found in the whole table."""
    if table.rows.fingerprints is not None:
        return settle_columns(table, auto)
    table = _with_clock(table)
    table = settle_columns(table, auto)
    table = _with_copies(table)
    table = _with_units(table, auto)
    return _with_copies_settled(table, auto)


def settle_columns(table: TrainingTable, auto: bool) -> TrainingTable:
    """Return the table with what `auto` needs of its columns: which of them move with the clock, and their levels'
    order.
    """
    if not auto:
        return table
    rows = table.rows.with_one_label()
    return replace(table, schema=with_levels_in_order(with_arrivals(table.schema, rows), rows))


def _with_clock(table: TrainingTable) -> TrainingTable:
    """Return the table with the clock that is found if none was named, and with each row's time of arrival."""
    rows = table.rows
    schema = table.schema
    wanted = schema.roles.time is None and "time" not in schema.roles.off
    if wanted and (found_clock := find_clock(rows, schema, table.dates or schema.of_kind(Timestamp))):
        clock, times, finding = found_clock
        roles = replace(schema.roles, time=clock.name, found=(*schema.roles.found, "time"))
        schema = replace(schema, clock=clock, roles=roles)
        rows = replace(rows, times=times)
        table = table.with_findings([finding])
    if rows.times is not None:
        arrivals = arrival_times(rows.times, rows.counts) if "time" in schema.roles.found else rows.times
        rows = replace(rows, arrivals=arrivals)
    return replace(table, rows=rows, schema=schema)


def _with_copies(table: TrainingTable) -> TrainingTable:
    """Return the table with each row's fingerprint, and with how many of its copies are held out together."""
    rows = table.rows.with_one_label()
    points, levels = identities(table.schema.features, rows)
    if "group" in table.schema.roles.off:
        together: Floats = np.ones(len(rows))
    else:
        together = pasted_together(points, rows.labels, rows.counts, levels)
    return replace(table, rows=replace(table.rows, fingerprints=hash_rows(points), together=together))


def _with_units(table: TrainingTable, auto: bool) -> TrainingTable:
    """Return the table with its units: the group that the user named, or else the best that is found."""
    roles = table.schema.roles
    if table.rows.groups is not None:
        key = roles.group if roles.group in table.schema.used_names else None
        return replace(table, schema=replace(table.schema, roles=replace(roles, units=Units.GROUP, key=key)))
    if "group" in roles.off:
        return table
    verdicts = find_units(table.rows.with_one_label(), table.schema)
    # The user has said that a promised column holds quantities, so its numbers are no names.
    promised = table.named.promised
    verdicts = [each for each in verdicts if not (each.candidate.are_names and each.candidate.columns[0] in promised)]
    if not auto:
        # A named backend has no blend to spare, and exact copies are held out together in any case.
        verdicts = [each for each in verdicts if not each.candidate.certain]
    if not auto or table.rows.label_sep:
        verdicts = [each for each in verdicts if not each.by_key_alone]
    if not verdicts:
        return table
    table = _with_numbers_as_names(table, verdicts, auto)
    return _with_verdict(table, verdicts[0]).with_findings([verdicts[0].finding(table.rows)])


def _with_numbers_as_names(table: TrainingTable, verdicts: list[Verdict], auto: bool) -> TrainingTable:
    """Return the table in which each numeric column that proved to be a key has become a category."""
    numeric = {each.name for each in table.schema.of_kind(Numbers)}
    keys = [each for each in verdicts if each.candidate.are_names and each.candidate.columns[0] in numeric]
    keys = [each for each in keys if each is verdicts[0] or not _is_trait(each, verdicts[0])]
    if not keys:
        return table
    table = as_names(table, [each.candidate.columns[0] for each in keys], auto)
    table = replace(table, schema=table.schema.with_columns(each.unfitted() for each in table.schema.used))
    table = settle_columns(learn_columns(table, auto), auto)
    return table.with_findings(each.naming() for each in keys)


def _is_trait(verdict: Verdict, leading: Verdict) -> bool:
    """Return whether the column never changes within the leading verdict's units, as a patient's age does not.

    Rows with one such number agree in their labels because they are one patient's, so that shows nothing more.
    """
    in_unit = leading.candidate.keys != 0
    values_in_unit = pd.Series(verdict.candidate.keys[in_unit]).groupby(leading.candidate.keys[in_unit]).nunique()
    return bool((values_in_unit == 1).mean() > NEARLY_ALL)


def as_names(table: TrainingTable, names: Iterable[str], auto: bool) -> TrainingTable:
    """Return the table with these columns of whole numbers as unfitted categories."""
    kind = Codes if auto else Categories
    columns = {name: as_text(table.rows.columns[name], lambda number: Numeral(f"{number:.0f}")) for name in names}
    schema = table.schema.with_columns(kind(name, Role.CATEGORICAL) for name in columns)
    return replace(table, schema=schema, rows=replace(table.rows, columns={**table.rows.columns, **columns}))


def _with_verdict(table: TrainingTable, verdict: Verdict) -> TrainingTable:
    """Return the table with the key and the units of this verdict recorded in its schema and its rows."""
    candidate = verdict.candidate
    schema = table.schema
    rows = table.rows
    name = candidate.columns[0] if candidate.source == Units.GROUP else None
    key = next((each for each in schema.of_kind(Categories) if each.name == name), None)
    roles = replace(schema.roles, key=key.name if key else None)
    if key:
        in_no_unit = as_text(rows.columns[key.name])[np.flatnonzero(candidate.keys == 0)]
        roles = replace(roles, placeholder=next(filter(None, map(key.level_of, in_no_unit.texts)), None))
    if not verdict.by_key_alone:
        roles = replace(roles, units=candidate.source, group=name, found=(*roles.found, "group"))
        rows = replace(rows, groups=candidate.keys)
    if key and not verdict.by_key_alone:
        # Tags are answered as strangers are, who have no known key.
        schema = schema.with_columns(
            [Column(key.name, Role.GROUP) if rows.label_sep else replace(key, role=Role.GROUP)]
        )
    if name and rows.groups is not None and name not in schema.used_names:
        # The model keeps these hashes in place of the cells, so they must be those that an update reads.
        rows = replace(rows, groups=np.where(rows.groups == 0, rows.groups, group_keys(rows.columns[name])))
    return replace(table, rows=rows, schema=replace(schema, roles=roles))


def _with_copies_settled(table: TrainingTable, auto: bool) -> TrainingTable:
    """Return the table with the copies of one observation held out together, unless they have a blend of their own."""
    rows = table.rows
    schema = table.schema
    if schema.roles.units == Units.COPIES:
        return replace(table, rows=replace(rows, together=np.ones(len(rows))))
    if auto and schema.roles.units and schema.key:
        # A familiar row may then meet its copies, but not those that come of pasting the whole table in again.
        copies = np.bincount(pd.factorize(rows.exact_keys)[0], observations(rows.counts)).astype(np.int64)
        return replace(table, rows=replace(rows, together=np.full(len(rows), float(np.gcd.reduce(copies)))))
    return table.with_findings(copies_finding(rows))


def as_examined(table: TrainingTable, examined: TrainingTable, auto: bool) -> TrainingTable:
    """Return the table with the structure found in its `examined` self, and with columns still to be fitted."""
    examined_schema = examined.schema
    table = as_names(table, (str(each.column) for each in examined.findings if each.code == NUMBERED_NAMES), auto)
    schema = replace(table.schema, roles=examined_schema.roles, clock=examined_schema.clock)
    if examined_schema.roles.units and examined_schema.key:
        schema = schema.with_columns(
            replace(each, role=Role.GROUP) for each in schema.used if each.name == examined_schema.key.name
        )
    schema = schema.with_columns(
        each for each in examined_schema.columns if each.role == Role.GROUP and each not in examined_schema.used
    )
    names = ("groups", "times", "arrivals", "fingerprints", "together")
    rows = replace(table.rows, **{name: getattr(examined.rows, name) for name in names})
    return replace(table, rows=rows, schema=schema, findings=examined.findings)
