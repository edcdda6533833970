"""Stratified cross-validation, with everything but the columns' roles learned again in each fold."""

import time
from dataclasses import dataclass, replace

import numpy as np

from kdeclf import notices
from kdeclf.arrays import Ints
from kdeclf.decisions import Decider, Decisions, Policy
from kdeclf.errors import DataError, counted, listed
from kdeclf.evaluation import record
from kdeclf.features.dataset import Dataset
from kdeclf.features.encoding import learn_schema, training_matrix
from kdeclf.metrics import Figures, Scorecard
from kdeclf.training.copies import copies_of, distinct_sample
from kdeclf.training.fit import fit_model
from kdeclf.training.recipe import Recipe


@dataclass(frozen=True)
class Validation:
    backend: str
    card: Scorecard
    figures: Figures
    seconds: float


def ranked(results: list[Validation]) -> list[Validation]:
    return sorted(results, key=lambda result: (-result.figures["accuracy"], result.figures["log_loss"]))


class Folds:
    def __init__(self, data: Dataset, count: int, seed: int) -> None:
        self._data, self._count = data, count
        schema = learn_schema(data)
        sample, place = distinct_sample(training_matrix(schema, data), data.labels, data.counts, schema.levels)
        # What is held out together goes to one fold. Natural repeats are dealt out like any other rows.
        units = np.round(sample.counts / sample.held).astype(np.int64)
        order = np.lexsort([np.random.default_rng(seed).random(len(sample)), sample.labels])
        self._copies = copies_of(data.counts).astype(np.int64)
        totals = np.bincount(place, self._copies).astype(np.int64)
        by_place = np.lexsort([data.counts, place])
        # For each table row: its distinct row's first unit, the copies in a unit, and the copies before its own.
        self._first, self._size = _starts(units, order)[place], (totals // units)[place]
        self._before = _starts(self._copies, by_place) - (totals.cumsum() - totals)[place]
        sizes = np.bincount(sample.labels, units)
        if sizes.sum() < count or (sizes > 1).sum() < 2:
            raise DataError(
                f"{data.batch.source} has too few distinct rows ({sizes.sum():.0f}) for {count} folds.\n"
                "--folds may be from 2 to the number of rows, and two classes need two rows each."
            )
        if small := [label for label, size in zip(data.classes, sizes, strict=True) if size < count]:
            notices.note(
                f"{counted(len(small), 'class has', 'classes have')} fewer rows than the {count} folds, so some folds "
                f"test none of {listed(small)}. A class of one row cannot be learned and tested at once."
            )
        if (self._size > 1).any():
            notices.note("copies of a row stay in one fold, so that none is tested on itself.")

    def validate(self, recipe: Recipe, policy: Policy) -> Validation:
        data, start = self._data, time.perf_counter()
        whole, parts = Scorecard(data.classes), []
        for fold in range(self._count):
            notices.progress(f"cross-validating {recipe.backend}", fold, self._count)
            copies = self._dealt(self._before + self._copies, fold) - self._dealt(self._before, fold)
            tested = copies * (data.counts / self._copies)
            train, rows = data.reweighted(data.counts - tested), tested > 0
            with notices.listening(notices.Listener()):
                model = fit_model(train, recipe)
            if policy.novelty and not fold:
                model.novelty.warn_if_blind()
            present = np.array([data.classes.index(label) for label in model.classes])
            decider = Decider(model, _narrowed(policy, present))
            decisions = _widened(decider.decide(model.schema.encode(data.batch.take(rows))), present, len(data.classes))
            part = Scorecard(data.classes)
            for card in (whole, part):
                record(
                    card,
                    policy,
                    decisions,
                    data.labels[rows],
                    tested[rows],
                    present[model.majority],
                )
            parts.append(part.figures())
        figures = whole.figures() | {"folds": self._count, "spread": _spread(parts)}
        return Validation(recipe.backend, whole, figures, time.perf_counter() - start)

    def _dealt(self, copies: Ints, fold: int) -> Ints:
        """Units go to the folds in turn. Of each distinct row's first `copies`, this many land in `fold`."""
        units, rest = np.divmod(copies, self._size)
        turn = self._first - fold
        whole = (turn + units - 1) // self._count - (turn - 1) // self._count
        dealt: Ints = whole * self._size + rest * ((turn + units) % self._count == 0)
        return dealt


def _starts(sizes: Ints, order: Ints) -> Ints:
    """Where each item starts when they are laid end to end in this order."""
    starts = np.empty_like(sizes)
    starts[order] = sizes[order].cumsum() - sizes[order]
    return starts


def _narrowed(policy: Policy, present: Ints) -> Policy:
    """The policy for a fold that may lack a class."""
    priors = None if policy.priors is None or not policy.priors[present].any() else policy.priors[present]
    costs = None if policy.costs is None else policy.costs[np.ix_(present, present)]
    return replace(policy, priors=None if priors is None else priors / priors.sum(), costs=costs)


def _widened(decisions: Decisions, present: Ints, classes: int) -> Decisions:
    def spread(block: np.ndarray, filler: float) -> np.ndarray:
        every = np.full((len(block), classes), filler, block.dtype)
        every[:, present] = block
        return every

    sets = None if decisions.sets is None else spread(decisions.sets, False)
    return replace(
        decisions,
        log_posterior=spread(decisions.log_posterior, -np.inf),
        answers=present[decisions.answers],
        sets=sets,
    )


def _spread(parts: list[Figures]) -> dict[str, dict[str, float]]:
    spread = {}
    for name in parts[0]:
        values = [part[name] for part in parts if isinstance(part[name], float)]
        if len(values) > 1:
            spread[name] = {"std": float(np.std(values, ddof=1)), "min": min(values), "max": max(values)}
    return spread
