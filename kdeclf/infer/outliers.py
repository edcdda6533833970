"""Finding cells that defeat a named backend's scale: one with no log, or a wild one that squeezes the others."""

import numpy as np

from kdeclf.columns.numbers import Quantity
from kdeclf.columns.schema import Schema
from kdeclf.infer.finding import Finding
from kdeclf.messages.wording import for_caller, listed, option
from kdeclf.numerics.arrays import Floats
from kdeclf.options.fitting import FitOptions
from kdeclf.rows.rows import Rows

INFLATION = 10
"""How many times the wildest cells must raise a column's standard deviation."""


def find_wild_cells(rows: Rows, schema: Schema, options: FitOptions) -> list[Finding]:
    # gaussian-kde takes its own covariance, whatever the linear scale.
    resistant = options.scale == "rank" or (options.scale == "robust" and options.backend != "gaussian-kde")
    if options.backend == "auto" or resistant:
        return []
    columns = {each.name: np.asarray(rows.columns[each.name]) for each in schema.used if isinstance(each, Quantity)}
    findings = []
    if options.scale == "log":
        columns = {name: values for name, values in columns.items() if (values <= 0).any()}
        warning = f"{option('scale', 'log')} leaves {listed(columns)} on the standard scale: a cell is 0 or less."
        found = (
            Finding("no-log", name, "has no log", "a cell is 0 or less", "--scale", "", warning) for name in columns
        )
        findings += [each if each.column == next(iter(columns)) else each.silent() for each in found]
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
    """The row of the wildest cell, if a few cells account for nearly all of the column's spread."""
    if len(values) < 10:
        return None
    few = 1 + len(values) // 500
    middle = np.median(values[~np.isnan(values)][:: 1 + len(values) // 10_000])
    distances = np.nan_to_num(np.abs(values - middle))
    squares = np.partition(np.square(distances / (distances.max() or 1)), len(values) - few - 1)
    inflated = squares.sum() > INFLATION**2 * squares[:-few].sum()
    return int(distances.argmax()) if inflated and np.count_nonzero(distances) > 5 * few else None
