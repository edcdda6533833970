"""This file finds the columns that tell nothing about the label.

They are left out, so that a model keeps none of their cells.
"""

from kdeclf.columns.schema import Schema
from kdeclf.infer.finding import Finding, flag
from kdeclf.options.columns import ColumnOptions
from kdeclf.rows.rows import Rows

LEAST_Z = 2.0
"""A column's held-out log odds must beat chance by this many standard errors."""
ROWS_TO_TELL = 100
"""With fewer rows a useful column may seem to tell nothing, so every column is kept for later updates."""


def find_idle_columns(schema: Schema, rows: Rows, named: ColumnOptions) -> list[Finding]:
    """Return a finding for each column that no member would see, unless it is named, a clock or a key.

    >>> import numpy as np, pandas as pd, kdeclf
    >>> size = np.random.default_rng(0).normal(size=120)
    >>> notes = [f"seen by desk {row % 7} in room {row % 11}" for row in range(120)]
    >>> model = kdeclf.KDEClassifier().fit(pd.DataFrame({"size": size, "note": notes}), size > 0)
    >>> [(each["column"], each["found"]) for each in model.describe()["findings"] if each["code"] == "idle"]
    [('note', 'tells nothing')]
    """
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
