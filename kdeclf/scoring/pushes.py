"""This estimates how far each column pushed a row toward one class, as Shapley values, for `--reasons` and `explain`.

With at most pairwise interactions, a column's Shapley value is the mean of its effect when it is set first and when it
is set last. The first is tabulated once, by setting each of a few prototype cells in training rows of each class. The
last is measured on the row itself, for the CHECKED columns most likely to matter, by giving it the rival class's cell.
That rests on one alternative alone, so it counts half as much as the first. For any other column the first stands
alone. The pushes are then scaled to add up as Shapley values do.
"""

from collections.abc import Iterator

import numpy as np

from kdeclf.model.decisions import Decider, Decisions
from kdeclf.model.model import Model
from kdeclf.model.rule import Rule
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.threads import spans
from kdeclf.rows.split import RowKind
from kdeclf.scoring.prototypes import Prototypes, seen_coordinates

CHECKED = 2
PROTOTYPES = 16
"""A column has at most this many prototype cells."""
MOST_TABULATED = 12_000
"""The table of effects is made by scoring about this many rows."""
MOST_COLUMNS = 1000
"""At most this many columns get a push: those that differ most between the classes.

Each costs rows as wide as the table.
"""
CELLS_AT_ONCE = 2**21
MOST_CLASSES_APART = 30
"""With more classes than this, the prototypes of all classes are tried in one shared set of training rows."""


def column_pushes(
    decider: Decider, tag: int | None, matrix: Floats, decisions: Decisions, toward: Ints, rival: Ints
) -> Floats:
    """Return rows x the features and then the histories, of each one's part in p(toward) - p(rival).

    A row's parts add up to about how far that lead exceeds the usual one in those two classes' training rows.
    With tags, `tag` is the position of the head to explain, and the decisions are that head's own.
    """
    head = decider.heads[tag or 0]
    pushes = np.zeros((len(matrix), len(decider.model.schema.placed_with_histories)))
    for kind, weight in head.head.weights(decisions.blends).items():
        rows = weight > 0
        leads = lead(decisions.posterior_by_cells, toward, rival)
        # A row that several blends answer has another lead under each.
        if (mixed := rows & (weight < 1)).any():
            leads[mixed] = lead(np.exp(head.rule(kind).log_posterior(matrix[mixed])), toward[mixed], rival[mixed])
        effects = _effects(decider, tag, kind)
        under_blend = effects.pushes(matrix[rows], leads[rows], toward[rows], rival[rows])
        pushes[np.ix_(rows, effects.positions)] += weight[rows, None] * under_blend
    return pushes


def lead(posterior: Floats, toward: Ints, rival: Ints) -> Floats:
    """Return each row's p(toward) - p(rival)."""
    rows = np.arange(len(toward))
    return np.asarray(posterior[rows, toward] - posterior[rows, rival])


def _effects(decider: Decider, tag: int | None, kind: RowKind) -> "_Effects":
    """Return the tabulated effects on one blend. The model caches those of all its blends, for each set of priors."""
    model = decider.model
    kept = model.prepared((_Effects, decider.head.priors.tobytes()), dict[tuple[int | None, RowKind], _Effects])
    if (tag, kind) not in kept:
        kept[tag, kind] = _Effects(model, decider.heads[tag or 0].rule(kind), tag)
    return kept[tag, kind]


