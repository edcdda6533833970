"""This file measures how well scores rank positive rows above the others, for ROC and precision-recall curves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.probability import log

MOST_EXACT = 2**19
"""Up to this many scores, over all columns, are kept one by one. More are put in bins."""
LOWEST = -7.4
"""LOWEST and HIGHEST bound asinh(log odds) over the probabilities that a float can hold."""
HIGHEST = 4.4
"""This is the upper bound of asinh(log odds), where the last bin ends."""


@dataclass(frozen=True)
class Sweep:
    """A sweep is the weight of the positive rows (`hits`) and of the others at or above each falling threshold."""

    thresholds: Floats
    hits: Floats
    false_alarms: Floats

    @classmethod
    def of(cls, scores: Floats, positive: Mask, counts: Floats) -> Self:
        distinct, step = np.unique(-scores, return_inverse=True)
        hits, false_alarms = (np.bincount(step, counts * side).cumsum().astype(float) for side in (positive, ~positive))
        return cls(-distinct, hits, false_alarms)

    @property
    def recall(self) -> Floats:
        return self.hits / (float(self.hits[-1]) or 1)

    @property
    def precision(self) -> Floats:
        return self.hits / (self.hits + self.false_alarms)

    @property
    def flagged(self) -> Floats:
        """Return the share of all the weight that is at or above each threshold."""
        rows = self.hits + self.false_alarms
        return rows / float(rows[-1])

    @property
    def base_rate(self) -> float:
        return float(self.precision[-1])

    @property
    def roc_auc(self) -> float | None:
        """Return the chance that a positive row outranks another, or None if a side is empty. A tie counts half."""
        if not (self.hits[-1] and self.false_alarms[-1]):
            return None
        heights = (self.recall + np.append(0, self.recall[:-1])) / 2
        return min(1.0, float(np.diff(self.false_alarms / self.false_alarms[-1], prepend=0) @ heights))

    @property
    def average_precision(self) -> float | None:
        return min(1.0, float(np.diff(self.recall, prepend=0) @ self.precision)) if self.hits[-1] else None

    def at(self, threshold: float) -> dict[str, float | None]:
        """Return the figures that come of flagging the rows at or above this threshold."""
        step = int((-self.thresholds).searchsorted(-threshold, "right")) - 1
        precision = float(self.precision[step]) if step >= 0 else None
        return {
            "threshold": threshold,
            "recall": (float(self.recall[step]) if step >= 0 else 0.0) if self.hits[-1] else None,
            "precision": precision,
            "flagged_share": float(self.flagged[step]) if step >= 0 else 0.0,
            "lift": precision / self.base_rate if precision is not None and self.base_rate else None,
        }


def binned(scores: Floats, bins: int) -> Ints:
    """Return each probability's bin. The bins are of equal width in asinh(log odds)."""
    warped = np.arcsinh(log(scores) - log(1 - scores.clip(max=1)))
    numbers: Ints = ((warped - LOWEST) * (bins / (HIGHEST - LOWEST))).clip(0, bins - 1).astype(int)
    return numbers


def placements(ranks: Floats) -> Floats:
    """Return, by score and class, the share of the other class that a row is ranked rightly against, minus the AUC.

    `ranks` holds the rows' weights as rising scores x (other, positive), and the result has that shape. These are
    DeLong's placement values, centred.
    """
    if not ranks.any(axis=0).all():
        return 0 * ranks
    shares = ranks / ranks.sum(axis=0)
    below = shares.cumsum(axis=0) - shares / 2
    beaten: Floats = np.column_stack([1 - below[:, 1], below[:, 0]]) - (shares[:, 1] * below[:, 0]).sum()
    return beaten


class Rankings:
    """This gathers columns of probabilities in bounded memory: exactly at first, then in fine bins of log odds."""

    def __init__(self, columns: int) -> None:
        self._columns = columns
        self._room = max(2048, MOST_EXACT // columns)
        self._bins = int(np.clip(2**20 // columns, 1024, 2**16))
        self._exact: list[tuple[Floats, Mask, Floats]] = []
        self._binned: Floats | None = None
        """These are the rows' weights, as columns x bins x (other, positive)."""

    def add(self, scores: Floats, positive: Mask, counts: Floats) -> None:
        """Add a batch of rows. `scores` and `positive` are rows x columns, and `counts` holds the rows' weights."""
        self._exact.append((scores, positive, counts))
        self._room -= len(counts)
        while self._room < 0 and self._exact:
            self._bin(*self._exact.pop(0))

    def _bin(self, scores: Floats, positive: Mask, counts: Floats) -> None:
        if self._binned is None:
            self._binned = np.zeros((self._columns, self._bins, 2))
        cells = (binned(scores, self._bins) + self._bins * np.arange(self._columns)) * 2 + positive
        np.add.at(self._binned.reshape(-1), cells.ravel(), counts.repeat(self._columns))

    def sweep(self, column: int) -> Sweep:
        if self._binned is None:
            scores, positive, counts = zip(*self._exact, strict=True)
            column_scores = np.concatenate([part[:, column] for part in scores])
            column_positive = np.concatenate([part[:, column] for part in positive])
            return Sweep.of(column_scores, column_positive, np.concatenate(counts))
        used = np.flatnonzero(self._binned[column].any(axis=1))[::-1]
        log_odds = np.sinh(LOWEST + (used + 0.5) * ((HIGHEST - LOWEST) / self._bins))
        false_alarms, hits = self._binned[column, used].cumsum(axis=0).T
        return Sweep(np.exp(-np.logaddexp(0, -log_odds)), hits, false_alarms)
