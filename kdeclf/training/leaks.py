"""Warning of a column that gives the label away, on which every held-out figure would flatter."""

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, option
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.training.plan.validation import stratified

MOST_ROWS = 20_000
FEWEST_ROWS = 20
GIVEAWAY = 0.02
"""A column's errors, as a share of those made by always answering the commonest class."""


def warn_of_leaks(schema: Schema, sample: Sample) -> None:
    if names := _giveaways(schema, sample):
        notices.warn(
            f"{listed(names)} {'gives' if len(names) == 1 else 'each give'} the label away alone. If that is not known "
            f"yet when a row is scored, name it in {option('ignore')}."
        )


def _giveaways(schema: Schema, sample: Sample) -> list[str]:
    rows = stratified(sample.labels, MOST_ROWS, None)[0]
    labels, units = sample.labels[rows], (sample.counts / sample.held)[rows]
    allowed = GIVEAWAY * float(units.sum() - np.bincount(labels, units).max())
    if units.sum() < FEWEST_ROWS:
        return []
    names = []
    for feature, places in schema.placed:
        if feature.word_counts is not None:
            names += [feature.name] * _spells_out(feature.word_counts, sample.totals)
            continue
        points, levels = sample.points[np.ix_(rows, places)], sample.levels[places]
        # A gap is a value of its own here, and not the median that fills it.
        values = np.column_stack([np.where(feature.is_missing(points), -np.inf, points[:, 0]), points[:, 1:]])
        errors = [_errors(values[:, j], labels, units, bool(levels[j])) for j in {0, len(places) - 1}]
        if (favoured := feature.favoured(points)) is not None:
            errors.append(float(units @ (favoured != labels)))
        names += [feature.name] * (min(errors) <= allowed)
    return names


def _spells_out(counts: Floats, totals: Floats) -> bool:
    """Whether fixed words mark each class, from tokens x classes. Honest text says one thing in many ways.

    One class may go unmarked, as the rest. In a class of a few rows, a shared word is chance.
    """
    errors = totals.astype(float)
    for label in np.flatnonzero(totals >= 5):
        if len(fixed := counts[counts[:, label] >= 0.95 * totals[label]]):
            holders = fixed.min(axis=0)
            errors[label] = totals[label] + holders.sum() - 2 * holders[label]
    return bool(errors.sum() - errors.max() <= GIVEAWAY * (totals.sum() - totals.max()))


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
