"""This file holds the `histogram` backend, which counts rows in a grid of equal bins.

    p(x | c) = k_c / (n_c h^d)

k_c counts the class's rows in x's bin, n_c counts all its rows, and d is the number of numeric columns.
The bin is floor((x - training minimum) / h) on numeric columns and the level on categorical ones.
Only occupied bins are stored.

A query is a row at which the density is asked for.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from kdeclf.densities.bandwidth import THUMB_RULES, bandwidth_grid, check_bandwidth, spread
from kdeclf.densities.base import Backend, Density
from kdeclf.densities.boxes.histogram import LearnedHistogram
from kdeclf.densities.estimates import Estimates, check_fitted, check_names, checked_floats, checked_ints
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import WIDEST, Floats, Ints, Mask
from kdeclf.numerics.hashing import Hashes, hash_rows, scramble
from kdeclf.numerics.probability import log
from kdeclf.numerics.threads import map_pieces, spans

EDGE = 1e-11
"""This share of a bin is added to each value, so that one on a boundary goes to the upper bin despite rounding."""
Occupied = tuple[Hashes, Floats]
"""These are the sorted hashes of the bins that one class occupies, and its count of rows in each."""


@dataclass(frozen=True, eq=False)
class Histogram(Backend):
    """These are the settings of a histogram. `bandwidth` is the bins' width h, or the rule that chooses it.

    The bin from 0 to 5 holds three of these four rows, so p(3) = 3 / (4 * 5).

    >>> rows = np.array([[0.0], [1.0], [2.0], [7.0]])
    >>> sample, _ = Sample.merged(rows, labels=np.zeros(4, int), counts=np.ones(4), levels=np.array([0]))
    >>> density = Histogram(bandwidth=5.0).fit(sample)
    >>> np.exp(density.log_density(np.array([[3.0]]))).round(3).tolist()
    [[0.15]]
    """

    name = "histogram"
    options = ("bandwidth",)

    bandwidth: str | float = "cv"
    lead: float = 0.0
    """The grid starts this many bins below the lowest point, since representatives stand for rows further out."""

    def __post_init__(self) -> None:
        check_bandwidth(self.name, self.bandwidth, ("cv", "scott", "learned"))

    def learned(self, sample: Sample, rng: np.random.Generator) -> Backend:
        return LearnedHistogram().learned(sample, rng) if self.bandwidth == "learned" else self

    def candidates(self, sample: Sample) -> list[Self]:
        if self.bandwidth != "cv":
            return [self]
        widths = list(bandwidth_grid(_scott(sample, sample.independent_rows), 6, 4))
        # One bin for all the rows answers the priors. By log loss that can beat a good grid with a few sure mistakes.
        span = np.ptp(sample.points[:, sample.numeric], axis=0).max(initial=0)
        dividing = [width for width in widths if width <= span]
        return [replace(self, bandwidth=width) for width in dividing or widths]

    def without_rules(self) -> Self:
        return replace(self, bandwidth="cv" if self.bandwidth in THUMB_RULES else self.bandwidth, lead=0.5)

    def suits(self, sample: Sample) -> bool:
        return self.lead in (0, 0.5)

    def fit(self, sample: Sample) -> Density:
        by_rule = isinstance(self.bandwidth, str)
        bandwidth = _scott(sample, float(sample.totals.sum())) if by_rule else float(self.bandwidth)
        minimum = sample.points.min(axis=0)[sample.numeric]
        return _counted(replace(self, bandwidth=bandwidth), sample, minimum, 0)

    def restore(self, sample: Sample, estimates: Estimates) -> Density:
        check_fitted(self.name, not isinstance(self.bandwidth, str))
        check_names(estimates, "minimum", "sizes", "keys", "counts")
        minimum = checked_floats(estimates, "minimum", (int(sample.numeric.sum()),))
        sizes = checked_ints(estimates, "sizes", (len(sample.classes),), 1, len(sample))
        shape = (int(sizes.sum()),)
        starts = sizes.cumsum()[:-1]
        keys = np.split(checked_ints(estimates, "keys", shape).view(np.uint64), starts)
        counts = np.split(checked_floats(estimates, "counts", shape, 0), starts)
        if any((each[1:] <= each[:-1]).any() for each in keys):
            raise ValueError("the estimate keys should rise within each class")
        return Grid(self, sample, _Bins(self, sample, minimum, 0), list(zip(keys, counts, strict=True)))


def _scott(sample: Sample, rows: float) -> float:
    """Return Scott's bin width for a class that has an even share of this many rows."""
    exponent = 1 / (sample.width + 2)
    constant = 2 * math.pow(3, exponent) * math.pow(math.pi, sample.width * exponent / 2)
    return constant * spread(sample) * math.pow(rows / len(sample.classes), -exponent)


