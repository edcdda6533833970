"""This rule chooses each column's kind, from what the user said or else from its cells.

A named backend takes numbers, amounts, categories and vectors, and any column whose kind a flag gives. `auto` also
takes:

timestamps           dates, unless no cell tells the day from the month; Unix times
times and durations  over four fifths of the cells, unless they are only a dozen recurring values
text                 cells of several words, some of which recur; lists of tags; ids whose words predict the label
codes                categories of over FEW_LEVELS levels
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from kdeclf.columns.amounts import Amounts
from kdeclf.columns.categories import FEW_LEVELS, Categories
from kdeclf.columns.codes import Codes
from kdeclf.columns.column import Column, Feature, Role
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.text import Text
from kdeclf.columns.timestamps import Timestamp
from kdeclf.columns.vector import Vector
from kdeclf.infer import times
from kdeclf.infer.amounts import as_amounts
from kdeclf.infer.finding import Finding, flag
from kdeclf.infer.ids import id_evidence
from kdeclf.infer.raw_column import RawColumn
from kdeclf.infer.roles import are_versions, guess_role, is_counter
from kdeclf.infer.texts import has_recurring_words, has_telling_phrases, has_telling_words
from kdeclf.infer.unix_times import unix_spelling
from kdeclf.infer.vectors import vector_size
from kdeclf.messages.wording import joined, option, quoted
from kdeclf.numerics.hashing import distinct_rows
from kdeclf.options.columns import ROLES, ColumnOptions
from kdeclf.rows.rows import Rows
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Seconds, TextColumn, keys_of
from kdeclf.tables.dates import UNIX_TICKS
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.names import folded
from kdeclf.tables.numerals import MISSING, NULLS

KIND = "kind"
"""A finding with this identifier reports which kind was chosen for a column."""
OVERRULED_BY = {Role.NUMERIC: "categorical", Role.CATEGORICAL: "text", Role.ID: "features", Role.DATE: "dates"}
"""For each role, this is the flag that overrules the guess. For any other role it is --categorical."""


@dataclass(frozen=True)
class Choice:
    """A choice is one column's kind, not yet fitted, with the reason for it and anything to tell the user."""

    column: Column
    evidence: str | None = None
    """This says why the kind was chosen. It is None if the user named the kind."""
    dates: Timestamp | None = None
    """This parses the column, if it holds dates. A named backend does not use them as they are."""
    note: str = ""
    warning: str = ""

    def finding(self) -> Finding:
        name = self.column.name
        overruling = flag(OVERRULED_BY.get(self.column.role, "categorical"), name)
        return Finding(KIND, name, str(self.column.role), str(self.evidence), overruling, self.note, self.warning)


def choose_kinds(batch: Batch, rows: Rows, header: list[str], named: ColumnOptions, auto: bool) -> list[Choice]:
    """Return a choice for each column of the header, but for the label and the weights. `rows` are the batch's.

    >>> import pandas as pd
    >>> from kdeclf import KDEClassifier
    >>> frame = pd.DataFrame({"mass": [1.5, 2.5, 7.5, 8.5] * 3, "colour": ["red", "blue"] * 6})
    >>> model = KDEClassifier(backend="parzen", bandwidth=1.0).fit(frame, list("aabb") * 3)
    >>> for finding in model.describe()["findings"]:
    ...     print(finding["column"], "is", finding["found"], "because", finding["evidence"])
    mass is numeric because the cells are numbers
    colour is categorical because the cells are no measurements, and they recur
    """
    candidates = set(named.candidates(header))

    @cache
    def distinct_without(name: str | None) -> int:
        others = [keys_of(batch.cells[Key(other)]) for other in candidates - {name}]
        label = keys_of(batch.cells[Key(named.label, Purpose.LABEL)])
        return len(distinct_rows(np.nan_to_num(np.column_stack([*others, label, rows.weights])))[0])

    choices: list[Choice] = []
    counters: list[int] = []
    for position, name in enumerate(header):
        if name in candidates:
            chosen = name in (*named.features, *named.promised)
            cells = batch.cells[Key(name)]
            column = RawColumn(name, cells, rows.weights, batch.origin.numerals, chosen, distinct_without)
            choices.append(_named_kind(column, named, auto) or _guessed_kind(column, rows, named, auto))
            if isinstance(choices[-1].column, Numbers) and is_counter(column, rows.labels) and not (auto and chosen):
                counters.append(len(choices) - 1)
        elif name == named.group and auto and not rows.label_sep:
            choices.append(Choice(Codes(name, Role.GROUP)))
        elif name in (named.group, named.id):
            choices.append(Choice(Column(name, Role.GROUP if name == named.group else Role.NAME)))
        elif name not in named.names(*ROLES):
            left_out = Column(name, Role.IGNORED) if name else Column(f"(column {position + 1})", Role.UNNAMED)
            choices.append(Choice(left_out))
    choices = _without_counters(choices, counters, auto)
    return _with_amounts_noted(choices if auto else _with_a_feature(choices))


