"""Warnings about tables on which held-out figures would flatter: a column that is the label, and hidden groups."""

import math

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.columns.roles import looks_like_id
from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, option, quoted
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.tables.cells import keys_of
from kdeclf.training.splitting.validation import stratified

MOST_ROWS = 20_000
FEWEST_ROWS = 20
GIVEAWAY = 0.02
"""A column's errors, as a share of those made by always answering the commonest class."""
AGREEMENT = 0.7
"""Cohen's kappa between the labels of two rows of one group."""
CLOSENESS = 0.25
"""The squared distance between two rows of one group, as a share of that between two of one class."""


def warn_of_leaks(data: Dataset, schema: Schema, sample: Sample) -> None:
    if names := _giveaways(schema, sample):
        notices.warn(
            f"{listed(names)} {'gives' if len(names) == 1 else 'each give'} the label away alone. If that is not known "
            f"yet when a row is scored, name it in {option('ignore')}."
        )
    if not data.choices.group and (name := _hidden_groups(data, schema)):
        notices.warn(
            f"rows with the same {quoted(name)} share a label and lie close together, so held-out figures "
            f"will flatter. If new rows will have another {quoted(name)}, pass {option('group', name)}."
        )


def _giveaways(schema: Schema, sample: Sample) -> list[str]:
    rows = stratified(sample.labels, MOST_ROWS, None)[0]
    labels, units = sample.labels[rows], (sample.counts / sample.held)[rows]
    allowed = GIVEAWAY * float(units.sum() - np.bincount(labels, units).max())
    if units.sum() < FEWEST_ROWS:
        return []
    names = []
    for feature, places in schema.placed:
        points, levels = sample.points[np.ix_(rows, places)], sample.levels[places]
        errors = [_errors(points[:, j], labels, units, bool(levels[j])) for j in {0, len(places) - 1}]
        if (favoured := feature.favoured(points)) is not None:
            errors.append(float(units @ (favoured != labels)))
        names += [feature.name] * (min(errors) <= allowed)
    return names


def _errors(values: Floats, labels: Ints, units: Floats, categorical: bool) -> float:
    """About how many rows a rule on this one coordinate would get wrong, were each held out."""
    classes = int(labels.max()) + 1
    which = np.unique(values, return_inverse=True)[1]
    pairs, pair = np.unique(which * classes + labels, return_inverse=True)
    weights, sizes = np.bincount(pair, units), np.bincount(which, units)
    commonest = np.lexsort([weights, pairs // classes])[np.bincount(pairs // classes).cumsum() - 1]
    errors = float(sizes.sum() - weights[commonest].sum())
    if categorical:
        return errors + float(sizes[sizes < 2].sum()) / 2
    # A value met once or twice goes by its neighbours. Each class may have one stretch of the axis for free.
    changes = (np.diff(pairs[commonest] % classes) != 0) & (np.minimum(sizes[1:], sizes[:-1]) < 3)
    return errors + max(0, int(changes.sum()) - classes + 1) / 2


def _hidden_groups(data: Dataset, schema: Schema) -> str | None:
    """A column that is left out, or that looks like an id, whose equal cells mark near copies of a row."""
    plain = {each.name for each in schema.used if len(each.every_level) < 20 and not looks_like_id(each.name)}
    for name in (column.name for column in schema.columns):
        if name in data.batch.cells and name not in plain:
            pairs = _pairs_sharing_a_label(data, name)
            if pairs is not None and _closeness(data, schema, name, pairs) <= CLOSENESS:
                return name
    return None


def _pairs_sharing_a_label(data: Dataset, name: str) -> Ints | None:
    """2 x pairs of rows with equal cells, if those are common and mostly agree in their labels."""
    values = keys_of(data.batch.cells[name])
    order = values.argsort(kind="stable")
    same = values[order[1:]] == values[order[:-1]]
    if same.sum() < max(FEWEST_ROWS / 2, len(values) / 5) or (~same).sum() < 7:
        return None
    pairs = np.array([order[1:][same], order[:-1][same]])[:, :: 1 + int(same.sum()) // MOST_ROWS]
    chance = float(np.square(np.bincount(data.labels) / len(values)).sum())
    agree = float(np.equal(*data.labels[pairs]).mean())
    return pairs if agree - chance >= AGREEMENT * (1 - chance) else None


def _closeness(data: Dataset, schema: Schema, name: str, pairs: Ints) -> float:
    """For the median feature. Exact copies do not count, since those are held out together anyway."""
    parts = [feature.identity(data.batch) for feature in schema.features if feature.name != name]
    if not parts:
        return math.inf
    columns = [(np.nan_to_num(points[:, 0], neginf=0), levels[0]) for points, levels in parts]
    pairs = pairs[:, np.any([np.not_equal(*values[pairs]) for values, _ in columns], axis=0)]
    if pairs.shape[1] < FEWEST_ROWS / 2:
        return math.inf
    shuffled = np.lexsort([np.random.default_rng(0).random(len(data.labels)), data.labels])
    strangers = np.array([shuffled[1:], shuffled[:-1]])[:, :: 1 + len(shuffled) // MOST_ROWS]
    ratios = []
    for values, levels in columns:
        ranks = np.sort(values[strangers[0]]).searchsorted
        ends = values[pairs], values[strangers]
        near, far = (np.not_equal(*pair) if levels else np.square(np.subtract(*ranks(pair))) for pair in ends)
        ratios += [near.mean() / far.mean()] if far.any() else []
    return float(np.quantile(ratios, 0.5, method="lower")) if ratios else math.inf
