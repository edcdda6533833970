"""This file computes figures from true labels, answers and posteriors, which are gathered batch by batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kdeclf.messages import notices
from kdeclf.messages.wording import listed, option
from kdeclf.model.decisions import Decisions
from kdeclf.model.policy import Policy
from kdeclf.model.thresholds import rounded_down
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.ranking import Rankings, Sweep, placements
from kdeclf.rows.labels import in_order
from kdeclf.rows.ties import Ties
from kdeclf.statistics.intervals import Intervals, linearised
from kdeclf.tables.names import number_of

Figures = dict[str, Any]
LOG_LOSS_FLOOR = 1e-15
RECALLS_LISTED = (0.1, 0.25, 0.5, 0.7, 0.8, 0.9, 0.95)
SELDOM = 0.1
"""A class is almost never answered if it gets fewer answers than this share of its rows."""


def ratio(top: float, bottom: float) -> float | None:
    """Return top / bottom, or None if bottom is zero."""
    return float(top / bottom) if bottom else None


def row_losses(truth: Ints, posterior: Floats) -> dict[str, Floats]:
    """Return each row's log loss and Brier score, by name. A class that the model lacks has a probability of zero."""
    known = posterior.shape[1]
    of_truth = np.where(truth < known, posterior[np.arange(len(truth)), truth.clip(max=known - 1)], 0.0)
    brier = (np.square(posterior).sum(axis=1) - 2 * of_truth + 1).clip(0)
    return {"log_loss": -np.log(of_truth.clip(LOG_LOSS_FLOOR)), "brier": brier}


