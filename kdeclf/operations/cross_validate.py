"""Cross-validation on the folds of the table's plan, with all but that and the columns' roles learned in each."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

import numpy as np

from kdeclf.columns.dataset import Dataset, read_dataset
from kdeclf.columns.structure import Structure
from kdeclf.columns.tags import incidence_of
from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, option
from kdeclf.model.blend import Scheme
from kdeclf.model.decisions import Decisions, Policy
from kdeclf.model.tag_decisions import decider_for, refuse_for_tags
from kdeclf.model.thresholds import Target
from kdeclf.numerics.arrays import Ints, Mask
from kdeclf.numerics.threads import Map
from kdeclf.options.columns import DRAW, RANDOM, ColumnOptions
from kdeclf.options.deciding import DecideOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.scoring.decision_options import note_always_in_sets, policy_for
from kdeclf.statistics.metrics import Figures, Scorecard, standing, warn_of_unanswered
from kdeclf.statistics.tag_scores import Card, TagCard, widened
from kdeclf.tables.table import Table
from kdeclf.training.choose import encoded, fit_model
from kdeclf.training.members.lineup import lineup_for
from kdeclf.training.plan.cv_folds import cv_folds
from kdeclf.training.plan.deciding import plan_of
from kdeclf.training.plan.forward import Fold
from kdeclf.training.tags import planned_tags


@dataclass(frozen=True)
class CrossValidation:
    backend: str
    card: Card
    figures: Figures
    seconds: float
    data: Dataset
    policy: Policy
    answers: list[tuple[Mask, Decisions]]
    """For each fold, the rows that it tested and their decisions, if these were asked for."""


@dataclass(frozen=True)
class FoldAnswers:
    decisions: Decisions
    """For the tested rows, over all the table's classes or tags."""
    majority: int
    threshold: float | None


