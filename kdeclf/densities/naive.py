"""This file holds the naive backend, which takes the columns to be independent within a class.

    p(x | c) = product over columns j of p(x_j | c)

A numeric column's factor is a one-dimensional density of any backend. A categorical column's is its `Frequencies`:

    p(level | c) = (k_c + a_c) / (n_c + a_c L),    a_c = smoothing * n_c / (mean over classes of n_c)

k_c counts the class's rows with that level, n_c counts all its rows, and L is the number of levels.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from kdeclf.densities.base import Backend, Density
from kdeclf.densities.estimates import Estimates, check_names, checked_floats, checked_ints
from kdeclf.densities.legacy import MOST_TABULATED, ProductTable, tempered
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, within
from kdeclf.numerics.probability import log
from kdeclf.numerics.threads import map_pieces, spans


@dataclass(frozen=True, eq=False)
class Naive(Backend):
    """These are the settings of a product of one density for each column.

    Here the first column's histogram is 3 / (4 * 5) at 3. In the second, level 0 has the frequency (2 + 1) / (4 + 2).
    So p(3, level 0) = 0.15 * 0.5.

    >>> from kdeclf.densities.histogram import Histogram
    >>> rows = np.array([[0.0, 0.0], [1.0, 0.0], [2.0, 1.0], [7.0, 1.0]])
    >>> sample, _ = Sample.merged(rows, labels=np.zeros(4, int), counts=np.ones(4), levels=np.array([0, 2]))
    >>> density = Naive.of(Histogram(bandwidth=5.0), sample.levels).fit(sample)
    >>> np.exp(density.log_density(np.array([[3.0, 0.0]]))).round(3).tolist()
    [[0.075]]
    """

    name = "naive"

    parts: tuple[Backend, ...]
    """These are the settings of each column's density."""
    powers: Floats | None = None
    """If given, each factor is `tempered` and raised to its power, so that related columns count once.

    Only models of formats 1 to 3 have powers.
    """

    @classmethod
    def of(cls, backend: Backend, levels: Ints) -> Self:
        """Return settings that use this backend for each numeric column, and `Frequencies` for each categorical one."""
        return cls(tuple(Frequencies() if count else backend for count in levels))

    def _each(self, sample: Sample) -> Iterator[tuple[Backend, Sample]]:
        """Return each column's settings, paired with a sample of that column alone."""
        return ((part, sample.columns(np.array([j]))) for j, part in enumerate(self.parts))

    def candidates(self, sample: Sample) -> list[Self]:
        """Return settings in which all columns step through their own candidates together, so tuning is one search."""
        grids = [part.candidates(column) for part, column in self._each(sample)]
        steps = range(max(map(len, grids)))
        if all(grid == [part] for grid, part in zip(grids, self.parts, strict=True)):
            return [self]
        return [replace(self, parts=tuple(grid[min(i, len(grid) - 1)] for grid in grids)) for i in steps]

    def without_rules(self) -> Self:
        return replace(self, parts=tuple(part.without_rules() for part in self.parts))

    def fit(self, sample: Sample) -> "Product":
        return Product(self, sample, [part.fit(column) for part, column in self._each(sample)])

    def restore(self, sample: Sample, estimates: Estimates) -> "Product":
        check_names(estimates, "parts")
        stored = estimates["parts"]
        listed = isinstance(stored, list) and all(isinstance(each, dict) for each in stored)
        if not listed or len(stored) != len(self.parts):
            raise ValueError("the estimate parts should list the estimates of each column")
        factors = [part.restore(column, each) for (part, column), each in zip(self._each(sample), stored, strict=True)]
        return Product(self, sample, factors)

    def suits(self, sample: Sample) -> bool:
        fitting = [not isinstance(part, Naive) and part.suits(column) for part, column in self._each(sample)]
        powered = self.powers is None or within(self.powers, (sample.width,), 0, 1e6)
        return len(fitting) == sample.width and all(fitting) and powered

    def for_folds(self, sample: Sample) -> Self:
        return replace(self, parts=tuple(part.for_folds(column) for part, column in self._each(sample)))

    def describe(self) -> dict[str, object]:
        numeric = [part for part in self.parts if not isinstance(part, Frequencies)]
        shown = [part.describe() for part in numeric]
        common = {key: value for key, value in shown[0].items() if _agree(shown, key)} if shown else {}
        powers = {} if self.powers is None else {"powers": self.powers.tolist()}
        return {"of": (numeric or self.parts)[0].name} | common | powers


def _agree(settings: list[dict[str, object]], key: str) -> bool:
    """Return whether all the settings have the same value for the setting named `key`, to nine digits."""
    values = [each.get(key) for each in settings]
    return len({f"{value:.9g}" if isinstance(value, float) else repr(value) for value in values}) == 1


