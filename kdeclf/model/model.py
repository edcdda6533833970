"""`Model`: everything that a fit gives, and that a model file holds."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from kdeclf import __version__
from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.drift.monitor import Monitor
from kdeclf.drift.profiles import Profile
from kdeclf.errors import ModelError
from kdeclf.infer.finding import Finding
from kdeclf.messages.wording import option
from kdeclf.model.blend import Member
from kdeclf.model.head import Head
from kdeclf.model.novelty import Novelty
from kdeclf.model.promise import Promise
from kdeclf.model.router import Queries, Router
from kdeclf.model.thresholds import Target
from kdeclf.model.typed import Typed
from kdeclf.numerics.arrays import Floats
from kdeclf.rows.ids import Forgotten
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import RowKind, Scheme
from kdeclf.rows.ties import Ties
from kdeclf.tables.cells import Cells

FORMAT = 5
"""Of the model file. formats.py says how to raise it."""
Prepared = TypeVar("Prepared")


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    backend: str
    parameters: dict[str, Any]
    """What fit was asked for, under the names of the Python interface. Scoring does not depend on it."""
    target: Target
    """The default for deciding."""
    schema: Schema
    findings: tuple[Finding, ...]
    promise: Promise | None = None
    router: Router
    heads: tuple[Head, ...]
    """One for the label, or one for each tag that depends on the row."""
    always: tuple[str, ...] = ()
    """The tags that every training row had. They are always answered, and need no head."""
    tag_space: Member | None = None
    """Of a model of tags: the member in whose space rows are compared. It scores nothing."""

    sample: Sample
    """The training rows as numbers, or their representatives. With tags, its labels are those of one tag."""
    condensed: bool
    novelty: Novelty
    profiles: tuple[Profile, ...]
    rows_per_group: float

    rows: Rows | None
    """None if it is shared, or comes from a release that kept none. Scoring never needs them."""
    forgotten: Forgotten = field(default_factory=Forgotten)
    min_rows: int | None = None
    """If it is shared, the fewest distinct rows that any part of it rests on."""
    row_counts: Floats | None = None
    """Each class's rows in the whole table, if that was sampled. The sample has their proportions."""
    typed: Typed = field(default_factory=Typed)
    version: str = __version__
    libraries: Mapping[str, str] = field(default_factory=dict)
    """The versions of Python and of the numerical libraries that fitted it. Formats 1 to 4 did not record them."""
    earlier_id: str | None = None
    """If it was migrated from an earlier format, the id of that file. It keeps this id when it is saved again."""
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

    def queries(self, columns: Mapping[str, Cells], ties: Ties, count: int) -> Queries:
        """The queries for the parsed values of `count` rows."""
        return self.router.queries(self.schema, columns, ties, count, len(self.head.classes))

    @property
    def textbook(self) -> bool:
        """Whether it is one named backend in double precision, whose densities mean something by themselves."""
        return self.backend != "auto"

    @property
    def has_tags(self) -> bool:
        return self.schema.label_sep is not None

    @property
    def head(self) -> Head:
        """The head of the label, or of the first tag."""
        return self.heads[0]

    @cached_property
    def labels(self) -> list[str]:
        """What an answer names: the classes, or else the heads' tags and then those that are always answered."""
        return [*(head.classes[1] for head in self.heads), *self.always] if self.has_tags else self.head.classes

    @property
    def class_counts(self) -> Floats:
        return self.sample.totals if self.row_counts is None else self.row_counts

    @property
    def majority(self) -> int:
        return int(self.sample.totals.argmax())

    @property
    def calibrated(self) -> bool:
        return not self.textbook or self.head.blend_for(RowKind.FAMILIAR).members[0].calibration.floor > 0

    @cached_property
    def cautious_kind(self) -> RowKind:
        """The kind of row whose figure is told first. What the user named comes before what was found."""
        roles = self.schema.roles
        kinds = {}
        if roles.units or roles.group:
            kinds[RowKind.STRANGER] = bool(roles.named("group"))
        if roles.named("time") or self.head.blend_for(RowKind.LATER).holdout.scheme == Scheme.FORWARD:
            kinds[RowKind.LATER] = bool(roles.named("time"))
        by_caution = sorted(kinds, key=lambda kind: (not kinds[kind], self.head.blend_for(kind).holdout.accuracy))
        return self.head.kind_for(by_caution[0] if kinds else RowKind.FAMILIAR)

    @property
    def leading_kind(self) -> RowKind:
        """The cautious kind, unless that is so only by a clock that nobody named. Its members are those shown."""
        roles = self.schema.roles
        if self.cautious_kind != RowKind.LATER or "time" not in roles.found:
            return self.cautious_kind
        return self.head.kind_for(RowKind.STRANGER if roles.units or roles.group else RowKind.FAMILIAR)

    def space_for(self, kind: RowKind) -> Member:
        """The member in whose space rows of this kind are compared."""
        if self.schema.histories and kind in (RowKind.LATER, RowKind.NEXT):
            # The training rows are compared by their cells alone.
            kind = RowKind.STRANGER if RowKind.STRANGER in self.head.blends else RowKind.FAMILIAR
        return self.tag_space or self.head.blend_for(kind).space

    def require_rows(self, purpose: str, every: bool = False) -> Rows:
        """The training rows. Of a very long table they are a sample, which will not do if `every` row is needed."""
        if self.min_rows:
            why = "it was made to be shared, so it holds no rows.\nUse the model that it was made from"
        elif self.rows is None:
            why = "it is from an earlier release, which did not keep its rows as they were read.\nFit it again"
        elif every and self.rows.draws is not None:
            rows = math.ceil(self.class_counts.sum())
            why = f"it keeps only a sample of its rows.\nFit it again with {option('max_points', rows)}"
        else:
            return self.rows
        raise ModelError(f"the model cannot {purpose}: {why}.")

    def monitor(self, sampled: int) -> Monitor:
        return Monitor(self.schema, self.sample, self.profiles, self.rows_per_group, sampled)

    @cached_property
    def blank_rows_are_ordinary(self) -> bool:
        """Whether training had many rows with no cell filled in, as a table of tick boxes does."""
        first, *others = self.schema.features
        # A blank text's held-out coordinates do not show that it was blank, so the column's count is asked.
        if not others and first.missing >= 0.02 * self.sample.totals.sum():
            return True
        return bool(np.average(self.schema.says_nothing(self.sample.points), weights=self.sample.counts) >= 0.02)

    def typicality(self, matrix: Floats) -> Floats:
        blank = self.schema.says_nothing(matrix)
        return self.novelty.typicality(matrix, blank & (blank.any() and not self.blank_rows_are_ordinary))
