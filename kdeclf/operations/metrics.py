"""Figures from true labels, answers and posteriors, gathered batch by batch."""

from collections.abc import Sequence
from typing import Any, Final

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints

Figures = dict[str, Any]
LOG_LOSS_FLOOR = 1e-15
SIDES: Final = ("left", "right")


def ratio(top: float, bottom: float) -> float | None:
    return float(top / bottom) if bottom else None


class Scorecard:
    """Holds sums, and for exact AUC the posteriors. True labels beyond the model's classes get rows too."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = list(classes)
        self.known = len(classes)
        self.confusion = np.zeros((self.known, self.known))
        self.rows = 0
        self._sums: dict[str, Floats] = {}
        self._truth: list[Ints] = []
        self._counts: list[Floats] = []
        self._posteriors: list[Floats] = []

    def add_class(self, label: str) -> int:
        self.classes.append(label)
        self.confusion = np.pad(self.confusion, ((0, 1), (0, 0)))
        return len(self.classes) - 1

    def add(self, truth: Ints, answers: Ints, posterior: Floats, counts: Floats) -> None:
        np.add.at(self.confusion, (truth, answers), counts)
        own = np.where(truth < self.known, posterior[np.arange(len(truth)), truth.clip(max=self.known - 1)], 0.0)
        self.average("log_loss", -np.log(own.clip(LOG_LOSS_FLOOR)), counts)
        self.average("brier", (np.square(posterior).sum(axis=1) - 2 * own + 1).clip(0), counts)
        self.rows += len(truth)
        self._truth.append(truth.astype(np.int16))
        self._counts.append(np.broadcast_to(1.0, len(counts)) if (counts == 1).all() else counts)
        self._posteriors.append(posterior)

    def average(self, name: str, values: np.ndarray, counts: Floats) -> None:
        """Add to the weighted mean that will be reported as `name`."""
        self._sums[name] = self._sums.get(name, 0) + np.array([(counts * values).sum(), counts.sum()])

    def outcomes(self) -> tuple[Ints, Floats]:
        """Every row's true class and count."""
        return np.concatenate(self._truth), np.concatenate(self._counts)

    def posterior_of(self, label: int) -> Floats:
        return np.concatenate([part[:, label] for part in self._posteriors])

    def figures(self) -> Figures:
        confusion = np.pad(self.confusion, ((0, 0), (0, len(self.classes) - self.known)))
        right, support, answered = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
        total, present, involved = support.sum(), support > 0, support + answered > 0
        chance = float(support @ answered) / total**2
        number = int if not (confusion % 1).any() else float
        return {
            "rows": number(total) if number is int else self.rows,
            "classes": self.classes,
            "confusion": confusion.astype(number).tolist(),
            "accuracy": float(right.sum() / total),
            "balanced_accuracy": float((right[present] / support[present]).mean()),
            "macro_f1": float((2 * right[involved] / (support + answered)[involved]).mean()),
            "kappa": ratio(right.sum() / total - chance, 1 - chance) if involved.sum() > 1 else None,
            "roc_auc": self._macro_auc(np.flatnonzero(present)),
            **{name: ratio(*sums) for name, sums in self._sums.items()},
            "per_class": {
                label: {
                    "precision": ratio(right[c], answered[c]),
                    "recall": ratio(right[c], support[c]),
                    "f1": ratio(2 * right[c], support[c] + answered[c]),
                    "support": number(support[c]),
                }
                for c, label in enumerate(self.classes)
            },
        }

    def _macro_auc(self, present: Ints) -> float | None:
        if len(present) < 2:
            return None
        # The model gives an unknown class the same probability, zero, on every row.
        areas = [self._auc(c) if c < self.known else 0.5 for c in present.tolist()]
        return float(np.mean(areas))

    def _auc(self, label: int) -> float:
        """The chance that a row of this class outranks one of another; a tie counts half."""
        batches = list(zip(self._truth, self._posteriors, self._counts, strict=True))
        others = np.concatenate([posterior[truth != label, label] for truth, posterior, _ in batches])
        # Unweighted rows, the usual case, need no second copy: a row's rank is the weight below it.
        below = None
        if any((counts != 1).any() for counts in self._counts):
            weights = np.concatenate([counts[truth != label] for truth, _, counts in batches])
            below = np.append(0, weights[others.argsort()].cumsum())
        others.sort()
        wins = 0.0
        for truth, posterior, counts in batches:
            own = np.flatnonzero(truth == label)
            own = own[posterior[own, label].argsort()]
            for ranks in (others.searchsorted(posterior[own, label], side) for side in SIDES):
                wins += float(counts[own] @ (ranks if below is None else below[ranks]))
        support = self.confusion[label].sum()
        return min(1.0, float(wins / (2 * support * (len(others) if below is None else below[-1]))))
