"""From a labelled table to a model."""

from kdeclf.columns.choices import ColumnChoices
from kdeclf.columns.dataset import read_dataset
from kdeclf.model.model import Model
from kdeclf.tables.table import Table
from kdeclf.training.fit import fit_model
from kdeclf.training.recipe import Recipe


def fit_table(table: Table, choices: ColumnChoices, recipe: Recipe) -> Model:
    return fit_model(read_dataset(table, choices, recipe.backend == "auto"), recipe)
