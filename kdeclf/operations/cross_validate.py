"""Cross-validation, stratified or forward in time, with all but the columns' roles learned again in each fold."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

import numpy as np

from kdeclf.columns.choices import ColumnChoices
from kdeclf.columns.dataset import Dataset, read_dataset
from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, listed, option
from kdeclf.model.decisions import Decider, Decisions, Policy
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.operations.decision_options import DecisionOptions, note_always_in_sets
from kdeclf.operations.evaluate import record
from kdeclf.operations.metrics import Figures, Scorecard, warn_of_unanswered
from kdeclf.tables.table import Table
from kdeclf.training.encoding import encode_training, settled_schema
from kdeclf.training.fit import fit_model
from kdeclf.training.leaks import warn_of_leaks
from kdeclf.training.outliers import warn_of_wild_cells
from kdeclf.training.recipe import Recipe
from kdeclf.training.splitting import splitter_for, stretches

Fold = Callable[[], tuple[Floats, Floats]]
"""Gives each row's weight in training and in the test."""


@dataclass(frozen=True)
class CrossValidation:
    backend: str
    card: Scorecard
    figures: Figures
    seconds: float


def cross_validate_table(
    table: Table, choices: ColumnChoices, recipes: Sequence[Recipe], asked: DecisionOptions, folds: int
) -> list[CrossValidation]:
    """Each recipe on the same folds, the most accurate first."""
    if not (isinstance(folds, Integral) and folds >= 2):
        raise OptionError(f"{option('folds', folds)} is out of range. Give a whole number from 2 up.")
    data = read_dataset(table, choices, for_auto=recipes[0].backend == "auto")
    policy = asked.resolved(data.classes, data.priors)
    policy.target.resolved(data.classes)
    plans: dict[bool, list[Fold]] = {}
    results = []
    for recipe in recipes:
        if (auto := recipe.backend == "auto") not in plans:
            with nullcontext() if not plans else notices.listening(notices.Listener()):
                schema, sample = encode_training(data, auto, recipe.seed)
                warn_of_leaks(data, schema, sample)
                warn_of_wild_cells(data, schema, recipe)
                plans[auto] = (
                    _stratified(data, folds, recipe.seed, auto) if choices.time is None else _forward(data, folds)
                )
        results.append(_validate(data, plans[auto], recipe, policy))
    best = min(results, key=lambda result: -result.figures["accuracy"]).card
    warn_of_unanswered(
        data.classes,
        best.confusion.sum(axis=1) * (1 if policy.priors is None else policy.priors > 0),
        best.confusion.sum(axis=0),
    )
    return sorted(results, key=lambda result: (-result.figures["accuracy"], result.figures["log_loss"]))


def cv_figures(results: list[CrossValidation]) -> Figures:
    if len(results) == 1:
        return results[0].figures
    return {"backends": {result.backend: result.figures | {"seconds": result.seconds} for result in results}}


def _stratified(data: Dataset, count: int, seed: int, auto: bool) -> list[Fold]:
    splitter = splitter_for(data, settled_schema(data, auto), seed)
    sizes, unit = splitter.units_by_class, "distinct row" if splitter.groups is None else "group"
    units = sizes.sum() if splitter.groups is None else splitter.groups.max() + 1
    if units < count or (sizes > 1).sum() < 2:
        raise DataError(
            f"{data.batch.origin.name} has too few {unit}s ({units:.0f}) for {count} folds.\n"
            f"{option('folds')} may be from 2 to the number of {unit}s, and two classes need two each."
        )
    if small := [label for label, size in zip(data.classes, sizes, strict=True) if size < count]:
        notices.note(
            f"{counted(len(small), 'class has', 'classes have')} fewer {unit}s than the {count} folds, so some folds "
            f"test none of {listed(small)}. A class of one {unit} cannot be learned and tested at once."
        )
    if splitter.keeps_copies_together:
        notices.note("copies of a row stay in one fold, so that none is tested on itself.")

    def weights(fold: int) -> tuple[Floats, Floats]:
        tested = splitter.held_out(fold, count)
        return data.counts - tested, tested

    return [partial(weights, fold) for fold in range(count)]