class Product(Density):
    """This is a fitted naive density. `factors` holds the density of each column."""

    settings: Naive

    def __init__(
        self, settings: Naive, sample: Sample, factors: list[Density], table: ProductTable | None = None
    ) -> None:
        super().__init__(replace(settings, parts=tuple(factor.settings for factor in factors)), sample)
        self.factors = factors
        self._table = table

    def estimates(self) -> Estimates:
        return {"parts": [factor.estimates() for factor in self.factors]}

    @property
    def takes_unknown(self) -> bool:
        return True

    def log_density(self, points: Floats) -> Floats:
        if self._table is not None and len(points) == 1:
            tabulated = self._table.log_density(points[0])
            if tabulated is not None:
                return tabulated

        def term(column: int) -> Floats:
            # Each value is scored once. NaN sorts last, and adds nothing.
            values, places = np.unique(points[:, column], return_inverse=True)
            known = values[~np.isnan(values), None]
            scores = np.zeros((len(values), len(self.sample.classes)))
            if len(known):
                scores[: len(known)] = self._raised(column, self.factors[column].log_density(known))
            return scores.take(places, axis=0)

        return self._sum(len(points), term)

    def leave_one_out(self, rows: Ints) -> Floats:
        return self._sum(len(rows), lambda column: self._raised(column, self.factors[column].leave_one_out(rows)))

    def marginal(self, keep: Ints) -> Density:
        powers = None if self.settings.powers is None else self.settings.powers[keep]
        factors = [self.factors[j] for j in keep]
        return Product(replace(self.settings, powers=powers), self.sample.columns(keep), factors)

    def for_records(self) -> Density:
        parts = self.settings.parts
        affordable = self.sample.width * len(self.sample.classes) <= MOST_TABULATED
        smooth = all(isinstance(part, Frequencies) or part.describe().get("kernel") == "gaussian" for part in parts)
        if not (smooth and affordable) or self.settings.powers is None:
            return self
        table = ProductTable(self.factors, self.settings.powers, self.sample.priors)
        return Product(self.settings, self.sample, self.factors, table)

    def widened(self) -> Density | None:
        return Product(self.settings, self.sample, [factor.widened() or factor for factor in self.factors])

    def remarks(self) -> dict[str, list[int]]:
        remarks: dict[str, list[int]] = {}
        for factor in self.factors:
            for text, classes in factor.remarks().items():
                remarks[text] = sorted({*remarks.get(text, []), *classes})
        return remarks

    def _raised(self, column: int, scores: Floats) -> Floats:
        """Return a column's log densities, tempered and multiplied by its power if the model has powers."""
        powers = self.settings.powers
        return scores if powers is None else powers[column] * tempered(scores, self.sample.priors)

    def _sum(self, rows: int, term: Callable[[int], Floats]) -> Floats:
        """Return the sum of `term` over the columns, as rows x classes. Columns whose power is zero are skipped."""
        powers = self.settings.powers

        def partial(span: slice) -> Floats:
            total = np.zeros((rows, len(self.sample.classes)))
            for column in range(span.start, span.stop):
                if powers is None or powers[column]:
                    total += term(column)
            return total

        map_spans = map_pieces if len(self.sample) >= 1000 else map
        return reduce(np.add, map_spans(partial, spans(len(self.factors), 1 + len(self.factors) // 16)))


@dataclass(frozen=True, eq=False)
class Frequencies(Backend):
    """These are the settings of one categorical column's smoothed level frequencies.

    Two of these three rows have level 0 of two levels, so p(level 0) = (2 + 1) / (3 + 2).

    >>> rows = np.array([[0.0], [0.0], [1.0]])
    >>> sample, _ = Sample.merged(rows, labels=np.zeros(3, int), counts=np.ones(3), levels=np.array([2]))
    >>> np.exp(Frequencies(smoothing=1.0).fit(sample).log_density(np.array([[0.0]]))).round(3).tolist()
    [[0.6]]
    """

    name = "frequencies"

    smoothing: float = 1.0

    def fit(self, sample: Sample) -> Density:
        counts = np.zeros((sample.levels[0], len(sample.classes)))
        np.add.at(counts, (sample.points[:, 0].astype(int), sample.labels), sample.counts)
        return _Levels(self, sample, counts)

    def restore(self, sample: Sample, estimates: Estimates) -> Density:
        check_names(estimates, "places", "counts")
        counts = np.zeros((sample.levels[0], len(sample.classes)))
        shape = (getattr(estimates["places"], "size", 0),)
        places = checked_ints(estimates, "places", shape, 0, counts.size - 1)
        if not len(places) or (np.diff(places) <= 0).any():
            raise ValueError("the estimate places should be a rising sequence")
        counts.flat[places] = checked_floats(estimates, "counts", shape, 0)
        return _Levels(self, sample, counts)

    def suits(self, sample: Sample) -> bool:
        return sample.width == 1 and sample.levels[0] > 0 and 0 < self.smoothing < 1e30


class _Levels(Density):
    def __init__(self, settings: Frequencies, sample: Sample, counts: Floats) -> None:
        """Keep the `counts`, which are levels x classes."""
        super().__init__(settings, sample)
        self._counts = counts
        self._smoothing = settings.smoothing

    def estimates(self) -> Estimates:
        """Return the counts that are not zero, and their indices in the flattened table of levels x classes."""
        places = np.flatnonzero(self._counts).astype(np.int64)
        return {"places": places, "counts": self._counts.take(places)}

    def log_density(self, points: Floats) -> Floats:
        return self._smoothed(self._counts[points[:, 0].astype(int)], self.sample.totals[None])

    def leave_one_out(self, rows: Ints) -> Floats:
        counts = self._counts[self.sample.points[rows, 0].astype(int)]
        counts[np.arange(len(rows)), self.sample.labels[rows]] -= self.sample.held[rows]
        return self._smoothed(counts.clip(0), self.sample.remaining(rows))

    def _smoothed(self, counts: Floats, totals: Floats) -> Floats:
        # Pseudo-rows go to the classes by their size, so a rare level says little either way.
        pseudo = self._smoothing * totals / totals.mean(axis=1, keepdims=True)
        return log((counts + pseudo) / (totals + pseudo * len(self._counts)).clip(1e-300))
