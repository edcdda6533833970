"""The figures of several tags a row, with 95% intervals from a bootstrap over rows, or over their groups."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kdeclf.model.decisions import Decisions
from kdeclf.model.policy import Policy
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.ranking import Sweep
from kdeclf.rows.labels import ClassFinder
from kdeclf.rows.tags import incidence_of
from kdeclf.rows.ties import Ties
from kdeclf.statistics.metrics import Figures, Scorecard

TAG_HEADLINE = ("micro_f1", "macro_f1", "exact_match", "log_loss")
DRAWS = 400
MOST_UNITS = 2000
LEAST_CHANCE = 1e-6


def widened(block: np.ndarray, places: Ints, width: int, filler: float = 0) -> np.ndarray:
    """The block's columns at these places among `width` columns."""
    every = np.full((len(block), width), filler, block.dtype)
    every[:, places] = block
    return every


@dataclass(frozen=True)
class Tagged:
    """Rows x tags of truths, answers and probabilities."""

    names: list[str]
    truths: Mask
    answers: Mask
    chances: Floats
    counts: Floats
    units: Ints
    """Rows with one number are drawn together."""

    @property
    def rows(self) -> int:
        """Whole weights are copies of their rows."""
        return len(self.counts) if (self.counts % 1).any() else int(self.counts.sum())

    def _sums(self) -> Floats:
        """For each unit: its weight, exact matches and loss, and then each tag's hits and errors."""
        wrong = self.truths != self.answers
        losses = np.where(self.truths, self.chances, 1 - self.chances)
        rows = [np.ones(len(wrong)), ~wrong.any(axis=1), -np.log(losses.clip(LEAST_CHANCE)).mean(axis=1)]
        units = np.unique(self.units, return_inverse=True)[1] % MOST_UNITS
        columns = (*rows, *(self.truths & self.answers).T, *wrong.T)
        return np.column_stack([np.bincount(units, self.counts * column) for column in columns]).astype(float)

    def drawn(self) -> dict[str, Floats]:
        """Each headline figure as it is, and then in each draw. Equal units get equal draws."""
        sums = self._sums()
        times = np.random.default_rng(0).multinomial(len(sums), np.full(len(sums), 1 / len(sums)), DRAWS)
        totals = np.vstack([sums.sum(axis=0), times @ sums])
        hits, wrong = np.hsplit(totals[:, 3:], 2)
        met = hits + wrong > 0
        figures = (
            2 * hits.sum(axis=1) / (2 * hits + wrong).sum(axis=1).clip(1e-300),
            (2 * hits / (2 * hits + wrong).clip(1e-300)).sum(axis=1) / met.sum(axis=1).clip(1),
            totals[:, 1] / totals[:, 0],
            totals[:, 2] / totals[:, 0],
        )
        return dict(zip(TAG_HEADLINE, figures, strict=True))

    def ends(self, draws: Floats) -> dict[str, float | None]:
        """A handful of rows gives no interval, and so passes no gate on one."""
        ends = np.quantile(draws[1:], [0.025, 0.975]).tolist() if len(np.unique(self.units)) >= 5 else [None] * 2
        return dict(zip(("low", "high"), ends, strict=True))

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


class TagCard:
    """Takes a Scorecard's place. A row's true class is its set of tags, and the rows are kept for the bootstrap."""

    def __init__(self, tags: list[str], separator: str, classes: Sequence[str] = ()) -> None:
        self.tags = tags
        self.separator = separator
        self.classes = list(classes)
        self.rows = 0
        self._parts: list[tuple[np.ndarray, ...]] = []
        self._novelty = False

    def blank(self) -> "TagCard":
        return TagCard(self.tags, self.separator, self.classes)

    def record(
        self, policy: Policy, decisions: Decisions, truth: Ints, counts: Floats, majority: int, among: Ties
    ) -> None:
        groups = np.zeros(len(truth), np.uint64) if among.groups is None else among.groups
        self._parts.append((truth, decisions.answers > 0, decisions.posterior, counts, groups, decisions.novel))
        self.rows = self.rows + len(truth)
        self._novelty = policy.novelty

    def tagged(self, names: list[str]) -> Tagged:
        """Over these tags, which include the card's. One that the model never saw is never answered."""
        truth, answers, chances, counts, groups, _ = map(np.concatenate, zip(*self._parts, strict=True))
        sets, which = np.unique(truth, return_inverse=True)
        truths = incidence_of([self.classes[at] for at in sets], self.separator, self.tags)[1][which]
        units = np.where(groups == 0, np.arange(self.rows), self.rows + np.unique(groups, return_inverse=True)[1])
        places = np.array(list(map(ClassFinder(names).find, self.tags)))
        truths, answers, chances = (widened(x, places[: x.shape[1]], len(names)) for x in (truths, answers, chances))
        return Tagged(names, truths, answers, chances, counts, units)

    def figures(self, intervals: bool = True) -> Figures:
        drawn = (tagged := self.tagged(self.tags)).drawn()
        ends = {name: tagged.ends(draws) for name, draws in drawn.items()}
        figures = {"rows": tagged.rows, "tags": self.tags} | {name: float(own[0]) for name, own in drawn.items()}
        for name in () if tagged.truths.any() or tagged.answers.any() else ("micro_f1", "macro_f1"):
            figures[name] = None
            ends[name] = dict.fromkeys(("low", "high"))
        truth, *_, counts, _, novel = map(np.concatenate, zip(*self._parts, strict=True))
        figures["baseline_exact_match"] = float(np.bincount(truth, counts).max() / counts.sum())
        figures |= {"novel_share": float(np.average(novel, weights=counts))} if self._novelty else {}
        return figures | {"per_class": dict(tagged.per_tag())} | ({"intervals": ends} if intervals else {})


Card = Scorecard | TagCard


class TagDifferences:
    """New minus old. Both models meet the same draws, so the intervals are paired."""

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
        before = old.drawn()
        after = new.drawn()
        gaps = {name: after[name] - before[name] for name in after}
        return {
            "labelled_rows": new.rows,
            "old": {name: float(draws[0]) for name, draws in before.items()},
            "new": {name: float(draws[0]) for name, draws in after.items()},
            "difference": {name: {"value": float(gap[0]), **new.ends(gap)} for name, gap in gaps.items()},
            "per_class": {"old": dict(old.per_tag()), "new": dict(new.per_tag())},
        }
