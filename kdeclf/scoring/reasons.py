"""The columns that pushed each row toward its answer: estimated Shapley values, for `--reasons` and `explain` alike.

With at most pairwise interactions, a column's Shapley value is the mean of its effect when it is set first and when it
is set last. The first is tabulated once, by setting each of a few prototype cells in training rows of each class. The
last is measured on the row itself, for the CHECKED columns most likely to matter, by giving it the rival class's cell.
That rests on one alternative alone, so it gets half its weight. The pushes are then scaled to add up as Shapley
values do.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from kdeclf.densities.embedding import embed
from kdeclf.model.decisions import Decider, Decisions
from kdeclf.model.model import Model
from kdeclf.model.tag_decisions import TagDecider
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import distinct_rows
from kdeclf.numerics.scaling import Scaler
from kdeclf.numerics.threads import spans
from kdeclf.scoring.batches import Scored
from kdeclf.tables.cells import TextColumn, as_text
from kdeclf.training.condense import k_means

CHECKED = 2
PROTOTYPES = 16
MOST_TABULATED = 12_000
MOST_COLUMNS = 1000  # Each costs rows as wide as the table. Those that differ most between the classes are kept.
CELLS_AT_ONCE = 2**21
MOST_CLASSES_APART = 30
"""Beyond this, all the classes share their training rows."""
LONGEST_VALUE = 60


def column_pushes(decider: Decider, matrix: Floats, decisions: Decisions, toward: Ints, rival: Ints) -> Floats:
    """Rows x features: each one's part in p(toward) - p(rival), beyond that of those classes' training rows."""
    pushes = np.zeros((len(matrix), len(decider.model.schema.features)))
    for unfamiliar in np.unique(decisions.unfamiliar).tolist():
        rows, own = decisions.unfamiliar == unfamiliar, decider.for_rows(unfamiliar)
        effects = own.model.prepared((_Effects, own.priors.tobytes()), partial(_Effects, own))
        lead = _lead(decisions.posterior_by_cells, toward, rival)[rows]
        pushes[np.ix_(rows, effects.positions)] = effects.pushes(matrix[rows], lead, toward[rows], rival[rows])
    return pushes


def reason_columns(decider: Decider, scored: Scored, count: int) -> list[TextColumn]:
    """For each place, "column=value" per row of the batch. Empty where no further column pushed that way."""
    if isinstance(decider, TagDecider):
        return _tag_reasons(decider, scored, count)
    decisions, good, features = scored.decisions, np.flatnonzero(~scored.batch.bad), decider.model.schema.features
    sides = _sides(decider, decisions)
    precedents = (_lead(decisions.posterior, *sides) - _lead(decisions.posterior_by_cells, *sides)).round(9)
    pushes = np.column_stack([column_pushes(decider, scored.queries.matrix, decisions, *sides), precedents])
    order = np.argsort(-pushes, axis=1, kind="stable")[:, :count]
    order[np.take_along_axis(pushes, order, axis=1) <= 0] = -1
    codes, texts = np.zeros((len(scored.batch), count), int), [""]
    for position in np.unique(order[order >= 0]).tolist():
        rows, places = np.nonzero(order == position)
        if position == len(features):
            codes[good[rows], places] = len(texts)
            texts.append(_precedents_text(decider.model))
            continue
        name = (feature := features[position]).name
        spelled = as_text(scored.batch.cells[name][good[rows]], "{:.12g}".format)
        if feature.has_prose:
            pairs = zip(good[rows], sides[0][rows], sides[1][rows], strict=True)
            words = [feature.detail(scored.batch, *each) or spelled.at(i) for i, each in enumerate(pairs)]
            spelled = TextColumn.of(words)
        codes[good[rows], places] = len(texts) + spelled.codes
        texts += [f"{name}={_short(text)}" for text in spelled.texts]
    return [TextColumn(place, texts)[np.arange(len(place))] for place in codes.T]


def _tag_reasons(decider: TagDecider, scored: Scored, count: int) -> list[TextColumn]:
    """For the positive tag, or else for each row's likeliest."""
    tags, good = decider.likeliest(scored.decisions), np.flatnonzero(~scored.batch.bad)
    tags = tags if decider.positive is None else np.full(len(tags), decider.positive)
    batch, texts = scored.batch.take(~scored.batch.bad), np.full((count, len(scored.batch)), "", object)
    for tag in np.unique(tags).tolist():
        head, queries = decider.heads[tag], scored.queries.take(rows := tags == tag)
        own = reason_columns(head, Scored(batch.take(rows), queries, head.decide(queries)), count)
        texts[:, good[rows]] = [each.map(str, object) for each in own]
    return [TextColumn.of(place.tolist()) for place in texts]


