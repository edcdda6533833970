"""A date that is split over columns, such as `year`, `month` and `day`. It serves as the clock, and is no feature."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from kdeclf.columns.column import Role, Value
from kdeclf.columns.numbers import Measure
from kdeclf.numerics.arrays import Floats, are_texts
from kdeclf.tables.batch import Batch
from kdeclf.tables.dates import MONTH_NUMBERS

YEAR, MONTH, DAY = "year|yr", "month|mon?|mnth|mth", "day_?of_?month|day|dy"
LIMITS = (1900, 2099), (1, 12), (1, 31)


@dataclass(frozen=True, eq=False)
class SplitDate(Measure):
    """Named after its year's column. Its values are days since 1970."""

    kind = "split date"
    verbatim = False

    smaller: tuple[str, ...] = ()
    """The columns of the month and, if there is one, the day."""

    @property
    def names_read(self) -> tuple[str, ...]:
        return self.name, *self.smaller

    @classmethod
    def among(cls, names: list[str], batch: Batch) -> list[Self]:
        """The columns of one date differ in their names only by the word for the part, and most rows have it."""

        def by_stem(part: str) -> dict[str, str]:
            form = re.compile(rf"(?:(?<![a-zA-Z])|(?<=[a-z])(?=[A-Z]))(?i:{part})(?![a-z])")
            return {form.sub("", name).lower(): name for name in names if form.search(name)}

        months, days, found = by_stem(MONTH), by_stem(DAY), []
        for stem, year in by_stem(YEAR).items():
            parts = [own[stem] for own in (months, days) if stem in own and stem in months]
            tried = (cls(year, Role.NUMERIC, smaller=tuple(parts[:count])) for count in range(len(parts), 0, -1))
            found += [each for each in tried if np.isfinite(each.values(batch)).mean() > 0.5][:1]
        return found

    def values(self, batch: Batch) -> Floats:
        def number(text: str) -> float:
            return MONTH_NUMBERS.get(text.strip().lower()[:3]) or batch.origin.numerals.value(text)

        parts = np.ones((3, len(batch)))
        for part, name, (low, high) in zip(parts, self.names_read, LIMITS, strict=False):
            read = batch.cells.get(name, part * np.nan)
            read = read if isinstance(read, np.ndarray) else batch.text(name).map(number, float)
            part[:] = np.where((read >= low) & (read <= high) & (read == read.round()), read, np.nan)
        months = np.nan_to_num((parts[0] - 1970) * 12 + parts[1] - 1).astype(np.int64).astype("M8[M]")
        return np.where(np.isnan(parts).any(axis=0), np.nan, months.astype("M8[D]").astype(float) + parts[2] - 1)

    def spelled(self, value: float) -> Value:
        return str(np.datetime64(round(value), "D"))[: 4 + 3 * len(self.smaller)]

    def is_valid(self) -> bool:
        return super().is_valid() and are_texts(self.smaller) and len(self.smaller) in (1, 2)
