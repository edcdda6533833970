"""This finds the smallest change to each single column that would change a row's answer.

Every value that is tried goes the way of a new row: through the router, its gate and the histories, and then through
the decision in use. So a changed row may be of another kind than the row itself, and meet another threshold.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from kdeclf.errors import OptionError
from kdeclf.model.decisions import Decisions, HeadDecider
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.rows.ties import Ties
from kdeclf.scoring.batches import Scored
from kdeclf.scoring.change_searches import Search, search_in
from kdeclf.scoring.reading import batch_rows, parse_ties
from kdeclf.tables.cells import Cells, stacked

REJECTED = -1
"""This stands for the answer to a row whose likeliest class is below the policy's `min_confidence`."""
MOST_ROUNDS = 12
POINTS_IN_ALL = 4096
"""One scan tries about this many values in all the columns together, but from 16 to 128 in each."""


class Change(NamedTuple):
    """This is a search that found a value, and how the row was decided with that value."""

    search: Search
    decisions: Decisions


class _Trial(NamedTuple):
    """These are the values that one search wants scored."""

    search: Search
    values: Cells
    size: int


def answers_of(decisions: Decisions) -> Ints:
    """Return each row's class, or REJECTED."""
    return np.where(decisions.uncertain, REJECTED, decisions.answers)


def answer_figures(decider: HeadDecider, decisions: Decisions) -> dict[str, Any]:
    """Return the answer to a single row, and the threshold that it met, as JSON values."""
    answer = int(answers_of(decisions)[0])
    threshold = None
    if decider.target.has_goal:
        weights = decider.head.weights(decisions.kinds).items()
        threshold = sum(float(weight[0]) * (decider.rule(kind).threshold or 0.0) for kind, weight in weights)
    return {"prediction": None if answer == REJECTED else decider.head.classes[answer], "threshold": threshold}


def smallest_changes(model: Model, decider: HeadDecider, row: Scored) -> tuple[list[Change], list[str]]:
    """Return a change for each column that has one, the smallest first, and the columns that were not tried.

    `row` holds one row, as this decider decided it. Changes that have no distance come last.
    """
    schema = model.schema
    points = int(np.clip(POINTS_IN_ALL // len(schema.features), 16, 128))
    searches = [
        search
        for feature, places in schema.placed
        if feature.name in row.columns
        and (search := search_in(model, feature, places, row.columns[feature.name], points))
    ]
    ties = parse_ties(row.batch, schema.roles.group, schema.own_clock)
    answer = answers_of(row.decisions)[0]
    best_changes: dict[str, Change] = {}
    for _ in range(MOST_ROUNDS):
        for trials in _in_batches(searches, batch_rows(model)):
            decisions, trial_numbers, positions = _decided(model, decider, row.columns, ties, trials)
            for number, trial in enumerate(trials):
                changed = np.flatnonzero((trial_numbers == number) & (answers_of(decisions) != answer))
                best = trial.search.learn(np.isin(np.arange(trial.size), positions[changed]))
                if best is not None:
                    chosen = decisions.take(changed[positions[changed] == best])
                    best_changes[trial.search.feature.name] = Change(trial.search, chosen)
    changes = [best_changes[name] for name in schema.used_names if name in best_changes]
    changes.sort(key=lambda change: np.inf if change.search.distance is None else change.search.distance)
    tried = {search.feature.name for search in searches}
    return changes, [name for name in schema.used_names if name not in tried]


def _in_batches(searches: list[Search], enough_rows: int) -> Iterator[list[_Trial]]:
    """Yield the next trials of the searches that go on, as many at a time as fill a batch."""
    trials: list[_Trial] = []
    for search in searches:
        values, size = search.propose()
        if size:
            trials.append(_Trial(search, values, size))
        if sum(trial.size for trial in trials) >= enough_rows:
            yield trials
            trials = []
    if trials:
        yield trials


def _decided(
    model: Model, decider: HeadDecider, row: Mapping[str, Cells], ties: Ties, trials: list[_Trial]
) -> tuple[Decisions, Ints, Ints]:
    """Return the decisions for copies of the `row`, each with one trial value in place of that column's cell.

    With them come each copy's trial, and its position in that trial. A copy that cannot be decided is left out.
    """
    trial_numbers = np.arange(len(trials)).repeat([trial.size for trial in trials])
    positions = np.concatenate([np.arange(trial.size) for trial in trials])
    copies = np.zeros(len(positions), int)
    columns = {name: cell[copies] for name, cell in row.items()}
    for number, trial in enumerate(trials):
        name = trial.search.feature.name
        before = row[name][copies[trial_numbers < number]]
        after = row[name][copies[trial_numbers > number]]
        columns[name] = stacked([before, trial.values, after])
    queries = model.queries(columns, ties.take(copies), len(copies))
    decidable = _have_a_rule(decider, queries.kinds)
    return decider.decide(queries.take(decidable)), trial_numbers[decidable], positions[decidable]


def _have_a_rule(decider: HeadDecider, kinds: Floats) -> Mask:
    """Return the rows that can be decided. The goal may be out of reach for some kind of row."""
    decidable = np.ones(len(kinds), bool)
    for kind, weight in decider.head.weights(kinds).items():
        try:
            decider.rule(kind)
        except OptionError:
            decidable &= weight == 0
    return decidable
