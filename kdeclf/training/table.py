"""A `TrainingTable` is what one stage of a fit hands to the next."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from kdeclf.columns.schema import Schema
from kdeclf.columns.timestamps import Timestamp
from kdeclf.infer.finding import Finding
from kdeclf.model.horizon import Horizon
from kdeclf.model.typed import Typed
from kdeclf.numerics.arrays import Floats
from kdeclf.options.columns import ColumnOptions
from kdeclf.rows.ids import Forgotten
from kdeclf.rows.rows import Rows

if TYPE_CHECKING:
    from kdeclf.training.long_tables import Remainder


@dataclass(frozen=True, eq=False)
class TrainingTable:
    """This holds parsed rows, the kinds of their columns, and all that has been said or found about them so far."""

    rows: Rows
    schema: Schema
    named: ColumnOptions
    """This is what the user said about the columns."""
    findings: tuple[Finding, ...] = ()
    dates: tuple[Timestamp, ...] = ()
    """A named backend does not use these timestamps as they are. One of them may still be the clock."""
    horizon: Horizon | None = None
    """If keys have histories, this says how long after training they stay fresh."""
    typed: Typed = field(default_factory=Typed)
    forgotten: Forgotten = field(default_factory=Forgotten)
    min_rows: int | None = None
    """If the model is to be shared, each part of it must rest on at least this many distinct rows."""
    kept: tuple[str, ...] = ()
    """If the model is to be shared, the user says that these columns identify nobody."""
    row_counts: Floats | None = None
    """If the rows are a sample that a model kept, this counts each class's rows in the table that it was drawn from."""
    remainder: "Remainder | None" = None
    """If the rows are a sample of a table that is too long to hold, this can count its other rows."""

    def with_findings(self, findings: Iterable[Finding]) -> Self:
        return replace(self, findings=(*self.findings, *findings))
