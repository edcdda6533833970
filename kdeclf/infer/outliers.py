"""This file finds cells that spoil a named backend's scale: one with no log, or a wild one that squeezes the rest."""

import numpy as np

from kdeclf.columns.numbers import Quantity
from kdeclf.columns.schema import Schema
from kdeclf.infer.finding import Finding
from kdeclf.messages.wording import for_caller, listed, option
from kdeclf.numerics.arrays import Floats
from kdeclf.options.fitting import FitOptions
from kdeclf.rows.rows import Rows

INFLATION = 10
"""Cells are wild if they raise their column's standard deviation more than this many times."""


def find_wild_cells(rows: Rows, schema: Schema, options: FitOptions) -> list[Finding]:
    """Return a finding for each column that has no log or has a wild cell. Only the first of each sort warns.

    >>> from kdeclf.columns.column import Role
    >>> from kdeclf.columns.numbers import Numbers
    >>> rows = Rows.of({"age": np.append(np.arange(20.0, 39.0), 99999)}, ["no", "yes"], np.arange(20) % 2)
    >>> schema = Schema((Numbers("age", Role.NUMERIC),), "paid", ("age", "paid"))
    >>> [(each.column, each.found) for each in find_wild_cells(rows, schema, FitOptions(backend="parzen"))]
    [('age', 'a cell sets the scale')]
    """
    # gaussian-kde takes its own covariance, whatever the linear scale.
    resistant = options.scale == "rank" or (options.scale == "robust" and options.backend != "gaussian-kde")
    if options.backend == "auto" or resistant:
        return []
    columns = {each.name: np.asarray(rows.columns[each.name]) for each in schema.used if isinstance(each, Quantity)}
    findings = []
    if options.scale == "log":
        columns = {name: values for name, values in columns.items() if (values <= 0).any()}
        warning = f"{option('scale', 'log')} leaves {listed(columns)} on the standard scale: a cell is 0 or less."
        for position, name in enumerate(columns):
            finding = Finding("no-log", name, "has no log", "a cell is 0 or less", "--scale", "", warning)
            findings.append(finding.silent() if position else finding)
    wild = {name: row for name, values in columns.items() if (row := _wildest(values)) is not None}
    for position, (name, row) in enumerate(wild.items()):
        also = f" So do cells of {listed(list(wild)[1:])}." if len(wild) > 1 else ""
        remedy = for_caller("list it in --na-values", "set it to NaN")
        warning = (
            f"{rows.place(row, name)}: {columns[name][row]:.15g} lies so far out that it sets the column's scale."
            f"{also} Correct it, {remedy}, or pass {option('scale', 'rank')}."
        )
        evidence = f"a few cells raise the standard deviation over {INFLATION} times"
        finding = Finding("wild-cell", name, "a cell sets the scale", evidence, "--scale rank", warning=warning)
        findings.append(finding.silent() if position else finding)
    return findings


def _wildest(values: Floats) -> int | None:
    """Return the row of the wildest cell, if a few cells account for nearly all of the column's spread."""
    if len(values) < 10:
        return None
    most_wild = 1 + len(values) // 500
    middle = np.median(values[~np.isnan(values)][:: 1 + len(values) // 10_000])
    distances = np.nan_to_num(np.abs(values - middle))
    squares = np.partition(np.square(distances / (distances.max() or 1)), len(values) - most_wild - 1)
    inflated = squares.sum() > INFLATION**2 * squares[:-most_wild].sum()
    return int(distances.argmax()) if inflated and np.count_nonzero(distances) > 5 * most_wild else None
