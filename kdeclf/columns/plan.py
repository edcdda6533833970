"""The kind of every column of a training table: as the user named it, or else by the rules in kinds.py."""

from dataclasses import replace
from functools import partial

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Column, Feature, Role
from kdeclf.columns.kinds import Kinds, auto_text, choose_kinds, codes_of, named_as_dates
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.roles import RawColumn, is_counter
from kdeclf.columns.text import Text
from kdeclf.columns.timestamps import Timestamp
from kdeclf.messages import notices
from kdeclf.messages.wording import option, quoted
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.hashing import distinct_rows
from kdeclf.options.columns import ROLES, ColumnOptions
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import keys_of


def plan_columns(
    batch: Batch, header: list[str], choices: ColumnOptions, counts: Floats, for_auto: bool
) -> list[Kinds]:
    candidates, kinds = set(choices.candidates(header)), []
    counters: dict[int, RawColumn] = {}

    def distinct_without(name: str) -> int:
        keys = [keys_of(batch.cells[each]) for each in (*candidates - {name}, *choices.names("label", "weight"))]
        return len(distinct_rows(np.nan_to_num(np.column_stack(keys).astype(float)))[0])

    for position, name in enumerate(header):
        if name not in candidates:
            if name in (choices.group, choices.id):
                kinds.append(Kinds.both(Column(name, Role.GROUP if name == choices.group else Role.NAME)))
            elif name not in choices.names(*ROLES):
                role = Role.IGNORED if name else Role.UNNAMED
                kinds.append(Kinds.both(Column(name or f"(column {position + 1})", role)))
            continue
        others, chosen = partial(distinct_without, name), name in choices.features
        column = RawColumn(name, batch.cells[name], counts, batch.origin.numerals, chosen, others)
        if name in choices.text:
            kinds.append(Kinds(Text(name, Role.TEXT), auto_text(name)))
        elif name in choices.dates:
            kinds.append(Kinds.both(named_as_dates(column, choices)))
        elif name in choices.categorical:
            plain = Categories(name, Role.CATEGORICAL)
            kinds.append(Kinds(plain, codes_of(name, column.seen) or plain))
        else:
            kinds.append(choose_kinds(column, choices, for_auto))
            if isinstance(kinds[-1].named, Numbers) and is_counter(column):
                counters[len(kinds) - 1] = column
    _leave_out_counters(kinds, counters, for_auto)
    return _with_a_feature(kinds)


def _leave_out_counters(kinds: list[Kinds], counters: dict[int, RawColumn], for_auto: bool) -> None:
    others = any(isinstance(each.auto, Feature) for position, each in enumerate(kinds) if position not in counters)
    for position, column in counters.items():
        if for_auto and column.chosen:
            continue
        action = f"If so, name it in {option('ignore')}"
        if for_auto and others:
            kinds[position] = replace(kinds[position], auto=Column(column.name, Role.ID))
            action = f"It was left out; name it in {option('features')} to use it"
        notices.warn(
            f"{quoted(column.name)} looks like a row counter, which gives the label away in a sorted table. {action}."
        )


def _with_a_feature(kinds: list[Kinds]) -> list[Kinds]:
    """Rather than have nothing, a named backend takes dates such as 20240304, which it could take as numbers."""
    if any(isinstance(each.named, Feature) for each in kinds):
        return kinds
    return [
        replace(each, named=stamp.elapsed()) if isinstance(stamp := each.auto, Timestamp) and stamp.spelling else each
        for each in kinds
    ]
