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
from kdeclf.columns.structure import Structure, scored_structure
from kdeclf.columns.tags import incidence_of
from kdeclf.densities.sample import Sample
from kdeclf.drift.monitor import Monitor
from kdeclf.drift.profiles import Profile
from kdeclf.errors import ModelError
from kdeclf.messages.wording import option
from kdeclf.model.blend import Blend, FittedBlend, Scale, Scores
from kdeclf.model.novelty import Novelty
from kdeclf.model.plan import Plan, Queries
from kdeclf.model.precedents import Trust
from kdeclf.model.tags import Tags, with_labels
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.scaling import Scaler
from kdeclf.tables.batch import Batch

FORMAT = 4
"""Of the model file. formats.py says how to raise it."""
Prepared = TypeVar("Prepared")


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    """All that fitting searches for."""

    backend: str
    schema: Schema
    classes: list[str]
    blend: Blend
    unfamiliar: Blend | None
    """Takes its place for a row from outside the training period, or of a new group."""
    plan: Plan
    parameters: dict[str, Any]
    """What fit was asked for, under the names of the Python interface. Scoring does not depend on it."""
    target: Target
    """The default for deciding."""
    typed_classes: list[object] | None = None
    """The classes as the Python interface was given them, which may be numbers or booleans."""
    typed_names: list[str] | None = None
    """The columns of X as the Python interface was given them, untrimmed."""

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
    profiles: tuple[Profile, ...]
    rows_per_group: float
    cases: Cases | None
    """None if it is shared, or comes from a release that kept none. Scoring never needs them."""
    min_rows: int | None = None
    """If it is shared, the fewest distinct rows that any part of it rests on."""
    row_counts: Floats | None = None
    """Each class's rows in the whole table, if that was sampled. The sample has their proportions."""
    tags: Tags | None = None
    """If a row may have several. The classes are then the first tag's, and the blend only places rows as neighbours."""
    for_records: bool = False
    """Whether it is prepared for one row at a time. This is not stored."""
    version: str = __version__
    format: int = FORMAT
    """Of the file that it was read from. It is only shown."""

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
    def labels(self) -> list[str]:
        """What an answer names: its tags, or else its classes."""
        return self.tags.names if self.tags else self.classes

    @property
    def case_classes(self) -> list[str]:
        return self.tags.sets if self.tags else self.classes

    @cached_property
    def by_tag(self) -> dict[str, "Model"]:
        """Each tag's own model of two classes, the second of which has it."""
        assert self.tags
        models, (_, has) = dict[str, Model](), incidence_of(self.tags.sets, self.tags.separator, self.tags.names)
        for tag, head, own in zip(self.tags.names, self.tags.heads, has.T.astype(int), strict=True):
            sample = head.rows if isinstance(head.rows, Sample) else with_labels(self.sample, head.rows)
            cases = self.cases and replace(self.cases, labels=own[self.cases.labels])
            parts: dict[str, Any] = {"classes": [f"not {tag}", tag], "sample": sample, "priors": sample.priors}
            parts["schema"] = self.schema.with_columns(each.for_tag(len(models)) for each in self.schema.used)
            models[tag] = replace(self, tags=None, blend=head.blend, cases=cases, **parts)
        return models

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

    def require_cases(self, purpose: str, every: bool = False) -> Cases:
        """Of a very long table they are a sample, which will not do if `every` row is needed."""
        if self.min_rows:
            why = "it was made to be shared, so it holds no rows.\nUse the model that it was made from"
        elif self.cases is None:
            why = "it is from an earlier release, which did not keep its rows as they were read.\nFit it again"
        elif every and self.cases.draws is not None:
            rows = math.ceil(self.class_counts.sum())
            why = f"it keeps only a sample of its rows.\nFit it again with {option('max_points', rows)}"
        else:
            return self.cases
        raise ModelError(f"the model cannot {purpose}: {why}.")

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
    def _for_unfamiliar_rows(self) -> "Model":
        return replace(self, blend=self.unfamiliar or self.blend, unfamiliar=None)

    def for_rows(self, unfamiliar: bool) -> "Model":
        """The model whose `blend` is that of such rows. `score` does not look at a row's kind."""
        return self._for_unfamiliar_rows if unfamiliar and self.unfamiliar else self

    @property
    def leading(self) -> "Model":
        """That for unfamiliar rows, unless they are such only by a clock that nobody named."""
        return self.for_rows(bool(self.plan.group) or "time" not in self.plan.found)

    def queries(self, batch: Batch, structure: Structure | None = None) -> Queries:
        """Cells that cannot be read flag their rows in the batch. The `structure` is read from it, unless given."""
        read = structure or scored_structure(batch, self.schema.clock if self.plan.period else None)
        return self.plan.queries(self.schema, batch, read)

    def precedents(self, queries: Queries) -> dict[str, tuple[Trust, Floats]]:
        """Under "group" and "copies", where the blend trusts those: rows x classes of such training rows."""
        kinds = {
            "group": (self.blend.in_group, self.plan.known_groups, queries.groups),
            "copies": (self.blend.in_copies, self.plan.known_rows, queries.cells),
        }
        return {
            kind: (trust, known.at(keys, len(self.classes)))
            for kind, (trust, known, keys) in kinds.items()
            if trust and known and keys is not None
        }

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