class Scorecard:
    """A scorecard holds the sums and rankings of the scored rows. A label that the model lacks is added as a class.

    `emphasis` multiplies the weight of each class's rows, so that the figures are those of another mix of classes.
    """

    def __init__(self, classes: Sequence[str], order: Sequence[str] = (), emphasis: Floats | None = None) -> None:
        self._emphasis = emphasis
        self._observations = 0.0
        self.classes = list(classes)
        self._order = order
        self.known = len(classes)
        """This is the number of classes that the model has. They come first in `classes`."""
        self.confusion = np.zeros((self.known, self.known))
        """This is the rows' weight, as true classes x answers."""
        self.rows = 0
        self._sums: dict[str, Floats] = {}
        self._rankings = Rankings(self.known + 1)
        self.intervals = Intervals(self.known, emphasis)
        self._covered: Floats | None = None
        self.positive: int | None = None
        self.thresholds: list[float] = []
        """This holds the threshold in use, or one for each fold."""

    def blank(self) -> "Scorecard":
        """Return a card with the same classes, and no rows."""
        card = Scorecard(self.classes[: self.known], self._order, self._emphasis)
        for label in self.classes[self.known :]:
            card.add_class(label)
        return card

    def add_class(self, label: str) -> int:
        """Return the number given to a new true label, which the model does not have."""
        self.classes.append(label)
        self.confusion = np.pad(self.confusion, ((0, 1), (0, 0)))
        self.intervals.add_class()
        return len(self.classes) - 1

    def add(self, truth: Ints, answers: Ints, posterior: Floats, counts: Floats, among: Ties) -> None:
        losses = row_losses(truth, posterior)
        self.intervals.add(truth, answers, posterior, losses, counts, among)
        self.rows += len(truth)
        self._observations += float(counts.sum())
        counts = self._emphasised(truth, counts)
        np.add.at(self.confusion, (truth, answers), counts)
        for name, loss in losses.items():
            self._average(name, loss, counts)
        # The last column ranks right answers above wrong ones by their confidence.
        positive = np.column_stack([np.equal(truth[:, None], np.arange(self.known)), posterior.argmax(axis=1) == truth])
        self._rankings.add(np.column_stack([posterior, posterior.max(axis=1)]), positive, counts)

    def record(
        self, policy: Policy, decisions: Decisions, truth: Ints, counts: Floats, majority: int, among: Ties
    ) -> None:
        """Add decided rows, with the figures that the policy calls for."""
        answers = decisions.answers
        known = truth < self.known
        self.add(truth, answers, decisions.posterior, counts, among)
        counts = self._emphasised(truth, counts)
        self._average("baseline_accuracy", truth == majority, counts)
        column = np.where(known, truth, 0)
        if policy.costs is not None:
            # The cost table has no row for a class that the model never saw, so that is the worst mistake.
            self._average("mean_cost", np.where(known, policy.costs[column, answers], policy.costs.max()), counts)
        if policy.min_confidence is not None:
            self._average("accepted_share", ~decisions.uncertain, counts)
            self._average("accepted_accuracy", answers == truth, counts * ~decisions.uncertain)
        if policy.top:
            self._average("top_accuracy", (decisions.likeliest(policy.top) == truth[:, None]).any(axis=1), counts)
        if policy.novelty:
            self._average("novel_share", decisions.novel, counts)
        if decisions.sets is not None:
            covered = known & decisions.sets[np.arange(len(truth)), column]
            self._average("coverage", covered, counts)
            self._average("mean_set_size", decisions.sets.sum(axis=1), counts)
            so_far = 0 if self._covered is None else self._covered
            self._covered = so_far + np.bincount(truth[covered], counts[covered], self.known).astype(float)

    def _emphasised(self, truth: Ints, counts: Floats) -> Floats:
        return counts if self._emphasis is None else counts * self._emphasis[truth]

    def _average(self, name: str, values: np.ndarray, counts: Floats) -> None:
        """Add to the weighted mean that will be reported as `name`."""
        self._sums[name] = self._sums.get(name, 0) + np.array([(counts * values).sum(), counts.sum()])

    def sweep(self, label: int | None) -> Sweep:
        """Return the sweep of a class against the rest.

        For None, it ranks by confidence the rows whose likeliest class is right against the others.
        """
        return self._rankings.sweep(self.known if label is None else label)

    def figures(self, intervals: bool = True) -> Figures:
        """Return all the figures of the rows so far, as JSON values."""
        confusion = np.pad(self.confusion, ((0, 0), (0, len(self.classes) - self.known)))
        right = np.diag(confusion)
        support = confusion.sum(axis=1)
        answered = confusion.sum(axis=0)
        total = support.sum()
        present = support > 0
        involved = support + answered > 0
        chance = float((support / total) @ (answered / total))
        sweeps = [self.sweep(c) for c in range(self.known)]
        by_class = [self._class_figures(c, float(support[c]), sweeps) for c in range(len(self.classes))]
        areas = [each["roc_auc"] for each, rows in zip(by_class, support, strict=True) if rows]
        number = int if not (confusion % 1).any() else float
        figures = {
            "rows": self.rows if self.intervals.fractional else round(self._observations),
            "classes": self.classes,
            "confusion": confusion.astype(number).tolist(),
            "accuracy": float(right.sum() / total),
            "balanced_accuracy": float((right[present] / support[present]).mean()),
            "macro_f1": float((2 * right[involved] / (support + answered)[involved]).mean()),
            "kappa": ratio(right.sum() / total - chance, 1 - chance) if involved.sum() > 1 else None,
            "roc_auc": float(np.mean(areas)) if len(areas) > 1 else None,
            **{name: ratio(*sums) for name, sums in self._sums.items()},
            **self._steps(confusion),
            **self._threshold_figures(),
            "per_class": {
                label: {
                    "precision": ratio(right[c], answered[c]),
                    "recall": ratio(right[c], support[c]),
                    "f1": ratio(2 * right[c], support[c] + answered[c]),
                    "support": number(support[c]),
                    **by_class[c],
                }
                for c, label in enumerate(self.classes)
            },
        }
        return figures | ({"intervals": self.intervals.around(figures, confusion, sweeps)} if intervals else {})

    def _steps(self, confusion: Floats) -> Figures:
        """Return `mean_steps`, the mean distance from answer to truth along the order of three or more classes.

        It is left out if the classes have no order, and is None if some row's label has no place in it.
        """
        scale = self._order or in_order(label for label in self.classes if number_of(label) is not None)
        ranks = {label: place for place, label in enumerate(scale)}
        places = np.array([ranks.get(label, np.nan) for label in self.classes])
        if self.known < 3 or not (self._order or np.isfinite(places[: self.known]).all()):
            return {}
        steps = float((confusion * np.abs(places[:, None] - places))[confusion > 0].sum() / confusion.sum())
        return {"mean_steps": None if np.isnan(steps) else steps}

    def influences(self, truth: Ints, answers: Ints, posterior: Floats) -> dict[str, Floats]:
        """Return each headline figure's derivative by each row's share of the weight, for some of the card's rows."""
        shares = np.pad(self.confusion, ((0, 0), (0, len(self.classes) - self.known))) / self.confusion.sum()
        influences = {key: loss - np.divide(*self._sums[key]) for key, loss in row_losses(truth, posterior).items()}
        for key in ("accuracy", "balanced_accuracy", "macro_f1", "kappa"):
            slopes = linearised(key, shares, shares)[1]
            influences[key] = (
                slopes["right"][truth] * (truth == answers) + slopes["support"][truth] + slopes["answered"][answers]
            )
        influences["roc_auc"] = np.zeros(len(truth))
        present = shares.any(axis=1)
        for c in np.flatnonzero(present[: self.known] & (present.sum() > 1)).tolist():
            sweep = self.sweep(c)
            ranks = np.diff([sweep.false_alarms, sweep.hits], prepend=0).T[::-1] / self.confusion.sum()
            as_other, as_positive = (
                np.interp(posterior[:, c], sweep.thresholds[::-1], each)
                for each in (placements(ranks) / ranks.sum(axis=0)).T
            )
            influences["roc_auc"] += np.where(truth == c, as_positive, as_other) / present.sum()
        return influences

    def _class_figures(self, label: int, support: float, sweeps: list[Sweep]) -> Figures:
        figures: Figures
        if label < self.known:
            figures = {"average_precision": sweeps[label].average_precision, "roc_auc": sweeps[label].roc_auc}
        else:
            # The model gives an unknown class the same probability, zero, on every row.
            share = support / float(self.confusion.sum())
            figures = {"average_precision": share, "roc_auc": 0.5 if share < 1 else None}
        if self._covered is not None:
            figures["coverage"] = ratio(self._covered[label] if label < self.known else 0, support)
        return figures

    def _threshold_figures(self) -> Figures:
        """Return the positive class, the threshold in use, and a table of what several thresholds give."""
        if self.positive is None:
            return {}
        sweep = self.sweep(self.positive)
        by_likelier_class = self.known == 2 and "mean_cost" not in self._sums
        in_use = 0.5 if by_likelier_class else None
        if self.thresholds:
            in_use = float(np.median(self.thresholds))
        steps = sweep.recall.searchsorted(np.array(RECALLS_LISTED) - 1e-12).clip(max=len(sweep.hits) - 1)
        chosen = {*(rounded_down(value, 3) for value in sweep.thresholds[steps]), *([] if in_use is None else [in_use])}
        table = [
            {"threshold": threshold, **self._as_answered(self.positive)} if threshold == in_use else sweep.at(threshold)
            for threshold in sorted(chosen, reverse=True)
        ]
        return {"positive": self.classes[self.positive], "threshold": in_use, "thresholds": table}

    def _as_answered(self, positive: int) -> Figures:
        """Return the figures that the actual answers gave for a class.

        No one threshold gives these, since each fold and each kind of row had a threshold of its own.
        """
        hits = self.confusion[positive, positive]
        support = self.confusion[positive].sum()
        flagged = self.confusion[:, positive].sum()
        total = self.confusion.sum()
        return {
            "recall": ratio(hits, support),
            "precision": ratio(hits, flagged),
            "flagged_share": ratio(flagged, total),
            "lift": ratio(hits / total, (flagged / total) * (support / total)),
        }


def standing(figures: Figures) -> tuple[float, float]:
    """Return a sort key that orders figures from worst to best: by accuracy or micro F1, and then by log loss.

    Micro F1 is undefined only where no tag was missed or made up, so that counts as 1.
    """
    score = figures["micro_f1" if "micro_f1" in figures else "accuracy"]
    return 1.0 if score is None else round(score, 9), -figures["log_loss"]


def warn_of_unanswered(classes: Sequence[str], truth: Floats, answered: Floats) -> None:
    """Warn of classes that are almost never answered. `truth` and `answered` count each class's rows and answers."""
    if seldom := [classes[c] for c in np.flatnonzero((truth >= 5) & (answered < SELDOM * truth)).tolist()]:
        goals = f"{option('recall')}, {option('precision')} or {option('threshold')}"
        flags = f"{option('positive', seldom[0])} with {goals}"
        notices.warn(
            "rare-answer", f"the model almost never answers {listed(seldom)}. To catch such rows, give {flags}."
        )
