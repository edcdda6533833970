"""A scaler gives each numeric column one strictly increasing map, which all the classes share.

standard  (x - mean) / sd
robust    (x - median) / interquartile range
rank      the mean of the standard value and the standardised, interpolated rank
log       the standard value of log x, in a column that is positive throughout; in any other, of x
none      x
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from kdeclf.numerics import compiled
from kdeclf.numerics.arrays import Floats, Ints, Mask

SCALES = ("standard", "robust", "rank", "log", "none")
KNOTS = 64
"""Ranks are interpolated between this many quantiles, so that their slope is not mere noise."""
TINY = 1e-280
"""Ranks take anything smaller as zero, since the slope between such values would overflow."""


def quantiles(values: Floats, counts: Floats, shares: Floats) -> Floats:
    """Return what numpy.quantile would at these shares, if each value were repeated `counts` times."""
    order = values.argsort()
    values = values[order]
    ends = counts[order].cumsum()
    places = shares * max(float(ends[-1]) - 1, 0)
    rows = (ends.searchsorted(np.floor(places) + step, "right") for step in (0, 1))
    below, above = (values.take(each, mode="clip") for each in rows)
    result: Floats = below + (above - below) * (places % 1)
    return result


def value_shares(values: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Return the distinct values in order, and each one's share of the rows."""
    distinct, which = np.unique(values, return_inverse=True)
    return distinct, np.bincount(which, counts) / counts.sum()


def quantile_knots(shares: Floats, steps: Floats, most: int, also: tuple[int, ...] = ()) -> Ints:
    """Return the positions at which the running total of `shares` reaches each step, together with `also`.

    If there are no more than `most` shares, every position is returned.
    """
    reached = shares.cumsum().searchsorted(steps).clip(max=len(shares) - 1)
    return np.arange(len(shares)) if len(shares) <= most else np.unique([*also, *reached])


def median(values: Floats, counts: Floats) -> float:
    """Return the weighted median of the values that are not NaN."""
    present = ~np.isnan(values)
    return float(quantiles(values[present], counts[present], np.array([0.5]))[0])


def typical(values: Floats, counts: Floats, categorical: bool) -> float:
    """Return the commonest level or the median, of the values that are not NaN."""
    known = ~np.isnan(values)
    if categorical:
        return float(np.bincount(values[known].astype(int), counts[known]).argmax())
    return median(values, counts)


def _moments(values: Floats, counts: Floats) -> tuple[float, float]:
    """Return the weighted mean and standard deviation."""
    # Dividing by the range first keeps the squares of tiny values from vanishing.
    total = counts.sum()
    span = float(values.max() - values.min())
    mean = float((values * counts).sum() / total)
    if not span:
        return mean, 0.0
    relative_variance = float((np.square((values - mean) / span) * counts).sum() / total)
    return mean, span * relative_variance**0.5


