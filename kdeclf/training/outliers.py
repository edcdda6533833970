"""Warning of cells that defeat a named backend's scale: one with no log, or a wild one that squeezes the others."""

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.columns.schema import Schema
from kdeclf.messages import notices
from kdeclf.messages.wording import for_caller, listed, option
from kdeclf.options.fitting import FitOptions
from kdeclf.training.members.lineup import lineup_for

INFLATION = 10
"""How many times the wildest cells must raise a column's standard deviation."""


def warn_of_wild_cells(data: Dataset, schema: Schema, recipe: FitOptions) -> None:
    # gaussian-kde takes its own covariance, whatever the linear scale.
    resistant = recipe.scale == "rank" or (recipe.scale == "robust" and recipe.backend != "gaussian-kde")
    if not lineup_for(recipe).textbook or resistant:
        return
    columns = {each.name: values for each in schema.used if (values := each.quantities(data.batch)) is not None}
    if recipe.scale == "log" and (columns := {name: values for name, values in columns.items() if (values <= 0).any()}):
        notices.warn(f"{option('scale', 'log')} leaves {listed(columns)} on the standard scale: a cell is 0 or less.")
    found, spared = {}, 1 + len(data.counts) // 500
    for name, values in columns.items():
        if len(values) >= 10:
            middle = np.median(values[~np.isnan(values)][:: 1 + len(values) // 10_000])
            distances = np.nan_to_num(np.abs(values - middle))
            squares = np.partition(np.square(distances / (distances.max() or 1)), len(values) - spared - 1)
            if squares.sum() > INFLATION**2 * squares[:-spared].sum() and np.count_nonzero(distances) > 5 * spared:
                found[name] = (row := int(distances.argmax())), float(values[row])
    if found:
        (name, (row, value)), *others = found.items()
        also = f" So do cells of {listed(other for other, _ in others)}." * bool(others)
        remedy = for_caller("list it in --na-values", "set it to NaN")
        notices.warn(
            f"{data.batch.origin.cell(int(data.batch.lines[row]), name)}: {value:.15g} lies so far out that "
            f"it sets the column's scale.{also} Correct it, {remedy}, or pass {option('scale', 'rank')}."
        )
