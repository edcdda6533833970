"""This file scores a list of the best rows of a labelled table: under `--best`, and for each tenth of the rows."""

from collections.abc import Sequence

import numpy as np

from kdeclf.model.policy import Policy
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.rows.tags import incidence_of
from kdeclf.statistics.metrics import Figures, Scorecard, ratio
from kdeclf.statistics.tag_scores import Card, TagCard
from kdeclf.tables.shortlist import Shortlist

TENTHS = 10


def ranking_scores(chances: Floats, values: Floats | None) -> Floats:
    """Return what the rows are ranked by: the positive class's probability, times the amount if there is one."""
    # Adding zero turns -0.0 into 0.0.
    return chances if values is None else chances * values + 0.0


def positive_rows(card: Card, positive: int, truth: Ints) -> Mask:
    """Return which rows are of the positive class or have the positive tag. `truth` numbers the card's classes."""
    if not isinstance(card, TagCard):
        return np.equal(truth, positive)
    holds: Mask = incidence_of(card.classes, card.separator, card.tags)[1][truth, positive]
    return holds


class BudgetCard:
    """This gathers the figures of the list that `predict --best` would write. A row of weight 3 takes three places."""

    def __init__(self, size: int, labels: Sequence[str], positive: int) -> None:
        self.positive = positive
        self._label = labels[positive]
        self._shortlist = Shortlist(size)
        self._totals: dict[str, float] = {}
        """This holds each of the `_outcomes`, summed over all the rows."""

    @classmethod
    def wanted_by(cls, policy: Policy, labels: Sequence[str], positive: int | None) -> "BudgetCard | None":
        """Return a card without rows, or None if the policy asks for no list."""
        return None if policy.best is None or positive is None else cls(policy.best, labels, positive)

    def add(self, posterior: Floats, is_hit: Mask, values: Floats | None, counts: Floats, positions: Ints) -> None:
        """Add labelled rows. `positions` are the rows' positions in the input, which settle ties."""
        chances = posterior[:, self.positive]
        outcomes = _outcomes(chances, is_hit, values)
        for name, outcome in outcomes.items():
            self._totals[name] = self._totals.get(name, 0.0) + float(counts @ outcome)
        scores = ranking_scores(chances, values)
        self._shortlist.offer(scores, positions, counts, lambda rows: [each[rows] for each in outcomes.values()])

    def figures(self) -> Figures:
        """Return what the list reached, what the probabilities promised, and what as many random rows would reach."""
        listed, tied = self._shortlist.closed()
        assert listed is not None
        totals = self._totals
        sums = {
            name: float(listed.counts @ np.asarray(each)) for name, each in zip(totals, listed.columns, strict=True)
        }
        share = sums["rows"] / totals["rows"]
        figures = {
            "positive": self._label,
            "rows": _plain(sums["rows"]),
            "tied_rows": _plain(tied),
            "hits": _plain(sums["hits"]),
            "expected_hits": sums["expected_hits"],
            "random_hits": share * totals["hits"],
            "lift": ratio(sums["hits"], share * totals["hits"]),
            "expected_lift": ratio(sums["expected_hits"], share * totals["expected_hits"]),
        }
        if "value" in sums:
            figures["value"] = sums["value"]
            figures["expected_value"] = sums["expected_value"]
            figures["random_value"] = share * totals["value"]
        return figures


def _outcomes(chances: Floats, is_hit: Mask, values: Floats | None) -> dict[str, Floats]:
    """Return what each row adds to each sum."""
    outcomes = {"rows": np.ones(len(chances)), "hits": is_hit.astype(float), "expected_hits": chances}
    if values is not None:
        outcomes["value"] = is_hit * values
        outcomes["expected_value"] = chances * values
    return outcomes


def _plain(count: float) -> float:
    """Return a count as an integer, unless weights have made a fraction of it."""
    count = round(count, 9)
    return int(count) if count.is_integer() else count


def gain_figures(card: Card) -> Figures:
    """Return `gains`: what the likeliest tenth of the rows holds, then the likeliest two tenths, and so on.

    Rows of equal probability share their hits evenly. Without rows of a positive class there are no gains.
    """
    if not isinstance(card, Scorecard) or card.positive is None:
        return {}
    sweep = card.sweep(card.positive)
    all_hits = float(sweep.hits[-1])
    if not all_hits:
        return {"gains": []}
    all_rows = all_hits + float(sweep.false_alarms[-1])
    gains = []
    for tenth in range(1, TENTHS + 1):
        share = tenth / TENTHS
        hits = float(np.interp(share, np.append(0, sweep.flagged), np.append(0, sweep.hits)))
        recall = hits / all_hits
        gains.append({"share": share, "rows": share * all_rows, "hits": hits, "recall": recall, "lift": recall / share})
    return {"gains": gains}
