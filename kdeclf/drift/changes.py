"""How one column of a batch differs from training. A change counts if it is beyond chance and big enough to matter."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from kdeclf.columns.categories import RARE, Categories
from kdeclf.columns.column import Role
from kdeclf.columns.numbers import Measure
from kdeclf.columns.text import Text
from kdeclf.columns.timestamps import Elapsed
from kdeclf.drift.profiles import Profile
from kdeclf.drift.tally import ColumnTally
from kdeclf.messages.wording import quoted
from kdeclf.numerics.arrays import Floats

MATTERS = 0.1
"""The least change in a share, or in a distribution function, that matters."""
MATTERS_IN_PART = 0.25
"""The same within a column's uncommon values, or in the evidence of a text."""
LEAST_STRAY = 0.02
"""The least share of unseen or out-of-range cells that matters."""
QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


@dataclass(frozen=True)
class Change:
    distance: float
    """From 0 to 1."""
    text: str
    gross: bool = False


class Comparison:
    """`values` is a fair sample of the column's tracked values, `independence` the share of its rows that count as
    independent, and `false_alarms` the chance allowed to each test."""

    def __init__(self, tally: ColumnTally, values: Floats, independence: float, false_alarms: float) -> None:
        self._tally, self._profile, self._feature = tally, tally.profile, tally.feature
        self._values, self._independence = np.sort(values[np.isfinite(values)]), independence
        self._false_alarms, self._z = false_alarms, -NormalDist().inv_cdf(false_alarms / 2)

    def changes(self) -> list[Change]:
        """The most telling first."""
        tests = [self._blank, self._unknown, self._constant, self._out_of_range, self._missing]
        if not isinstance(self._feature, Elapsed) and len(self._values):
            tests += (
                [self._levels] if isinstance(self._feature, Categories) else [self._distribution, self._uncommon_values]
            )
        return [change for test in tests if (change := test())]

    def gross_change(self) -> Change | None:
        tests = (self._blank, self._unknown, self._constant, self._out_of_range, self._missing)
        return next((change for test in tests if (change := test()) and change.gross), None)

    def distance(self) -> float:
        """The largest difference in the share missing, the share unknown, or the distribution of the rest."""
        tally = self._tally
        distances = [
            abs(tally.missing / tally.rows - tally.missing_in_training),
            tally.unknown / tally.rows - self._profile.unseen,
        ]
        if isinstance(self._feature, Categories) and len(self._values):
            distances.append(float(np.abs(np.subtract(*self._level_shares())).sum()) / 2)
        elif len(self._values) and not isinstance(self._feature, Elapsed):
            distances.append(_kolmogorov(self._values, self._profile))
        return min(1.0, max(distances))

    def _beyond_chance(self, share: float, rows: float, usual: float, training_rows: float) -> bool:
        """The likelihood-ratio test of two proportions."""
        rows *= self._independence
        pooled = (share * rows + usual * training_rows) / (rows + training_rows)
        return 2 * (rows * _divergence(share, pooled) + training_rows * _divergence(usual, pooled)) > self._z**2

    def _missing_beyond_chance(self) -> bool:
        tally = self._tally
        training_rows = self._profile.rows / max(1 - tally.missing_in_training, 1e-6)
        return self._beyond_chance(tally.missing / tally.rows, tally.rows, tally.missing_in_training, training_rows)

    def _blank(self) -> Change | None:
        usual = self._tally.missing_in_training
        if self._tally.present or not self._missing_beyond_chance():
            return None
        return Change(1 - usual, f"all cells missing, against {_percent(usual)} in training", gross=True)

    def _missing(self) -> Change | None:
        share, usual = self._tally.missing / self._tally.rows, self._tally.missing_in_training
        if not (self._tally.present and abs(share - usual) >= MATTERS and self._missing_beyond_chance()):
            return None
        text = f"{_percent(share)} of cells missing, against {_percent(usual)} in training"
        return Change(abs(share - usual), text, gross=share >= 0.95 > 0.5 > usual)

    def _stray(self, count: int, rows: int, usual: float) -> float | None:
        """The share of cells that are unknown or out of range, if it has grown."""
        share, usual = count / max(rows, 1), min(1.0, usual + 1 / (self._profile.rows + 1))
        matters = share - usual >= min(MATTERS, max(LEAST_STRAY, usual))
        return share if matters and self._beyond_chance(share, rows, usual, self._profile.rows) else None

    def _unknown(self) -> Change | None:
        usual = self._profile.unseen
        if not (share := self._stray(self._tally.unknown, self._tally.present, usual)):
            return None
        what = (
            "hold no known word"
            if isinstance(self._feature, Text)
            else "unreadable"
            if isinstance(self._feature, Measure)
            else "hold unseen levels"
        )
        return Change(
            share - usual, f"{_percent(share, 'all', ' of')} cells {what}", gross=share > max(0.5, usual + 0.4)
        )

    def _out_of_range(self) -> Change | None:
        tally, profile = self._tally, self._profile
        usual = 1 / (profile.rows + 1) + (0.05 if profile.blur else 0)
        if not (share := self._stray(tally.below + tally.above, tally.known, usual)):
            return None
        if isinstance(self._feature, Elapsed):
            return (
                Change(share, f"{_percent(share, 'all', ' of')} dates before those of training")
                if share > 0.5
                else None
            )
        side = "above" if not tally.below else "below" if not tally.above else "outside"
        text = f"{_percent(share, 'all', ' of')} values {side} the training range{self._how(', ')}"
        return Change(share, text, gross=share > 0.5 and self._feature.role != Role.TIME)

    def _constant(self) -> Change | None:
        tally, profile = self._tally, self._profile
        if (
            tally.low != tally.high
            or isinstance(self._feature, Elapsed)
            or (tally.unknown and not isinstance(self._feature, Measure))
        ):
            return None
        # A value between two recorded ones may have had all the share between them.
        first = int(profile.values.searchsorted(tally.low - 2 * profile.blur, "left"))
        last = int(profile.values.searchsorted(tally.low + 2 * profile.blur, "right"))
        usual = float(np.append(profile.below, 1)[last] - np.append(0, profile.at_most)[first])
        if isinstance(self._feature, Categories) and self._feature.show(np.array([tally.low])) == RARE:
            return None
        if tally.known < 5 or not self._beyond_chance(1, tally.known, min(usual, 1), profile.rows):
            return None
        return Change(
            1 - usual,
            f"constant{'' if isinstance(self._feature, Text) else ' at ' + self._spelled(tally.low)}",
            gross=True,
        )

    def _critical_distance(self, rows: float, training_rows: float) -> float:
        """Of the two-sample Kolmogorov-Smirnov test."""
        return math.sqrt(math.log(2 / self._false_alarms) / 2 * (1 / rows + 1 / training_rows))

    @property
    def _sampled_rows(self) -> float:
        return min(len(self._values), self._tally.known * self._independence)

    def _distribution(self) -> Change | None:
        distance, text = _kolmogorov(self._values, self._profile), isinstance(self._feature, Text)
        # A text's evidence in training came from nine tenths of the rows, and so differs a little in any case.
        by_chance = self._critical_distance(self._sampled_rows, self._profile.rows) + MATTERS * text
        if distance < max(MATTERS_IN_PART if text or self._profile.blur else MATTERS, by_chance):
            return None
        return Change(distance, "other words than in training" if text else self._how(""))

    def _uncommon_values(self) -> Change | None:
        """A column of mostly zeros can change its unit and hardly move as a whole."""
        profile, mode = self._profile, int(self._profile.shares.argmax())
        common, others = float(profile.shares[mode]), self._values[self._values != profile.values[mode]]
        if not (0.3 < common < 1 and len(others) and isinstance(self._feature, Measure)) or profile.blur:
            return None
        after, keep = common * (np.arange(len(profile.values)) > mode), np.arange(len(profile.values)) != mode
        below, at_most = ((part - after)[keep] / (1 - common) for part in (profile.below, profile.at_most))
        rest = Profile(profile.values[keep], below, at_most, profile.rows * (1 - common))
        distance, rows = _kolmogorov(others, rest), self._sampled_rows * len(others) / len(self._values)
        if distance < max(MATTERS_IN_PART, self._critical_distance(rows, rest.rows)):
            return None
        text = _difference(others, rest, self._spelled, self._feature.role == Role.NUMERIC)
        return Change(distance, f"values other than {self._spelled(profile.values[mode])}: {text}")

    def _level_shares(self) -> tuple[Floats, Floats]:
        """Of the commonest levels, and then of all the others with the unseen ones."""
        levels, tally = self._profile.values, self._tally
        counts = self._values.searchsorted(levels, "right") - self._values.searchsorted(levels, "left")
        new, old = counts / len(self._values) * tally.known / tally.present, self._profile.shares
        assert isinstance(self._feature, Categories)
        named = levels < len(self._feature.levels)
        return np.append(new * named, 1 - new @ named).clip(0), np.append(old * named, 1 - old @ named).clip(0)

    def _levels(self) -> Change | None:
        new, old = self._level_shares()
        rows = self._sampled_rows * self._tally.present / self._tally.known
        pooled = (new * rows + old * self._profile.rows) / (rows + self._profile.rows)
        statistic = 2 * (rows * _relative_entropy(new, pooled) + self._profile.rows * _relative_entropy(old, pooled))
        freedom, distance = max(1, int((pooled > 1e-12).sum()) - 1), float(np.abs(new - old).sum()) / 2
        # Wilson and Hilferty's approximation to the quantile of chi-squared.
        critical = freedom * (1 - 2 / (9 * freedom) + self._z * math.sqrt(2 / (9 * freedom))) ** 3
        if distance < MATTERS or statistic < critical:
            return None
        most = int(np.abs(new - old)[:-1].argmax())
        level = self._spelled(self._profile.values[most])
        return Change(distance, f"{level} is {_percent(new[most])} of cells, against {_percent(old[most])} in training")

    def _how(self, lead: str) -> str:
        if not len(self._values):
            return ""
        return lead + _difference(self._values, self._profile, self._spelled, self._feature.role != Role.TIME)

    def _spelled(self, value: float) -> str:
        feature = self._feature
        shown = feature.spelled(float(value)) if isinstance(feature, Measure) else feature.show(np.array([value]))
        return (
            f"{shown:.6g}"
            if isinstance(shown, float)
            else quoted(str(shown), 30)
            if isinstance(feature, Categories)
            else str(shown)
        )


