"""This file says what drift watches in each kind of column: one number a cell, its checks, and the words for it."""

from dataclasses import dataclass
from enum import Flag, auto
from typing import Literal

import numpy as np

from kdeclf.columns.categories import COMMON_ROWS, RARE, Categories
from kdeclf.columns.column import Feature, Role
from kdeclf.columns.numbers import Measure, Numbers, Quantity
from kdeclf.columns.text import Text
from kdeclf.columns.times_of_day import TimeOfDay
from kdeclf.columns.timestamps import Elapsed, Timestamp
from kdeclf.columns.vector import Vector
from kdeclf.messages.wording import quoted
from kdeclf.numerics.arrays import Floats
from kdeclf.tables.cells import Cells


class Check(Flag):
    """These are the tests of drift that suit some columns only.

    All are tested for missing, unknown and constant cells.
    """

    NONE = 0
    RANGE = auto()
    EARLY = auto()
    LEVELS = auto()
    DISTRIBUTION = auto()
    UNCOMMON = auto()
    TIME_OF_DAY = auto()


MEASURED = Check.RANGE | Check.DISTRIBUTION | Check.UNCOMMON


@dataclass(frozen=True)
class Tracking:
    """This says how drift compares the one number that it tracks of each cell, and in which words."""

    checks: Check
    unknown: str = "unreadable"
    """These words follow "all cells" in a message about cells that are unknown to the model."""
    factors: Check = Check.NONE
    """These checks may report a change as a factor, as when the column's unit of measure has changed."""
    shifted: str | None = None
    """These words name a change in the distribution, where the number itself would mean nothing to a user."""
    noise: float = 0.0
    """The distribution function differs from that of training by this much even without drift."""
    levels: int = 0
    """This is the count of the levels that have a number of their own."""
    rare: int = 0
    """This is the count of the rare levels, which share one number."""
    rare_below: int = 0
    """A level with fewer training rows than this may be among the rare ones."""
    bars: tuple[str, str] = ("known", "unknown")
    """These are a plot's names for the cells that the model knows, and for the others."""

    @property
    def bounded(self) -> bool:
        """Return whether a value can lie out of range."""
        return bool(self.checks & (Check.RANGE | Check.EARLY))


def tracking_of(feature: Feature) -> Tracking:
    """Return how drift compares this feature's cells with those of training."""
    match feature:
        case Categories(role=Role.GROUP):
            return Tracking(Check.NONE)
        case Numbers(moves_on=True):
            return Tracking(Check.NONE if feature.comes_round else Check.EARLY)
        case Quantity():
            return Tracking(MEASURED, factors=MEASURED)
        case Elapsed():
            # Later dates are what a new table should have.
            return Tracking(Check.EARLY | Check.TIME_OF_DAY)
        case TimeOfDay():
            return Tracking(MEASURED)
        case Categories():
            levels = len(feature.levels)
            rare = len(feature.rare)
            return Tracking(Check.LEVELS, "hold unseen levels", levels=levels, rare=rare, rare_below=COMMON_ROWS)
        case Text():
            # The log odds in training came from the other folds, and so differ a little in any case.
            shifted = "other words than in training"
            bars = ("known words", "no known word")
            return Tracking(Check.DISTRIBUTION, "hold no known word", shifted=shifted, noise=0.1, bars=bars)
        case Vector():
            return Tracking(Check.DISTRIBUTION, shifted="other vectors than in training", noise=0.05)
        case _:
            return Tracking(MEASURED, factors=Check.RANGE | Check.DISTRIBUTION)


def tracked(feature: Feature, encoded: Floats) -> Floats:
    """Return the one number of each cell that drift watches. `encoded` is rows x the feature's coordinates.

    It is NaN for a missing cell, and infinite for one that is unknown to the model.
    """
    unknown = np.isinf(encoded[:, 0])
    match feature:
        case Categories(role=Role.GROUP):
            # New units are what a new table should have.
            return np.zeros(len(encoded))
        case Measure():
            values = feature.values_of(encoded)
        case Vector():
            values = feature.extents(encoded)
        case Text():
            values = encoded[:, 0]
            unknown |= ~encoded[:, : feature.odds_width].any(axis=1)
        case _:
            values = encoded[:, 0]
    return np.where(unknown, np.inf, np.where(feature.is_missing(encoded), np.nan, values))


def tracked_cells(feature: Feature, values: Cells | None) -> Floats | None:
    """Return the tracked numbers from the parsed values if encoding would lose something, or else None."""
    match feature, values:
        case Timestamp(), np.ndarray() as days:
            # Its coordinates stop at the ends of training.
            return days
        case _:
            return None


def in_words(feature: Feature, value: float) -> str:
    """Return a tracked value, as a message shows it."""
    match feature:
        case Measure():
            shown = feature.spelled(float(value))
            return f"{shown:.6g}" if isinstance(shown, float) else str(shown)
        case Categories():
            return quoted(str(feature.show(np.array([value]))), 30)
        case _:
            return f"{value:.6g}"


def stuck_at(feature: Feature, value: float, unknown: int) -> str | None:
    """Return the words for a column in which every known cell has this value. `unknown` counts the unknown cells.

    It is None if the cells may still differ, or if a batch may well hold only one value.
    """
    match feature:
        case Elapsed() | Numbers(moves_on=True) | Categories(role=Role.GROUP):
            return None
        case Measure():
            return f"constant at {in_words(feature, value)}"
        case Categories():
            may_differ = unknown or feature.show(np.array([value])) == RARE
            return None if may_differ else f"constant at {in_words(feature, value)}"
        case _:
            return None if unknown else "constant"


def unseen_means(feature: Feature) -> Literal["unseen", "strange", "unreadable"]:
    """Return what it means when a cell of this feature is encoded as UNSEEN."""
    match feature:
        case Measure() | Vector():
            return "unreadable"
        case Text():
            return "strange"
        case _:
            return "unseen"
