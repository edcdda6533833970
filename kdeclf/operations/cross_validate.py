"""Cross-validation on the folds of the table's plan, with all but that and the columns' roles learned in each."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

import numpy as np

from kdeclf.columns.choices import ColumnChoices
from kdeclf.columns.dataset import Dataset, read_dataset
from kdeclf.columns.structure import Structure
from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, option
from kdeclf.model.blend import Scheme
from kdeclf.model.decisions import Decider, Decisions, Policy
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Ints, Mask
from kdeclf.numerics.threads import Map
from kdeclf.operations.tags import cross_validate_tags
from kdeclf.scoring.decision_options import DecisionOptions, note_always_in_sets
from kdeclf.statistics.metrics import Figures, Scorecard, record, warn_of_unanswered
from kdeclf.tables.table import Table
from kdeclf.training.choose import encoded, fit_model
from kdeclf.training.members.lineup import lineup_for
from kdeclf.training.plan.cv_folds import cv_folds
from kdeclf.training.plan.deciding import plan_of
from kdeclf.training.plan.forward import Fold
from kdeclf.training.recipe import Recipe


@dataclass(frozen=True)
class CrossValidation:
    backend: str
    card: Scorecard | None
    figures: Figures
    seconds: float
    data: Dataset
    policy: Policy
    answers: list[tuple[Mask, Decisions]]
    """For each fold, the rows that it tested and their decisions, if these were asked for."""


@dataclass(frozen=True)
class FoldAnswers:
    decisions: Decisions
    """For the tested rows, over all the table's classes."""
    majority: int
    threshold: float | None


def cross_validate_table(
    table: Table,
    choices: ColumnChoices,
    recipes: Sequence[Recipe],
    asked: DecisionOptions,
    folds: int,
    copied: Mapping[str, int] | None = None,
    each: Map = map,
    at_random: bool = False,
) -> list[CrossValidation]:
    """Each recipe on the same folds, the most accurate first. With `copied`, each row's answer is kept too."""
    if not (isinstance(folds, Integral) and folds >= 2):
        raise OptionError(f"{option('folds', folds)} is out of range. Give a whole number from 2 up.")
    if at_random and choices.gap is not None:
        raise OptionError(f"{option('gap')} is for folds in time, so it does not go with {option('random_folds')}.")
    data = read_dataset(table, choices, not lineup_for(recipes[0]).textbook, copied)
    if data.choices.label_sep:
        figures = cross_validate_tags(data, recipes, asked, folds, at_random)
        return [CrossValidation(recipes[0].key, None, figures, 0.0, data, asked.policy, [])]
    if data.structure.chosen is not None and data.structure.chosen.any():
        notices.warn("the rows that suggest chose are no fair sample, so go by the figure of fit or suggest.")
    policy = asked.resolved(data.classes, data.priors)
    policy.target.resolved(data.classes)
    data = data.embedded(recipes[0].encoder)
    # The kinds of column decide which rows are copies, so the first recipe's plan serves them all.
    data = encoded(data, recipes[0], warn=True).data
    scheme, dealt = cv_folds(data, folds, recipes[0].seed, at_random)
    results = [_validate(data, scheme, dealt, recipe, policy, each) for recipe in recipes]
    confusion = np.array(min(results, key=lambda result: -result.figures["accuracy"]).figures["confusion"], float)
    wanted = 1 if policy.priors is None else policy.priors > 0
    warn_of_unanswered(data.classes, confusion.sum(axis=1) * wanted, confusion.sum(axis=0))
    return sorted(results, key=lambda result: (-result.figures["accuracy"], result.figures["log_loss"]))


def cv_figures(results: list[CrossValidation]) -> Figures:
    if len(results) == 1:
        return results[0].figures
    return {"backends": {result.backend: result.figures | {"seconds": result.seconds} for result in results}}


