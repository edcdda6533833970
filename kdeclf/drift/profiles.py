"""What each column looked like in training, in a few hundred numbers, for telling when a batch has drifted."""

from dataclasses import dataclass, replace

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.columns.views import Check
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, is_number, within
from kdeclf.numerics.scaling import quantile_knots, value_shares
from kdeclf.numerics.threads import map_pieces

KNOTS = 128
DAY = 86400
ROUNDING = 1e-6  # Single precision keeps about seven digits.


@dataclass(frozen=True, eq=False)
class Profile:
    """A distribution function at some of its values, over the cells that are present. A level is its number."""

    values: Floats
    below: Floats
    at_most: Floats
    rows: float
    """How many independent cells it rests on."""
    unseen: float = 0.0
    """At most this share of ordinary new cells is expected to be unknown to the model."""
    blur: float = 0.0
    """How far a training value may lie from the one recorded."""
    same_time: float = 1.0
    ties: float = 1.0
    """Of timestamps: the share at the commonest time of day, and how many cells share a typical cell's second."""

    @property
    def shares(self) -> Floats:
        return self.at_most - self.below

    def quantile(self, share: float) -> float:
        return float(self.values[min(int(self.at_most.searchsorted(share)), len(self.values) - 1)])

    def snapped(self, values: Floats) -> Floats:
        """A value that is a recorded one but for its last digits becomes that one."""
        nearest = self.values[((self.values[:-1] + self.values[1:]) / 2).searchsorted(values)]
        # In a narrow column far from zero, the last digits are all that varies.
        tolerance = (ROUNDING * np.abs(nearest)).clip(max=np.ptp(self.values) / 1000)
        return np.where(np.abs(values - nearest) <= tolerance, nearest, values)

    def is_valid(self) -> bool:
        shape = (max(1, len(self.values)),)
        shares = all(within(part, shape, 0, 1) for part in (self.below, self.at_most)) and is_number(self.unseen, 0, 1)
        values = within(self.values, shape, -1e101, 1e101) and is_number(self.blur, 0, 1e102)
        counts = is_number(self.rows, 1e-30, 1e30) and is_number(self.ties, 1, 1e30)
        return shares and values and counts and is_number(self.same_time, 0, 1)


def profiles_of(schema: Schema, sample: Sample, independent_rows: float) -> tuple[Profile, ...]:
    """One for each of `schema.features`."""

    def profile(position: int) -> Profile:
        feature, places = schema.placed[position]
        values = feature.tracked(sample.points[:, places])
        total, known = float(sample.counts.sum()), np.isfinite(values)
        if not known.any():
            return Profile(np.zeros(1), np.zeros(1), np.ones(1), 1.0, 1.0)
        distinct, shares = value_shares(values[known], sample.counts[known])
        at_most, rows = shares.cumsum().clip(max=1), independent_rows * float(sample.counts[known].sum()) / total
        unseen = float(sample.counts[np.isinf(values)].sum()) / total
        if Check.LEVELS in feature.tracking.checks:
            # Good and Turing: new levels come as often as levels met once, all of which are among the rare ones.
            unseen = min(1.0, feature.tracking.rare / max(rows, 1))
        keep = np.arange(len(shares)) if Check.LEVELS in feature.tracking.checks else _knots(shares)
        # Training's log odds came from the other folds, so a few sharp peaks would all seem to have moved.
        blur = feature.tracking.noise * float(values[known].std()) * feature.supervised
        found = Profile(distinct[keep], (at_most - shares).clip(0)[keep], at_most[keep], rows, unseen, blur)
        if Check.TIME_OF_DAY not in feature.tracking.checks:
            return found
        ties = rows * float(np.square(value_shares((distinct * DAY).round(), shares)[1]).sum())
        return replace(found, same_time=commonest_time(distinct, shares), ties=max(1.0, ties))

    return tuple(map_pieces(profile, range(len(schema.features))))


def commonest_time(days: Floats, counts: Floats) -> float:
    """The largest share of these timestamps that have one time of day, to the second."""
    return min(1.0, float(value_shares((days * DAY).round() % DAY, counts)[1].max()))


def _knots(shares: Floats) -> Ints:
    """Quantiles of the values other than the commonest, so that a column of mostly zeros keeps its shape."""
    mode = int(shares.argmax())
    others = np.where(np.arange(len(shares)) == mode, 0, shares)
    return quantile_knots(others, np.linspace(0, others.cumsum()[-1], KNOTS), KNOTS, (0, mode, len(shares) - 1))
