"""Finding the columns that tell nothing about the label. They are left out, so a model keeps none of their cells."""

from kdeclf.columns.schema import Schema
from kdeclf.infer.finding import Finding, flag
from kdeclf.options.columns import ColumnOptions
from kdeclf.rows.rows import Rows

LEAST_Z = 2.0
"""Standard errors by which held-out log odds must beat chance."""
ROWS_TO_TELL = 100
"""Among fewer, a useful column may seem to tell nothing. It is kept for the updates to come."""


def find_idle_columns(schema: Schema, rows: Rows, named: ColumnOptions) -> list[Finding]:
    """A finding for each guessed column that no member would see."""
    needed = {
        *named.names("features", "categorical", "text", "dates"),
        *(schema.clock.names_read if schema.clock else ()),
        *(history.key for history in schema.histories),
    }
    idle = [
        feature for feature in schema.used if not (feature.is_predictive or feature.spaces or feature.name in needed)
    ]
    if len(idle) == len(schema.used) or len(rows) < ROWS_TO_TELL or rows.pool:
        return []
    evidence = "on held-out rows it did no better than chance"
    return [Finding("idle", each.name, "tells nothing", evidence, flag("features", each.name)) for each in idle]