class _Effects:
    """Of each column on one blend."""

    def __init__(self, decider: Decider) -> None:
        self._decider, model = decider, decider.model
        sample, schema, classes = model.sample, model.schema, len(model.classes)
        self._sets = np.arange(classes) if classes <= MOST_CLASSES_APART else np.zeros(classes, int)
        sets, features = int(self._sets.max()) + 1, len(schema.features)
        rng, chances = np.random.default_rng(0), sample.counts / sample.totals[sample.labels]
        drawn = rng.choice(len(sample), 2000, p=chances / chances.sum())
        size = int(np.clip(MOST_TABULATED // (2 * sets * features), 3, PROTOTYPES))
        columns = [_Prototypes(model, position, drawn, size) for position in range(features)]
        self.positions = np.sort(np.argsort([-each.contrast for each in columns], kind="stable")[:MOST_COLUMNS])
        self._columns = [columns[position] for position in self.positions]
        each = int(np.clip(MOST_TABULATED // (sets * sum(len(column.cells) for column in self._columns)), 2, 60))
        starts = []
        for member in range(sets):
            own = chances * (self._sets[sample.labels] == member)
            starts.append(sample.points[rng.choice(len(sample), each, p=own / own.sum())])
        self._starts = np.vstack(starts)
        before = np.exp(decider.log_posterior(self._starts))
        self._usual = before.reshape(sets, each, classes).mean(axis=1)[self._sets]
        self._effects: list[tuple[Floats, Floats]] = []
        # A call costs something for every coordinate however few its rows, so many columns share one.
        for group in spans(len(self._columns), 1 + CELLS_AT_ONCE // (self._starts.size * size)):
            self._effects += self._tabulated(self._columns[group], before, sets)

    def _tabulated(self, columns: list["_Prototypes"], before: Floats, sets: int) -> Iterator[tuple[Floats, Floats]]:
        """Prototypes x sets x classes of the mean change in the posterior, and per prototype how much that varies."""
        ends = np.cumsum([len(column.cells) for column in columns])
        rows = np.tile(self._starts, (ends[-1], 1, 1))
        for column, own in zip(columns, np.split(rows, ends[:-1]), strict=True):
            own[:, :, column.places] = column.cells[:, None]
        after = np.exp(self._decider.log_posterior(rows.reshape(-1, rows.shape[2]))).reshape(len(rows), *before.shape)
        for changes in np.split((after - before).reshape(len(rows), sets, -1, before.shape[1]), ends[:-1]):
            yield changes.mean(axis=2), np.sqrt(changes.var(axis=2).sum(axis=2).mean(axis=1))

    def pushes(self, matrix: Floats, lead: Floats, toward: Ints, rival: Ints) -> Floats:
        """Rows x the features at `positions`."""
        rows = np.arange(len(matrix))
        first, promise, nearest = (np.empty((len(matrix), len(self._columns)), kind) for kind in (float, float, int))
        for position, (column, (effects, variation)) in enumerate(zip(self._columns, self._effects, strict=True)):
            cell, known = column.nearest(matrix)
            leads = (
                effects[cell, self._sets[k], toward] - effects[cell, self._sets[k], rival] for k in (toward, rival)
            )
            first[:, position] = np.where(known, sum(leads) / 2, -np.inf)
            promise[:, position], nearest[:, position] = first[:, position] + variation[cell] / 2, cell
        pushes = np.where(np.isfinite(first), first / 2, 0)
        for checked in np.argsort(-promise.round(9), axis=1, kind="stable").T[:CHECKED]:
            changed, chance = matrix.copy(), np.zeros(len(matrix))
            for position in np.unique(checked).tolist():
                column = self._columns[position]
                own = np.flatnonzero((checked == position) & np.isfinite(first[:, position]))
                cells, chance[own] = column.alternative(nearest[own, position], toward[own], rival[own])
                changed[np.ix_(own, column.places)] = cells
            posterior = np.exp(self._decider.log_posterior(changed))
            pushes[rows, checked] += chance * (lead - _lead(posterior, toward, rival)) / 4
        usual = sum(self._usual[k, toward] - self._usual[k, rival] for k in (toward, rival)) / 2
        return _adding_up(pushes.round(9), lead - usual).round(9)


def _adding_up(pushes: Floats, totals: Floats) -> Floats:
    """Solves s * up - down / s = total for each row, which keeps signs and order. The bounds keep noise small."""
    up, down = pushes.clip(min=0).sum(axis=1) + 1e-9, 1e-9 - pushes.clip(max=0).sum(axis=1)
    scale = ((totals + np.sqrt(totals**2 + 4 * up * down)) / (2 * up)).clip(0.1, 10)[:, None]
    return np.asarray(np.where(pushes > 0, pushes * scale, pushes / scale))


def _precedents_text(model: Model) -> str:
    shared = [str(model.plan.group)] * bool(model.plan.known_groups) + ["cells"] * bool(model.plan.known_rows)
    return f"(training rows with the same {' or '.join(shared)})"


def _lead(posterior: Floats, toward: Ints, rival: Ints) -> Floats:
    return np.asarray(posterior[np.arange(len(toward)), toward] - posterior[np.arange(len(toward)), rival])


def _sides(decider: Decider, decisions: Decisions) -> tuple[Ints, Ints]:
    """The class that each row's reasons speak for, and the likeliest other one."""
    toward = decisions.answers if decider.positive is None else np.full(len(decisions.answers), decider.positive)
    others = decisions.log_posterior.clip(-1e300)
    others[np.arange(len(toward)), toward] = -np.inf
    return toward, others.argmax(axis=1)


def _short(text: str) -> str:
    text = " ".join(text.split()) or "(missing)"
    return text if len(text) <= LONGEST_VALUE else text[: LONGEST_VALUE - 3] + "..."


class _Prototypes:
    """A few training cells that stand for all those of one column."""

    def __init__(self, model: Model, position: int, drawn: Ints, size: int) -> None:
        sample, (feature, self.places) = model.sample, model.schema.placed[position]
        predictive = np.array(feature.predictive) | model.textbook
        self._used = self.places[predictive] if predictive.any() else self.places[:1]
        embedding = next((own for name, own in feature.spaces.items() if name != "grams"), None)
        self._used = self.places[embedding] if embedding else self._used
        self._idle, self._levels = not (embedding or predictive.any()), sample.levels[self._used]
        points, self._regression = sample.points[np.ix_(drawn, self._used)], None
        if embedding:
            # Most of what sets two embeddings apart has nothing to do with their classes.
            moments, truth = points.T @ points, np.eye(len(sample.classes))[sample.labels[drawn]] - sample.priors
            self._regression = np.linalg.solve(moments + np.diag(np.diag(moments) / 10 + 1e-9), points.T @ truth)
        self._scaler = Scaler.fit("none" if embedding else "rank", points, np.ones(len(points)), self._levels == 0)
        size = min(2 * size, int(self._levels[0])) if self._levels[0] > 2 else size * min(2, len(self._used))
        self._centres = self._embedded(points)[chosen := _medoids(self._embedded(points), size)]
        self.cells = sample.points[drawn[chosen]][:, self.places]
        self._shares = np.full((len(sample.classes), len(chosen)), 1e-9)
        np.add.at(self._shares, (sample.labels[drawn], self._closest(points)), 1)
        self._shares /= self._shares.sum(axis=1, keepdims=True)
        self.contrast = float(self._shares.var(axis=0).sum()) * (not self._idle)

    def _embedded(self, points: Floats) -> Floats:
        points = embed(np.nan_to_num(self._scaler.apply(points)), self._levels).clip(-1e3, 1e3)
        return points if self._regression is None else points @ self._regression

    def _closest(self, points: Floats) -> Ints:
        distances = np.square(self._centres).sum(axis=1) - 2 * self._embedded(points) @ self._centres.T
        closest: Ints = distances.round(9).argmin(axis=1)
        return closest

    def nearest(self, matrix: Floats) -> tuple[Ints, Mask]:
        """Each row's prototype, and whether its cell counts at all."""
        points = matrix[:, self._used]
        return self._closest(points), np.logical_and(np.isfinite(points).all(axis=1), not self._idle)

    def alternative(self, own: Ints, toward: Ints, rival: Ints) -> tuple[Floats, Floats]:
        """The cell that the rival class would have instead, and the chance that a row of either class differs so."""
        if self._levels[0] or len(self._used) > 1 or len(self.cells) <= 3:
            shares = self._shares[rival]
            shares[np.arange(len(own)), own] = -1
            return self.cells[shares.argmax(axis=1)], 1 - (self._shares[toward, own] + self._shares[rival, own]) / 2
        order = self._centres[:, 0].argsort()
        medians = order[(self._shares[:, order].cumsum(axis=1) < 0.5).sum(axis=1).clip(max=len(order) - 1)]
        return self.cells[medians[rival]], np.full(len(own), 0.5)


def _medoids(points: Floats, count: int) -> Ints:
    """The rows nearest to k-means centres, or every distinct row if there are few."""
    first, which = distinct_rows(points)
    if len(first) <= count:
        return first
    weights = np.bincount(which).astype(float)
    cells = k_means(points[first], weights, count)
    chosen = []
    for cell in np.unique(cells):
        own = first[cells == cell]
        centre = np.average(points[own], axis=0, weights=weights[cells == cell])
        chosen.append(own[np.square(points[own] - centre).sum(axis=1).argmin()])
    return np.array(chosen)