def _information(sample: Sample, column: int) -> float:
    """Return the mutual information between a categorical column and the class."""
    joint = np.zeros((sample.levels[column], len(sample.classes)))
    np.add.at(joint, (sample.points[:, column].astype(int), sample.labels), sample.counts / sample.counts.sum())
    independent = np.outer(joint.sum(axis=1), sample.priors)[joint > 0]
    return float(joint[joint > 0] @ np.log(joint[joint > 0] / independent))


class _Bins:
    """This is the rule that puts a row in a bin.

    `minimum` holds the lowest training value of each numeric column. `doublings` says how often the bandwidth has been
    doubled. Levels have no width to double, so each doubling merges the least telling quarter of a row's categories.
    """

    def __init__(self, settings: Histogram, sample: Sample, minimum: Floats, doublings: int) -> None:
        self.minimum = minimum
        self.doublings = doublings
        self.bandwidth = float(settings.bandwidth)
        self._origin = minimum - settings.lead * self.bandwidth
        self._numeric = sample.numeric
        categories = np.flatnonzero(sample.levels).tolist()
        if doublings:
            categories.sort(key=lambda column: _information(sample, column), reverse=True)
        self._categories = np.array(categories, int)

    def dividing(self, known: Any) -> Any:
        """Return how many of a row's `known` categories still divide bins after the doublings."""
        return reduce(lambda count, _: count * 3 // 4, range(self.doublings), known)

    def numbers(self, points: Floats) -> Floats:
        """Return each row's bin along each column, as rows x columns with the numeric columns first."""
        bins = np.floor((points[:, self._numeric] - self._origin) / self.bandwidth + EDGE)
        return np.hstack([bins, points[:, self._categories]])

    def keys(self, points: Floats) -> Hashes:
        """Return a 64-bit hash of each row's bin. A query meets a wrong one of a million bins once in 2e13 times.

        Model files store these hashes, so the hash function must never change.
        """
        return hash_rows(self.numbers(points)[:, : len(self.minimum) + self.dividing(len(self._categories))])


def _counted(settings: Histogram, sample: Sample, minimum: Floats, doublings: int) -> "Grid":
    """Return the histogram that counts the sample's rows in these `_Bins`."""
    bins = _Bins(settings, sample, minimum, doublings)
    keys = bins.keys(sample.points)
    tables: list[Occupied] = []
    for rows in sample.classes:
        occupied, which = np.unique(keys[rows], return_inverse=True)
        tables.append((occupied, np.bincount(which, sample.counts[rows]).astype(float)))
    return Grid(settings, sample, bins, tables)


class Grid(Density):
    """This is a fitted histogram. `tables` has the occupied bins of each class."""

    settings: Histogram

    def __init__(self, settings: Histogram, sample: Sample, bins: _Bins, tables: list[Occupied]) -> None:
        super().__init__(settings, sample)
        self._bins = bins
        self._tables = tables

    def estimates(self) -> Estimates:
        """Return the columns' minima, each class's number of occupied bins, and the bins' hashes and counts in turn."""
        return {
            "minimum": self._bins.minimum,
            "sizes": np.array([len(keys) for keys, _ in self._tables], np.int64),
            "keys": np.concatenate([keys for keys, _ in self._tables]).view(np.int64),
            "counts": np.concatenate([counts for _, counts in self._tables]),
        }

    def log_density(self, points: Floats) -> Floats:
        unknown = np.isnan(points)
        if not unknown.any():
            return self._per_volume(self._counts(points) / self.sample.totals)
        incomplete = np.asarray(unknown.any(axis=1))
        counts = np.empty((len(points), len(self._tables)))
        counts[~incomplete] = self._counts(points[~incomplete])
        counts[incomplete] = self._counts_on_known(points[incomplete])
        log_unknown_volume = unknown[:, self.sample.numeric].sum(axis=1, keepdims=True) * math.log(self._bins.bandwidth)
        return np.asarray(self._per_volume(counts / self.sample.totals) + log_unknown_volume)

    @property
    def takes_unknown(self) -> bool:
        return True

    def worth_refitting(self, rows: Ints, unknown: Mask) -> Mask:
        return np.greater_equal(rows, 100)

    def leave_one_out(self, rows: Ints) -> Floats:
        counts = self._counts(self.sample.points[rows])
        counts[np.arange(len(rows)), self.sample.labels[rows]] -= self.sample.held[rows]
        return self._per_volume(counts.clip(0) / self.sample.remaining(rows).clip(1e-300))

    def share_in_empty_cells(self, rows: Ints) -> float:
        """Return the share of these training rows whose bin is empty once the row is held out."""
        return float(np.isneginf(self.leave_one_out(rows)).all(axis=1).mean()) if len(rows) else 0.0

    def widened(self) -> Density | None:
        wider = replace(self.settings, bandwidth=min(2 * self._bins.bandwidth, WIDEST))
        return _counted(wider, self.sample, self._bins.minimum, self._bins.doublings + 1)

    def _marks(self, points: Floats) -> Floats:
        """Return a pseudo-random whole number for each row's bin along each column, as rows x columns.

        The numbers are small enough to add up exactly. An unknown cell gets 0.
        """
        bins = self._bins.numbers(points) + 0.0
        salts = scramble(np.arange(1, bins.shape[1] + 1, dtype=np.uint64))
        hashes = scramble(scramble(np.ascontiguousarray(bins).view(np.uint64)) + salts)
        marks = hashes >> np.uint64(12 + bins.shape[1].bit_length())
        return np.where(np.isnan(bins), 0, marks + 1.0)

    @cached_property
    def _sample_marks(self) -> Floats:
        return self._marks(self.sample.points)

    def _counts_on_known(self, points: Floats) -> Floats:
        """Return rows x classes of the counts in each point's bin, judged by its known columns alone.

        A training row shares a query's bin if their marks have the same sum over the query's known columns.
        """
        sample_marks = self._sample_marks
        weights = self.sample.counts

        def counted(span: slice) -> Floats:
            marks = self._marks(points[span])
            # Only the first few of a query's known categories divide bins. `levels` is a view, so this clears marks.
            levels = marks[:, len(self._bins.minimum) :]
            ranks = np.sign(levels).cumsum(axis=1)
            levels[ranks > self._bins.dividing(ranks[:, -1:])] = 0
            known = np.sign(marks)
            sums = marks.sum(axis=1, keepdims=True)
            return np.column_stack(
                [np.equal(known @ sample_marks[rows].T, sums) @ weights[rows] for rows in self.sample.classes]
            )

        return np.vstack(map_pieces(counted, spans(len(points), int(np.clip(2**20 // len(sample_marks), 16, 512)))))

    def _counts(self, points: Floats) -> Floats:
        """Return rows x classes of the counts in each point's bin."""
        # Sorted hashes walk each table once instead of missing the cache at every step.
        keys, which = np.unique(self._bins.keys(points), return_inverse=True)
        counts = np.empty((len(keys), len(self._tables)))
        for label, (occupied, totals) in enumerate(self._tables):
            places = occupied.searchsorted(keys).clip(max=len(occupied) - 1)
            counts[:, label] = np.where(occupied[places] == keys, totals[places], 0)
        return counts[which]

    def _per_volume(self, shares: Floats) -> Floats:
        """Return the log densities of bins that hold these shares of their classes."""
        return log(shares) - len(self._bins.minimum) * math.log(self._bins.bandwidth)
