"""This module judges again, by the table of an update, the columns that a model left out.

A model holds no cell of them. So the table's rows alone show what a column is, and it is blank in all other rows.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from kdeclf.columns.column import Column, Feature, Role
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.schema import Schema
from kdeclf.columns.timestamps import Elapsed
from kdeclf.errors import DataError
from kdeclf.infer.finding import Finding, announce, flag
from kdeclf.infer.idle import ROWS_TO_TELL
from kdeclf.infer.ids import NEARLY_ALL
from kdeclf.infer.kinds import KIND, Choice, choose_kinds
from kdeclf.messages.wording import counted
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Ints, Mask
from kdeclf.operations.late_keys import LATE, may_be_key
from kdeclf.operations.refit import column_options
from kdeclf.options.columns import OWN
from kdeclf.rows.rows import Rows
from kdeclf.rows.units import by_rows
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Cells, TextColumn, stacked
from kdeclf.tables.names import match_names
from kdeclf.training.encoding import encode
from kdeclf.training.learning import learn_columns
from kdeclf.training.reading import parse_columns
from kdeclf.training.request import MOST_LEFT_OUT
from kdeclf.training.structure import find_structure
from kdeclf.training.table import TrainingTable

GUESSED_OUT = (Role.ID, Role.DATE, Role.EMPTY, Role.CONSTANT)
LEAST_SHARE = 0.1
"""At least this share of the model's rows must have a column before it is used."""
FEW_ROWS = 3
"""By chance, a class may have this many fewer rows with the column than are required of it."""


@dataclass(frozen=True)
class Spare:
    """This is what a table has in the columns that its model does not use."""

    choices: Sequence[Choice] = ()
    """These are the kinds of the columns that were left out, and that a fit of this table would use."""
    cells: Mapping[str, Cells] = field(default_factory=dict)
    """These are those columns' parsed values, and the cells of any other column that may name units."""
    unusable: Sequence[str] = ()
    """These columns would help too, but they are new or have cells that cannot be read."""


def spare_places(header: Sequence[str], model: Model, taken: set[int]) -> dict[str, int]:
    """Return the position of each column that is worth a look, under the name that the model knows it by."""
    schema = model.schema
    known = match_names(schema.header, list(header))
    guessed = [each.name for each in schema.columns if each.tried or each.role in GUESSED_OUT]
    ignored = [name for name in schema.ignored if not name.startswith(OWN)][:MOST_LEFT_OUT]
    places = {name: known[name] for name in (*guessed, *ignored) if name in known and name != schema.roles.group}
    if not model.parameters.get("features"):
        old = set(known.values())
        places |= {name: place for place, name in enumerate(header) if name and place not in old}
    return {name: place for name, place in places.items() if place not in taken and not name.startswith(OWN)}


def judge_spare(batch: Batch, rows: Rows, names: Sequence[str], label: str, model: Model) -> Spare:
    """Return what these columns of the batch hold. The rows are the batch's."""
    schema = model.schema
    left_out = {each.name: each for each in schema.columns if each.name in names}
    enough = len(rows) >= min(ROWS_TO_TELL, len(model.require_rows("be updated")))
    # A few rows cannot overturn what more rows showed.
    settled = {name for name, each in left_out.items() if not enough and (each.tried or each.role == Role.ID)}
    named = replace(column_options(model), label=label)
    choices: list[Choice] = []
    with suppress(DataError):
        open_names = [name for name in names if name not in (*settled, *schema.ignored)]
        choices = choose_kinds(batch, rows, open_names, named, not model.textbook)
    parsing = batch.copy()
    values = parse_columns(parsing, choices)
    choices = [each for each in choices if _is_feature(each.column, values, left_out)]
    telling = _telling(replace(rows, columns=values), choices, model)
    usable = [name for name in telling if name in left_out and name not in parsing.bad_columns]
    raw = parse_columns(batch, ())
    keys = {name: raw[name] for name in left_out if may_be_key(raw[name])}
    return Spare(
        choices=[each for each in choices if each.column.name in usable],
        cells=keys | {name: values[name] for name in usable},
        unusable=[name for name in telling if name not in usable],
    )