def _forward(data: Dataset, count: int) -> list[Fold]:
    """Fold k tests stretch k + 1, and trains on what came before it."""
    stretch, times = stretches(data, count + 1), data.structure.times
    assert times is not None
    if stretch.max() < count:
        raise DataError(
            f"{data.batch.origin.name} has {counted(stretch.max() + 1, 'distinct time')}, too few for {count} folds.\n"
            f"{option('folds')} must be less than their number."
        )

    def weights(tested: Mask) -> tuple[Floats, Floats]:
        # A group that began earlier may have later rows, which are the future too.
        return data.counts * (times < times[tested].min()), data.counts * tested

    return [partial(weights, stretch == fold + 1) for fold in range(count)]


def _validate(data: Dataset, folds: list[Fold], recipe: Recipe, policy: Policy) -> CrossValidation:
    start, whole, parts = time.perf_counter(), Scorecard(data.classes), []
    whole.positive = policy.target.resolved(data.classes)
    for number, fold in enumerate(folds):
        notices.progress(f"cross-validating {recipe.key}", number, len(folds))
        trained, tested = fold()
        train, rows = data.reweighted(trained), tested > 0
        if len(train.classes) < 2:
            raise DataError(
                f"{data.batch.origin.name}: fold {number + 1} has only the class {listed(train.classes)} to train on.\n"
                f"Give fewer {option('folds')}, or more rows of the other classes."
            )
        with notices.listening(notices.Listener()):
            model = fit_model(train, recipe, warn=False)
        present = np.array([data.classes.index(label) for label in model.classes])
        decider = Decider(model, _narrowed(policy, present, whole.positive))
        if policy.novelty and not number:
            model.novelty.warn_if_too_few_rows()
        if policy.by_class and not number:
            note_always_in_sets(decider)
        decisions = _widened(decider.decide(model.schema.encode(data.batch.take(rows))), present, len(data.classes))
        part = Scorecard(data.classes)
        part.positive = whole.positive
        for card in (whole, part):
            card.thresholds += [] if decider.threshold is None else [decider.threshold]
            record(card, policy, decisions, data.labels[rows], tested[rows], present[model.majority])
        parts.append(_period(data, rows, trained) | part.figures())
    figures = whole.figures() | {"folds": len(folds), "spread": _spread(parts)}
    if data.structure.times is not None:
        figures["by_fold"] = [
            {key: value for key, value in part.items() if not isinstance(value, list)} for part in parts
        ]
    return CrossValidation(recipe.key, whole, figures, time.perf_counter() - start)


def _period(data: Dataset, tested: Mask, trained: Floats) -> Figures:
    if (times := data.structure.times) is None:
        return {}
    first, last = (data.structure.spell_time(float(end)) for end in (times[tested].min(), times[tested].max()))
    return {"from": first, "to": last, "training_rows": round(float(trained.sum()))}


def _narrowed(policy: Policy, present: Ints, positive: int | None) -> Policy:
    """The policy for a fold that may lack a class."""
    priors = None if policy.priors is None or not policy.priors[present].any() else policy.priors[present]
    costs = None if policy.costs is None else policy.costs[np.ix_(present, present)]
    return replace(
        policy,
        priors=None if priors is None else priors / priors.sum(),
        costs=costs,
        target=policy.target if positive in present.tolist() else Target(),
    )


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
    for name in [name for name in parts[0] if name not in ("from", "to")]:
        values = [part[name] for part in parts if isinstance(part[name], float)]
        if len(values) > 1:
            spread[name] = {"std": float(np.std(values, ddof=1)), "min": min(values), "max": max(values)}
    return spread
