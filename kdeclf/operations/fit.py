"""From a labelled table to a model."""

from dataclasses import replace

import numpy as np

from kdeclf.columns.dataset import dataset_of, training_request
from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import option
from kdeclf.model.decisions import Decider, Policy
from kdeclf.model.model import Model
from kdeclf.model.tag_decisions import TagDecider
from kdeclf.model.thresholds import effective_rows
from kdeclf.numerics.memory import usable_memory
from kdeclf.numerics.threads import Map
from kdeclf.options.columns import ColumnOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.scoring.decision_options import warn_of_doubtful_goal
from kdeclf.statistics.metrics import warn_of_unanswered
from kdeclf.tables.spool import Spool
from kdeclf.tables.table import Table
from kdeclf.training.choose import fit_model
from kdeclf.training.members.lineup import lineup_for
from kdeclf.training.stream import sampled_model
from kdeclf.training.thinning import MOST_CASES

MOST_CELLS, FEWEST_ROWS = 10_000_000, 100_000
"""A table beyond both is sampled."""
BYTES_A_CELL = 60
"""At the peak of a fit that keeps every row."""


def fit_table(table: Table, choices: ColumnOptions, recipe: FitOptions, each: Map = map) -> Model:
    (choices, request), lineup = training_request(table, choices), lineup_for(recipe)
    memory = usable_memory()

    def most_rows(row_size: float) -> int:
        return max(FEWEST_ROWS, int(MOST_CELLS / row_size), 2 * (recipe.max_points or 0))

    def too_long(rows: int, row_size: float) -> bool:
        if choices.label_sep not in (None, "none"):
            return False
        if recipe.max_points or not lineup.textbook:
            return rows > max(most_rows(row_size), MOST_CASES)
        if rows * row_size * BYTES_A_CELL > memory:
            raise DataError(
                f"{recipe.backend} keeps every row, and over {rows:,} of these will not fit in {memory / 1e9:.1f} GB."
                f"\nCondense them with {option('max_points')}, or use auto."
            )
        return False

    with Spool(too_long, table.options.skip_bad_rows) as spool:
        if (batch := spool.read(table, request)) is None:
            model = sampled_model(spool, table, choices, request, recipe, most_rows(spool.row_size), each)
        else:
            if spool.rows > most_rows(spool.row_size):
                notices.note(
                    f"{recipe.backend} keeps all {spool.rows:,} rows. {option('max_points')} would condense them."
                )
            data = dataset_of(batch, table, choices, not lineup.textbook).embedded(recipe.encoder)
            del batch
            model = fit_model(data, recipe)
    check_decisions(model)
    return replace(model, schema=model.schema.remembering(table.options))


def check_decisions(model: Model) -> None:
    """A recall or precision that is out of reach is found now, and not on the night of the first run."""
    if model.tags:
        TagDecider(model, Policy())
        return
    warn_of_doubtful_goal(Decider(model, Policy()))
    decider, held, classes = Decider(model.leading, Policy()), model.leading.blend.holdout, len(model.classes)
    rows = np.array([effective_rows(held.counts[held.labels == label]) for label in range(classes)])
    truth = np.bincount(held.labels, held.counts, classes)
    answered = np.bincount(decider.answers(decider.held_out.log_posterior), held.counts, classes)
    warn_of_unanswered(model.classes, rows * (model.priors > 0), answered * rows / truth.clip(1e-300))
