"""Squared distances as a matrix product, a cache-sized tile at a time."""

from collections.abc import Iterator

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.threads import spans

BLOCK = 256
"""Queries in a tile."""
TILE = 65536
LEAF = 64
"""A tile's points come in multiples of this."""


def augmented(points: Floats) -> Floats:
    """Rows (p, |p|^2, 1). Times `query_columns(q)` they give squared distances, points x queries."""
    return np.column_stack([points, np.einsum("ij,ij->i", points, points), np.ones(len(points), points.dtype)])


def query_columns(queries: Floats) -> Floats:
    columns = np.empty((queries.shape[1] + 2, len(queries)), queries.dtype)
    columns[:-2], columns[-2], columns[-1] = -2 * queries.T, 1, np.einsum("ij,ij->i", queries, queries)
    return columns


def aligned(rows: int, columns: int, precision: type[np.floating] = np.float64) -> Floats:
    """An empty tile that starts on a cache line, which NumPy does not promise. It runs a tenth faster."""
    spare = np.empty(rows * columns + 16, precision)
    start = -spare.ctypes.data % 64 // spare.itemsize
    return spare[start : start + rows * columns].reshape(rows, columns)


def tiles(rows: Floats, columns: Floats, skip: Ints | None, blank: float) -> Iterator[tuple[slice, Floats]]:
    """rows @ columns a tile at a time, with each query's skipped point set to `blank`."""
    size = max(LEAF, TILE // columns.shape[1] // LEAF * LEAF)
    buffer = aligned(min(size, len(rows)), columns.shape[1])
    for span in spans(len(rows), size):
        tile = np.matmul(rows[span], columns, out=buffer[: span.stop - span.start])
        if skip is not None:
            hit = np.flatnonzero((skip >= span.start) & (skip < span.stop))
            tile[skip[hit] - span.start, hit] = blank
        yield span, tile
