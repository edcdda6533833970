"""This module fits a model again from the rows that it holds, with the options of its first fit."""

from dataclasses import replace

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Column, Feature, Role
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.schema import Schema
from kdeclf.columns.timestamps import Timestamp
from kdeclf.errors import ModelError, OptionError
from kdeclf.infer.finding import Finding
from kdeclf.infer.kinds import KIND, by_number_of_levels
from kdeclf.infer.units import NUMBERED_NAMES
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats
from kdeclf.operations.fit import check_decisions
from kdeclf.operations.late_keys import LATE, with_late_key
from kdeclf.options.columns import ColumnOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.options.reading import ReadOptions
from kdeclf.rows.rows import Rows
from kdeclf.tables.cells import as_text
from kdeclf.tables.numerals import Numerals
from kdeclf.training.fit import fit_model
from kdeclf.training.labelling import are_a_pool
from kdeclf.training.table import TrainingTable


def table_of(model: Model, rows: Rows) -> TrainingTable:
    """Return these rows as a table to fit, with the model's kinds of column but without what those had learned."""
    schema = replace(model.schema, columns=tuple(_unfitted(each, rows, model) for each in model.schema.columns))
    schema = replace(schema, clock=schema.clock and schema.clock.unfitted())
    if rows.groups is None:
        schema, rows = _without_found_units(schema, rows, model.findings)
    if _can_find_clock_again(schema, rows):
        roles = replace(schema.roles, time=None, found=tuple(each for each in schema.roles.found if each != "time"))
        schema = replace(schema, roles=roles, clock=None)
        rows = replace(rows, times=None)
    pool = rows.pool if rows.pool and are_a_pool(len(rows.pool), len(rows)) else None
    named = column_options(model)
    findings = tuple(each for each in model.findings if _still_holds(each, schema))
    rows = replace(rows, source="the updated model", pool=pool)
    return TrainingTable(rows, schema, named, findings, typed=model.typed, forgotten=model.forgotten)


def column_options(model: Model) -> ColumnOptions:
    """Return what the user said about the columns at the first fit."""
    keywords = {name: model.parameters[name] for name in ColumnOptions.keywords() if model.parameters.get(name)}
    return ColumnOptions.from_python(keywords, label=model.schema.label)


def _unfitted(column: Column, rows: Rows, model: Model) -> Column:
    if not isinstance(column, Feature):
        return column
    column = column.unfitted()
    if isinstance(column, Categories) and not model.textbook:
        return by_number_of_levels(column, as_text(rows.columns[column.name]).texts)
    return column


def _without_found_units(schema: Schema, rows: Rows, findings: tuple[Finding, ...]) -> tuple[Schema, Rows]:
    """Return the schema and the rows as they were before units were looked for."""
    found_roles = tuple(role for role in schema.roles.found if role != "group")
    schema = replace(schema, roles=replace(schema.roles, group=None, key=None, units=None, found=found_roles))
    changed: list[Column] = [replace(each, role=Role.CATEGORICAL) for each in schema.used if each.role == Role.GROUP]
    columns = dict(rows.columns)
    reading = Numerals(ReadOptions())
    for name in (each.column for each in findings if each.code == NUMBERED_NAMES and each.column in columns):
        numbers = as_text(columns[str(name)]).map(reading.value, float)
        if not np.isinf(numbers).any():
            columns[str(name)] = numbers
            changed.append(Numbers(str(name), Role.NUMERIC))
    return schema.with_columns(changed), replace(rows, columns=columns)


def _can_find_clock_again(schema: Schema, rows: Rows) -> bool:
    """Return whether the clock was found, and is to be looked for afresh. That needs its column to be a feature."""
    if "time" not in schema.roles.found:
        return False
    timeless = rows.times is None or not np.isfinite(rows.times).any()
    return timeless or any(stamp.name == schema.roles.time for stamp in schema.of_kind(Timestamp))


def _still_holds(finding: Finding, schema: Schema) -> bool:
    """Return whether a finding is carried over, because the cells that could show it again are not in the model."""
    kept = {"group": schema.roles.group is not None, "clock": schema.clock is not None}
    return kept.get(finding.code, finding.code in (KIND, LATE, "tags", "idle"))


def weighted_up(table: TrainingTable, totals: Floats) -> TrainingTable:
    """Return the table with its classes in the proportions of these totals, if its rows are only a sample."""
    rows = table.rows
    if rows.draws is None:
        return table
    factors = totals / np.bincount(rows.labels, rows.counts)
    counts = rows.counts * (factors / factors.max())[rows.labels]
    return replace(table, rows=replace(rows, counts=counts), row_counts=totals)


def refit(table: TrainingTable, options: FitOptions) -> Model:
    """Return the model of this table. Options that no longer suit the rows are reported as a ModelError."""
    try:
        model = fit_model(with_late_key(table, options.backend == "auto"), options)
    except OptionError as error:
        cause = str(error).partition("\n")[0]
        raise ModelError(
            f"the options that the model was fitted with do not suit its new rows: {cause}\nFit it again with others."
        ) from None
    check_decisions(model)
    return model
