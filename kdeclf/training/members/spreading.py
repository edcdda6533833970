"""These members learn from unlabelled rows, by spreading labels along a graph of nearest rows (Zhou et al., 2004).

Each fold's labels are spread without it, so a held-out row is never scored by a guess that its own label made.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kdeclf.columns.schema import Schema
from kdeclf.densities.base import Backend
from kdeclf.densities.embedding import embed
from kdeclf.densities.guessed import Guessed
from kdeclf.densities.parzen import StudentParzen
from kdeclf.densities.sample import Sample
from kdeclf.densities.whitened import WhitenedParzen
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.threads import map_pieces, spans
from kdeclf.rows.split import FOLDS
from kdeclf.training.calibration import calibrated_loss
from kdeclf.training.members.declaration import Built, Declaration, Trial

NEIGHBOURS = 10
GUESS = 1 / 3
"""A sure guess weighs this much, where a label weighs one."""


def nearest_graph(points: Floats) -> Any:
    """Return a sparse, symmetric rows x rows matrix that links each row to its nearest ones.

    Each link is divided by the square roots of its two rows' degrees.
    """
    from scipy.sparse import csr_array

    points = (points - points.mean(axis=0)).astype(np.float32)
    count = min(NEIGHBOURS + 1, len(points))
    halves = np.square(points).sum(axis=1) / 2

    def nearest(span: slice) -> Ints:
        return np.asarray((halves - points[span] @ points.T).argpartition(count - 1, axis=1)[:, :count])

    neighbours = np.vstack(map_pieces(nearest, spans(len(points), 512)))
    row_starts = np.arange(len(points) + 1) * count
    graph = csr_array((np.ones(neighbours.size), neighbours.ravel(), row_starts), (len(points),) * 2)
    graph = graph + graph.T
    roots = graph.sum(axis=1) ** -0.5
    return csr_array(graph * roots[:, None] * roots)


def _build(spherical: bool, trial: Trial) -> Built | None:
    """Return the best settings, which hold the pool's guessed labels, and their held-out scores.

    The result is None without a pool or queries, or if the rows were condensed.
    """
    validation = trial.validation
    sample = trial.validation.sample
    if trial.pool is None or not len(validation) or trial.condensed:
        return None
    pool = trial.pool[np.isfinite(trial.pool).all(axis=1)].astype(np.float32)
    classes = len(sample.classes)
    points = embed(np.vstack([sample.points, pool]), sample.levels)
    if spherical:
        points = points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-9)
    graph = nearest_graph(points)
    # In many dimensions the graph is a small world, and a label that travels far is wrong.
    reach, steps = (0.85, 12) if spherical else (0.98, 60)

    def guessed(known: Ints) -> Guessed:
        seeds = np.zeros((len(points), classes))
        seeds[known, sample.labels[known]] = 1
        spread = seeds
        for _ in range(steps):
            spread = seeds + reach * (graph @ spread)
        spread = spread[len(sample) :] / np.sqrt(spread.sum(axis=0)).clip(1e-9)
        sureness = (spread.max(axis=1) / spread.sum(axis=1).clip(1e-300)) ** 2
        kept = sureness > 0.01
        return Guessed(grid[0], pool[kept], spread.argmax(axis=1)[kept], GUESS * sureness[kept])

    grid: list[Backend]
    if spherical:
        grid = [WhitenedParzen(0.8, pull, ridge) for pull, ridge in ((0.9, 100.0), (0.6, 2.0))]
    else:
        grid = [StudentParzen(bandwidth * sample.width**0.5) for bandwidth in (0.07, 0.15, 0.3)]
    scores = np.empty((len(grid), len(validation), classes))

    def score(fold: tuple[Ints, Sample]) -> None:
        share, rest = fold
        held = np.isin(sample.units % FOLDS, validation.fold_ids[share] % FOLDS)
        class_would_vanish = np.bincount(sample.labels, ~held) == 0
        guesses = guessed(np.flatnonzero(~held | class_would_vanish[sample.labels]))
        for position, inner in enumerate(grid):
            scores[position, share] = replace(guesses, inner=inner).fit(rest).log_density(validation.points[share])

    map_pieces(score, [fold for fold in validation.folds(FOLDS) if len(fold[0])])
    best = int(np.argmin([calibrated_loss(each, validation) for each in scores]))
    final = replace(guessed(np.arange(len(sample))), inner=grid[best])
    return final.fit(sample).settings, scores[best]


def _sentences(schema: Schema) -> Ints:
    return np.append(schema.space("sentences"), schema.space("vectors"))


def _plain(schema: Schema) -> Ints:
    """Return the predictive coordinates that owe nothing to labels.

    Word odds would carry held-out labels into the graph.
    """
    return np.intersect1d(schema.predictive, schema.unsupervised)


# With so few labels the weights stay near their start, and these members know many more rows than the others.
SPREAD_SENTENCES = Declaration(
    "unlabelled sentences", WhitenedParzen(0.8), partial(_build, True), _sentences, "none", trust=36, needs_pool=True
)
SPREAD_ROWS = Declaration("unlabelled rows", StudentParzen(), partial(_build, False), _plain, needs_pool=True)
