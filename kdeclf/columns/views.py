"""What a column tells drift and the plots about itself."""

from dataclasses import dataclass, field
from enum import Flag, auto

from kdeclf.numerics.arrays import Floats

GRID = 110


class Check(Flag):
    """The tests of drift that suit some columns only. Missing, unknown and constant cells are sought in all."""

    NONE = 0
    RANGE = auto()
    EARLY = auto()
    LEVELS = auto()
    DISTRIBUTION = auto()
    UNCOMMON = auto()
    TIME_OF_DAY = auto()


@dataclass(frozen=True)
class Tracking:
    """How drift compares the one number that it tracks of each cell, and in which words."""

    checks: Check
    unknown: str = "unreadable"
    """Of cells that are unknown to the model, after "all cells"."""
    factors: Check = Check.NONE
    """The checks whose finding may be a change of unit."""
    shifted: str | None = None
    """Of a change in the distribution, where the number itself would mean nothing to a user."""
    noise: float = 0.0
    """How far the distribution function differs from that of training in any case."""
    levels: int = 0
    """How many levels have a number of their own."""
    rare: int = 0
    rare_below: int = 0
    bars: tuple[str, str] = ("known", "unknown")

    @property
    def bounded(self) -> bool:
        return bool(self.checks & (Check.RANGE | Check.EARLY))


@dataclass(frozen=True)
class Axis:
    title: str
    grid: Floats
    """Positions along the axis. Levels sit at 0, 1, 2 and so on."""
    coordinates: Floats
    """For each position. NaN leaves a coordinate unknown."""
    rows: Floats
    """Each training row's position; NaN if it has none."""
    ticks: dict[float, float | str | None] = field(default_factory=dict)
    discrete: bool = False

    @property
    def limits(self) -> tuple[float, float]:
        return float(self.grid[0]) - 0.5 * self.discrete, float(self.grid[-1]) + 0.5 * self.discrete
