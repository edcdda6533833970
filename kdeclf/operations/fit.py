"""This module takes a labelled table to a model."""

from dataclasses import replace

import numpy as np

from kdeclf.errors import DataError
from kdeclf.messages import notices
from kdeclf.messages.wording import option
from kdeclf.model.decisions import Decider
from kdeclf.model.model import Model
from kdeclf.model.policy import Policy
from kdeclf.model.thresholds import effective_rows
from kdeclf.model.typed import Typed
from kdeclf.numerics.memory import usable_memory
from kdeclf.numerics.threads import Map
from kdeclf.options.columns import ColumnOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.rows.split import RowKind
from kdeclf.scoring.decision_options import warn_of_doubtful_goal
from kdeclf.statistics.metrics import warn_of_unanswered
from kdeclf.tables.spool import Spool
from kdeclf.tables.table import Table
from kdeclf.training.fit import fit_model
from kdeclf.training.labelling import with_classes
from kdeclf.training.long_tables import read_sample
from kdeclf.training.promise import check_promise_options
from kdeclf.training.reading import parse_table, with_encoder
from kdeclf.training.request import training_request
from kdeclf.training.table import TrainingTable
from kdeclf.training.thinning import MOST_KEPT

MOST_CELLS = 10_000_000
"""A table with no more cells than this is never sampled. `too_long` in `fit_table` has the other conditions."""
FEWEST_ROWS = 100_000
"""A table with no more rows than this is never sampled, however wide it is."""
BYTES_A_CELL = 60
"""A fit that keeps every row needs about this many bytes for each cell at its peak."""


def fit_table(
    source: Table, named: ColumnOptions, options: FitOptions, workers: Map = map, typed: Typed | None = None
) -> Model:
    """Return the model of a table, which is read whole or, if it is too long, sampled and counted."""
    check_promise_options(named, options)
    memory = usable_memory()

    def too_long(rows: int, row_size: float) -> bool:
        if named.label_sep not in (None, "none"):
            return False
        if options.max_points or options.backend == "auto":
            return rows > max(_most_rows(options, row_size), MOST_KEPT)
        if rows * row_size * BYTES_A_CELL > memory:
            raise DataError(
                f"{options.backend} keeps every row, and over {rows:,} of these will not fit in {memory / 1e9:.1f} GB."
                f"\nCondense them with {option('max_points')}, or use auto."
            )
        return False

    with Spool(too_long, source.options.skip_bad_rows) as spool:
        table = with_encoder(_read(source, named, options, spool), options.encoder)
        model = fit_model(replace(table, typed=typed or Typed()), options, workers)
    check_decisions(model)
    return model


def _most_rows(options: FitOptions, row_size: float) -> int:
    """Return the most rows that a fit reads whole. `row_size` is the size of a row in cells."""
    return max(FEWEST_ROWS, int(MOST_CELLS / row_size), 2 * (options.max_points or 0))


def _read(source: Table, named: ColumnOptions, options: FitOptions, spool: Spool) -> TrainingTable:
    """Return the training table, parsed from all the rows or from a sample if there are too many."""
    auto = options.backend == "auto"
    named, request = training_request(source, named)
    batch = spool.read(source, request)
    most = _most_rows(options, spool.row_size)
    if batch is None:
        return read_sample(spool, source, named, request, auto, most, options.seed)
    if spool.rows > most:
        notices.note(f"{options.backend} keeps all {spool.rows:,} rows. {option('max_points')} would condense them.")
    return with_classes(parse_table(batch, source, named, auto))


def check_decisions(model: Model) -> None:
    """Check that the model's recall or precision can be reached, and warn of classes that it never answers.

    This finds such problems during the fit, and not when the model is first used.
    """
    decider = Decider(model, Policy())
    warn_of_doubtful_goal(decider)
    if model.has_tags:
        return
    # A class that is answered for familiar rows is answered, even if no stranger gets it.
    kind = model.leading_kind if model.router.knows_no_group else RowKind.FAMILIAR
    held = model.head.blend_for(kind).holdout
    classes = len(model.labels)
    rows = np.array([effective_rows(held.counts[held.labels == label]) for label in range(classes)])
    truth = np.bincount(held.labels, held.counts, classes)
    answered = np.bincount(decider.head.held_out_answers(kind), held.counts, classes)
    warn_of_unanswered(model.labels, rows * (model.head.priors > 0), answered * rows / truth.clip(1e-300))