@dataclass(frozen=True, eq=False)
class Scaler:
    """A scaler maps x to (x - centre) / spread + interp(x, knots). Categorical columns pass unchanged."""

    kind: str
    centres: Floats
    spreads: Floats
    knots: dict[int, Floats]
    """For each ranked column, this holds 2 x knots: values and their scaled ranks."""
    logged: tuple[int, ...] = ()
    """In these columns x is the log of the value. They are those of `fit`'s `amounts` that were positive."""

    @classmethod
    def fit(cls, kind: str, points: Floats, counts: Floats, numeric: Mask, amounts: Sequence[int] = ()) -> Self:
        """Return the scaler of this kind for these rows x columns.

        Besides SCALES, there are two kinds. "clipped" is standard, but blind to the outermost values. "bounded" is the
        standardised rank alone, under which a value beyond the training range is like the last one.
        """
        logged = tuple(j for j in amounts if numeric[j] and points[:, j].min() > 0) if kind == "log" else ()
        centres = np.zeros(len(numeric))
        spreads = np.ones(len(numeric))
        knots = {}
        for column in np.flatnonzero(numeric & (kind != "none")).tolist():
            values = np.log(points[:, column]) if column in logged else np.ascontiguousarray(points[:, column])
            centre, spread = _moments(values, counts)
            if kind == "robust":
                low, centre, high = quantiles(values, counts, np.array([0.25, 0.5, 0.75]))
                spread = high - low or spread
            elif kind == "clipped":
                clipped = _moments(values.clip(*quantiles(values, counts, np.array([0.01, 0.99]))), counts)
                centre, spread = clipped if clipped[1] else (centre, spread)
            elif (
                kind in ("rank", "bounded")
                and spread
                and np.ptp(resolved := np.where(np.abs(values) < TINY, 0, values))
            ):
                knots[column] = _scaled_ranks(resolved, counts)
                spread *= 2
                if kind == "bounded":
                    # The linear term vanishes, and the rank takes its half of the spread.
                    knots[column] = knots[column] * [[1], [2]]
                    spread = 1e200
            centres[column] = centre
            spreads[column] = max(spread, 1e-200) if spread else 1.0
        return cls(kind, centres, spreads, knots, logged)

    def apply(self, points: Floats) -> Floats:
        """Return the scaled rows x columns.

        Anything that is not finite becomes NaN, which densities take as unknown.
        """
        is_plain = points.dtype == float and points.flags.c_contiguous and points.flags.aligned
        if compiled.loops and is_plain and points.size and not self.logged:
            scaled = np.empty(points.shape)
            compiled.loops.scale(points, *self._flattened, scaled)
            return scaled
        scaled = points - self.centres
        if self.logged:
            scaled[:, self.logged] = self._logs(points) - self.centres[list(self.logged)]
        scaled /= self.spreads
        np.minimum(np.maximum(scaled, -1e100, out=scaled), 1e100, out=scaled)
        scaled[np.isinf(points)] = np.nan
        for column, knots in self.knots.items():
            scaled_column = scaled[:, column]
            scaled_column += np.interp(points[:, column], knots[0], knots[1])
        return scaled

    @cached_property
    def _flattened(self) -> tuple[Floats, Floats, Ints, Floats, Floats, Floats]:
        """Return the scaler as the flat arrays that the C loop takes.

        They are the centres, the spreads, where each column's knots end, and the value, rank and slope at every knot.
        """
        sizes = np.zeros(len(self.centres), np.int64)
        sizes[list(self.knots)] = [knots.shape[1] for knots in self.knots.values()]
        ends = sizes.cumsum()
        values, ranks = np.hstack([np.empty((2, 0)), *(self.knots[column] for column in sorted(self.knots))]).copy()
        # No slope leads from a column's last knot to the next column's first.
        inner = np.delete(np.arange(len(values)), ends[sizes > 0] - 1)
        slopes = np.zeros(len(values))
        slopes[inner] = (ranks[inner + 1] - ranks[inner]) / (values[inner + 1] - values[inner])
        return self.centres.astype(float), self.spreads.astype(float), ends, values, ranks, slopes

    def _logs(self, points: Floats) -> Floats:
        return np.log(np.where(points[:, self.logged] > 0, points[:, self.logged], np.nan))

    def outside(self, points: Floats) -> Mask:
        """Return which rows have a value that has no log. `apply` makes such a value unknown."""
        return np.asarray((np.isnan(self._logs(points)) & np.isfinite(points[:, self.logged])).any(axis=1))

    def log_jacobian(self, points: Floats) -> Floats:
        """Return each row's sum of the map's log slopes over its known columns, or -inf if the row is `outside`."""
        slopes = np.tile(1 / self.spreads, (len(points), 1))
        for column, (values, ranks) in self.knots.items():
            steps = np.concatenate([[0], np.diff(ranks) / np.diff(values), [0]])
            slopes[:, column] += steps[values.searchsorted(points[:, column], "right")]
        total = np.log(slopes).sum(axis=1, where=np.isfinite(points)) - np.nansum(self._logs(points), axis=1)
        return np.where(self.outside(points), -np.inf, total)


def _scaled_ranks(values: Floats, counts: Floats) -> Floats:
    """Return 2 x knots: some of the values, and half their standardised ranks."""
    distinct, shares = value_shares(values, counts)
    chosen = quantile_knots(shares, np.linspace(0, 1, KNOTS + 1)[1:-1] + 1e-12, KNOTS, (0, len(shares) - 1))
    distinct = distinct[chosen]
    ranks = (shares.cumsum() - shares / 2)[chosen]
    centre, spread = _moments(np.interp(values, distinct, ranks), counts)
    return np.array([distinct, (ranks - centre) / (2 * spread)])