def cross_validate_table(
    table: Table,
    choices: ColumnOptions,
    recipes: Sequence[FitOptions],
    asked: DecideOptions,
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
    data = read_dataset(table, choices, auto := not lineup_for(recipes[0]).textbook, copied)
    if tags := bool(data.choices.label_sep):
        refuse_for_tags(priors=asked.priors, costs=asked.costs, top=asked.top)
    policy = policy_for(asked, data.classes, data.priors)
    _positive(data, policy)
    data = data.embedded(recipes[0].encoder)
    # The kinds of column decide which rows are copies, so the first recipe's plan serves them all.
    planned = planned_tags(data, auto)[0] if tags else encoded(data, recipes[0], warn=True).data
    scheme, dealt = cv_folds(planned, folds, recipes[0].seed, at_random)
    if not any(fold.tested[_fair(planned)].any() for fold in dealt):
        raise DataError(
            f"{table.name}: suggest chose every row that could be tested, so none is a fair test.\n"
            f"Label the rows that {DRAW} marks as {RANDOM} too."
        )
    data = replace(planned, classes=data.classes, labels=data.labels)
    results = [_validate(data, scheme, dealt, recipe, policy, each) for recipe in recipes]
    results.sort(key=lambda result: standing(result.figures), reverse=True)
    if isinstance(card := results[0].card, Scorecard):
        wanted = 1 if policy.priors is None else policy.priors > 0
        warn_of_unanswered(data.classes, card.confusion.sum(axis=1) * wanted, card.confusion.sum(axis=0))
    return results


def answer_labels(data: Dataset) -> list[str]:
    """What an answer names: the table's tags, or else its classes."""
    return incidence_of(data.classes, data.choices.label_sep)[0] if data.choices.label_sep else data.classes


def _fair(data: Dataset) -> Mask:
    """Rows that `suggest` chose on purpose are learned from and answered, but are no test of the whole table."""
    return np.ones(len(data.labels), bool) if data.structure.chosen is None else ~data.structure.chosen


def _positive(data: Dataset, policy: Policy) -> int | None:
    """Of tags, a goal needs none, since it may be for them all."""
    return (Target(policy.target.positive) if data.choices.label_sep else policy.target).resolved(answer_labels(data))


def cv_figures(results: list[CrossValidation]) -> Figures:
    if len(results) == 1:
        return results[0].figures
    return {"backends": {result.backend: result.figures | {"seconds": result.seconds} for result in results}}


def score_fold(data: Dataset, recipe: FitOptions, policy: Policy, numbered: tuple[int, Fold]) -> FoldAnswers:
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
    labels = answer_labels(data)
    present = np.array([labels.index(label) for label in model.labels])
    decider = decider_for(model, _narrowed(policy, present, _positive(data, policy)))
    if policy.novelty and not number:
        model.novelty.warn_if_too_few_rows()
    if policy.by_class and not number:
        note_always_in_sets(decider)
    rows = fold.tested > 0
    decisions = decider.decide(model.queries(data.batch.take(rows), data.structure.take(rows)))
    threshold = decider.for_rows(bool(decisions.unfamiliar.mean() > 0.5)).threshold
    majority = int(np.bincount(data.labels, fold.trained).argmax())
    return FoldAnswers(_widened(decisions, present, len(labels)), majority, threshold)


def _validate(
    data: Dataset, scheme: Scheme, folds: list[Fold], recipe: FitOptions, policy: Policy, each: Map
) -> CrossValidation:
    whole: Card = Scorecard(data.classes, data.choices.label_order)
    if data.choices.label_sep:
        whole = TagCard(answer_labels(data), data.choices.label_sep, data.classes)
    start, fair, parts, answers = time.perf_counter(), _fair(data), [], []
    tested = np.sum([fold.tested for fold in folds], axis=0)
    # Nobody asked to leave the first rows unanswered, so the later ones answer them, outside the figures.
    rest = [Fold(tested, data.counts - tested)] * (
        bool(data.copied) and scheme == Scheme.FORWARD and not data.choices.time
    )
    results = each(partial(score_fold, data, recipe, policy), enumerate([*folds, *rest]))
    for number, fold in enumerate(folds):
        notices.progress(f"cross-validating {recipe.key}", number, len(folds))
        found, rows, part = next(results), fold.tested > 0, whole.blank()
        answers += [(rows, found.decisions)] * bool(data.copied)
        if not (scored := rows & fair).any():
            continue
        decisions = found.decisions.take(fair[rows])
        for card, among in ((whole, data.structure.take(scored)), (part, Structure())):
            card.record(policy, decisions, data.labels[scored], fold.tested[scored], found.majority, among)
            if isinstance(card, Scorecard):
                card.positive = _positive(data, policy)
                card.thresholds += [] if found.threshold is None else [found.threshold]
        own = part.figures(intervals=False)
        parts.append(fold.period | {key: value for key, value in own.items() if not isinstance(value, list)})
    answers += [(fold.tested > 0, next(results).decisions) for fold in rest]
    validation = plan_of(data).describe(scheme)
    if not fair.all():
        validation["summary"] = f"{validation['summary']}; those that suggest chose are learned from, and not scored"
    figures = whole.figures() | {"folds": len(folds), "validation": validation, "spread": _spread(parts)}
    figures |= {"by_fold": parts} if scheme == Scheme.FORWARD else {}
    return CrossValidation(recipe.key, whole, figures, time.perf_counter() - start, data, policy, answers)


def _narrowed(policy: Policy, present: Ints, positive: int | None) -> Policy:
    """The policy for a fold that may lack a class."""
    priors = None if policy.priors is None or not policy.priors[present].any() else policy.priors[present]
    costs = None if policy.costs is None else policy.costs[np.ix_(present, present)]
    target = policy.target if positive in (None, *present.tolist()) else Target()
    return replace(policy, priors=None if priors is None else priors / priors.sum(), costs=costs, target=target)


def _widened(decisions: Decisions, present: Ints, width: int) -> Decisions:
    answers = decisions.answers
    return replace(
        decisions,
        by_cells=None,
        log_posterior=widened(decisions.log_posterior, present, width, -np.inf),
        answers=widened(answers, present, width) if answers.ndim > 1 else present[answers],
        sets=None if decisions.sets is None else widened(decisions.sets, present, width),
    )


def _spread(parts: list[Figures]) -> dict[str, dict[str, float]]:
    spread = {}
    for name in [name for name in parts[0] if name not in ("from", "to")]:
        values = [part[name] for part in parts if isinstance(part[name], float)]
        if len(values) > 1:
            spread[name] = {"std": float(np.std(values, ddof=1)), "min": min(values), "max": max(values)}
    return spread