def _named_kind(column: RawColumn, named: ColumnOptions, auto: bool) -> Choice | None:
    """Return the kind that the user's options give this column, or None if it is to be guessed."""
    if column.name in named.text:
        return Choice(_text(column.name, auto))
    if column.name in named.categorical:
        return Choice(_categories(column, auto))
    if column.name not in named.dates:
        is_quantity = column.name in named.promised and guess_role(column) == Role.NUMERIC
        return _numbers(column) if is_quantity else None
    time, doubtful = times.as_named_time(column, named)
    if doubtful and not column.chosen:
        return _left_in_doubt(column.name, doubtful, tell=True)
    return Choice(time, dates=time if isinstance(time, Timestamp) else None)


def _guessed_kind(column: RawColumn, rows: Rows, named: ColumnOptions, auto: bool) -> Choice:
    """Return the kind that the column's cells suggest. The first rule that fits decides."""
    name = column.name
    if size := vector_size(column):
        return Choice(Vector(name, Role.VECTOR, size=size, projected=auto), f"the cells are lists of {size:,} numbers")
    role = guess_role(column)
    spelling = None if role == Role.NUMERIC else times.given_spelling(column, named)
    spelling = spelling or (None if role == Role.DATE else times.guessed_spelling(column))
    if role == Role.DATE or spelling:
        return _dates(column, named.date_order, spelling, auto)
    if unix := unix_spelling(column):
        return _unix_times(column, *unix, auto)
    if role == Role.NUMERIC and are_versions(column, rows):
        return Choice(_categories(column, auto), "numbers such as 2.1 and 2.10 both recur, and may differ")
    if role == Role.NUMERIC:
        evidence = None if column.chosen else id_evidence(column, rows.labels)
        return Choice(Column(name, Role.ID), evidence) if evidence else _numbers(column)
    if role in (Role.EMPTY, Role.CONSTANT):
        return Choice(Column(name, role), "the cells never vary")
    if isinstance(column.cells, TextColumn) and auto and (richer := _beyond_levels(column, role, rows)):
        return richer
    if role == Role.ID:
        return Choice(Column(name, role), "nearly every row has a value of its own")
    return Choice(_categories(column, auto), "the cells are no measurements, and they recur")


def _dates(column: RawColumn, date_order: str | None, spelling: str | None, auto: bool) -> Choice:
    stamp, doubtful = times.as_timestamp(column, date_order, spelling)
    if doubtful and not column.chosen:
        return _left_in_doubt(column.name, doubtful, tell=auto)
    evidence = "over four fifths of the cells are dates"
    if auto:
        return Choice(stamp, evidence)
    return Choice(stamp.elapsed() if column.chosen else Column(column.name, Role.DATE), evidence, stamp)


def _unix_times(column: RawColumn, spelling: str, evidence: str, auto: bool) -> Choice:
    """Return a timestamp for `auto`. A named backend keeps the numbers, which may still be its clock."""
    stamp, _ = times.as_timestamp(column, None, spelling)
    if auto:
        return Choice(stamp, evidence)
    return Choice(Numbers(column.name, Role.NUMERIC, ticks=UNIX_TICKS[spelling]), evidence, stamp)