def _is_feature(column: Column, values: Mapping[str, Cells], left_out: Mapping[str, Column]) -> bool:
    """Return whether the column is a feature by this table.

    Dates do not turn into anything else, and numbers that were an id stay one until they recur.
    """
    before = left_out[column.name].role if column.name in left_out else None
    if before == Role.DATE:
        return isinstance(column, Elapsed)
    if before == Role.ID and isinstance(column, Numbers):
        numbers = pd.Series(np.asarray(values[column.name])).dropna()
        return bool(numbers.nunique() <= NEARLY_ALL * len(numbers))
    return isinstance(column, Feature)


def _telling(rows: Rows, choices: list[Choice], model: Model) -> list[str]:
    """Return the names of the columns that a fit of these rows would use.

    If the rows have one class or the backend is not auto, the first fit's verdict on which columns help is kept.
    """
    auto = not model.textbook
    names = tuple(each.column.name for each in choices)
    if not names:
        return []
    rows = replace(rows, columns={name: rows.columns[name] for name in names}, groups=None, times=None)
    schema = Schema(tuple(each.column for each in choices), model.schema.label, names)
    with suppress(DataError):
        table = learn_columns(TrainingTable(rows.with_one_label(), schema, column_options(model)), auto)
        if len(table.rows.classes) == 1 or not auto:
            idle = {each.name for each in model.schema.columns if each.tried}
            return [name for name in table.schema.used_names if name not in idle]
        table = find_structure(table, auto)
        encoding, _ = encode(table, by_rows(table.rows, seed=0), auto)
        return [
            each.name for each in encoding.schema.used if each.is_predictive or each.name == table.schema.roles.time
        ]
    return []


def are_a_fair_part(rows: Rows, filled: Mask) -> bool:
    """Return whether enough rows of every class are `filled`. Otherwise a blank cell would stand for a class."""
    share = float(filled.mean())
    labels = rows.with_one_label().labels
    return share >= LEAST_SHARE and bool(
        (np.bincount(labels, filled) + FEW_ROWS >= share / 2 * np.bincount(labels)).all()
    )


def with_spare(table: TrainingTable, spare: Spare, positions: Ints) -> TrainingTable:
    """Return the table with the spare columns. `positions` has each row's index in them, or -1 if it has none."""
    rows = table.rows
    names = [each.column.name for each in spare.choices]
    pool = rows.pool
    if pool:
        blanks = {name: _cells_at(spare.cells[name], np.full(len(pool), -1)) for name in names}
        pool = replace(pool, columns={**pool.columns, **blanks})
    columns = {name: _cells_at(cells, positions) for name, cells in spare.cells.items()}
    rows = replace(rows, columns={**rows.columns, **columns}, pool=pool)

    new_findings = [each.finding() for each in spare.choices if each.evidence]
    new_findings += [_taken_up(name, int((positions < 0).sum())) for name in names]
    announce(new_findings)
    kept = (each for each in table.findings if not (each.column in names and each.code in (KIND, "idle", LATE)))
    schema = table.schema.with_columns(each.column for each in spare.choices)
    return replace(table, rows=rows, schema=schema, findings=(*kept, *new_findings))


def _cells_at(cells: Cells, positions: Ints) -> Cells:
    """Return the cells at these positions, and a blank one for -1."""
    blank = np.array([np.nan]) if isinstance(cells, np.ndarray) else TextColumn.of([""])
    return stacked([cells, blank])[positions]


def _taken_up(name: str, lacking: int) -> Finding:
    """Return the finding that a column is used from now on, and is blank in `lacking` earlier rows."""
    evidence = f"a fit of the update's table would use it; it was blank in {counted(lacking, 'earlier row')}"
    return Finding(LATE, name, "was left out until an update", evidence, flag("ignore", name))