def score_fold(data: Dataset, recipe: Recipe, policy: Policy, numbered: tuple[int, Fold]) -> FoldAnswers:
    """Fit and score one fold. Its arguments and its result can be pickled, so that any process can run it."""
    number, fold = numbered
    train = data.reweighted(fold.trained)
    if len(train.classes) < 2:
        raise DataError(
            f"{data.batch.origin.name}: fold {number + 1} has only the class {listed(train.classes)} to train on.\n"
            f"Give fewer {option('folds')}, or more rows of the other classes."
        )
    with notices.listening(notices.Listener()):
        model = fit_model(train, recipe, warn=False)
    present = np.array([data.classes.index(label) for label in model.classes])
    decider = Decider(model, _narrowed(policy, present, policy.target.resolved(data.classes)))
    if policy.novelty and not number:
        model.novelty.warn_if_too_few_rows()
    if policy.by_class and not number:
        note_always_in_sets(decider)
    rows = fold.tested > 0
    decisions = decider.decide(model.queries(data.batch.take(rows), data.structure.take(rows)))
    threshold = decider.for_rows(bool(decisions.unfamiliar.mean() > 0.5)).threshold
    return FoldAnswers(_widened(decisions, present, len(data.classes)), int(present[model.majority]), threshold)


def _validate(
    data: Dataset, scheme: Scheme, folds: list[Fold], recipe: Recipe, policy: Policy, each: Map
) -> CrossValidation:
    new_card = partial(Scorecard, data.classes, data.choices.label_order)
    start, whole, parts, answers = time.perf_counter(), new_card(), [], []
    tested = np.sum([fold.tested for fold in folds], axis=0)
    # Nobody asked to leave the first rows unanswered, so the later ones answer them, outside the figures.
    rest = [Fold(tested, data.counts - tested)] * (
        bool(data.copied) and scheme == Scheme.FORWARD and not data.choices.time
    )
    results = each(partial(score_fold, data, recipe, policy), enumerate([*folds, *rest]))
    for number, fold in enumerate(folds):
        notices.progress(f"cross-validating {recipe.key}", number, len(folds))
        found, rows, part = next(results), fold.tested > 0, new_card()
        for card, among in ((whole, data.structure.take(rows)), (part, Structure())):
            card.positive = policy.target.resolved(data.classes)
            card.thresholds += [] if found.threshold is None else [found.threshold]
            record(card, policy, found.decisions, data.labels[rows], fold.tested[rows], found.majority, among)
        answers += [(rows, found.decisions)] * bool(data.copied)
        own = part.figures(intervals=False)
        parts.append(fold.period | {key: value for key, value in own.items() if not isinstance(value, list)})
    answers += [(fold.tested > 0, next(results).decisions) for fold in rest]
    figures = whole.figures() | {
        "folds": len(folds),
        "validation": plan_of(data).describe(scheme),
        "spread": _spread(parts),
    }
    figures |= {"by_fold": parts} if scheme == Scheme.FORWARD else {}
    return CrossValidation(recipe.key, whole, figures, time.perf_counter() - start, data, policy, answers)


def _narrowed(policy: Policy, present: Ints, positive: int | None) -> Policy:
    """The policy for a fold that may lack a class."""
    priors = None if policy.priors is None or not policy.priors[present].any() else policy.priors[present]
    costs = None if policy.costs is None else policy.costs[np.ix_(present, present)]
    target = policy.target if positive in present.tolist() else Target()
    return replace(policy, priors=None if priors is None else priors / priors.sum(), costs=costs, target=target)


def _widened(decisions: Decisions, present: Ints, classes: int) -> Decisions:
    def spread(block: np.ndarray, filler: float) -> np.ndarray:
        every = np.full((len(block), classes), filler, block.dtype)
        every[:, present] = block
        return every

    sets = None if decisions.sets is None else spread(decisions.sets, False)
    return replace(
        decisions,
        by_cells=None,
        log_posterior=spread(decisions.log_posterior, -np.inf),
        answers=present[decisions.answers],
        sets=sets,
    )


def _spread(parts: list[Figures]) -> dict[str, dict[str, float]]:
    spread = {}
    for name in [name for name in parts[0] if name not in ("from", "to")]:
        values = [part[name] for part in parts if isinstance(part[name], float)]
        if len(values) > 1:
            spread[name] = {"std": float(np.std(values, ddof=1)), "min": min(values), "max": max(values)}
    return spread
