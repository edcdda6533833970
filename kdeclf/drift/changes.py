"""This file finds how one column of a batch differs from training.

A change counts if it is beyond chance and also big enough to matter.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import Literal

import numpy as np

from kdeclf.drift.profiles import Profile, commonest_time
from kdeclf.drift.tally import ColumnTally
from kdeclf.drift.tracking import Check, in_words, stuck_at
from kdeclf.numerics.arrays import Floats

MATTERS = 0.1
"""A share or a distribution function must change by this much to matter."""
MATTERS_IN_PART = 0.25
"""This larger change is needed among a column's uncommon values, or in a number that is noisy or blurred."""
LEAST_STRAY = 0.02
"""The share of unseen or out-of-range cells must grow by at least this much to matter."""
MOST_LEVELS = 24
QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


@dataclass(frozen=True)
class Change:
    """This is one way in which a column differs from training."""

    distance: float
    """This is the size of the change, from 0 to 1."""
    text: str
    gross: bool = False
    """This says whether the change is so large that scoring warns of it unasked."""


class Comparison:
    """A comparison runs the tests of one column against its profile from training.

    `values` is a fair sample of the column's tracked values, `independence` the share of its rows that count as
    independent, and `false_alarms` the chance allowed to each test.
    """

    def __init__(self, tally: ColumnTally, values: Floats, independence: float, false_alarms: float) -> None:
        self._tally = tally
        self._profile = tally.profile
        self._feature = tally.feature
        self._tracking = tally.tracking
        self._checks = tally.tracking.checks
        self._values = np.sort(values[np.isfinite(values)])
        self._independence = independence
        self._false_alarms = false_alarms
        self._z = -NormalDist().inv_cdf(false_alarms / 2)

    def changes(self) -> list[Change]:
        """Return every change that the column shows, the most telling first."""
        shapes = {Check.LEVELS: self._levels, Check.DISTRIBUTION: self._distribution, Check.UNCOMMON: self._uncommon}
        tests = self._of_counts() + [shapes[check] for check in shapes if check in self._checks and len(self._values)]
        return [change for test in tests if (change := test())]

    def gross_change(self) -> Change | None:
        """Return a change so large that scoring warns of it unasked, if there is one."""
        tally = self._tally
        mostly_ordinary = 2 * (tally.known - tally.below - tally.above) >= tally.rows
        tests = [self._constant, self._one_time] if mostly_ordinary else self._of_counts()
        return next((change for test in tests if (change := test()) and change.gross), None)

    def _of_counts(self) -> list[Callable[[], Change | None]]:
        """Return the tests that rest mainly on the tally's counts, the most telling first."""
        return [self._blank, self._unknown, self._constant, self._out_of_range, self._one_time, self._missing]

    def distance(self) -> float:
        """Return the largest difference in the share missing, the share unknown, or the distribution of the rest."""
        tally = self._tally
        missing = tally.missing / tally.rows
        unknown = tally.unknown / tally.rows
        distances = [abs(missing - tally.missing_in_training), unknown - self._profile.unseen]
        if Check.LEVELS in self._checks and len(self._values):
            distances.append(float(np.abs(np.subtract(*self._level_shares()[:2])).sum()) / 2)
        elif Check.DISTRIBUTION in self._checks and len(self._values):
            distances.append(_kolmogorov(self._values, self._profile))
        return min(1.0, max(distances))

    def _beyond_chance(self, share: float, rows: float, usual: float, training_rows: float) -> bool:
        """Return whether a share differs from the `usual` one, by the likelihood-ratio test of two proportions."""
        new, old = np.array([[share, 1 - share], [usual, 1 - usual]]).clip(0)
        return _g_statistic(new, rows * self._independence, old, training_rows) > self._z**2

    def _missing_beyond_chance(self) -> bool:
        tally = self._tally
        training_rows = self._profile.rows / max(1 - tally.missing_in_training, 1e-6)
        return self._beyond_chance(tally.missing / tally.rows, tally.rows, tally.missing_in_training, training_rows)

    def _blank(self) -> Change | None:
        """Return a change if every cell is missing, and chance does not explain it."""
        usual = self._tally.missing_in_training
        if self._tally.present or not self._missing_beyond_chance():
            return None
        return Change(1 - usual, f"all cells missing, against {_percent(usual)} in training", gross=True)

    def _missing(self) -> Change | None:
        share = self._tally.missing / self._tally.rows
        usual = self._tally.missing_in_training
        if not (self._tally.present and abs(share - usual) >= MATTERS and self._missing_beyond_chance()):
            return None
        text = f"{_percent(share)} of cells missing, against {_percent(usual)} in training"
        return Change(abs(share - usual), text, gross=share >= 0.95 > 0.5 > usual)

    def _stray(self, count: int, rows: int, usual: float) -> float | None:
        """Return `count` as a share of `rows` if it has clearly grown beyond the `usual` share, or else None."""
        share = count / max(rows, 1)
        usual = min(1.0, usual + 1 / (self._profile.rows + 1))
        matters = share - usual >= min(MATTERS, max(LEAST_STRAY, usual))
        return share if matters and self._beyond_chance(share, rows, usual, self._profile.rows) else None

    def _unknown(self) -> Change | None:
        usual = self._profile.unseen
        if not (share := self._stray(self._tally.unknown, self._tally.present, usual)):
            return None
        text = f"{_percent(share, 'all', ' of')} cells {self._tracking.unknown}"
        return Change(share - usual, text, gross=share > max(0.5, usual + 0.4))

    def _out_of_range(self) -> Change | None:
        tally = self._tally
        profile = self._profile
        usual = 1 / (profile.rows + 1) + (0.05 if profile.blur else 0)
        if not (share := self._stray(tally.below + tally.above, tally.known, usual)):
            return None
        how_many = _percent(share, "all", " of")
        if Check.EARLY in self._checks:
            return Change(share, f"{how_many} dates before those of training") if share > 0.5 else None
        side = "above" if not tally.below else "below" if not tally.above else "outside"
        how = f", {self._difference(self._values, profile, Check.RANGE)}" if len(self._values) else ""
        gross = share > 0.5 and Check.RANGE in self._tracking.factors
        return Change(share, f"{how_many} values {side} the training range{how}", gross)

    def _constant(self) -> Change | None:
        """Return a change if all the known cells have one value, and chance does not explain it."""
        tally = self._tally
        profile = self._profile
        if (
            tally.known < 5
            or tally.low != tally.high
            or not (text := stuck_at(self._feature, tally.low, tally.unknown))
        ):
            return None
        # A value between two recorded ones may have had all the share between them.
        first = int(profile.values.searchsorted(tally.low - 2 * profile.blur, "left"))
        last = int(profile.values.searchsorted(tally.low + 2 * profile.blur, "right"))
        usual = float(np.append(profile.below, 1)[last] - np.append(0, profile.at_most)[first])
        stuck = self._beyond_chance(1, tally.known, min(usual, 1), profile.rows)
        return Change(1 - usual, text, gross=True) if stuck else None

    def _one_time(self) -> Change | None:
        """Return a change if far more timestamps share one time of day than did in training.

        Any period of honest timestamps has many times of day, once it holds more than a few moments.
        """
        values = self._values
        usual = self._profile.same_time
        ties = self._profile.ties
        if Check.TIME_OF_DAY not in self._checks or not len(values):
            return None
        share = commonest_time(values, np.ones(len(values)))
        # Under summer time, local midnight is two times of day, and a batch may well have only one.
        matters = share - usual > max(MATTERS_IN_PART, usual) and share * self._sampled_rows >= 5 * ties
        if not (matters and self._beyond_chance(share, len(values) / ties, usual, self._profile.rows / ties)):
            return None
        text = f"{_percent(share, 'all', ' of')} cells have the same time of day, or none"
        stuck = f"constant at {in_words(self._feature, values[0])}"
        return Change(share - usual, text if np.ptp(values) else stuck, gross=share > 0.5)

    def _critical_distance(self, rows: float, training_rows: float) -> float:
        """Return the critical value of the two-sample Kolmogorov-Smirnov test."""
        return math.sqrt(math.log(2 / self._false_alarms) / 2 * (1 / rows + 1 / training_rows))

    @property
    def _sampled_rows(self) -> float:
        """Return how many independent cells the sampled values count as."""
        return min(len(self._values), self._tally.known * self._independence)

    def _distribution(self) -> Change | None:
        profile = self._profile
        noise = self._tracking.noise
        distance = _kolmogorov(self._values, profile)
        by_chance = self._critical_distance(self._sampled_rows, profile.rows) + noise
        if distance < max(MATTERS_IN_PART if noise or profile.blur else MATTERS, by_chance):
            return None
        return Change(distance, self._tracking.shifted or self._difference(self._values, profile, Check.DISTRIBUTION))

    def _uncommon(self) -> Change | None:
        """Return a change if the values other than the commonest one have moved.

        A column of mostly zeros can change its unit of measure and hardly move as a whole.
        """
        profile = self._profile
        mode = int(self._profile.shares.argmax())
        common = float(profile.shares[mode])
        others = self._values[self._values != profile.values[mode]]
        if not (0.3 < common < 1 and len(others)) or profile.blur:
            return None
        common_before = common * (np.arange(len(profile.values)) > mode)
        keep = np.arange(len(profile.values)) != mode
        below, at_most = ((part - common_before)[keep] / (1 - common) for part in (profile.below, profile.at_most))
        rest = Profile(profile.values[keep], below, at_most, profile.rows * (1 - common))
        distance = _kolmogorov(others, rest)
        rows = self._sampled_rows * len(others) / len(self._values)
        if distance < max(MATTERS_IN_PART, self._critical_distance(rows, rest.rows)):
            return None
        text = self._difference(others, rest, Check.UNCOMMON)
        return Change(distance, f"values other than {in_words(self._feature, profile.values[mode])}: {text}")

    def _level_shares(self) -> tuple[Floats, Floats, str]:
        """Return the levels' shares now and in training, and a phrase about the level that moved most.

        The commonest levels come first. The last share is that of all the others, with the unseen ones.
        """
        levels = self._profile.values
        tally = self._tally
        counts = self._values.searchsorted(levels, "right") - self._values.searchsorted(levels, "left")
        new = counts / len(self._values) * tally.known / tally.present
        old = self._profile.shares
        named = levels < self._tracking.levels
        new = new * named
        old = old * named
        rows = self._profile.rows
        # Levels are picked on both tables together, since those that were lucky in training would all seem to fall.
        pooled = (new * self._sampled_rows + old * rows) / (self._sampled_rows + rows)
        # So would a level near the count that spared it from being pooled as rare.
        rare_share = self._tracking.rare_below / self._tally.training_rows * bool(self._tracking.rare)
        clear = np.flatnonzero((pooled >= 2 * rare_share) | (old >= 6 * rare_share))
        picked = clear[np.argsort(-pooled[clear], kind="stable")[:MOST_LEVELS]]
        now, then = (np.append(shares[picked], max(0, 1 - shares[picked].sum())) for shares in (new, old))
        moved_most = int(np.abs(new - old).argmax())
        level = in_words(self._feature, levels[moved_most])
        return (
            now,
            then,
            f"{level} is {_percent(new[moved_most])} of cells, against {_percent(old[moved_most])} in training",
        )

    def _levels(self) -> Change | None:
        from scipy.special import chdtri

        new, old, text = self._level_shares()
        rows = self._sampled_rows * self._tally.present / self._tally.known
        freedom = max(1, int((new + old > 1e-12).sum()) - 1)
        distance = float(np.abs(new - old).sum()) / 2
        critical = chdtri(freedom, self._false_alarms / 2)
        if distance < MATTERS or _g_statistic(new, rows, old, self._profile.rows) < critical:
            return None
        return Change(distance, text)

    def _difference(self, values: Floats, profile: Profile, check: Check) -> str:
        """Return the change in words: a factor if one explains the quantiles, or else how the middle or spread
        moved.
        """
        new = np.quantile(values, QUANTILES, method="lower")
        old = np.array(list(map(profile.quantile, QUANTILES)))
        with np.errstate(all="ignore"):
            ratios = (new / old)[(old != 0) & (new != 0)]
        if check in self._tracking.factors and len(ratios) and ratios.min() > 0 and ratios.max() < 2.5 * ratios.min():
            factor = float(np.median(ratios))
            if 3 <= (size := max(factor, 1 / factor)) < 1e100:
                power = 10.0 ** round(math.log10(size))
                size = power if abs(math.log(size / power)) < 0.25 else float(f"{size:.2g}")
                return f"about {size:,.12g} times {'larger' if factor > 1 else 'smaller'}"
        say = partial(in_words, self._feature)
        if abs(new[2] - old[2]) > abs(np.ptp(new) - np.ptp(old)) / 3:
            return f"median {'up' if new[2] > old[2] else 'down'} from {say(old[2])} to {say(new[2])}"
        return f"mostly {say(new[0])} to {say(new[-1])}, against {say(old[0])} to {say(old[-1])} in training"


def _kolmogorov(values: Floats, profile: Profile) -> float:
    """Return the largest difference between two distribution functions, less what a shift by the blur explains."""
    differences = [
        sign * (values.searchsorted(profile.values - sign * profile.blur, side) / len(values) - old)
        for side, old in zip(SIDES, (profile.below, profile.at_most), strict=True)
        for sign in (1, -1)
    ]
    return float(np.max(differences).clip(0, 1))


def _g_statistic(new: Floats, rows: float, old: Floats, training_rows: float) -> float:
    """Return the statistic of the likelihood-ratio test that two sets of shares have one source."""
    counts = np.array([new * rows, old * training_rows])
    expected = np.outer([rows, training_rows], counts.sum(axis=0) / (rows + training_rows))
    return 2 * float(counts[counts > 0] @ np.log(counts[counts > 0] / expected[counts > 0]))


def _percent(share: float, whole: str = "100%", of: str = "") -> str:
    """Return the share as a percentage followed by `of`, or `whole` if it is 1. No smaller share is shown as 100%."""
    if share == 1:
        return whole
    shown = min(share, 0.99) if share > 0.01 else share
    decimals = int(0 < share < 0.01)
    return f"{shown:.{decimals}%}{of}"
