"""Finding a column that gives the label away, on which every held-out figure would flatter."""

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.columns.text import Text
from kdeclf.columns.tokens import TokenFeature
from kdeclf.densities.sample import Sample
from kdeclf.infer.finding import Finding, flag
from kdeclf.messages.wording import listed, option, quoted
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.rows.split import stratified

MOST_ROWS = 20_000
FEWEST_ROWS = 20
GIVEAWAY = 0.02
"""A column's errors, as a share of those made by always answering the commonest class."""


def find_leaks(schema: Schema, sample: Sample, tag: str | None = None) -> list[Finding]:
    """A finding for each such column. The first carries the warning for them all."""
    names = _giveaways(schema, sample, with_counts=tag is None)
    answer = "the label" if tag is None else f"the tag {quoted(tag)}"
    warning = (
        f"{listed(names)} {'gives' if len(names) == 1 else 'each give'} {answer} away alone. If that is not known "
        f"yet when a row is scored, name it in {option('ignore')}. If it says whom a row is about, name it in "
        f"{option('group')}."
    )
    evidence = "a rule on it alone makes almost no errors"
    findings = [
        Finding("leak", name, f"gives {answer} away", evidence, flag("ignore", name), "", warning) for name in names
    ]
    return findings[:1] + [each.silent() for each in findings[1:]]


def _giveaways(schema: Schema, sample: Sample, with_counts: bool) -> list[str]:
    """The columns' names. The counts of words and levels have a say only if they were made with the sample's labels."""
    rows = stratified(sample.labels, MOST_ROWS, None)[0]
    labels = sample.labels[rows]
    units = (sample.counts / sample.held)[rows]
    if units.sum() < FEWEST_ROWS:
        return []
    allowed = GIVEAWAY * float(units.sum() - np.bincount(labels, units).max())
    names = []
    for feature, places in schema.placed:
        if isinstance(feature, Text):
            if with_counts and (
                _spells_out(feature.token_counts, sample.totals) or _levels_tell(feature, sample.totals)
            ):
                names.append(feature.name)
            continue
        points = sample.points[np.ix_(rows, places)]
        levels = sample.levels[places]
        # A gap is a value of its own here, and not the median that fills it.
        values = np.column_stack([np.where(feature.is_missing(points), -np.inf, points[:, 0]), points[:, 1:]])
        errors = [_errors(values[:, j], labels, units, bool(levels[j])) for j in {0, len(places) - 1}]
        if with_counts and isinstance(feature, TokenFeature):
            favoured = (points[:, -feature.odds_width :] @ feature.directions.T).argmax(axis=1)
            errors.append(float(units @ (favoured != labels)))
        if min(errors) <= allowed:
            names.append(feature.name)
    return names


def _levels_tell(text: Text, totals: Floats) -> bool:
    """Whether the text is made of recurring phrases, each of which has one class."""
    errors = totals.sum() - text.level_counts.max(axis=1).sum()
    return bool(errors <= GIVEAWAY * (totals.sum() - totals.max()))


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
