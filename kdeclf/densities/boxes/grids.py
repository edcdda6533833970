"""Grids: histograms whose cells are the combinations of a few cuts. A cut is a column and a mask of its bins."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdeclf.numerics import compiled
from kdeclf.numerics.arrays import Floats, Ints, Mask

BINS = 64
UNKNOWN = BINS - 1
"""The bin of a NaN."""
Bytes = NDArray[np.uint8]


def binned(points: Floats, edges: Floats) -> Bytes:
    """Columns x rows."""
    bins = np.array([own.searchsorted(values) for own, values in zip(edges, points.T, strict=True)], np.uint8)
    bins[np.isnan(points.T)] = UNKNOWN
    return bins


@dataclass(frozen=True)
class Binned:
    bins: Bytes
    sizes: Ints
    categorical: Mask

    def cut(
        self, orders: Bytes, tried: Ints, rows: Ints, slopes: Floats, luck: Floats, ridge: float
    ) -> tuple[Ints, Ints, Bytes]:
        """The columns and masks of the grid that best fits these rows' slopes, and every row's cell in it.

        The last of a row's slopes is its curvature. Each cut in turn maximises `luck` times the rise in the sum over
        cells of |slope|^2 / (curvature + ridge). It takes the first bins in their column's order, or one level.
        """
        columns, masks = np.zeros((2, len(luck)), np.int64)
        cells = np.zeros(self.bins.shape[1], np.uint8)
        if compiled.loops is not None:
            arrays = (self.bins, orders, self.categorical, self.sizes, tried, rows, slopes, luck, columns, masks, cells)
            compiled.loops.cut(ridge, arrays)
            return columns, masks, cells

        def merit(part: Floats, whole: Floats) -> Any:
            inside, outside = (np.square(side[:-1]).sum(axis=0) / (side[-1] + ridge) for side in (part, whole - part))
            return (inside + outside).sum(axis=0)

        for cut, lucks in enumerate(luck):
            best, own = 0.0, cells[rows].astype(int)
            for column, factor in zip(tried, lucks, strict=True):
                size = self.sizes[column]
                places, order = own * size + self.bins[column, rows], orders[column, :size].astype(np.int64)
                sums = np.reshape([np.bincount(places, each, size << cut) for each in slopes.T], (-1, 1 << cut, size))
                below, choices = sums[..., order].cumsum(axis=2), (1 << order).cumsum()
                merits = merit(np.dstack([below, sums]) if self.categorical[column] else below, below[..., -1:])
                gains = (merits - merits[size - 1]) * factor
                # Of gains that differ only by rounding, the first wins.
                if (gain := gains[at := int((gains * (1 + 1e-9) + 1e-9 >= gains.max()).argmax())]) > best * (
                    1 + 1e-9
                ) + 1e-9:
                    best, columns[cut], masks[cut] = gain, column, choices[at] if at < size else 1 << (at - size)
            cells |= ((masks[cut] >> self.bins[columns[cut]].astype(np.int64) & 1) << cut).astype(np.uint8)
        return columns, masks, cells


def summed(points: Floats, edges: Floats, columns: Ints, masks: Ints, counts: Floats, values: Floats) -> Floats:
    """Rows x values: the sum over grids of each row's cell. Across a NaN's cut, cells are averaged by count."""
    result = np.zeros((len(points), values.shape[2]))
    if compiled.loops is not None:
        compiled.loops.product(np.ascontiguousarray(points, float), edges, columns, masks, counts, values, result)
        return result
    bins, bits = binned(points, edges).astype(np.int64), 1 << np.arange(columns.shape[1])
    for own, mask, count, value in zip(columns, masks, counts, values, strict=True):
        cells, free = bits @ (mask[:, None] >> bins[own] & 1), bits @ (bins[own] == UNKNOWN)
        found, gaps = value[cells].astype(float), free > 0
        shares = count.astype(float) * ((np.arange(len(count)) & ~free[gaps, None]) == cells[gaps, None])
        found[gaps] = shares @ value / (shares.sum(axis=1, keepdims=True) + 1e-30)
        result += found
    return result