def _kolmogorov(values: Floats, profile: Profile) -> float:
    """The largest difference between two distribution functions, less what a shift by the blur explains."""
    differences = [
        sign * (values.searchsorted(profile.values - sign * profile.blur, side) / len(values) - old)
        for side, old in zip(SIDES, (profile.below, profile.at_most), strict=True)
        for sign in (1, -1)
    ]
    return float(np.max(differences).clip(0, 1))


def _difference(values: Floats, profile: Profile, spelled: Callable[[float], str], has_unit: bool) -> str:
    """In words: a factor if one explains the quantiles, or else how the middle or the spread has moved."""
    new, old = (
        np.quantile(values, QUANTILES, method="lower"),
        np.array([profile.quantile(share) for share in QUANTILES]),
    )
    with np.errstate(all="ignore"):
        ratios = (new / old)[(old != 0) & (new != 0)]
    if has_unit and len(ratios) and ratios.min() > 0 and ratios.max() < 2.5 * ratios.min():
        factor = float(np.median(ratios))
        if 3 <= (size := max(factor, 1 / factor)) < 1e100:
            power = 10.0 ** round(math.log10(size))
            size = power if abs(math.log(size / power)) < 0.25 else float(f"{size:.2g}")
            return f"about {size:,.12g} times {'larger' if factor > 1 else 'smaller'}"
    if abs(new[2] - old[2]) > abs(np.ptp(new) - np.ptp(old)) / 3:
        return f"median {'up' if new[2] > old[2] else 'down'} from {spelled(old[2])} to {spelled(new[2])}"
    return (
        f"mostly {spelled(new[0])} to {spelled(new[-1])}, against {spelled(old[0])} to {spelled(old[-1])} in training"
    )


def _relative_entropy(shares: Iterable[float], others: Iterable[float]) -> float:
    return sum(p * math.log(p / q) for p, q in zip(shares, others, strict=True) if p > 1e-12 and q > 0)


def _divergence(share: float, other: float) -> float:
    return _relative_entropy((share, 1 - share), (other, 1 - other))


def _percent(share: float, whole: str = "100%", of: str = "") -> str:
    return whole if share == 1 else f"{min(share, 0.99) if share > 0.01 else share:.{int(0 < share < 0.01)}%}{of}"
