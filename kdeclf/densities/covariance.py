"""This file estimates each class's covariance of the numeric columns, and repairs those that are singular."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from kdeclf.densities.estimates import LARGEST_LOG, Estimates, checked_floats
from kdeclf.densities.sample import Sample
from kdeclf.numerics.arrays import Floats

SMALLEST_EIGENVALUE = 1e-10
"""A covariance is singular if its correlation matrix, which has no units, has an eigenvalue no larger than this."""
LARGEST_ENTRY = 1e170
"""No entry of a whitening is larger. One over the root of the smallest float is about 1e162."""


@dataclass(frozen=True, eq=False)
class Whitenings:
    """These are the whitenings of some covariances.

    A whitening is a matrix W such that x @ W has the identity as its covariance.
    """

    NAMES: ClassVar[tuple[str, ...]] = ("whitenings", "log_determinants")
    """These are the names under which the whitenings are stored in a density's estimates."""

    entries: Floats
    """Each row is one W: its upper triangle column by column, or just its diagonal if `diagonal`. The rest is zero."""
    log_determinants: Floats
    """These are the log determinants of the covariances, one for each row of `entries`."""
    width: int
    diagonal: bool

    @classmethod
    def checked(cls, estimates: Estimates, count: int, width: int, kind: str) -> Self:
        """Return the `count` whitenings of `width` columns that the estimates hold, or raises ValueError."""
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
        """Return one W as a matrix of width x width, or as a vector if it is diagonal."""
        if self.diagonal:
            return np.asarray(self.entries[index])
        transposed = np.zeros((self.width, self.width))
        transposed[np.tri(self.width, dtype=bool)] = self.entries[index]
        return transposed.T


class Covariances:
    """These are the covariances of a sample's classes: matrices, or vectors of variances if `kind` is "diagonal"."""

    def __init__(self, sample: Sample, kind: str) -> None:
        self.sample = sample
        self.kind = kind
        self._cached: dict[int, Floats] = {}
        self._values = sample.points if sample.numeric.all() else sample.points[:, sample.numeric]
        self._centred = [self._centre(rows) for rows in sample.classes]

    def needed_shrinkage(self) -> Floats:
        """Return the shrinkage that makes each class's covariance invertible, as classes x 2.

        The two are the shares to take from the pooled covariance and from its diagonal. Both are zero for a class that
        needs no repair.
        """
        width = self._values.shape[1]
        shares = np.zeros((len(self._centred), 2))
        for label, centred in enumerate(self._centred):
            rows = len(self.sample) - len(shares) + 1 if self.kind == "pooled" else len(centred)
            too_few = rows <= (1 if self.kind == "diagonal" else width)
            if width and (too_few or not _regular(self._unshrunk(label))):
                shares[label] = max(0.1, width / (width + rows - 1)) / 2
        return shares

    def whitenings(self, shares: Iterable[Iterable[float]]) -> Whitenings:
        """Return a whitening for each pair of `shares`, starting from the first class.

        A pair gives the shares of the class's covariance that are taken from the pooled one and from its diagonal.
        """
        by_class = [self._whitening(label, *pair) for label, pair in enumerate(shares)]
        entries = np.array([entries for entries, _ in by_class])
        log_determinants = np.array([log_determinant for _, log_determinant in by_class])
        return Whitenings(entries, log_determinants, self._values.shape[1], self.kind == "diagonal")

    def _whitening(self, label: int, pooled: float, diagonal: float) -> tuple[Floats, float]:
        """Return a class's row of `Whitenings.entries`, and the log determinant of its covariance."""
        covariance = (1 - pooled - diagonal) * self._unshrunk(label)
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
        """Return a class's rows less their mean, each multiplied by the square root of its count."""
        counts = self.sample.counts[rows]
        # Starting from one row makes a constant column exactly zero.
        offsets = self._values[rows] - self._values[rows.start]
        centred: Floats = (offsets - counts @ offsets / counts.sum()) * np.sqrt(counts)[:, None]
        return centred

    def _scatter(self, centred: Floats) -> Floats:
        return np.einsum("ij,ij->j", centred, centred) if self.kind == "diagonal" else centred.T @ centred

    def _unshrunk(self, label: int) -> Floats:
        """Return a class's covariance before any shrinkage. It is cached unless the cache would be large."""
        if self.kind == "pooled":
            return self._pooled
        if label not in self._cached:
            covariance = self._scatter(self._centred[label]) / max(float(self.sample.totals[label]) - 1, 1.0)
            if covariance.size * len(self._centred) > 2**20:
                return covariance
            self._cached[label] = covariance
        return self._cached[label]

    @cached_property
    def _pooled(self) -> Floats:
        freedom = max(float(self.sample.totals.sum()) - len(self._centred), 1.0)
        return self._scatter(np.vstack(self._centred)) / freedom

    @cached_property
    def _variances(self) -> Floats:
        """Return the pooled variances. A column that is constant in every class gets 1% of its total variance, or 1."""
        within = self._pooled if self.kind == "diagonal" else np.diag(self._pooled)
        total = self._values.var(axis=0)
        return np.where(within > 1e-20 * total, within, np.where(total > 0, total / 100, 1.0))


def _regular(covariance: Floats) -> bool:
    """Return whether a covariance is safely invertible."""
    variances = covariance if covariance.ndim == 1 else np.diag(covariance)
    if not (variances > 1e-280).all():
        return False
    if covariance.ndim == 1:
        return True
    scales = np.sqrt(variances)
    return bool(np.linalg.eigvalsh(covariance / np.outer(scales, scales))[0] > SMALLEST_EIGENVALUE)
