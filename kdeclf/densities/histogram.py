"""p(x | c) = k_c / (n_c h^d), where k_c counts the class's rows in x's bin.

The bin is floor((x - training minimum) / h) on numeric columns and the level on categorical ones.
Only occupied bins are stored.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from kdeclf.densities.bandwidth import THUMB_RULES, bandwidth_grid, check_bandwidth, spread
from kdeclf.densities.base import Backend, Density
from kdeclf.densities.boxes.histogram import LearnedHistogram
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import WIDEST, Floats, Ints, Mask
from kdeclf.numerics.hashing import hash_rows, scramble
from kdeclf.numerics.probability import log
from kdeclf.numerics.threads import map_pieces, spans

EDGE = 1e-11
"""In bins. A value on a boundary belongs to the upper bin, however scaling rounded it."""


@dataclass(frozen=True, eq=False)
class Histogram(Backend):
    name = "histogram"
    options = ("bandwidth",)

    bandwidth: str | float = "cv"
    lead: float = 0.0
    """How many bins the grid starts below the lowest point. Representatives stand for rows that lay further out."""

    def __post_init__(self) -> None:
        check_bandwidth(self.name, self.bandwidth, ("cv", "scott", "learned"))

    def learned(self, sample: Sample, rng: np.random.Generator) -> Backend:
        return LearnedHistogram().learned(sample, rng) if self.bandwidth == "learned" else self

    def candidates(self, sample: Sample) -> list[Self]:
        if self.bandwidth != "cv":
            return [self]
        return [replace(self, bandwidth=h) for h in bandwidth_grid(_scott(sample, sample.independent_rows), 6, 4)]

    def without_rules(self) -> Self:
        return replace(self, bandwidth="cv" if self.bandwidth in THUMB_RULES else self.bandwidth, lead=0.5)

    def suits(self, sample: Sample) -> bool:
        return self.lead in (0, 0.5)

    def fit(self, sample: Sample) -> Density:
        by_rule = isinstance(self.bandwidth, str)
        bandwidth = _scott(sample, float(sample.totals.sum())) if by_rule else float(self.bandwidth)
        return Grid(replace(self, bandwidth=bandwidth), sample)


def _scott(sample: Sample, rows: float) -> float:
    exponent = 1 / (sample.width + 2)
    constant = 2 * math.pow(3, exponent) * math.pow(math.pi, sample.width * exponent / 2)
    return constant * spread(sample) * math.pow(rows / len(sample.classes), -exponent)


class Grid(Density):
    settings: Histogram

    def __init__(self, settings: Histogram, sample: Sample, doublings: int = 0) -> None:
        """Levels have no width to double, so each doubling merges the least telling quarter of a row's categories."""
        super().__init__(settings, sample)
        self._doublings, every = doublings, np.flatnonzero(sample.levels).tolist()
        self._categories = np.array(sorted(every, key=self._information, reverse=True) if doublings else every, int)
        self._bandwidth = float(settings.bandwidth)
        self._minimum = sample.points.min(axis=0)[sample.numeric] - settings.lead * self._bandwidth
        # Bins go by a 64-bit hash. A query meets a wrong one of a million bins once in 2e13 times.
        keys = self._keys(sample.points)
        self._tables = []
        for rows in sample.classes:
            occupied, which = np.unique(keys[rows], return_inverse=True)
            self._tables.append((occupied, np.bincount(which, sample.counts[rows])))

    def log_density(self, points: Floats) -> Floats:
        unknown = np.isnan(points)
        if not unknown.any():
            return self._per_volume(self._counts(points) / self.sample.totals)
        gaps, counts = np.asarray(unknown.any(axis=1)), np.empty((len(points), len(self._tables)))
        counts[~gaps], counts[gaps] = self._counts(points[~gaps]), self._counts_on_known(points[gaps])
        lost = unknown[:, self.sample.numeric].sum(axis=1, keepdims=True) * math.log(self._bandwidth)
        return np.asarray(self._per_volume(counts / self.sample.totals) + lost)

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
        return float(np.isneginf(self.leave_one_out(rows)).all(axis=1).mean()) if len(rows) else 0.0

    def widened(self) -> Density | None:
        wider = replace(self.settings, bandwidth=min(2 * self._bandwidth, WIDEST))
        return Grid(wider, self.sample, self._doublings + 1)

    def _information(self, column: int) -> float:
        """Mutual information between a categorical column and the class."""
        sample = self.sample
        joint = np.zeros((sample.levels[column], len(sample.classes)))
        np.add.at(joint, (sample.points[:, column].astype(int), sample.labels), sample.counts / sample.counts.sum())
        independent = np.outer(joint.sum(axis=1), sample.priors)[joint > 0]
        return float(joint[joint > 0] @ np.log(joint[joint > 0] / independent))

    def _dividing(self, known: Any) -> Any:
        """How many of so many known categories still divide bins."""
        return reduce(lambda count, _: count * 3 // 4, range(self._doublings), known)

    def _bins(self, points: Floats) -> Floats:
        bins = np.floor((points[:, self.sample.numeric] - self._minimum) / self._bandwidth + EDGE)
        return np.hstack([bins, points[:, self._categories]])

    def _keys(self, points: Floats) -> Ints:
        return hash_rows(self._bins(points)[:, : len(self._minimum) + self._dividing(len(self._categories))])

    def _marks(self, points: Floats) -> Floats:
        """A pseudo-random whole number for each bin of each column, small enough to add up exactly. NaN gets 0."""
        bins = self._bins(points) + 0.0
        salts = scramble(np.arange(1, bins.shape[1] + 1, dtype=np.uint64))
        hashes = scramble(scramble(np.ascontiguousarray(bins).view(np.uint64)) + salts)
        marks = hashes >> np.uint64(12 + bins.shape[1].bit_length())
        return np.where(np.isnan(bins), 0, marks + 1.0)

    @cached_property
    def _sample_marks(self) -> Floats:
        return self._marks(self.sample.points)

    def _counts_on_known(self, points: Floats) -> Floats:
        """A row shares a query's bin if their marks have the same sum over the query's columns."""
        rows, weights = self._sample_marks, self.sample.counts

        def counted(span: slice) -> Floats:
            marks = self._marks(points[span])
            ranks = np.sign(levels := marks[:, len(self._minimum) :]).cumsum(axis=1)
            levels[ranks > self._dividing(ranks[:, -1:])] = 0
            known, sums = np.sign(marks), marks.sum(axis=1, keepdims=True)
            return np.column_stack([np.equal(known @ rows[own].T, sums) @ weights[own] for own in self.sample.classes])

        return np.vstack(map_pieces(counted, spans(len(points), int(np.clip(2**20 // len(rows), 16, 512)))))

    def _counts(self, points: Floats) -> Floats:
        # Sorted keys walk each table once instead of missing the cache at every step.
        keys, which = np.unique(self._keys(points), return_inverse=True)
        counts = np.empty((len(keys), len(self._tables)))
        for label, (occupied, totals) in enumerate(self._tables):
            found = occupied.searchsorted(keys).clip(max=len(occupied) - 1)
            counts[:, label] = np.where(occupied[found] == keys, totals[found], 0)
        return counts[which]

    def _per_volume(self, shares: Floats) -> Floats:
        return log(shares) - len(self._minimum) * math.log(self._bandwidth)
