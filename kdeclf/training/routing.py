"""This file fits the router, which says whether a scored row is later, familiar or a stranger.

It holds the training period and the gate, which is a small classifier that tells familiar rows from strangers.

To fit the gate, each example row is measured in two ways: with its own unit left in, as a familiar row finds it, and
with that unit taken out, as a stranger does.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from kdeclf.columns.codes import Codes
from kdeclf.columns.schema import Schema
from kdeclf.columns.text import Text
from kdeclf.densities.sample import Sample
from kdeclf.model.gate import Gate, Nearness, phrases_of
from kdeclf.model.router import Router
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.neighbours import Neighbours
from kdeclf.numerics.optimiser import minimise
from kdeclf.numerics.probability import sigmoid
from kdeclf.numerics.support import aggregated
from kdeclf.rows.rows import Rows, observations
from kdeclf.rows.split import FOLDS, RowKind, Split, Units
from kdeclf.tables.cells import TextColumn, as_text
from kdeclf.training.encoding import Encoding
from kdeclf.training.traits import find_traits, plain_coordinates

MOST_ROWS = 30_000
"""In a longer table the gate goes by the key alone, since each scored row would be compared with every training row."""
MOST_EXAMPLES = 1000
FEWEST_EXAMPLES = 10
CERTAIN = 10.0
"""Log odds of this size give all the weight to one blend: the familiar one if positive, and else the strangers'."""
KEY_EVIDENCE = 3.5
"""A known key is worth these log odds, as if about one key in thirty were reused for someone else, or mistyped."""
REUSE = 0.3
"""This is the chance that a known key names someone else, where the keys are numbered from 1."""
FIXES_THE_LABEL = 0.98
"""Such a key is doubted only if this share of the rows have their key's commonest label."""
CAUTION = 1.0
"""This is taken off the log odds where there is no key, since a stranger taken for familiar gets a confident error."""
LEAST_WEIGHT = 0.05
"""Even a coordinate that varies freely within a unit has this weight in the squared distance."""
RIDGE = 0.02


def fit_router(rows: Rows, encoding: Encoding, splits: list[Split], promised: tuple[str, ...] = ()) -> Router:
    """Return the router for these splits. No `promised` column has a part in a row's kind."""
    schema = encoding.schema
    period: tuple[float, ...] = ()
    if len(splits) > 1 and rows.arrivals is not None and not len(schema.clocks):
        times = rows.arrivals if rows.support is None else aggregated(rows.arrivals, rows.support)
        period = (float(times.min()), float(times.max()))
    strangers = next((split for split in splits if split.kind == RowKind.STRANGER), None)
    if strangers is None:
        return Router(period)
    traits = None
    # A model that is to be shared keeps nothing about any one key.
    if schema.key and rows.support is None:
        keys = schema.keys_of(schema.key.name, rows.columns)[encoding.sample.origins]
        traits = find_traits(keys, encoding.sample, schema, promised)
    return Router(period, _gate(rows, encoding, strangers, promised), traits=traits)


