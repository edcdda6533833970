"""What a backend is: frozen settings that fit to an immutable density for every class."""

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
    """Settings. Fields hold plain values or arrays, because they are what the model file stores."""

    name: ClassVar[str]
    options: ClassVar[tuple[str, ...]] = ()
    """The fields that a user may set."""
    out_of_bag: ClassVar[bool] = False
    """Whether its density scores training rows by `unseen_by`, and so needs no refitting in folds."""

    @abstractmethod
    def fit(self, sample: Sample) -> "Density": ...

    def restore(self, sample: Sample, estimates: Estimates) -> "Density":
        """Returns the density that had these settings, this sample and these `estimates()`, bit for bit.

        An override estimates nothing, and only lays the rows out. The estimates come from a model file, so it checks
        them and raises ValueError. The settings are for `suits` to check. This default fits again.
        """
        return self.fit(sample)

    def learned(self, sample: Sample, rng: np.random.Generator) -> "Backend":
        """These settings with what they learn from every row, before any condensing."""
        return self

    def tally(self, sample: Sample) -> Any:
        """Whatever it counts, from rows that it was not fitted on. The tallies of a table's parts are added up."""
        return 0

    def with_tally(self, tally: Any, shares: Floats) -> Self:
        """With those counts beside its own, each class's of which are multiplied by its share."""
        return self

    def variants(self, sample: Sample) -> list[Self]:
        """Settings whose `candidates` are each searched, where two things are to be tuned."""
        return [self]

    def candidates(self, sample: Sample) -> list[Self]:
        """Settings for leave-one-out tuning to choose among, from the sharpest to the smoothest."""
        return [self]

    def without_rules(self) -> Self:
        """For representatives. Rules of thumb are left to tuning, since they count rows and these are far fewer."""
        return self

    def restricted(self, keep: Ints, levels: Ints) -> Self:
        """These fitted settings for only the columns `keep` of a sample with `levels`."""
        return self

    def suits(self, sample: Sample) -> bool:
        """Whether these are fitted settings for this sample. A model file that says otherwise is refused."""
        return True

    def leaks(self, sample: Sample) -> bool:
        """Whether one row shapes the fit so much that its leave-one-out score flatters."""
        return False

    def for_folds(self, sample: Sample) -> Self:
        """The settings to refit on part of this sample, so as to act like the whole fit."""
        return self

    @property
    def wants_metric(self) -> bool:
        """Whether training should learn a metric and pass it to `with_metric`."""
        return False

    @property
    def has_metric(self) -> bool:
        return False

    def placed(self, points: Floats, levels: Ints, rotated: bool) -> Floats:
        """Rows in the space where it measures distance. Unless `rotated`, an unknown cell leaves the others known."""
        return embed(points, levels)

    def with_metric(self, widths: Floats, rotation: Floats | None) -> Self:
        raise NotImplementedError

    def describe(self) -> dict[str, object]:
        """The settings worth showing, as JSON values."""
        return {option: getattr(self, option) for option in self.options}


class Density(ABC):
    """The fitted density of every class. `settings.restore(sample, estimates())` must rebuild it exactly."""

    def __init__(self, settings: Backend, sample: Sample) -> None:
        self.settings = settings
        self.sample = sample

    @abstractmethod
    def log_density(self, points: Floats) -> Floats:
        """Rows x classes of log p(x | class)."""

    def estimates(self) -> Estimates:
        """Returns what fitting estimated from the sample and `settings` does not hold, for the model file.

        The values are plain values, lists, dicts with text keys, and arrays of floats or signed integers.
        Only a density that `fit` or `restore` returned is asked for them.
        """
        return {}

    def leave_one_out(self, rows: Ints) -> Floats:
        """The same at the sample's own `rows`, each without its `sample.held` copies.

        This refits once per row, which is always right but slow.
        """
        sample = self.sample
        scores = [self.settings.fit(sample.without(row)).log_density(sample.points[row]) for row in rows[:, None]]
        return np.vstack(scores)

    @property
    def takes_unknown(self) -> bool:
        """Whether `log_density` integrates NaN cells out by itself. If not, `marginal` is called for each pattern."""
        return False

    def worth_refitting(self, rows: Ints, unknown: Mask) -> Mask:
        """For patterns of unknown columns that this many rows share, whether `marginal` is quicker all the same."""
        return np.zeros(len(rows), bool)

    def unseen_by(self, points: Floats, labels: Ints, groups: Ints | None) -> Floats:
        """For an `out_of_bag` backend: training rows' log densities, by the parts of the fit that never saw them."""
        raise NotImplementedError

    def marginal(self, keep: Ints) -> "Density":
        """The density of only these columns."""
        if len(keep) == self.sample.width:
            return self
        sample = replace(self.sample.columns(keep), precision=np.float64)
        return self.settings.restricted(keep, self.sample.levels).fit(sample)

    def for_records(self) -> "Density":
        """The same, prepared for many calls with one row each."""
        return self

    def widened(self) -> "Density | None":
        """The same at twice the bandwidth, for rows that no class supports."""
        return None

    def remarks(self) -> dict[str, list[int]]:
        """What fitting had to mend, with the classes concerned."""
        return {}
