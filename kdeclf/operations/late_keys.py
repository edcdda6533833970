"""This module finds units by a column that only the rows of updates have, because the first fit left it out.

A patient's earlier visit then lacks the patient's number, and would vouch for the later ones when those are held out.
So the units are looked for among the rows that have the column, and each other row joins the unit that it looks like.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from kdeclf.columns.column import Feature
from kdeclf.columns.schema import identities
from kdeclf.errors import DataError
from kdeclf.infer.agreement import FEWEST_UNITS
from kdeclf.infer.finding import NO_GROUPS, Finding
from kdeclf.infer.ids import NEARLY_ALL
from kdeclf.infer.units import NUMBERED_NAMES
from kdeclf.numerics.arrays import Floats, Mask
from kdeclf.numerics.hashing import Hashes
from kdeclf.numerics.neighbours import Neighbours
from kdeclf.rows.split import Units
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.training.learning import learn_columns
from kdeclf.training.structure import as_names, find_structure
from kdeclf.training.table import TrainingTable

LATE = "added-columns"
"""This is the code of the finding that a column was first used in an update, so that earlier rows may lack it."""
WITHIN = 99
"""A row joins a unit if it is no farther from it than this percentile of the distances between nearest unit mates."""
LEAST_SPREAD = 0.01
"""A coordinate's spread within units is taken to be at least this share of its whole spread."""


def late_names(findings: tuple[Finding, ...]) -> list[str]:
    """Return the columns that earlier rows may lack."""
    return [str(each.column) for each in findings if each.code == LATE]


def may_be_key(cells: Cells) -> bool:
    """Return whether the cells have many values, of which some recur."""
    if not isinstance(cells, TextColumn | np.ndarray):
        return False
    codes = as_text(cells).codes[_filled(cells)]
    return FEWEST_UNITS <= len(pd.unique(codes)) <= NEARLY_ALL * len(codes)


def _filled(cells: Cells) -> Mask:
    return as_text(cells).map(bool, bool)


def with_late_key(table: TrainingTable, auto: bool) -> TrainingTable:
    """Return the table with its units, if a column that only some rows have names them."""
    rows = table.rows
    if rows.groups is not None or "group" in table.schema.roles.off:
        return table
    features = set(table.schema.used_names) - set(late_names(table.findings))
    names = [name for name, cells in rows.columns.items() if name not in features and may_be_key(cells)]
    filled = np.any([_filled(rows.columns[name]) for name in names], axis=0)
    if not names or filled.all():
        return table
    filled_rows = replace(rows, pool=None).take(filled).without_empty_classes()
    try:
        examined = find_structure(learn_columns(replace(table, rows=filled_rows, findings=()), auto), auto)
    except DataError:
        return table
    roles = examined.schema.roles
    if roles.units != Units.GROUP or roles.group not in names:
        return table
    return _with_units_of(examined, table, filled, str(roles.group), auto)


def _with_units_of(examined: TrainingTable, table: TrainingTable, filled: Mask, key: str, auto: bool) -> TrainingTable:
    """Return the table with the units that were found in its `filled` rows."""
    findings = [each for each in examined.findings if each.column == key]
    if any(each.code == NUMBERED_NAMES for each in findings):
        table = as_names(table, [key], auto)
    if key not in late_names(table.findings):
        findings.append(Finding(LATE, key, "was left out until an update", "its values recur there", NO_GROUPS))
    column = next(each for each in examined.schema.columns if each.name == key)
    schema = table.schema.with_columns([column.unfitted() if isinstance(column, Feature) else column])
    found_roles = (*schema.roles.found, "group")
    roles = replace(schema.roles, group=key, placeholder=examined.schema.roles.placeholder, found=found_roles)

    groups = np.zeros(len(filled), np.uint64)
    groups[filled] = np.asarray(examined.rows.groups)
    features = [each for each in examined.schema.features if each.name not in (key, *examined.schema.time_names)]
    features = [each for each in features if each.name not in late_names(table.findings)]
    if features:
        groups[~filled] = _nearest_units(identities(features, table.rows)[0], groups, ~filled)
    rows = replace(table.rows, groups=groups)
    return replace(table, rows=rows, schema=replace(schema, roles=roles)).with_findings(findings)


def _nearest_units(points: Floats, groups: Hashes, lacking: Mask) -> Hashes:
    """Return the unit that each `lacking` row looks like, or zero. Distances are in spreads within a unit."""
    keyed = groups != 0
    units = groups[keyed]
    members = pd.DataFrame(points[keyed])
    within = members - members.groupby(units).transform("mean")
    spreads = np.maximum(within.std().to_numpy(), LEAST_SPREAD * points.std(axis=0))
    points = points / np.where(spreads > 0, spreads, 1)

    search = Neighbours(points[keyed])
    distances, nearest = search.nearest(points[keyed], 2)
    beside_fellow = units[nearest[:, 1]] == units
    if not beside_fellow.any():
        return groups[lacking]
    reach = np.percentile(distances[beside_fellow, 1], WITHIN)
    distances, nearest = search.nearest(points[lacking], 1)
    return np.where(distances[:, 0] <= reach, units[nearest[:, 0]], np.uint64(0))
