"""This file integrates a query's unknown coordinates out of its distances, with no refit for each pattern of them.

With the whitening W, the precision matrix is P = W W'. For an offset u whose coordinates M are unknown, the least
squared distance over all their values, which is the marginal's, is

    |u W|^2 - |L^-1 (u P)_M|^2,    where L L' = P_MM

whatever stands in their place. The "pulls" u P are those of the query less those of the point.

A query is a position at which the kernels are summed, such as a row that is being scored.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints

PULLS_PADDING = 64
"""The points are padded by this many, because the compiled loop reads whole vectors of them."""


@dataclass(frozen=True)
class Unknown:
    """This holds the terms of the formula above, for queries that each lack m coordinates."""

    coordinates: Ints
    """These are the unknown coordinates M, as queries x m."""
    mixing: Floats
    """This is L^-1 as queries x m x m, or just its diagonal as queries x m x 1 if the whitening is diagonal."""
    query_pulls: Floats
    """These are the queries' pulls along their unknown coordinates, as queries x m."""
    point_pulls: Floats
    """These are the points' pulls, as coordinates x points, with padding."""

    def explained(self, queries: slice, points: slice) -> Floats:
        """Return |L^-1 (u P)_M|^2 as queries x points, which is to be subtracted from the squared distances."""
        residuals = self.query_pulls[queries, :, None] - self.point_pulls[:, points][self.coordinates[queries]]
        mixed = residuals * self.mixing[queries] if self.mixing.shape[2] == 1 else self.mixing[queries] @ residuals
        explained: Floats = np.einsum("qmp,qmp->qp", mixed, mixed)
        return explained


class Precisions:
    """This holds the precision matrix P and the points' pulls, which all queries share."""

    def __init__(self, whitening: Floats, points: Floats) -> None:
        """Prepare for `points` that are already whitened. A vector stands for a diagonal whitening."""
        self._diagonal = whitening.ndim == 1
        self._norms = np.abs(whitening) if self._diagonal else np.linalg.norm(whitening, axis=1)
        # Rows of unit length change nothing in the formula, and keep P well scaled.
        self._directions = whitening if self._diagonal else whitening / self._norms[:, None]
        self._matrix = np.empty((0, 0)) if self._diagonal else self._directions @ self._directions.T
        self._point_pulls = np.ascontiguousarray(np.pad(self._pulls(points), ((0, PULLS_PADDING), (0, 0))).T)

    def _pulls(self, whitened: Floats) -> Floats:
        return whitened if self._diagonal else whitened @ self._directions.T

    @cached_property
    def _single_pulls(self) -> Floats:
        return self._point_pulls.clip(-1e30, 1e30).astype(np.float32)

    @cached_property
    def well_conditioned(self) -> bool:
        return self._diagonal or bool(np.linalg.eigvalsh(self._matrix)[0] > 1e-6)

    def unknown(self, queries: Floats, coordinates: Ints, single: bool) -> tuple[Unknown, Floats]:
        """Return the `Unknown` of these whitened queries, and half of each one's log determinant of P_MM.

        `coordinates` is queries x m. With `single`, the points' pulls are in float32.
        """
        half_log_determinant = np.log(self._norms)[coordinates].sum(axis=1)
        mixing = np.ones((*coordinates.shape, 1))
        if not self._diagonal:
            factors = np.linalg.cholesky(self._matrix[coordinates[:, :, None], coordinates[:, None]])
            half_log_determinant += np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
            mixing = np.linalg.inv(factors)
        pulls = np.take_along_axis(self._pulls(queries), coordinates, axis=1)
        point_pulls = self._single_pulls if single else self._point_pulls
        return Unknown(coordinates, mixing, pulls, point_pulls), half_log_determinant