class _Effects:
    """This tabulates how each column moves one blend's posterior when that column is set first."""

    def __init__(self, model: Model, rule: Rule, tag: int | None) -> None:
        self._rule = rule
        sample = rule.blend.sample
        classes = len(sample.classes)
        self._sets = np.arange(classes) if classes <= MOST_CLASSES_APART else np.zeros(classes, int)
        """For each class, this is the number of the set of training rows in which its prototypes are tried."""
        sets = int(self._sets.max()) + 1
        rng = np.random.default_rng(0)
        chances = sample.counts / sample.totals[sample.labels]
        drawn = rng.choice(len(sample), 2000, p=chances / chances.sum())
        size = int(np.clip(MOST_TABULATED // (2 * sets * len(model.schema.features)), 3, PROTOTYPES))
        columns = [
            Prototypes(source, places, seen_coordinates(source, model.textbook, tag), sample, drawn, size)
            for source, places in model.schema.placed_with_histories
        ]
        self.positions = np.sort(np.argsort([-each.contrast for each in columns], kind="stable")[:MOST_COLUMNS])
        self._columns = [columns[position] for position in self.positions]
        per_set = int(np.clip(MOST_TABULATED // (sets * sum(len(column.cells) for column in self._columns)), 2, 60))
        starts = []
        for number in range(sets):
            in_set = chances * (self._sets[sample.labels] == number)
            starts.append(sample.points[rng.choice(len(sample), per_set, p=in_set / in_set.sum())])
        self._starts = np.vstack(starts)
        before = np.exp(rule.log_posterior(self._starts))
        self._usual = before.reshape(sets, per_set, classes).mean(axis=1)[self._sets]
        self._effects: list[tuple[Floats, Floats]] = []
        # A call costs something for every coordinate however few its rows, so many columns share one.
        for group in spans(len(self._columns), 1 + CELLS_AT_ONCE // (self._starts.size * size)):
            self._effects += self._tabulated(self._columns[group], before, sets)

    def _tabulated(self, columns: list[Prototypes], before: Floats, sets: int) -> Iterator[tuple[Floats, Floats]]:
        """Yield two arrays for each column, from setting each of its prototypes in the starting rows.

        The first is prototypes x sets x classes of the mean change in the posterior. The second says, for each
        prototype, how much that change varies between the rows.
        """
        ends = np.cumsum([len(column.cells) for column in columns])
        rows = np.tile(self._starts, (ends[-1], 1, 1))
        for column, part in zip(columns, np.split(rows, ends[:-1]), strict=True):
            part[:, :, column.places] = column.cells[:, None]
        after = np.exp(self._rule.log_posterior(rows.reshape(-1, rows.shape[2]))).reshape(len(rows), *before.shape)
        for changes in np.split((after - before).reshape(len(rows), sets, -1, before.shape[1]), ends[:-1]):
            yield changes.mean(axis=2), np.sqrt(changes.var(axis=2).sum(axis=2).mean(axis=1))

    def pushes(self, matrix: Floats, leads: Floats, toward: Ints, rival: Ints) -> Floats:
        """Return the pushes, as rows x the features at `positions`. `leads` are the rows' p(toward) - p(rival)."""
        shape = (len(matrix), len(self._columns))
        first_effects = np.empty(shape)
        priority = np.empty(shape)
        nearest = np.empty(shape, int)
        sets = (self._sets[toward], self._sets[rival])
        for position, (column, (effects, variation)) in enumerate(zip(self._columns, self._effects, strict=True)):
            cell, known = column.nearest(matrix)
            mean_effect = sum(effects[cell, each, toward] - effects[cell, each, rival] for each in sets) / 2
            first_effects[:, position] = np.where(known, mean_effect, -np.inf)
            priority[:, position] = first_effects[:, position] + variation[cell] / 2
            nearest[:, position] = cell
        pushes = np.where(np.isfinite(first_effects), first_effects, 0)
        for checked in np.argsort(-priority.round(9), axis=1, kind="stable").T[:CHECKED]:
            changed = matrix.copy()
            chance = np.zeros(len(matrix))
            for position in np.unique(checked).tolist():
                column = self._columns[position]
                rows = np.flatnonzero((checked == position) & np.isfinite(first_effects[:, position]))
                cells, chance[rows] = column.alternative(nearest[rows, position], toward[rows], rival[rows])
                changed[np.ix_(rows, column.places)] = cells
            posterior = np.exp(self._rule.log_posterior(changed))
            last_effects = chance * (leads - lead(posterior, toward, rival))
            cells_checked = np.arange(len(matrix)), checked
            pushes[cells_checked] = (2 * pushes[cells_checked] + last_effects) / 3
        usual = sum(self._usual[label, toward] - self._usual[label, rival] for label in (toward, rival)) / 2
        return _adding_up(pushes.round(9), leads - usual).round(9)


def _adding_up(pushes: Floats, totals: Floats) -> Floats:
    """Return the pushes, scaled so that each row's add up to its total.

    It solves s * up - down / s = total for each row, which keeps signs and order. The bounds on s keep noise small.
    """
    up = pushes.clip(min=0).sum(axis=1) + 1e-9
    down = 1e-9 - pushes.clip(max=0).sum(axis=1)
    scale = ((totals + np.sqrt(totals**2 + 4 * up * down)) / (2 * up)).clip(0.1, 10)[:, None]
    return np.asarray(np.where(pushes > 0, pushes * scale, pushes / scale))