def _gate(rows: Rows, encoding: Encoding, split: Split, promised: tuple[str, ...]) -> Gate | None:
    """Return the gate between familiar rows and this split's strangers, or None without units or a key."""
    schema = encoding.schema
    by_key = Gate(0.0, key_evidence=CERTAIN) if schema.key else None
    if rows.groups is None:
        return by_key and replace(by_key, reuse=REUSE if _may_restart(schema) and not promised else 0.0)
    sample = encoding.sample
    origins = np.asarray(sample.origins)
    units = pd.factorize(split.units[origins])[0]
    copies = np.bincount(units, observations(sample.counts))[units]
    inside = True if split.testable is None else split.testable[origins]
    examples = np.flatnonzero((copies > 1) & inside)
    examples = examples[:: 1 + len(examples) // MOST_EXAMPLES]
    # A model that is to be shared holds no row to be near to.
    if rows.support is not None or len(sample) > MOST_ROWS or len(examples) < FEWEST_EXAMPLES or units.max() < 1:
        return by_key or Gate(-CERTAIN)

    clues = []
    nearness = _nearness(schema, sample, units, promised)
    if nearness:
        distances = _distances(nearness.points.astype(float), sample, units, examples)
        nearness = replace(nearness, usual=max(float(np.median(distances[1])), 1e-3))
        clues.append(nearness.clue(distances))
    phrases = {}
    for text in schema.of_kind(Text):
        column = as_text(rows.columns[text.name])[origins]
        phrases[text.name], shares = _phrases(column, observations(sample.counts), units)
        clues.append(shares[:, examples])
    if not clues:
        return by_key or Gate(-CERTAIN)
    offset, *slopes = _logistic(np.array(clues))
    if schema.key:
        return Gate(offset, np.array(slopes), nearness, phrases, KEY_EVIDENCE)
    # A row that is no copy is as well served by either blend.
    caution = 0.0 if schema.roles.units == Units.COPIES and not phrases else CAUTION
    # A new row seldom falls in the midst of a recorded run.
    caution += CAUTION * (schema.roles.units == Units.ORDER)
    return Gate(offset - caution, np.array(slopes), nearness, phrases)


def _may_restart(schema: Schema) -> bool:
    """Return whether the key counts from about 1, as a study numbers its subjects, and all but fixes the label."""
    key = schema.key
    if not isinstance(key, Codes):
        return False
    levels = list(filter(None, key.every_level))
    if not all(level.isascii() and level.isdigit() and int(level[:18]) <= 2 * len(levels) for level in levels):
        return False
    return bool(key.token_counts.max(axis=1).sum() >= FIXES_THE_LABEL * key.token_counts.sum())


def _nearness(schema: Schema, sample: Sample, units: Ints, promised: tuple[str, ...]) -> Nearness | None:
    """Return the sample in the coordinates that owe nothing to labels, keys or times, or None if it has none.

    The less a column varies within units, the more weight it gets.
    """
    coordinates = plain_coordinates(schema, promised)
    if not len(coordinates):
        return None
    cells = sample.points[:, coordinates]
    numeric = sample.numeric[coordinates]
    centres = np.where(numeric, cells.mean(axis=0), 0)
    spreads = np.where(numeric & (np.ptp(cells, axis=0) > 0), cells.std(axis=0), 1)
    unweighted = Nearness(coordinates, centres, spreads, np.ones(1), np.empty((0, 0)), 1.0)
    points = unweighted.placed(sample.points, sample.levels)
    sizes = np.bincount(units)
    means = np.column_stack([np.bincount(units, dimension) for dimension in points.T]) / sizes[:, None]
    within = np.square(points - means[units]).sum(axis=0) / max(1, len(points) - len(sizes))
    factors = np.sqrt((1 - within / points.var(axis=0).clip(1e-12)).clip(LEAST_WEIGHT, 1))
    return replace(unweighted, factors=factors, points=(points * factors).astype(np.float32))


def _distances(points: Floats, sample: Sample, units: Ints, examples: Ints) -> Floats:
    """Return 2 x examples: the distance to the nearest other row, and to the nearest row of another fold's units."""
    distances = np.zeros((2, len(examples)))
    alone = observations(sample.counts)[examples] < 2
    if alone.any():
        distances[0, alone] = Neighbours(points).nearest(points[examples[alone]], 2)[0][:, 1]
    folds = units % FOLDS
    for fold in np.unique(folds[examples]):
        held = folds[examples] == fold
        distances[1, held] = Neighbours(points[folds != fold]).nearest(points[examples[held]], 1)[0][:, 0]
    return distances


def _phrases(column: TextColumn, copies: Floats, units: Ints) -> tuple[Ints, Floats]:
    """Return the hashes of the column's runs of three words, and an array of shares, of shape (2, rows).

    The first is the share of a row's runs that another row has too, and the second the share that another unit has.
    """
    by_text = column.derived(phrases_of)
    by_row = [by_text[code] for code in column.codes.tolist()]
    sizes = np.array(list(map(len, by_row)), int)
    owners = np.arange(len(sizes)).repeat(sizes)
    every_phrase = np.array([each for row in by_row for each in row], np.int64)
    known, phrase = np.unique(every_phrase, return_inverse=True)
    in_units = np.unique(np.column_stack([phrase, units[owners]]), axis=0)[:, 0]
    recurring = (np.bincount(phrase, copies[owners]) > 1, np.bincount(in_units) > 1)
    return known, np.array([np.bincount(owners, each[phrase], len(sizes)) for each in recurring]) / sizes.clip(1)


def _logistic(clues: Floats) -> list[float]:
    """Return the offset and the slopes that tell familiar examples from strangers, given clues x 2 x examples."""
    inputs = np.vstack([np.ones(clues[0].size), clues.reshape(len(clues), -1)])
    signs = np.repeat([1.0, -1.0], clues.shape[2])

    def objective(weights: Floats) -> tuple[float, Floats]:
        margins = signs * (weights @ inputs)
        doubts = sigmoid(-margins)
        loss = np.logaddexp(0, -margins).sum() + RIDGE * weights @ weights / 2
        return float(loss), RIDGE * weights - inputs @ (signs * doubts)

    return [float(weight) for weight in minimise(objective, np.zeros(len(inputs)), 100, 1e-9)[0]]
