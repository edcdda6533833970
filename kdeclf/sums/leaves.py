"""This file packs points into compact leaves, so that a block of queries can skip the leaves that cannot matter.

These are the leaves outside a compact kernel, or whose Gaussian tails together stay below TOLERANCE of
the smallest sum in the block.

A query is a position at which the kernels are summed, such as a row that is being scored.
"""

import math
from dataclasses import dataclass

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.spatial import spatial_order
from kdeclf.numerics.tiles import LEAF, augmented
from kdeclf.sums.kernels import EDGE

TOLERANCE = 1e-11


@dataclass(frozen=True)
class Reach:
    """A reach is the points that matter to one block of queries, as `augmented` rows with their weights."""

    rows: Floats
    weights: Floats
    skip: Ints | None
    """For each query, this is the index in `rows` of the point to leave out, or is negative."""
    nearest: float
    """This bounds the squared distance from any query to its nearest point."""
    farthest: Floats
    """For each leaf, this bounds the squared distance from its points to any query."""


class Leaves:
    """These are the points in leaves of LEAF each. The last leaf is padded with points of zero weight."""

    def __init__(self, points: Floats, weights: Floats) -> None:
        order = spatial_order(points, LEAF)
        self.position = np.argsort(order)
        spare = -len(order) % LEAF
        self.rows = augmented(points[np.pad(order, (0, spare), "edge")]).reshape(-1, LEAF, points.shape[1] + 2)
        self.weights = np.pad(weights[order], (0, spare)).reshape(-1, LEAF)
        self.low = self.rows[..., :-2].min(axis=1)
        self.high = self.rows[..., :-2].max(axis=1)
        self.radius = np.sqrt(self.rows[..., -2].max(axis=1))
        self.margin = 2 * math.log(weights.sum() / weights.min() / TOLERANCE)
        """A leaf may be skipped if its squared distance exceeds that of the nearest point by this much."""

    def reach(self, queries: Floats, columns: Floats, compact: bool, skip: Ints | None) -> Reach:
        """Return the points of the leaves that matter to these queries, whose `query_columns` are `columns`."""
        low = queries.min(axis=0)
        high = queries.max(axis=0)
        separations = np.maximum(self.low - high, low - self.high).clip(0)
        closest = np.einsum("ij,ij->i", separations, separations)
        position = None if skip is None else np.where(skip < 0, -1, self.position[skip])
        nearest = 0.0 if compact else self._nearest(columns, closest, position)
        keep = np.flatnonzero(closest <= (1 + EDGE if compact else nearest + self.margin))
        # Copying costs more than a few needless leaves do.
        kept = slice(None) if len(keep) > 0.95 * len(closest) else keep
        if position is not None and kept is keep:
            slot = np.full(len(closest) + 1, -1)
            slot[keep] = np.arange(len(keep))
            position = slot[position // LEAF] * LEAF + position % LEAF
        ends = np.maximum(self.high[kept] - low, high - self.low[kept])
        farthest = np.square(self.radius[kept] + math.sqrt(columns[-1].max()))
        farthest = np.minimum(farthest, np.einsum("ij,ij->i", ends, ends))
        rows = self.rows[kept].reshape(-1, len(columns))
        return Reach(rows, self.weights[kept].ravel(), position, nearest, farthest)

    def _nearest(self, columns: Floats, closest: Floats, position: Ints | None) -> float:
        """Return a bound on the squared distance from any query to its nearest point, from one point of each close
        leaf.
        """
        leaves = closest.argpartition(min(LEAF, len(closest) - 1))[:LEAF]
        squared = self.rows[leaves, 0] @ columns
        if position is not None:
            squared[np.equal(leaves[:, None] * LEAF, position)] = np.inf
        return float((squared.min(axis=0) * (1 + 1e-12) + 1e-13 * columns[-1]).max())
