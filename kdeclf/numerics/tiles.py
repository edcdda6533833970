"""This file computes squared distances as a matrix product, one cache-sized tile at a time.

A query is a row whose distances to the stored points are asked for.
"""

from collections.abc import Iterator

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.threads import spans

BLOCK = 256
"""A tile usually has this many queries."""
TILE = 65536
"""A tile holds about this many pairs of a point and a query."""
LEAF = 64
"""A tile's points come in multiples of this."""


def augmented(points: Floats) -> Floats:
    """Return each point p as the row (p, |p|^2, 1). Times `query_columns`, these give squared distances."""
    return np.column_stack([points, np.einsum("ij,ij->i", points, points), np.ones(len(points), points.dtype)])


def query_columns(queries: Floats) -> Floats:
    """Return each query q as the column (-2 q, 1, |q|^2)."""
    columns = np.empty((queries.shape[1] + 2, len(queries)), queries.dtype)
    columns[:-2] = -2 * queries.T
    columns[-2] = 1
    columns[-1] = np.einsum("ij,ij->i", queries, queries)
    return columns


def aligned(rows: int, columns: int, precision: type[np.floating] = np.float64) -> Floats:
    """Return an empty tile that starts on a cache line. NumPy does not promise that, and it runs a tenth faster."""
    spare = np.empty(rows * columns + 16, precision)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + rows * columns].reshape(rows, columns)


def tiles(rows: Floats, columns: Floats, skip: Ints | None, blank: float) -> Iterator[tuple[slice, Floats]]:
    """Yield each slice of the rows with its tile of rows @ columns, as points x queries.

    The point that `skip` names for each query is set to `blank`. Every tile overwrites the one before it.
    """
    size = max(LEAF, TILE // columns.shape[1] // LEAF * LEAF)
    buffer = aligned(min(size, len(rows)), columns.shape[1])
    for span in spans(len(rows), size):
        tile = np.matmul(rows[span], columns, out=buffer[: span.stop - span.start])
        if skip is not None:
            hit = np.flatnonzero((skip >= span.start) & (skip < span.stop))
            tile[skip[hit] - span.start, hit] = blank
        yield span, tile
