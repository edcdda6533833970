"""This file chooses and evaluates grids, which are histograms whose cells are the combinations of a few cuts.

A cut is a column and a bit mask of its bins. Bit k of a row's cell says whether the row's bin is in the mask of cut k.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kdeclf.numerics import compiled
from kdeclf.numerics.arrays import Floats, Ints, Mask

BINS = 64
UNKNOWN = BINS - 1
"""This is the bin of a NaN."""
Bytes = NDArray[np.uint8]


def binned(points: Floats, edges: Floats) -> Bytes:
    """Return each value's bin as columns x rows, from `edges` of columns x edges."""
    bins = np.array(
        [column_edges.searchsorted(values) for column_edges, values in zip(edges, points.T, strict=True)], np.uint8
    )
    bins[np.isnan(points.T)] = UNKNOWN
    return bins


@dataclass(frozen=True)
class Binned:
    """This holds the training rows' `bins`, as columns x rows, and each column's number of bins as `sizes`."""

    bins: Bytes
    sizes: Ints
    categorical: Mask

    def cut(
        self, orders: Bytes, tried: Ints, rows: Ints, slopes: Floats, luck: Floats, ridge: float
    ) -> tuple[Ints, Ints, Bytes]:
        """Return the columns and masks of the grid that best fits these rows' slopes, and every row's cell in it.

        `slopes` has a line for each of `rows`, whose last entry is its curvature. `luck` is cuts x `tried` columns.
        Each cut in turn maximises `luck` times the rise in the sum over cells of |slope|^2 / (curvature + ridge). A cut
        takes the first bins in their column's entry of `orders`, or one level.
        """
        columns, masks = np.zeros((2, len(luck)), np.int64)
        cells = np.zeros(self.bins.shape[1], np.uint8)
        if compiled.loops is not None:
            arrays = (self.bins, orders, self.categorical, self.sizes, tried, rows, slopes, luck, columns, masks, cells)
            compiled.loops.cut(ridge, arrays)
            return columns, masks, cells

        def merit(part: Floats, whole: Floats) -> Any:
            """Return each choice's sum of |slope|^2 / (curvature + ridge) over both sides of every cell."""
            inside, outside = (np.square(side[:-1]).sum(axis=0) / (side[-1] + ridge) for side in (part, whole - part))
            return (inside + outside).sum(axis=0)

        for cut, lucks in enumerate(luck):
            best = 0.0
            drawn_cells = cells[rows].astype(int)
            for column, factor in zip(tried, lucks, strict=True):
                size = self.sizes[column]
                places = drawn_cells * size + self.bins[column, rows]
                order = orders[column, :size].astype(np.int64)
                sums = np.reshape([np.bincount(places, each, size << cut) for each in slopes.T], (-1, 1 << cut, size))
                below = sums[..., order].cumsum(axis=2)
                choices = (1 << order).cumsum()
                merits = merit(np.dstack([below, sums]) if self.categorical[column] else below, below[..., -1:])
                gains = (merits - merits[size - 1]) * factor
                # Of gains that differ only by rounding, the first wins.
                at = int((gains * (1 + 1e-9) + 1e-9 >= gains.max()).argmax())
                if gains[at] > best * (1 + 1e-9) + 1e-9:
                    best = gains[at]
                    columns[cut] = column
                    masks[cut] = choices[at] if at < size else 1 << (at - size)
            cells |= ((masks[cut] >> self.bins[columns[cut]].astype(np.int64) & 1) << cut).astype(np.uint8)
        return columns, masks, cells


def summed(points: Floats, edges: Floats, columns: Ints, masks: Ints, counts: Floats, values: Floats) -> Floats:
    """Return the sum over grids of the values of each row's cell, as rows x values.

    Where a NaN leaves the side of a cut unknown, the possible cells are averaged by their counts.
    """
    result = np.zeros((len(points), values.shape[2]))
    if compiled.loops is not None:
        compiled.loops.product(np.ascontiguousarray(points, float), edges, columns, masks, counts, values, result)
        return result
    bins = binned(points, edges).astype(np.int64)
    bits = 1 << np.arange(columns.shape[1])
    for grid_columns, mask, count, value in zip(columns, masks, counts, values, strict=True):
        cells = bits @ (mask[:, None] >> bins[grid_columns] & 1)
        unknown_bits = bits @ (bins[grid_columns] == UNKNOWN)
        cell_values = value[cells].astype(float)
        gaps = unknown_bits > 0
        shares = count.astype(float) * ((np.arange(len(count)) & ~unknown_bits[gaps, None]) == cells[gaps, None])
        cell_values[gaps] = shares @ value / (shares.sum(axis=1, keepdims=True) + 1e-30)
        result += cell_values
    return result
