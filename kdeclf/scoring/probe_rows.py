"""This picks training rows on which to try out changed cells, as if they were new rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from kdeclf.model.blend import Blend, in_working_precision
from kdeclf.model.model import Model
from kdeclf.model.rule import Rule
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.training.validation import Validation

ROWS = 150
"""About this many rows are tried, or all of them if they are no more."""


@dataclass(frozen=True)
class ProbeRows:
    """These are some training rows, each with a blend that was fitted without it.

    The model itself knows a training row by its other cells, and so would hardly heed a changed one.
    """

    rule: Rule
    points: Floats
    weights: Floats
    folds: list[tuple[Ints, Blend]]
    """Each fold is some positions among the points, and the blend that scores them."""

    @classmethod
    def of(cls, model: Model, rule: Rule) -> Self:
        """Return the probe rows for this rule's blend.

        Representatives are no real rows, so they are scored by the blend itself.
        """
        blend = rule.blend
        # Each fold's precision goes by its own size.
        sample = replace(blend.sample, precision=np.float64)
        rows = Validation.of(sample, np.random.default_rng(0), ROWS)
        if not len(rows):
            return cls(rule, sample.points[:ROWS], sample.counts[:ROWS], [(np.arange(len(sample))[:ROWS], blend)])
        if model.condensed or model.min_rows:
            return cls(rule, rows.points, rows.counts, [(np.arange(len(rows)), blend)])
        members = (replace(each, settings=each.settings.for_folds(each.view_of(sample))) for each in blend.members)
        unfitted = replace(blend, members=tuple(members))
        folds = [
            (positions, unfitted.fitted_to(in_working_precision(rest, model.textbook)))
            for positions, rest in rows.fewest_folds
        ]
        return cls(rule, rows.points, rows.counts, folds)

    def mean_posterior(self, places: Ints, cells: Floats) -> Floats:
        """Return trials x classes of the rows' mean probability, with their coordinates at `places` set to the `cells`.

        Those are trials x rows x places, or trials x 1 x places for all rows alike. NaN leaves a row's own coordinate.
        """
        trials = len(cells)
        matrix = np.tile(self.points, (trials, 1, 1))
        matrix[:, :, places] = np.where(np.isnan(cells), self.points[:, places], cells)
        totals = np.zeros((trials, len(self.rule.priors)))
        for positions, blend in self.folds:
            scores = blend.score(matrix[:, positions].reshape(-1, matrix.shape[2]))
            posterior = np.exp(self.rule.reweighted(scores.log_posterior))
            totals += self.weights[positions] @ posterior.reshape(trials, len(positions), -1)
        return np.asarray(totals / self.weights.sum())
