"""A column of dates as elapsed time, in days since 1970."""

from dataclasses import dataclass

import numpy as np

from kdeclf.columns.column import Value
from kdeclf.columns.numbers import Numbers
from kdeclf.messages.wording import option, quoted
from kdeclf.numerics.arrays import Floats
from kdeclf.tables import dates
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Timestamps, iso_timestamp


@dataclass(frozen=True, eq=False)
class Elapsed(Numbers):
    kind = "elapsed"
    verbatim = True

    def values(self, batch: Batch) -> Floats:
        if isinstance(typed := batch.cells[self.name], Timestamps):
            return typed.seconds / 86400
        column, known = batch.text(self.name), batch.origin.day_first
        if orders := {dates.shows_day_first(text) for text in column.texts} - {None}:
            known.setdefault(self.name, True in orders)
        is_missing, order = batch.origin.numerals.is_missing, known.get(self.name)
        values = column.map(lambda text: np.nan if is_missing(text) else dates.days(text, order), float)

        def describe(row: int) -> str:
            text = column.at(row)
            cause = "leaves the order of day and month in doubt" if dates.needs_order(text) else "is not a date"
            return (
                f"{quoted(text)} {cause}.\nWrite dates as YYYY-MM-DD, or leave the column out of {option('features')}."
            )

        batch.flag(np.isinf(values), describe, self.name)
        return np.where(np.isinf(values), np.nan, values)

    def spelled(self, value: float) -> Value:
        return iso_timestamp(round(value * 86400))
