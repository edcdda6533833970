"""This file computes the figures for rows that have several tags, for one model and for the difference of two."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kdeclf.model.decisions import Decisions
from kdeclf.model.policy import Policy
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import Hashes
from kdeclf.numerics.ranking import Sweep
from kdeclf.rows.labels import ClassFinder
from kdeclf.rows.tags import incidence_of
from kdeclf.rows.ties import Ties
from kdeclf.statistics.metrics import Figures, Scorecard
from kdeclf.statistics.tag_intervals import Design, MeanLoss, Share, difference, interval

TAG_HEADLINE = ("micro_f1", "macro_f1", "exact_match", "log_loss")
LEAST_CHANCE = 1e-6


def widened(block: np.ndarray, places: Ints, width: int, filler: float = 0) -> np.ndarray:
    """Return an array of `width` columns, with the block's columns at the indices `places`, and `filler` elsewhere."""
    wide = np.full((len(block), width), filler, block.dtype)
    wide[:, places] = block
    return wide


@dataclass(frozen=True)
class Tagged:
    """This holds scored rows. `truths`, `answers` and `chances` are rows x tags, and `counts` has the rows' weights."""

    names: list[str]
    truths: Mask
    answers: Mask
    chances: Floats
    counts: Floats
    ties: Ties

    @property
    def rows(self) -> int:
        """Return the number of rows. If all weights are whole numbers, they count as copies."""
        return len(self.counts) if (self.counts % 1).any() else int(self.counts.sum())

    @cached_property
    def design(self) -> Design:
        return Design(self.counts, self.ties)

    @cached_property
    def estimates(self) -> dict[str, Share | MeanLoss]:
        """Return the headline figures by name, in a form that can give intervals."""
        hits = self.truths & self.answers
        wrong = self.truths != self.answers
        exact = ~wrong.any(axis=1, keepdims=True)
        of_truth = np.where(self.truths, self.chances, 1 - self.chances)
        # F1 is the share of the true and the answered tags that are hits, so each hit counts twice.
        return {
            "micro_f1": Share(2 * hits.sum(axis=1, keepdims=True), wrong.sum(axis=1, keepdims=True), self.design),
            "macro_f1": Share(2 * hits.astype(np.int8), wrong, self.design),
            "exact_match": Share(exact, ~exact, self.design),
            "log_loss": MeanLoss(-np.log(of_truth.clip(LEAST_CHANCE)).mean(axis=1), self.design),
        }

    def headline(self) -> dict[str, float | None]:
        """Return the value of each headline figure. F1 is None if no tag is true or answered."""
        return {name: estimate.value for name, estimate in self.estimates.items()}

    def per_tag(self) -> Iterator[tuple[str, dict[str, float | None]]]:
        for name, truth, answer, chance in zip(self.names, self.truths.T, self.answers.T, self.chances.T, strict=True):
            hits, support, flagged = (float(self.counts @ each) for each in (truth & answer, truth, answer))
            yield (
                name,
                {
                    "precision": hits / flagged if flagged else None,
                    "recall": hits / support if support else None,
                    "f1": 2 * hits / (support + flagged) if support + flagged else None,
                    "average_precision": Sweep.of(chance, truth, self.counts).average_precision if support else None,
                    "support": round(support, 6),
                },
            )


class _Part(NamedTuple):
    """A part is some rows as a card records them. A row without a group has zero, and one without a time has NaN."""

    truth: Ints
    answers: Mask
    chances: Floats
    counts: Floats
    groups: Hashes
    times: Floats
    novel: Mask


class TagCard:
    """This is the scorecard for tags. A row's true class is its set of tags. The rows are kept for the intervals."""

    def __init__(self, tags: list[str], separator: str, classes: Sequence[str] = ()) -> None:
        self.tags = tags
        self.separator = separator
        self.classes = list(classes)
        self.rows = 0
        self._parts: list[_Part] = []
        self._novelty = False

    def blank(self) -> "TagCard":
        return TagCard(self.tags, self.separator, self.classes)

    def record(
        self, policy: Policy, decisions: Decisions, truth: Ints, counts: Floats, majority: int, among: Ties
    ) -> None:
        groups = np.zeros(len(truth), np.uint64) if among.groups is None else among.groups
        times = np.full(len(truth), np.nan) if among.times is None else among.times
        self._parts.append(
            _Part(truth, decisions.answers > 0, decisions.posterior, counts, groups, times, decisions.novel)
        )
        self.rows = self.rows + len(truth)
        self._novelty = policy.novelty

    def _whole(self) -> _Part:
        """Return all the recorded rows as one part."""
        return _Part(*map(np.concatenate, zip(*self._parts, strict=True)))

    def tagged(self, names: list[str]) -> Tagged:
        """Return the rows with a column for each of `names`, which must include the card's tags.

        A tag that the model never saw is never answered.
        """
        whole = self._whole()
        sets, which = np.unique(whole.truth, return_inverse=True)
        truths = incidence_of([self.classes[at] for at in sets], self.separator, self.tags)[1][which]
        places = np.array(list(map(ClassFinder(names).find, self.tags)))
        blocks = (truths, whole.answers, whole.chances)
        truths, answers, chances = (widened(block, places[: block.shape[1]], len(names)) for block in blocks)
        return Tagged(names, truths, answers, chances, whole.counts, Ties(whole.groups, whole.times))

    def figures(self, intervals: bool = True) -> Figures:
        tagged = self.tagged(self.tags)
        whole = self._whole()
        figures: Figures = {"rows": tagged.rows, "tags": self.tags, **tagged.headline()}
        figures["baseline_exact_match"] = float(np.bincount(whole.truth, whole.counts).max() / whole.counts.sum())
        if self._novelty:
            figures["novel_share"] = float(np.average(whole.novel, weights=whole.counts))
        figures["per_class"] = dict(tagged.per_tag())
        if intervals:
            figures["intervals"] = {name: interval(estimate) for name, estimate in tagged.estimates.items()}
        return figures


Card = Scorecard | TagCard


class TagDifferences:
    """This gives new minus old for two models of tags. Both score the same rows, so the intervals are paired."""

    def __init__(self, old: list[str], new: list[str], separator: str) -> None:
        self.cards = TagCard(old, separator), TagCard(new, separator)

    def add(self, truths: Sequence[Ints], decided: Sequence[Decisions], counts: Floats, among: Ties) -> None:
        for card, truth, decisions in zip(self.cards, truths, decided, strict=True):
            card.record(Policy(), decisions, truth, counts, 0, among)

    def figures(self) -> Figures:
        earlier, names = (card.tags for card in self.cards)
        finder = ClassFinder(names)
        names = names + [name for name in earlier if finder.find(name) is None]
        old, new = (card.tagged(names) for card in self.cards)
        return {
            "labelled_rows": new.rows,
            "old": old.headline(),
            "new": new.headline(),
            "difference": {name: difference(old.estimates[name], new.estimates[name]) for name in TAG_HEADLINE},
            "per_class": {"old": dict(old.per_tag()), "new": dict(new.per_tag())},
        }
