"""From a labelled table to a model."""

import numpy as np

from kdeclf.columns.choices import ColumnChoices
from kdeclf.columns.dataset import read_dataset
from kdeclf.model.decisions import Decider, Policy
from kdeclf.model.model import Model
from kdeclf.model.thresholds import effective_rows
from kdeclf.operations.decision_options import warn_of_doubtful_goal
from kdeclf.operations.metrics import warn_of_unanswered
from kdeclf.tables.table import Table
from kdeclf.training.choose import fit_model
from kdeclf.training.plans import plan_for
from kdeclf.training.recipe import Recipe
from kdeclf.training.splitting.inner import warn_of_confined_classes


def fit_table(table: Table, choices: ColumnChoices, recipe: Recipe) -> Model:
    data = read_dataset(table, choices, not plan_for(recipe).textbook).embedded(recipe.encoder)
    model = fit_model(data, recipe)
    warn_of_confined_classes(data, model.schema, recipe.seed)
    check_decisions(model)
    return model


def check_decisions(model: Model) -> None:
    """A recall or precision that is out of reach is found now, and not on the night of the first run."""
    decider, held, classes = Decider(model, Policy()), model.blend.holdout, len(model.classes)
    warn_of_doubtful_goal(decider)
    rows = np.array([effective_rows(held.counts[held.labels == label]) for label in range(classes)])
    truth = np.bincount(held.labels, held.counts, classes)
    answered = np.bincount(decider.answers(decider.held_out.log_posterior), held.counts, classes)
    warn_of_unanswered(model.classes, rows * (model.priors > 0), answered * rows / truth.clip(1e-300))
