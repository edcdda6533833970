"""This module tells how a model's answers fared on held-out training rows, under its own priors and threshold."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from kdeclf.errors import OptionError
from kdeclf.model.blend import Holdout
from kdeclf.model.decisions import HeadDecider
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.operations.describe import accuracy_interval
from kdeclf.rows.split import RowKind, Scheme


@dataclass(frozen=True)
class TrackRecord:
    """A record holds one head's answers to the held-out rows of one kind, such as strangers.

    Shares go by the rows' weights.
    """

    kind: RowKind
    held: Holdout
    answers: Ints
    threshold: float | None

    @property
    def accuracy(self) -> float:
        """Return the share that was answered rightly. A row that is alone in its class counts as wrong."""
        right = np.average(self.answers == self.held.labels, weights=self.held.counts)
        return float(right) * (1 - self.held.unscored)

    @property
    def interval(self) -> tuple[float, float]:
        """Return the 95% interval of the accuracy."""
        return accuracy_interval(self.held, self.accuracy)

    def rows_of(self, label: int) -> int:
        """Return how many of the held-out rows are of this class."""
        return int(np.count_nonzero(self.held.labels == label))

    def rate(self, label: int) -> float | None:
        """Return the share of the rows that are of this class."""
        return _mean(self.held.labels == label, self.held.counts)

    def flagged_share(self, label: int) -> float | None:
        """Return the share of the rows that were given this answer."""
        return _mean(self.answers == label, self.held.counts)

    def recall(self, label: int) -> float | None:
        """Return the share of the class's rows that were found. It is None if none was held out."""
        return _mean(self.answers == label, self.held.counts * (self.held.labels == label))

    def precision(self, label: int) -> float | None:
        """Return the share of these answers that were right. It is None if none was given."""
        return _mean(self.held.labels == label, self.held.counts * (self.answers == label))


def _mean(values: np.ndarray, weights: Floats) -> float | None:
    return float(np.average(values, weights=weights)) if weights.any() else None


def tested_kinds(model: Model) -> list[RowKind]:
    """Return the kinds of row that the model was tested on.

    The first is `Model.cautious_kind`, whose figure leads every report: strangers or later rows, if either was tested.
    """
    head = model.head
    kinds = [model.cautious_kind]
    for kind, blend in head.blends.items():
        not_forward = kind == RowKind.LATER and blend.holdout.scheme != Scheme.FORWARD
        never_met = kind == RowKind.FAMILIAR and model.router.knows_no_group
        if kind not in kinds and not not_forward and not never_met:
            kinds.append(kind)
    return kinds


def track_record(decider: HeadDecider, kind: RowKind) -> TrackRecord | None:
    """Return the head's record on rows of this kind.

    It is None if none was held out, or if its goal is out of reach there.
    """
    held = decider.head.blend_for(kind).holdout
    if held.counts.any():
        with suppress(OptionError):
            return TrackRecord(kind, held, decider.held_out_answers(kind), decider.rule(kind).threshold)
    return None
