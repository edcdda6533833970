"""This file declares the one member of a model whose backend the user named."""

from typing import cast

import numpy as np

from kdeclf.densities.base import Backend
from kdeclf.densities.histogram import Grid, Histogram
from kdeclf.densities.naive import Naive
from kdeclf.messages import notices
from kdeclf.messages.wording import option
from kdeclf.sums.kernels import Gaussian
from kdeclf.training.members.declaration import Built, Declaration, Start, Trial
from kdeclf.training.metric import learn_metrics
from kdeclf.training.tuning import MOST_QUERIES, tune
from kdeclf.training.validation import Validation


def named_member(name: str, backend: Backend, scale: str, naive: bool) -> Declaration:
    def learn(validation: Validation, rng: np.random.Generator) -> Start:
        settings = (Naive.of(backend, validation.sample.levels) if naive else backend).learned(validation.sample, rng)
        return Start(settings, learn_metrics(validation, Gaussian(), rng) if settings.wants_metric else None)

    return Declaration("naive " * naive + name, learn, _build, lambda schema: None, scale)


def _build(trial: Trial) -> Built:
    settings = trial.start.settings.without_rules() if trial.condensed else trial.start.settings
    if trial.condensed and settings.describe() != trial.start.settings.describe():
        notices.note("a bandwidth rule does not hold for representatives, so the bandwidth is chosen by cv.")
    built = tune(settings, trial.validation, metrics=trial.start.metrics)
    if isinstance(settings, Histogram):
        _note_empty_cells(settings, built[0], trial.validation.thinned(MOST_QUERIES))
    return built


def _note_empty_cells(asked: Histogram, tuned: Backend, validation: Validation) -> None:
    """Give a note if most held-out rows fall in empty bins of the histogram.

    Tuning escapes empty bins by making them huge, so they are counted at Scott's width too.
    """
    rows = validation.rows[validation.rows >= 0]
    tried = [tuned, Histogram("scott")] if asked.bandwidth == "cv" else [tuned]
    share = max(cast(Grid, settings.fit(validation.sample)).share_in_empty_cells(rows) for settings in tried)
    if share > 0.5:
        notices.note(
            f"at a useful width, {share:.0%} of held-out rows fall in empty cells of this histogram. "
            f"{option('bandwidth', 'learned')} fits the cells to the data."
        )
