"""Per-class covariances of the numeric columns, and their repair when they are singular."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from kdeclf.densities.estimates import LARGEST_LOG, Estimates, checked_floats
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats

SMALLEST_EIGENVALUE = 1e-10
"""Of the correlation matrix, which does not depend on units."""
LARGEST_ENTRY = 1e170
"""No entry of a whitening is larger. One over the root of the smallest float is about 1e162."""


@dataclass(frozen=True, eq=False)
class Whitenings:
    """The whitenings of one or more covariances. A whitening is a matrix W such that x @ W has unit covariance."""

    NAMES: ClassVar[tuple[str, ...]] = ("whitenings", "log_determinants")
    """These are its keys among a density's estimates."""

    entries: Floats
    """Each row is one W: its upper triangle column by column, or just its diagonal if `diagonal`. The rest is zero."""
    log_determinants: Floats
    """These are the log determinants of the covariances, one for each row of `entries`."""
    width: int
    diagonal: bool

    @classmethod
    def checked(cls, estimates: Estimates, count: int, width: int, kind: str) -> Self:
        """Returns the `count` whitenings of `width` columns that the estimates hold, or raises ValueError."""
        diagonal = kind == "diagonal"
        on_diagonal = np.arange(width) if diagonal else np.arange(1, width + 1).cumsum() - 1
        size = width if diagonal else width * (width + 1) // 2
        entries = checked_floats(estimates, "whitenings", (count, size), -LARGEST_ENTRY, LARGEST_ENTRY)
        if not (entries[:, on_diagonal] > 0).all():
            raise ValueError("the estimate whitenings should have positive diagonals")
        log_determinants = checked_floats(estimates, "log_determinants", (count,), -LARGEST_LOG, LARGEST_LOG)
        return cls(entries, log_determinants, width, diagonal)

    def estimates(self) -> Estimates:
        return {"whitenings": self.entries, "log_determinants": self.log_determinants}

    def __len__(self) -> int:
        return len(self.entries)

    def unpacked(self, index: int) -> Floats:
        """Returns one W as a matrix of width x width, or as a vector if it is diagonal."""
        if self.diagonal:
            return np.asarray(self.entries[index])
        transposed = np.zeros((self.width, self.width))
        transposed[np.tri(self.width, dtype=bool)] = self.entries[index]
        return transposed.T


class Covariances:
    """Matrices, or vectors of variances when `kind` is "diagonal"."""

    def __init__(self, sample: Sample, kind: str) -> None:
        self.sample, self.kind = sample, kind
        self._known: dict[int, Floats] = {}
        self._values = sample.points if sample.numeric.all() else sample.points[:, sample.numeric]
        self._centred = [self._centre(rows) for rows in sample.classes]

    def needed_shrinkage(self) -> Floats:
        """Classes x 2: shares of the pooled covariance and its diagonal; zero for a regular class."""
        width = self._values.shape[1]
        shares = np.zeros((len(self._centred), 2))
        for label, centred in enumerate(self._centred):
            rows = len(self.sample) - len(shares) + 1 if self.kind == "pooled" else len(centred)
            too_few = rows <= (1 if self.kind == "diagonal" else width)
            if width and (too_few or not _regular(self._own(label))):
                shares[label] = max(0.1, width / (width + rows - 1)) / 2
        return shares

    def whitenings(self, shares: Iterable[Iterable[float]]) -> Whitenings:
        """Returns a whitening for each pair of `shares`, starting from the first class.

        A pair gives the shares of the class's covariance that are taken from the pooled one and from its diagonal.
        """
        found = [self._whitening(label, *pair) for label, pair in enumerate(shares)]
        entries = np.array([entries for entries, _ in found])
        log_determinants = np.array([log_determinant for _, log_determinant in found])
        return Whitenings(entries, log_determinants, self._values.shape[1], self.kind == "diagonal")

    def _whitening(self, label: int, pooled: float, diagonal: float) -> tuple[Floats, float]:
        """Returns a class's row of `Whitenings.entries`, and the log determinant of its covariance."""
        covariance = (1 - pooled - diagonal) * self._own(label)
        if pooled:
            covariance += pooled * self._pooled
        if diagonal:
            covariance += diagonal * (self._variances if self.kind == "diagonal" else np.diag(self._variances))
        if self.kind == "diagonal":
            return covariance**-0.5, float(np.log(covariance).sum())
        scales = np.sqrt(np.diag(covariance))
        factor = np.linalg.cholesky(covariance / np.outer(scales, scales))
        transposed = np.linalg.inv(factor) / scales
        return transposed[np.tri(len(scales), dtype=bool)], 2 * float(np.log(np.diag(factor) * scales).sum())

    def _centre(self, rows: slice) -> Floats:
        counts = self.sample.counts[rows]
        # Starting from one row makes a constant column exactly zero.
        offsets = self._values[rows] - self._values[rows.start]
        centred: Floats = (offsets - counts @ offsets / counts.sum()) * np.sqrt(counts)[:, None]
        return centred

    def _scatter(self, centred: Floats) -> Floats:
        return np.einsum("ij,ij->j", centred, centred) if self.kind == "diagonal" else centred.T @ centred

    def _own(self, label: int) -> Floats:
        if self.kind == "pooled":
            return self._pooled
        if label not in self._known:
            own = self._scatter(self._centred[label]) / max(float(self.sample.totals[label]) - 1, 1.0)
            if own.size * len(self._centred) > 2**20:
                return own
            self._known[label] = own
        return self._known[label]

    @cached_property
    def _pooled(self) -> Floats:
        freedom = max(float(self.sample.totals.sum()) - len(self._centred), 1.0)
        return self._scatter(np.vstack(self._centred)) / freedom

    @cached_property
    def _variances(self) -> Floats:
        """Pooled variances. A column that is constant within every class borrows from its total spread."""
        within = self._pooled if self.kind == "diagonal" else np.diag(self._pooled)
        total = self._values.var(axis=0)
        return np.where(within > 1e-20 * total, within, np.where(total > 0, total / 100, 1.0))


def _regular(covariance: Floats) -> bool:
    variances = covariance if covariance.ndim == 1 else np.diag(covariance)
    if not (variances > 1e-280).all():
        return False
    if covariance.ndim == 1:
        return True
    scales = np.sqrt(variances)
    return bool(np.linalg.eigvalsh(covariance / np.outer(scales, scales))[0] > SMALLEST_EIGENVALUE)
