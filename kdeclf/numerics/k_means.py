"""This file holds Lloyd's k-means, for rows that are already in a random order."""

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.threads import spans
from kdeclf.numerics.tiles import augmented, query_columns

ROUNDS = 8


def k_means(points: Floats, weights: Floats, count: int, rounds: int = ROUNDS) -> Ints:
    """Return each row's cluster, a number below `count`. A row of zero weight joins one without moving it."""
    points = points - points.mean(axis=0)
    rows = augmented(points)
    # Rows are in hash order, so the first ones are a random start.
    centres = points[np.flatnonzero(weights)[:count] if weights.any() else [0]]
    clusters = _nearest(rows, centres)
    for _ in range(rounds - 1 if weights.any() else 0):
        centres = cell_means(points, weights, clusters).astype(np.float32)
        clusters = _nearest(rows, centres)
    return clusters


def cell_means(points: Floats, weights: Floats, cells: Ints) -> Floats:
    """Return the weighted means as clusters x coordinates, in order, leaving out any cluster that has no weight.

    `cells` holds each row's cluster.
    """
    totals = np.bincount(cells, weights)
    width = points.shape[1]
    places = cells[:, None] * width + np.arange(width)
    sums = np.bincount(places.ravel(), (weights[:, None] * points).ravel()).reshape(-1, width)
    return np.asarray(sums[totals > 0] / totals[totals > 0, None])


def _nearest(rows: Floats, centres: Floats) -> Ints:
    """Return the position of each row's nearest centre. The rows must be `augmented`."""
    columns = query_columns(centres)
    return np.concatenate([(rows[span] @ columns).argmin(axis=1) for span in spans(len(rows), 1024)])
