"""This file defines what every backend provides: a `Backend` holds settings, and fits a `Density` for all classes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from kdeclf.densities.embedding import embed
from kdeclf.densities.estimates import Estimates
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats, Ints, Mask


@dataclass(frozen=True, eq=False)
class Backend(ABC):
    """A backend is the frozen settings of one way to estimate a density.

    Its fields hold plain values or arrays, because they are what the model file stores.
    """

    name: ClassVar[str]
    options: ClassVar[tuple[str, ...]] = ()
    """These are the names of the fields that a user may set."""
    out_of_bag: ClassVar[bool] = False
    """This says whether its density scores training rows by `unseen_by`, and so needs no refitting in folds."""

    @abstractmethod
    def fit(self, sample: Sample) -> "Density": ...

    def restore(self, sample: Sample, estimates: Estimates) -> "Density":
        """Return the density that had these settings, this sample and these `estimates()`, bit for bit.

        An override estimates nothing, and only lays the rows out. The estimates come from a model file, so it checks
        them and raises ValueError. The settings are for `suits` to check. This default fits again.
        """
        return self.fit(sample)

    def learned(self, sample: Sample, rng: np.random.Generator) -> "Backend":
        """Return these settings with whatever they learn from all the rows, before any condensing."""
        return self

    def tally(self, sample: Sample) -> Any:
        """Return the backend's counts of rows that it was not fitted on, or 0 if it counts nothing.

        The tallies of the parts of a table are added up and passed to `with_tally`.
        """
        return 0

    def with_tally(self, tally: Any, shares: Floats) -> Self:
        """Return these settings with the tally added to their counts. `shares` scales each class's tally."""
        return self

    def variants(self, sample: Sample) -> list[Self]:
        """Return one setting for each value of a second tuned parameter. The `candidates` of each are searched."""
        return [self]

    def candidates(self, sample: Sample) -> list[Self]:
        """Return the settings for leave-one-out tuning to choose among, from the sharpest to the smoothest."""
        return [self]

    def without_rules(self) -> Self:
        """Return these settings with any rule of thumb replaced by tuning, for use on a condensed sample.

        A rule of thumb counts rows, and there are far fewer representatives than rows.
        """
        return self

    def restricted(self, keep: Ints, levels: Ints) -> Self:
        """Return these fitted settings for only the columns `keep`. `levels` is that of the whole sample."""
        return self

    def suits(self, sample: Sample) -> bool:
        """Return whether these are valid fitted settings for this sample. If not, the model file is refused."""
        return True

    def leaks(self, sample: Sample) -> bool:
        """Return whether one row shapes the fit so much that its leave-one-out score would be too good."""
        return False

    def for_folds(self, sample: Sample) -> Self:
        """Return the settings to refit on a fold of this sample, so that the refit acts like the whole fit."""
        return self

    @property
    def wants_metric(self) -> bool:
        """Return whether training should learn a metric and pass it to `with_metric`."""
        return False

    @property
    def has_metric(self) -> bool:
        """Return whether these settings hold a learned way to measure distance, which `placed` applies."""
        return False

    def placed(self, points: Floats, levels: Ints, rotated: bool) -> Floats:
        """Return the rows as rows x coordinates of the space in which this backend measures distance.

        Without `rotated` no rotation is applied, so that an unknown cell does not make the other coordinates NaN.
        """
        return embed(points, levels)

    def with_metric(self, widths: Floats, rotation: Floats | None) -> Self:
        """Return these settings with a learned width for each column and, if given, a rotation of the coordinates."""
        raise NotImplementedError

    def describe(self) -> dict[str, object]:
        """Return the settings that are worth showing, as JSON values."""
        return {option: getattr(self, option) for option in self.options}


class Density(ABC):
    """A density holds the fit of every class. `settings.restore(sample, estimates())` must rebuild it exactly."""

    def __init__(self, settings: Backend, sample: Sample) -> None:
        self.settings = settings
        self.sample = sample

    @abstractmethod
    def log_density(self, points: Floats) -> Floats:
        """Return log p(x

        class) as rows x classes, for `points` of rows x columns.
        """

    def estimates(self) -> Estimates:
        """Return what fitting estimated from the sample and `settings` does not hold, for the model file.

        The values are plain values, lists, dicts with text keys, and arrays of floats or signed integers.
        Only a density that `fit` or `restore` returned is asked for them.
        """
        return {}

    def leave_one_out(self, rows: Ints) -> Floats:
        """Return the log densities of the sample's `rows`, as rows x classes, each without its `sample.held` copies.

        This default refits once per row, which is always right but slow.
        """
        sample = self.sample
        scores = [self.settings.fit(sample.without(row)).log_density(sample.points[row]) for row in rows[:, None]]
        return np.vstack(scores)

    @property
    def takes_unknown(self) -> bool:
        """Return whether `log_density` integrates NaN cells out. If not, each pattern of them needs a `marginal`."""
        return False

    def worth_refitting(self, rows: Ints, unknown: Mask) -> Mask:
        """Return, for each pattern of unknown cells, whether `marginal` is quicker than passing NaN to `log_density`.

        `unknown` is patterns x columns, and `rows` is the number of rows that have each pattern.
        """
        return np.zeros(len(rows), bool)

    def unseen_by(self, points: Floats, labels: Ints, groups: Ints | None) -> Floats:
        """Return training rows' log densities, as rows x classes, from the parts of the fit that never saw them.

        Only an `out_of_bag` backend has this.
        """
        raise NotImplementedError

    def marginal(self, keep: Ints) -> "Density":
        """Return the density of only the columns `keep`."""
        if len(keep) == self.sample.width:
            return self
        sample = replace(self.sample.columns(keep), precision=np.float64)
        return self.settings.restricted(keep, self.sample.levels).fit(sample)

    def for_records(self) -> "Density":
        """Return an equal density that is prepared for many calls with one row each."""
        return self

    def widened(self) -> "Density | None":
        """Return the density at twice the bandwidth, or None if it cannot be widened.

        It decides the rows at which every class's density is zero.
        """
        return None

    def remarks(self) -> dict[str, list[int]]:
        """Return a message for each thing that fitting had to mend, with the numbers of the classes concerned."""
        return {}
