"""This file finds a date that is split over columns, by its cells.

Many columns hold numbers that could be years, months or days. They make a date only if they put the rows in order
together: the months run on within each year, and the days within each month. So a car's year and month of
registration, in no order, are just two numbers.

A year alone is a date only in a panel, where some key has one row in each year.
"""

import re

import numpy as np
import pandas as pd

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Role
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.schema import Schema
from kdeclf.columns.split_dates import LIMITS, SplitDate, days_of, part_numbers
from kdeclf.infer.order import IN_ORDER, follows_order, orderliness
from kdeclf.numerics.arrays import Floats
from kdeclf.rows.forward import FEWEST_TIMES, FEWEST_TIMES_WITH_KEY
from kdeclf.rows.rows import Rows
from kdeclf.tables.cells import Cells, TextColumn

PART_NAMES = [re.compile(words, re.IGNORECASE) for words in ("year|yr", "mo", "day")]
"""These only say which of several columns that fit alike is the year, the month or the day."""
FITTING = 0.95
"""More than this share of a column's cells must be possible for its part of the date. The others are slips."""
FEWEST_REPEATS = 30
LEAST_REPEATS = 0.1
"""Chance must give a key and a year that recur in over FEWEST_REPEATS rows, and in over this share of all."""
MOST_REPEATS = 0.1
"""A panel has under this share of the repeats that chance would give."""


def find_split_date(rows: Rows, schema: Schema) -> tuple[SplitDate, Floats] | None:
    """Return the split date that orders the rows best and each row's days since 1970, or None.

    >>> months = np.arange(120) // 5
    >>> cells = {"y": 2022.0 + months // 12, "m": 1.0 + months % 12}
    >>> schema = Schema(tuple(Numbers(name, Role.NUMERIC) for name in cells), "paid", (*cells, "paid"))
    >>> date, days = find_split_date(Rows.of(cells, ["no", "yes"], np.arange(120) % 2), schema)
    >>> date.name, date.smaller, str(np.datetime64(int(days[-1]), "D"))
    ('y', ('m',), '2023-12-01')
    """
    plain = [each for each in schema.columns if isinstance(each, Numbers | Categories) or each.role == Role.CONSTANT]
    names = [each.name for each in plain if each.name in rows.columns]
    all_years = _parts(rows, names, LIMITS[0])
    years = {name: cells for name, cells in all_years.items() if _are_consecutive(cells)}
    if not years:
        return _year_of_panel(all_years, rows)
    months = _parts(rows, names, LIMITS[1])
    days = _parts(rows, names, LIMITS[2])
    dates: dict[tuple[str, ...], Floats] = {}
    for year in years:
        for month in months:
            if not _are_months(months[month], years[year]):
                continue
            firsts = days_of([years[year], months[month]])
            fitting = [day for day in days if day != month and _are_days(days[day], firsts)]
            for day in fitting:
                dates[year, month, day] = firsts + days[day] - 1
            if not fitting:
                dates[year, month] = firsts
    shares = {parts: orderliness(times) for parts, times in dates.items() if len(_distinct(times)) >= FEWEST_TIMES}
    ordering = [parts for parts in shares if shares[parts] >= IN_ORDER]
    if not ordering:
        return _year_of_panel(all_years, rows)
    best = max(ordering, key=lambda parts: (shares[parts], _fitting_names(parts)))
    return SplitDate(best[0], Role.NUMERIC, smaller=best[1:]), dates[best]


def _year_of_panel(years: dict[str, Floats], rows: Rows) -> tuple[SplitDate, Floats] | None:
    """Return the first column of years by which the table is a panel, with each row's days since 1970, or None."""
    for name, cells in years.items():
        others = (values for other, values in rows.columns.items() if other not in years)
        if len(_distinct(cells)) >= FEWEST_TIMES_WITH_KEY and any(_is_once_a_year(each, cells) for each in others):
            return SplitDate(name, Role.NUMERIC), days_of([cells])
    return None


def _is_once_a_year(values: Cells, years: Floats) -> bool:
    """Return whether the column's values recur over the years but not within one, which chance would not give.

    >>> years = 2015.0 + np.arange(600) % 6
    >>> _is_once_a_year(np.arange(600.0) // 6, years), _is_once_a_year(np.arange(600.0) % 100, years)
    (True, False)
    """
    if not isinstance(values, TextColumn | np.ndarray):
        return False
    keys = values.codes if isinstance(values, TextColumn) else pd.factorize(values, use_na_sentinel=False)[0]
    year, distinct_years = pd.factorize(years, use_na_sentinel=False)
    count = len(distinct_years)
    repeats = len(keys) - len(pd.unique(keys.astype(np.int64) * count + year))
    # If its n rows fell in years at random, a key would have count * (1 - (1 - 1 / count)^n) distinct years.
    by_chance = len(keys) - count * (1 - (1 - 1 / count) ** np.bincount(keys)).sum()
    return bool(by_chance > max(FEWEST_REPEATS, LEAST_REPEATS * len(keys)) and repeats < MOST_REPEATS * by_chance)


def _parts(rows: Rows, names: list[str], limits: tuple[int, int]) -> dict[str, Floats]:
    """Return the columns that are mostly filled, with whole numbers within these limits. Any other cell becomes NaN."""
    parts = {}
    for name in names:
        cells = rows.columns[name]
        numbers = part_numbers(cells, limits)
        filled = np.isfinite(cells).sum() if isinstance(cells, np.ndarray) else 0
        if np.isfinite(numbers).sum() > max(FITTING * filled, len(rows) / 2):
            parts[name] = numbers
    return parts


def _are_consecutive(years: Floats) -> bool:
    """Return whether most of the years that occur follow the one before."""
    steps = np.diff(_distinct(years))
    return bool(2 * (steps == 1).sum() >= len(steps))


def _are_months(months: Floats, years: Floats) -> bool:
    """Return whether the numbers are months: they follow the rows' order within each year, and are not quarters."""
    spanned = _distinct(12 * years + months)
    return len(spanned) > 0 and _run_on(months, years, min(12, float(np.ptp(spanned)) + 1))


def _are_days(days: Floats, firsts: Floats) -> bool:
    """Return whether the numbers are days of the months that start at `firsts`, which are days since 1970.

    They must fit those months, follow the rows' order within each, and take more values than weekdays would.
    """
    dates = firsts + days - 1
    known = np.isfinite(dates)
    if not known.any():
        return False
    months = [each[known].astype(np.int64).astype("M8[D]").astype("M8[M]") for each in (firsts, dates)]
    fit = np.equal(*months).mean() > FITTING
    return bool(fit) and _run_on(days, firsts, min(31, float(np.ptp(dates[known])) + 1))


def _run_on(part: Floats, larger: Floats, possible: float) -> bool:
    """Return whether a part has over half its `possible` values, and follows the rows' order within the larger part."""
    values = len(_distinct(part))
    return values > possible / 2 and (values == 1 or follows_order(part, within=larger))


def _fitting_names(parts: tuple[str, ...]) -> int:
    """Return how many of these columns are named for the part that they would be."""
    return sum(bool(words.search(name)) for words, name in zip(PART_NAMES, parts, strict=False))


def _distinct(values: Floats) -> Floats:
    return np.unique(values[np.isfinite(values)])
