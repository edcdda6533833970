"""Stratified cross-validation, with everything but the columns' roles learned again in each fold."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from kdeclf.columns.choices import ColumnChoices
from kdeclf.columns.dataset import Dataset, read_dataset
from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, listed, option
from kdeclf.model.decisions import Decider, Decisions, Policy
from kdeclf.numerics.arrays import Ints
from kdeclf.operations.asking import Asked
from kdeclf.operations.evaluate import record
from kdeclf.operations.metrics import Figures, Scorecard
from kdeclf.tables.table import Table
from kdeclf.training.encoding import settled_schema, splitter_for
from kdeclf.training.fit import fit_model
from kdeclf.training.recipe import Recipe


@dataclass(frozen=True)
class CrossValidation:
    backend: str
    card: Scorecard
    figures: Figures
    seconds: float


def cross_validate_table(
    table: Table, choices: ColumnChoices, recipes: Sequence[Recipe], asked: Asked, folds: int
) -> list[CrossValidation]:
    """Each recipe on the same folds, the most accurate first."""
    if not (isinstance(folds, Integral) and folds >= 2):
        raise OptionError(f"{option('folds', folds)} is out of range. Give a whole number from 2 up.")
    data = read_dataset(table, choices, for_auto=recipes[0].backend == "auto")
    policy = asked.resolved(data.classes, data.priors)
    splits = {auto: _Folds(data, folds, recipes[0].seed, auto) for auto in {each.backend == "auto" for each in recipes}}
    splits[recipes[0].backend == "auto"].remark()
    results = [splits[recipe.backend == "auto"].validate(recipe, policy) for recipe in recipes]
    return sorted(results, key=lambda result: (-result.figures["accuracy"], result.figures["log_loss"]))


def cv_figures(results: list[CrossValidation]) -> Figures:
    if len(results) == 1:
        return results[0].figures
    return {"backends": {result.backend: result.figures | {"seconds": result.seconds} for result in results}}


class _Folds:
    def __init__(self, data: Dataset, count: int, seed: int, auto: bool) -> None:
        self._data, self._count, self._splitter = data, count, splitter_for(data, settled_schema(data, auto), seed)
        sizes = self._splitter.units_by_class
        if sizes.sum() < count or (sizes > 1).sum() < 2:
            raise DataError(
                f"{data.batch.origin.name} has too few distinct rows ({sizes.sum():.0f}) for {count} folds.\n"
                f"{option('folds')} may be from 2 to the number of rows, and two classes need two rows each."
            )

    def remark(self) -> None:
        data, count, sizes = self._data, self._count, self._splitter.units_by_class
        if small := [label for label, size in zip(data.classes, sizes, strict=True) if size < count]:
            notices.note(
                f"{counted(len(small), 'class has', 'classes have')} fewer rows than the {count} folds, so some folds "
                f"test none of {listed(small)}. A class of one row cannot be learned and tested at once."
            )
        if self._splitter.keeps_copies_together:
            notices.note("copies of a row stay in one fold, so that none is tested on itself.")

    def validate(self, recipe: Recipe, policy: Policy) -> CrossValidation:
        data, start = self._data, time.perf_counter()
        whole, parts = Scorecard(data.classes), []
        for fold in range(self._count):
            notices.progress(f"cross-validating {recipe.backend}", fold, self._count)
            tested = self._splitter.held_out(fold, self._count)
            train, rows = data.reweighted(data.counts - tested), tested > 0
            with notices.listening(notices.Listener()):
                model = fit_model(train, recipe)
            if policy.novelty and not fold:
                model.novelty.warn_if_too_few_rows()
            present = np.array([data.classes.index(label) for label in model.classes])
            decider = Decider(model, _narrowed(policy, present))
            decisions = _widened(decider.decide(model.schema.encode(data.batch.take(rows))), present, len(data.classes))
            part = Scorecard(data.classes)
            for card in (whole, part):
                record(card, policy, decisions, data.labels[rows], tested[rows], present[model.majority])
            parts.append(part.figures())
        figures = whole.figures() | {"folds": self._count, "spread": _spread(parts)}
        return CrossValidation(recipe.backend, whole, figures, time.perf_counter() - start)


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
        decisions, log_posterior=spread(decisions.log_posterior, -np.inf), answers=present[decisions.answers], sets=sets
    )


def _spread(parts: list[Figures]) -> dict[str, dict[str, float]]:
    spread = {}
    for name in parts[0]:
        values = [part[name] for part in parts if isinstance(part[name], float)]
        if len(values) > 1:
            spread[name] = {"std": float(np.std(values, ddof=1)), "min": min(values), "max": max(values)}
    return spread
