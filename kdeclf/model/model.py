"""A `Model` is everything that a fit gives, and that a model file holds."""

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
from kdeclf.model.reuse import with_reuse_weighed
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
"""This is the number of the model file's format. formats.py says how to raise it."""
Prepared = TypeVar("Prepared")


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """This is a fitted model. It never changes, and its fields are what a model file stores."""

    backend: str
    parameters: dict[str, Any]
    """This is what fit was asked for, under the names of the Python interface. Scoring does not depend on it."""
    target: Target
    """This positive class and goal are the default for deciding."""
    schema: Schema
    findings: tuple[Finding, ...]
    promise: Promise | None = None
    router: Router
    heads: tuple[Head, ...]
    """There is one head for the label, or one for each tag that depends on the row."""
    always: tuple[str, ...] = ()
    """These are the tags that every training row had. They are always answered, and need no head."""
    tag_space: Member | None = None
    """In a model of tags, this is the member in whose space rows are compared. It scores nothing."""

    sample: Sample
    """This holds the training rows as numbers, or their representatives. With tags, its labels are those of one tag."""
    condensed: bool
    novelty: Novelty
    profiles: tuple[Profile, ...]
    rows_per_group: float

    rows: Rows | None
    """These are the parsed training rows, which scoring never needs.

    A shared model has none, nor has one from a release that kept none.
    """
    forgotten: Forgotten = field(default_factory=Forgotten)
    min_rows: int | None = None
    """In a shared model, this is the fewest distinct rows that any part of it rests on."""
    row_counts: Floats | None = None
    """If the table was sampled, this counts each class's rows in the whole table. The sample has their proportions."""
    typed: Typed = field(default_factory=Typed)
    version: str = __version__
    libraries: Mapping[str, str] = field(default_factory=dict)
    """These are the versions of Python and the numerical libraries that fitted it. Formats 1 to 4 have none."""
    earlier_id: str | None = None
    """If it was migrated from an earlier format, this is the id of that file. It keeps this id when it is saved again.
    """
    format: int = FORMAT
    """This is the format of the file that it was read from. It is only shown."""

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields to pickle, without anything that the model has cached."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def prepared(self, key: Hashable, build: Callable[[], Prepared]) -> Prepared:
        """Return what `build` gives, cached under `key`. The latest eight results are kept.

        A few threads may build the same thing at once, which does no harm.
        """
        kept: dict[Hashable, Prepared] = vars(self).get("_prepared", {})
        if key not in kept:
            kept = vars(self)["_prepared"] = dict([*kept.items()][-7:]) | {key: build()}
        return kept[key]

    def queries(self, columns: Mapping[str, Cells], ties: Ties, count: int) -> Queries:
        """Return the queries for the parsed values of `count` rows."""
        queries = self.router.queries(self.schema, columns, ties, count, len(self.head.classes))
        gate = self.router.gate
        return with_reuse_weighed(queries, self.head, gate.reuse) if gate and gate.reuse else queries

    @property
    def textbook(self) -> bool:
        """Return whether it is one named backend in double precision, whose densities mean something by themselves."""
        return self.backend != "auto"

    @property
    def has_tags(self) -> bool:
        return self.schema.label_sep is not None

    @property
    def head(self) -> Head:
        """Return the head of the label, or of the first tag."""
        return self.heads[0]

    @cached_property
    def labels(self) -> list[str]:
        """Return the names that an answer can have: the classes, or else the heads' tags and then those in `always`."""
        return [*(head.classes[1] for head in self.heads), *self.always] if self.has_tags else self.head.classes

    @property
    def class_counts(self) -> Floats:
        return self.sample.totals if self.row_counts is None else self.row_counts

    @property
    def majority(self) -> int:
        """Return the position of the commonest class."""
        return int(self.sample.totals.argmax())

    @property
    def calibrated(self) -> bool:
        return not self.textbook or self.head.blend_for(RowKind.FAMILIAR).members[0].calibration.floor > 0

    @cached_property
    def cautious_kind(self) -> RowKind:
        """Return the kind of row whose held-out figure is reported first.

        Among strangers and later rows, a kind whose column the user named comes before one that kdeclf found. After
        that, the kind with the lower accuracy wins. If neither was tested, it is familiar rows.
        """
        roles = self.schema.roles
        is_named = {}
        if roles.units or roles.group:
            is_named[RowKind.STRANGER] = bool(roles.named("group"))
        if roles.named("time") or self.head.blend_for(self.later_kind).holdout.scheme == Scheme.FORWARD:
            is_named[self.later_kind] = bool(roles.named("time"))
        by_caution = sorted(is_named, key=lambda kind: (not is_named[kind], self.head.blend_for(kind).holdout.accuracy))
        return self.head.kind_for(by_caution[0] if is_named else RowKind.FAMILIAR)

    @property
    def later_kind(self) -> RowKind:
        """Return the kind whose figures stand for the rows after training.

        That is the next period's rows if only they could be tested forward in time, as with three snapshots.
        """
        tested = [kind for kind, blend in self.head.blends.items() if blend.holdout.scheme == Scheme.FORWARD]
        return RowKind.NEXT if RowKind.NEXT in tested and RowKind.LATER not in tested else RowKind.LATER

    @property
    def leading_kind(self) -> RowKind:
        """Return the kind of row whose members are shown.

        It is the `cautious_kind`, unless that is later rows by a clock that the user did not name.
        """
        roles = self.schema.roles
        if self.cautious_kind != self.later_kind or "time" not in roles.found:
            return self.cautious_kind
        return self.head.kind_for(RowKind.STRANGER if roles.units or roles.group else RowKind.FAMILIAR)

    def space_for(self, kind: RowKind) -> Member:
        """Return the member in whose space rows of this kind are compared."""
        if self.tag_space:
            return self.tag_space
        if self.schema.histories and kind in (RowKind.LATER, RowKind.NEXT):
            # The training rows are compared by their cells alone.
            kind = RowKind.STRANGER if RowKind.STRANGER in self.head.blends else RowKind.FAMILIAR
        space = self.head.blend_for(kind).space
        if kind == RowKind.FAMILIAR and RowKind.STRANGER in self.head.blends:
            # A member that sees the key's log odds may be kept from the columns that describe the key.
            of_strangers = self.head.blends[RowKind.STRANGER].space
            if space.coordinates is not None and of_strangers.coordinates is not None:
                return space if np.isin(of_strangers.coordinates, space.coordinates).all() else of_strangers
        return space

    def require_rows(self, purpose: str, every: bool = False) -> Rows:
        """Return the training rows, or raise a ModelError that says why the model cannot serve this purpose.

        Of a very long table they are a sample, which will not do if `every` row is needed.
        """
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
        """Return whether training had many rows with no cell filled in, as a table of tick boxes does."""
        first, *others = self.schema.features
        # A blank text's held-out coordinates do not show that it was blank, so the column's count is asked.
        if not others and first.missing >= 0.02 * self.sample.totals.sum():
            return True
        return bool(np.average(self.schema.says_nothing(self.sample.points), weights=self.sample.counts) >= 0.02)

    def typicality(self, matrix: Floats) -> Floats:
        """Return each row's typicality. A row with no known cell gets the least, unless training had many such rows."""
        blank = self.schema.says_nothing(matrix)
        return self.novelty.typicality(matrix, blank & (blank.any() and not self.blank_rows_are_ordinary))
