"""A model: the settings that were chosen for it, and what was assembled from them and the rows."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from kdeclf import __version__
from kdeclf.columns.cases import Cases
from kdeclf.columns.column import Value
from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.drift.monitor import Monitor
from kdeclf.drift.profiles import Profile, profiles_of, profiles_of_representatives
from kdeclf.errors import ModelError
from kdeclf.messages.wording import option
from kdeclf.model.blend import Blend, FittedBlend, Scale, Scores
from kdeclf.model.formats import FORMAT
from kdeclf.model.novelty import Novelty
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.scaling import Scaler

Prepared = TypeVar("Prepared")


@dataclass(frozen=True, eq=False)
class Condensing:
    """Rows become `most` representatives of cells that are compact in `coordinates`, once scaled and whitened."""

    most: int
    scaler: Scaler
    whitening: Floats
    coordinates: Ints


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    """All that fitting searches for."""

    backend: str
    schema: Schema
    classes: list[str]
    blend: Blend
    later: Blend | None
    """Takes its place for a row from outside the training period."""
    condensing: Condensing | None
    parameters: dict[str, Any]
    """What fit was asked for, under the names of the Python interface. Scoring does not depend on it."""
    target: Target
    """The default for deciding."""
    typed_classes: list[object] | None = None
    """The classes as the Python interface was given them, which may be numbers or booleans."""
    typed_names: list[str] | None = None
    """The columns of X as the Python interface was given them, untrimmed."""
    chosen_on: int
    """How many rows the search saw."""
    changed: int = 0
    """How many have been added, replaced or forgotten since."""

    @property
    def textbook(self) -> bool:
        """Whether it is one named backend in double precision, whose densities mean something by themselves."""
        return self.backend != "auto"


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Settings):
    priors: Floats
    """The default for deciding. The empirical ones are the sample's."""
    sample: Sample
    condensed: bool
    novelty: Novelty
    stored_profiles: tuple[Profile, ...] | None
    """None in format 1."""
    rows_per_group: float
    cases: Cases | None
    """None if it is condensed, or of format 1 or 2."""
    row_counts: Floats | None = None
    """Each class's rows in the whole table, if that was sampled. The sample has their proportions."""
    for_records: bool = False
    """Whether it is prepared for one row at a time. This is not stored."""
    version: str = __version__
    format: int = FORMAT
    """Of the file that it was read from."""

    def __getstate__(self) -> dict[str, Any]:
        """Without what it has prepared."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def prepared(self, key: Hashable, build: Callable[[], Prepared]) -> Prepared:
        """Built once, or by a few threads at once to the same effect. The latest eight are kept."""
        kept: dict[Hashable, Prepared] = vars(self).get("_prepared", {})
        if key not in kept:
            kept = vars(self)["_prepared"] = dict([*kept.items()][-7:]) | {key: build()}
        return kept[key]

    @cached_property
    def record_by_record(self) -> "Model":
        return replace(self, for_records=True)

    @property
    def class_counts(self) -> Floats:
        return self.sample.totals if self.row_counts is None else self.row_counts

    @property
    def majority(self) -> int:
        return int(self.sample.totals.argmax())

    @property
    def calibrated(self) -> bool:
        return not self.textbook or self.blend.members[0].calibration.floor > 0

    @cached_property
    def fitted(self) -> FittedBlend:
        return FittedBlend(
            self.blend, self.sample if self.textbook else self.sample.in_single_precision(), self.for_records
        )

    @cached_property
    def profiles(self) -> tuple[Profile, ...]:
        # Format 2 stored only the commonest levels, and no times of day.
        if self.stored_profiles is not None and (self.condensed or self.format > 2):
            return self.stored_profiles
        if self.condensed:
            return profiles_of_representatives(self.schema, self.sample, self.novelty.scaler)
        return profiles_of(self.schema, self.sample, self.sample.independent_rows / self.rows_per_group)

    def require_cases(self, purpose: str) -> Cases:
        if self.cases is None:
            why, how = "is from an earlier release, which did not keep its rows as they were read", ""
            if self.condensed:
                why = "is condensed, so it holds representatives and not its rows"
                how = f" with {option('max_points', math.ceil(self.class_counts.sum()))}"
            raise ModelError(f"the model cannot {purpose}: it {why}.\nFit it again{how}.")
        return self.cases

    def monitor(self, sampled: int) -> Monitor:
        return Monitor(self.schema, self.sample, self.profiles, self.rows_per_group, sampled)

    @cached_property
    def blank_rows_are_ordinary(self) -> bool:
        """As with tick boxes. A blank text's held-out coordinates do not show it, so there the counts are asked."""
        first, *others = self.schema.features
        if not others and first.missing >= 0.02 * self.sample.totals.sum():
            return True
        return bool(np.average(self.schema.says_nothing(self.sample.points), weights=self.sample.counts) >= 0.02)

    @cached_property
    def _of_later_rows(self) -> "Model":
        return replace(self, blend=self.later or self.blend, later=None)

    def of_period(self, later: bool) -> "Model":
        """The model whose `blend` is that of such rows. `score` does not look at the period."""
        return self._of_later_rows if later and self.later else self

    def is_later(self, matrix: Floats) -> Mask:
        return self.schema.outside_period(matrix) if self.later else np.zeros(len(matrix), bool)

    def typicality(self, matrix: Floats) -> Floats:
        blank = self.schema.says_nothing(matrix)
        return self.novelty.typicality(matrix, blank & (blank.any() and not self.blank_rows_are_ordinary))

    def score(self, matrix: Floats, log_density: bool = False, scale: Scale = Scaler.apply) -> Scores:
        return self.fitted.score(matrix, log_density, scale)

    def typical_values(self, label: int) -> dict[str, Value]:
        """Each feature's usual cell in a class."""
        points, counts = (part[self.sample.classes[label]] for part in (self.sample.points, self.sample.counts))
        features = zip(self.schema.features, self.schema.places, strict=True)
        return {feature.name: feature.typical(points[:, places], counts, label) for feature, places in features}
