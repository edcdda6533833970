"""The stage that finds how a table's rows hang together: in groups, in time, and as copies of one another."""

from dataclasses import replace

from kdeclf.columns.column import Column, Role
from kdeclf.columns.schema import identities
from kdeclf.columns.text import Text
from kdeclf.columns.timestamps import Timestamp
from kdeclf.infer.clock import arrival_times, find_clock, with_arrivals
from kdeclf.infer.copies import copies_finding, pasted_together
from kdeclf.infer.groups import find_groups
from kdeclf.infer.near_copies import near_copies
from kdeclf.infer.stamped_copies import stamped_copies
from kdeclf.numerics.hashing import hash_rows
from kdeclf.rows.units import chained
from kdeclf.tables.cells import as_text
from kdeclf.training.levels import with_levels_in_order
from kdeclf.training.table import TrainingTable


def find_structure(table: TrainingTable, auto: bool) -> TrainingTable:
    """The table with its groups, its clock and its copies. A fold keeps what was found in the whole table."""
    if table.rows.fingerprints is not None:
        return settle_columns(table, auto)
    table = _with_groups(table)
    table = _with_clock(table)
    table = settle_columns(table, auto)
    return _with_copies(table)


def settle_columns(table: TrainingTable, auto: bool) -> TrainingTable:
    """The table with what `auto` needs of its columns: which of them move with the clock, and its levels' order."""
    if not auto:
        return table
    rows = table.rows.with_one_label()
    return replace(table, schema=with_levels_in_order(with_arrivals(table.schema, rows), rows))


def _with_groups(table: TrainingTable) -> TrainingTable:
    schema = table.schema
    if table.rows.groups is not None or not (found := find_groups(table.rows.with_one_label(), schema)):
        return table
    groups, finding = found
    name = str(finding.column)
    # Like a named group it is no feature, unless the user said so.
    if name not in table.named.names("features", "categorical", "text") + schema.ignored:
        schema = schema.with_columns([Column(name, Role.GROUP)])
    schema = replace(schema, roles=replace(schema.roles, group=name, found=(*schema.roles.found, "group")))
    return replace(table, rows=replace(table.rows, groups=groups), schema=schema).with_findings([finding])


def _with_clock(table: TrainingTable) -> TrainingTable:
    rows = table.rows
    schema = table.schema
    if schema.roles.time is None and (found := find_clock(rows, schema, table.dates or schema.of_kind(Timestamp))):
        clock, times, finding = found
        roles = replace(schema.roles, time=clock.name, found=(*schema.roles.found, "time"))
        schema = replace(schema, clock=clock, roles=roles)
        rows = replace(rows, times=times)
        table = table.with_findings([finding])
    if rows.times is not None:
        arrivals = arrival_times(rows.times, rows.counts) if "time" in schema.roles.found else rows.times
        rows = replace(rows, arrivals=arrivals)
    return replace(table, rows=rows, schema=schema)


def _with_copies(table: TrainingTable) -> TrainingTable:
    schema = table.schema
    rows = table.rows.with_one_label()
    points, levels = identities(schema.features, rows)
    together = pasted_together(points, rows.labels, rows.counts, levels)
    rows = replace(rows, fingerprints=hash_rows(points), together=together)
    texts = [text.prose(as_text(rows.columns[text.name])) for text in schema.of_kind(Text)]
    found = [keys for keys in (stamped_copies(rows, schema), near_copies(rows, texts)) if keys is not None]
    rows = replace(rows, copies=chained(found[0], found[-1]) if found else None)
    examined = replace(table.rows, fingerprints=rows.fingerprints, together=together, copies=rows.copies)
    return replace(table, rows=examined).with_findings(copies_finding(rows))


def as_examined(table: TrainingTable, examined: TrainingTable) -> TrainingTable:
    """The table with the structure of its `examined` self, and with columns that are still to be fitted."""
    found = examined.schema
    groups = (column for column in found.columns if column.role == Role.GROUP)
    schema = replace(table.schema.with_columns(groups), roles=found.roles, clock=found.clock)
    names = ("groups", "times", "arrivals", "fingerprints", "together", "copies")
    rows = replace(table.rows, **{name: getattr(examined.rows, name) for name in names})
    return replace(table, rows=rows, schema=schema, findings=examined.findings)
