"""Points in compact leaves, so that a block of queries can skip those that cannot matter.

These are the leaves outside a compact kernel, or whose Gaussian tails together stay below TOLERANCE of
the smallest sum in the block.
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
    """The points that matter to one block of queries."""

    rows: Floats
    weights: Floats
    skip: Ints | None
    nearest: float
    """No query's nearest point is farther than this, squared."""
    farthest: Floats
    """Per leaf, a bound on the squared distance to any query."""


class Leaves:
    def __init__(self, points: Floats, weights: Floats) -> None:
        order = spatial_order(points, LEAF)
        self.position = np.argsort(order)
        spare = -len(order) % LEAF
        self.rows = augmented(points[np.pad(order, (0, spare), "edge")]).reshape(-1, LEAF, points.shape[1] + 2)
        self.weights = np.pad(weights[order], (0, spare)).reshape(-1, LEAF)
        self.low, self.high = self.rows[..., :-2].min(axis=1), self.rows[..., :-2].max(axis=1)
        self.radius = np.sqrt(self.rows[..., -2].max(axis=1))
        self.margin = 2 * math.log(weights.sum() / weights.min() / TOLERANCE)

    def reach(self, queries: Floats, columns: Floats, compact: bool, skip: Ints | None) -> Reach:
        low, high = queries.min(axis=0), queries.max(axis=0)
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
        leaves = closest.argpartition(min(LEAF, len(closest) - 1))[:LEAF]
        squared = self.rows[leaves, 0] @ columns
        if position is not None:
            squared[np.equal(leaves[:, None] * LEAF, position)] = np.inf
        return float((squared.min(axis=0) * (1 + 1e-12) + 1e-13 * columns[-1]).max())
