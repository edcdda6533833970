"""This file has what a fit needs to keep the promise of --rising and --falling, and to say what that costs.

The members keep it within a blend. The weights of the blends, and so the threshold too, must not depend on a promised
column at all. So such a column is never the clock, a key, a part of a history, or a part of the gate's distance.
"""

from dataclasses import replace

import numpy as np

from kdeclf.columns.column import Column, Role
from kdeclf.columns.numbers import Quantity
from kdeclf.columns.schema import Schema
from kdeclf.columns.times_of_day import Duration
from kdeclf.errors import OptionError
from kdeclf.messages.wording import counted, listed, option, quoted
from kdeclf.model.model import Model
from kdeclf.model.promise import Figures, Promise
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Ints
from kdeclf.options.columns import NONE, ColumnOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.options.target import require_goal
from kdeclf.training.table import TrainingTable

HARMLESS = (Role.CONSTANT, Role.EMPTY, Role.WITHHELD)
"""A column that is left out for one of these reasons moves no answer, and so keeps any promise."""


def check_promise_options(named: ColumnOptions, options: FitOptions) -> None:
    """Refuse options that cannot go with the promise. Without a promise, a positive class needs a goal."""
    if not named.promised:
        require_goal(options)
    elif options.backend != "auto":
        raise OptionError(
            f"{_flag(named)} does not go with {option('backend', options.backend)}, whose probabilities rise and fall "
            f"with the training rows. Leave {option('backend')} out."
        )
    elif options.positive is None:
        raise OptionError(f"{_flag(named)} needs {option('positive')}: the class whose probability it speaks of.")


def check_promised_table(table: TrainingTable) -> None:
    """Refuse a table whose labels or columns cannot keep the promise."""
    named = table.named
    if not named.promised:
        return
    rows = table.rows
    if rows.label_sep:
        raise OptionError(f"{_flag(named)} does not go with tags. Fit a column of yes and no for the tag that matters.")
    if len(rows.classes) != 2:
        raise OptionError(
            f"{_flag(named)} needs two classes, and there are {counted(len(rows.classes), 'class', 'classes')}: "
            f"{listed(rows.classes)}.\nGive all the classes but the positive one the same label."
        )
    for column in table.schema.columns:
        if column.name in named.promised:
            _check_column(column, table.schema, named)


def _check_column(column: Column, schema: Schema, named: ColumnOptions) -> None:
    cause = f"{option('rising' if column.name in named.rising else 'falling')} names {quoted(column.name)}"
    if column.role == Role.IGNORED:
        raise OptionError(f"{cause}, which is left out. Add it to {option('features')}.")
    if not (isinstance(column, Quantity | Duration) or column.role in HARMLESS):
        raise OptionError(
            f"{cause}, which is no quantity: it is read as {column.role}.\n"
            "Name only columns of numbers, amounts or durations. Write ordered levels as numbers."
        )
    if column.name in schema.time_names:
        raise OptionError(
            f"{cause}, which puts the rows in order of time, and later rows get other members.\n"
            f"Pass {option('time', NONE)}, or name another column in {option('time')}."
        )


def _flag(named: ColumnOptions) -> str:
    return option("rising" if named.rising else "falling")


def directions_of(schema: Schema, named: ColumnOptions, options: FitOptions, classes: list[str]) -> Ints | None:
    """Return, for each coordinate, 1 if the second class rises with it, -1 if it falls, and otherwise 0.

    It is None without a promise. The mark of a missing cell is free, since a missing cell is neither more nor less.
    """
    if not named.promised:
        return None
    rising = 1 if Target.of(options).resolved(classes) == 1 else -1
    directions = np.zeros(len(schema.levels), np.int64)
    for feature, places in schema.placed:
        if feature.name in named.promised:
            directions[places[0]] = rising if feature.name in named.rising else -rising
    return directions


def without_promise(table: TrainingTable) -> TrainingTable:
    return replace(table, named=replace(table.named, rising=(), falling=()))


def with_promise(model: Model, named: ColumnOptions, unconstrained: Model) -> Model:
    """Return the model with the record of its promise, beside the figures of the model that made none."""
    positive = model.labels[model.target.resolved(model.labels) or 0]
    figures = Figures.of(unconstrained.head.blend_for(model.cautious_kind).holdout)
    return replace(model, promise=Promise(positive, named.rising, named.falling, figures))
