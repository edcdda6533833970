"""The figures of several tags a row, with 95% intervals from a bootstrap over rows, or over their groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.ranking import Sweep

TAG_HEADLINE = ("micro_f1", "macro_f1", "exact_match", "log_loss")
DRAWS, MOST_UNITS, LEAST_CHANCE = 400, 2000, 1e-6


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

    def _sums(self) -> Floats:
        """For each unit: its weight, exact matches and loss, and then each tag's hits and errors."""
        wrong, losses = self.truths != self.answers, np.where(self.truths, self.chances, 1 - self.chances)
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

    def figures(self) -> dict[str, Any]:
        drawn = self.drawn()
        intervals = {name: self.ends(draws) for name, draws in drawn.items()}
        figures = {"rows": len(self.counts), "tags": self.names} | {name: float(own[0]) for name, own in drawn.items()}
        sets = np.unique(np.packbits(self.truths, axis=1), axis=0, return_inverse=True)[1].ravel()
        figures["baseline_exact_match"] = float(np.bincount(sets, self.counts).max() / self.counts.sum())
        return figures | {"intervals": intervals, "per_class": dict(self.per_tag())}
