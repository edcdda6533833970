"""A profile records what a column looked like in training, in a few hundred numbers, so that drift can be told."""

from dataclasses import dataclass, replace

import numpy as np

from kdeclf.columns.column import Feature
from kdeclf.columns.schema import Schema
from kdeclf.columns.tokens import TokenFeature
from kdeclf.densities.sample import Sample
from kdeclf.drift.tracking import Check, tracked, tracking_of
from kdeclf.numerics.arrays import Floats, Ints, is_number, within
from kdeclf.numerics.scaling import quantile_knots, value_shares
from kdeclf.numerics.threads import map_pieces

KNOTS = 128
DAY = 86400
ROUNDING = 1e-6  # Single precision keeps about seven digits.
SNAPPING = 1e-3
"""A value is moved to a recorded one by at most this share of the column's range."""


@dataclass(frozen=True, eq=False)
class Profile:
    """A profile is a column's distribution function at some of its values, over the cells that are present.

    `below` and `at_most` are the shares of those cells that are under, and not over, each of `values`. A level is
    represented by its number.
    """

    values: Floats
    below: Floats
    at_most: Floats
    rows: float
    """The profile rests on this many independent cells."""
    unseen: float = 0.0
    """At most this share of ordinary new cells is expected to be unknown to the model."""
    blur: float = 0.0
    """A training value may lie this far from the one recorded."""
    same_time: float = 1.0
    """This share of the timestamps have the commonest time of day."""
    ties: float = 1.0
    """This is how many timestamps typically fall in the same second."""

    @property
    def shares(self) -> Floats:
        return self.at_most - self.below

    def quantile(self, share: float) -> float:
        return float(self.values[min(int(self.at_most.searchsorted(share)), len(self.values) - 1)])

    def snapped(self, values: Floats) -> Floats:
        """Return the values, with any that differs from a recorded one only in its last digits replaced by that one."""
        nearest = self.values[((self.values[:-1] + self.values[1:]) / 2).searchsorted(values)]
        # In a narrow column far from zero, the last digits are all that varies.
        tolerance = (ROUNDING * np.abs(nearest)).clip(max=SNAPPING * np.ptp(self.values))
        return np.where(np.abs(values - nearest) <= tolerance, nearest, values)

    def is_valid(self) -> bool:
        shape = (max(1, len(self.values)),)
        shares = all(within(part, shape, 0, 1) for part in (self.below, self.at_most)) and is_number(self.unseen, 0, 1)
        values = within(self.values, shape, -1e101, 1e101) and is_number(self.blur, 0, 1e102)
        counts = is_number(self.rows, 1e-30, 1e30) and is_number(self.ties, 1, 1e30)
        return shares and values and counts and is_number(self.same_time, 0, 1)


def profiles_of(schema: Schema, sample: Sample, independent_rows: float) -> tuple[Profile, ...]:
    """Return a profile for each of `schema.features`."""

    def profile(placed: tuple[Feature, Ints]) -> Profile:
        feature, places = placed
        return _profile(feature, tracked(feature, sample.points[:, places]), sample.counts, independent_rows)

    return tuple(map_pieces(profile, schema.placed))


def _profile(feature: Feature, values: Floats, counts: Floats, independent_rows: float) -> Profile:
    known = np.isfinite(values)
    if not known.any():
        return Profile(np.zeros(1), np.zeros(1), np.ones(1), 1.0, 1.0)
    tracking = tracking_of(feature)
    total = float(counts.sum())
    rows = independent_rows * float(counts[known].sum()) / total
    distinct, shares = value_shares(values[known], counts[known])
    at_most = shares.cumsum().clip(max=1)
    if Check.LEVELS in tracking.checks:
        # Good and Turing: new levels come as often as levels met once, all of which are among the rare ones.
        unseen = min(1.0, tracking.rare / max(rows, 1))
        keep: Ints = np.arange(len(shares))
    else:
        unseen = float(counts[np.isinf(values)].sum()) / total
        keep = _knots(shares)
    # Training's log odds came from the other folds, so a few sharp peaks would all seem to have moved.
    blur = tracking.noise * float(values[known].std()) if isinstance(feature, TokenFeature) else 0.0
    profile = Profile(distinct[keep], (at_most - shares).clip(0)[keep], at_most[keep], rows, unseen, blur)
    if Check.TIME_OF_DAY not in tracking.checks:
        return profile
    ties = rows * float(np.square(value_shares((distinct * DAY).round(), shares)[1]).sum())
    return replace(profile, same_time=commonest_time(distinct, shares), ties=max(1.0, ties))


def commonest_time(days: Floats, counts: Floats) -> float:
    """Return the largest share of these timestamps that have one time of day, to the second."""
    return min(1.0, float(value_shares((days * DAY).round() % DAY, counts)[1].max()))


def _knots(shares: Floats) -> Ints:
    """Return the positions of the distinct values that a profile records, given each one's share of the cells.

    They are the two ends, the commonest value, and quantiles of the others. So a column of mostly zeros keeps its
    shape.
    """
    mode = int(shares.argmax())
    others = np.where(np.arange(len(shares)) == mode, 0, shares)
    return quantile_knots(others, np.linspace(0, others.cumsum()[-1], KNOTS), KNOTS, (0, mode, len(shares) - 1))