def _left_in_doubt(name: str, cell: str, tell: bool) -> Choice:
    """Return the choice to leave out a column of dates whose day cannot be told from its month."""
    note = (
        f"left out {quoted(name)}: its cells do not tell whether {quoted(cell)} has the day or the month first. "
        f"Pass {option('date_order', 'dmy')} or {option('date_order', 'mdy')} to use it."
    )
    return Choice(Column(name, Role.DATE), "no cell tells the day from the month", note=note if tell else "")


def _numbers(column: RawColumn) -> Choice:
    if isinstance(column.cells, TextColumn):
        if times.has_several_time_units(column):
            return Choice(times.as_duration(column), "the cells are lengths of time, in several units")
        if amounts := as_amounts(column):
            return Choice(amounts, "the cells are numbers with a unit, thousands marks or brackets")
    numbers = Numbers(column.name, Role.NUMERIC, durations=isinstance(column.cells, Seconds))
    return Choice(numbers, "the cells are numbers")


def _beyond_levels(column: RawColumn, role: Role, rows: Rows) -> Choice | None:
    """Return what `auto` makes of text that a named backend would take as levels or leave out, or else None."""
    if time := times.as_time_or_duration(column):
        return Choice(time, f"over four fifths of the cells are a {time.role}")
    if has_recurring_words(column, role):
        return Choice(_text(column.name, True), "the cells have several words, some of which recur")
    if role == Role.ID and has_telling_words(column, rows):
        return Choice(_text(column.name, True), "the cells differ, but their words predict the label")
    if role == Role.CATEGORICAL and has_telling_phrases(column, rows):
        return Choice(_text(column.name, True), "the cells recur, but their words predict the label of a new one")
    return None


def _text(name: str, auto: bool) -> Text:
    return Text(name, Role.TEXT, most_new=1.0 if auto else None)


def _categories(column: RawColumn, auto: bool) -> Categories:
    declared = sorted(each for each in column.numerals.levels if each.lower() in MISSING or each in NULLS)
    plain = Categories(column.name, Role.CATEGORICAL, declared=tuple(declared))
    return by_number_of_levels(plain, column.seen) if auto else plain


def by_number_of_levels(column: Categories, levels: Iterable[str]) -> Categories:
    """Return the column as codes if it has over FEW_LEVELS levels, and otherwise as plain categories.

    >>> shop = Categories("shop", Role.CATEGORICAL)
    >>> type(by_number_of_levels(shop, ["north", "south"])).__name__
    'Categories'
    >>> type(by_number_of_levels(shop, [f"shop{number}" for number in range(500)])).__name__
    'Codes'
    """
    kind = Codes if len(set(map(folded, levels))) > FEW_LEVELS else Categories
    return kind(column.name, column.role, declared=column.declared, apart=column.apart)


def _without_counters(choices: list[Choice], counters: list[int], auto: bool) -> list[Choice]:
    """Return the choices with a warning for each row counter. `auto` leaves those out, unless it has nothing else."""
    others = [each for position, each in enumerate(choices) if position not in counters]
    leave_out = auto and any(isinstance(each.column, Feature) for each in others)
    choices = list(choices)
    for position in counters:
        column = choices[position].column
        remedy = f"If so, name it in {option('ignore')}"
        if leave_out:
            column = Column(column.name, Role.ID)
            remedy = f"It was left out; name it in {option('features')} to use it"
        warning = f"{quoted(column.name)} looks like a row counter, which gives the label away in a sorted table."
        choices[position] = Choice(
            column, "the cells are whole numbers that count the rows", warning=f"{warning} {remedy}."
        )
    return choices


def _with_a_feature(choices: list[Choice]) -> list[Choice]:
    """Return a named backend's choices, in which dates that are spelled like 20240304 become elapsed time if no column
    is a feature.
    """
    if any(isinstance(each.column, Feature) for each in choices):
        return choices
    return [
        replace(each, column=each.dates.elapsed()) if each.dates and each.dates.spelling else each for each in choices
    ]


def _with_amounts_noted(choices: list[Choice]) -> list[Choice]:
    """Return the choices with one note for all the amounts, on the first of them."""
    amounts = [each.column for each in choices if isinstance(each.column, Amounts)]
    units = (f"{quoted(each.name)} ({each.notation})" for each in amounts)
    note = f"read as amounts: {joined(units, 100)}."
    return [replace(each, note=note) if each.column in amounts[:1] else each for each in choices]
