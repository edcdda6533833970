"""This file cross-validates a table.

The columns' kinds and the table's structure are found once. Everything else is learned again in each fold.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

import numpy as np

from kdeclf.errors import DataError, OptionError
from kdeclf.infer.spellings import find_levels
from kdeclf.messages import notices
from kdeclf.messages.wording import listed, option
from kdeclf.model.decisions import Decider, Decisions, commonest_kind
from kdeclf.model.policy import Policy, refuse_for_tags, require_positive
from kdeclf.model.thresholds import Target
from kdeclf.numerics import compiled
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.threads import Map
from kdeclf.operations.describe import describe_split
from kdeclf.options.columns import DRAW, RANDOM, ColumnOptions
from kdeclf.options.deciding import DecideOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import Fold, Scheme
from kdeclf.rows.ties import Ties
from kdeclf.scoring.decision_options import note_always_in_sets, policy_for
from kdeclf.scoring.value_column import ValueColumn
from kdeclf.statistics.budget import BudgetCard, gain_figures, positive_rows
from kdeclf.statistics.metrics import Figures, Scorecard, warn_of_unanswered
from kdeclf.statistics.tag_scores import Card, TagCard, widened
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import Cells
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.table import Request, Table
from kdeclf.training.cv_folds import cv_folds, folds_for_doubts, tested_as_strangers
from kdeclf.training.fit import examine, fit_stages
from kdeclf.training.labelling import with_classes
from kdeclf.training.promise import check_promise_options
from kdeclf.training.reading import parse_table, with_encoder, with_kinds
from kdeclf.training.request import training_request
from kdeclf.training.structure import as_examined
from kdeclf.training.table import TrainingTable


@dataclass(frozen=True)
class CrossValidation:
    """This is the result of cross-validating one backend."""

    backend: str
    card: Card
    figures: Figures
    seconds: float
    table: TrainingTable
    policy: Policy
    copies: Mapping[Key, Cells]
    """These are the label and the columns to copy, for every row read. It is empty unless row answers were asked for.
    """
    answers: list[tuple[Mask, Decisions]]
    """For each fold, these are the rows that it tested and their decisions, if row answers were asked for."""
    doubting: list[tuple[Mask, Decisions]]
    """These are the tested rows and decisions that are used to find doubtful labels. They may come from other folds."""


@dataclass(frozen=True)
class FoldAnswers:
    """This is what the model of one fold says of the rows that the fold tests."""

    decisions: Decisions
    """These are the tested rows' decisions, over all the table's classes or tags."""
    threshold: float | None


def cross_validate_table(
    source: Table,
    named: ColumnOptions,
    fits: Sequence[FitOptions],
    asked: DecideOptions,
    folds: int,
    copied: Mapping[Key, int] | None = None,
    workers: Map = map,
    at_random: bool = False,
) -> list[CrossValidation]:
    """Return the cross-validation of each of the `fits` on the same folds, with the least log loss first.

    With `copied`, each row's answer is kept too, along with those columns.
    """
    if not (isinstance(folds, Integral) and folds >= 2):
        raise OptionError(f"{option('folds', folds)} is out of range. Give a whole number from 2 up.")
    if at_random and named.gap is not None:
        raise OptionError(f"{option('gap')} is for folds in time, so it does not go with {option('random_folds')}.")
    if named.promised:
        fits = [replace(each, positive=each.positive or asked.positive) for each in fits]
    for each in fits:
        check_promise_options(named, each)
    first = fits[0]
    named, request = training_request(source, named)
    batch, values = _read(source, replace(request, copied=copied or {}), asked.value)
    copies = {} if copied is None else _copies(batch, copied, named.label)
    table = with_classes(parse_table(batch, source, named, first.backend == "auto"))
    if table.rows.label_sep:
        refuse_for_tags(priors=asked.priors, costs=asked.costs, top=asked.top)
    policy = policy_for(asked, table.rows.classes, table.rows.priors)
    require_positive(policy, _positive(table.rows, policy), answer_labels(table.rows))
    compiled.note_if_slow()
    table = with_encoder(table, first.encoder)
    # The kinds of column decide which rows are copies, so the first fit's structure serves them all.
    examined = examine(table, first)[0]
    named_backend_table = (
        as_examined(_for_named_backends(table, batch, source), examined, auto=False) if len(fits) > 1 else table
    )
    table = as_examined(table, examined, first.backend == "auto")
    del batch, examined
    scheme, table_folds = cv_folds(table, folds, first.seed, at_random)
    if not any(fold.tested[table.rows.fair].any() for fold in table_folds):
        raise DataError(
            f"{source.name}: suggest chose every row that could be tested, so none is a fair test.\n"
            f"Label the rows that {DRAW} marks as {RANDOM} too."
        )
    # Uniform priors ask for the classes to be treated alike. Any others say what the mix of classes really is.
    population = None if asked.priors in (None, "empirical", "uniform") else policy.priors
    results = []
    for options in fits:
        table_for_fit = table if options is first else named_backend_table
        results.append(
            _validate(table_for_fit, scheme, table_folds, options, policy, population, copies, values, workers)
        )
    results.sort(key=lambda result: result.figures["log_loss"])
    best = results[0]
    doubting_folds = folds_for_doubts(table, scheme, folds, first.seed) if copies else None
    if copies and (doubting_folds or policy.priors is not None):
        options = next(each for each in fits if each.key == best.backend)
        results[0] = replace(best, doubting=_for_doubts(best.table, doubting_folds or table_folds, options, workers))
    if isinstance(card := best.card, Scorecard):
        wanted = 1 if policy.priors is None else policy.priors > 0
        warn_of_unanswered(table.rows.classes, card.confusion.sum(axis=1) * wanted, card.confusion.sum(axis=0))
    return results


def _read(source: Table, request: Request, value: str | None) -> tuple[Batch, Floats | None]:
    """Return every row of the table and, if a column of values is named, each row's amount."""
    if value is None:
        return source.whole(request), None
    column = ValueColumn(value)
    batch = source.whole(column.added_to(request, source))
    return batch, column.parse(batch)


def _copies(batch: Batch, copied: Mapping[Key, int], label: str) -> dict[Key, Cells]:
    """Return the cells of the copied columns and of the label. The copied ones are removed from the batch."""
    key = Key(label, Purpose.LABEL)
    return {each: batch.cells.pop(each) for each in copied} | {key: batch.cells[key]}


def _for_named_backends(table: TrainingTable, batch: Batch, source: Table) -> TrainingTable:
    """Return the same table with its columns in the plain kinds that a named backend takes."""
    plain = with_kinds(table, batch.take(np.asarray(table.rows.positions)), source, auto=False)
    schema, _ = find_levels(plain.rows, plain.schema)
    return replace(plain, rows=replace(plain.rows, pool=None), schema=schema)


def answer_labels(rows: Rows) -> list[str]:
    """Return the names that an answer can have: the table's tags, or else its classes."""
    return list(rows.tags) if rows.label_sep else rows.classes


def _positive(rows: Rows, policy: Policy) -> int | None:
    """Return the position of the positive class or tag, or None. With tags a goal needs none, as it may be for all."""
    return (Target(policy.target.positive) if rows.label_sep else policy.target).resolved(answer_labels(rows))


def cv_figures(results: list[CrossValidation]) -> Figures:
    """Return the figures of a single result, or those of several under their backends' names."""
    if len(results) == 1:
        return results[0].figures
    return {"backends": {result.backend: result.figures | {"seconds": result.seconds} for result in results}}


def score_fold(table: TrainingTable, options: FitOptions, policy: Policy, numbered: tuple[int, Fold]) -> FoldAnswers:
    """Return the answers for one fold's tested rows, from a model that is fitted on its training rows.

    The arguments and the result can be pickled, so that any process can run this.
    """
    number, fold = numbered
    rows = table.rows
    trained = rows.counted_as(fold.trained)
    if len(trained.classes) < 2:
        raise DataError(
            f"{rows.source}: fold {number + 1} has only the class {listed(trained.classes)} to train on.\n"
            f"Give fewer {option('folds')}, or more rows of the other classes."
        )
    # Notes and warnings were given once for the whole table, so a fold's are silenced.
    with notices.listening(notices.Listener()):
        model = fit_stages(replace(table, rows=trained), options)
    labels = answer_labels(rows)
    present = np.array([labels.index(label) for label in model.labels])
    decider = Decider(model, _narrowed(policy, present, _positive(rows, policy)))
    if policy.novelty and not number:
        model.novelty.warn_if_too_few_rows()
    if policy.by_class and not number:
        note_always_in_sets(decider)
    tested = rows.take(fold.tested > 0)
    decisions = decider.decide(model.queries(tested.columns, Ties(tested.groups, tested.arrivals), len(tested)))
    threshold = decider.threshold(commonest_kind(decisions.kinds.sum(axis=0)))
    return FoldAnswers(_widened(decisions, present, len(labels)), threshold)


def _for_doubts(
    table: TrainingTable, folds: list[Fold], options: FitOptions, workers: Map
) -> list[tuple[Mask, Decisions]]:
    """Return each fold's tested rows and their decisions under the table's own priors, which its labels follow."""
    policy = Policy(priors=None if table.rows.label_sep else table.rows.priors)
    results = workers(partial(score_fold, table, options, policy), enumerate(folds))
    return [(fold.tested > 0, answers.decisions) for fold, answers in zip(folds, results, strict=True)]


def _emphasis(rows: Rows, folds: list[Fold], population: Floats) -> Floats:
    """Return, for each class, the factor that brings its scored rows to its share of the population."""
    scored = np.sum([fold.tested for fold in folds], axis=0) * rows.fair
    counts = np.bincount(rows.labels, scored, len(population))
    # A class with a prior of zero keeps a trace of weight, so that its own figures are defined.
    shares = population.clip(1e-12) * (counts > 0)
    return np.asarray(shares / shares.sum() * counts.sum() / np.where(counts > 0, counts, 1))


def _majority(rows: Rows, scheme: Scheme, fold: Fold, population: Floats | None) -> int:
    """Return the class that the baseline always answers.

    Holding out a class's rows, at random or by groups, makes it rarer among the rest. So the whole table's commonest
    class is used, except in a forward fold, which uses that of its training rows.
    """
    if population is not None:
        return int(population.argmax())
    return int(np.bincount(rows.labels, fold.trained if scheme == Scheme.FORWARD else rows.counts).argmax())


def _validate(
    table: TrainingTable,
    scheme: Scheme,
    folds: list[Fold],
    options: FitOptions,
    policy: Policy,
    population: Floats | None,
    copies: Mapping[Key, Cells],
    values: Floats | None,
    workers: Map,
) -> CrossValidation:
    """Return the cross-validation of one fit on these folds.

    `population` holds the priors to which the classes are weighted, if any, and `values` each row's amount.
    """
    start = time.perf_counter()
    rows = table.rows
    emphasis = None if population is None else _emphasis(rows, folds, population)
    table_card: Card = Scorecard(rows.classes, table.schema.label_order, emphasis)
    if rows.label_sep:
        table_card = TagCard(answer_labels(rows), rows.label_sep, rows.classes)
    # Forward folds never test the first rows. If the user did not name the clock, those rows still need answers, so a
    # model of the later rows gives them. They do not count in the figures.
    backward = []
    if copies and scheme == Scheme.FORWARD and not table.schema.roles.named("time"):
        tested = np.sum([fold.tested for fold in folds], axis=0)
        backward = [Fold(tested, rows.counts - tested)]
    results = workers(partial(score_fold, table, options, policy), enumerate([*folds, *backward]))
    budget = BudgetCard.wanted_by(policy, answer_labels(rows), _positive(rows, policy))
    by_fold = []
    answers = []
    for number, fold in enumerate(folds):
        notices.progress(f"cross-validating {options.key}", number, len(folds))
        fold_answers = next(results)
        if copies:
            answers.append((fold.tested > 0, fold_answers.decisions))
        if (fold.tested[rows.fair] > 0).any():
            fold_card = table_card.blank()
            majority = _majority(rows, scheme, fold, population)
            _record(table_card, Ties(rows.groups, rows.arrivals), rows, fold, fold_answers, policy, majority)
            _record(fold_card, Ties(), rows, fold, fold_answers, policy, majority)
            if budget:
                _add_to_budget(budget, table_card, rows, fold, fold_answers, values, emphasis)
            fold_figures = fold_card.figures(intervals=False)
            figures = {key: value for key, value in fold_figures.items() if not isinstance(value, list)}
            period = _period(table, fold) if scheme == Scheme.FORWARD else {}
            by_fold.append(period | figures)
    answers += [(fold.tested > 0, next(results).decisions) for fold in backward]
    validation = describe_split(table.schema.roles, table.findings, scheme, tested_as_strangers(table, scheme))
    if not rows.fair.all():
        validation["summary"] = f"{validation['summary']}; those that suggest chose are learned from, and not scored"
    if population is not None:
        validation["summary"] = f"{validation['summary']}; the classes are weighted to the priors"
    figures = table_card.figures() | {"folds": len(folds), "validation": validation, "spread": _spread(by_fold)}
    figures |= gain_figures(table_card)
    figures |= {"best": budget.figures()} if budget else {}
    figures |= {"by_fold": by_fold} if scheme == Scheme.FORWARD else {}
    seconds = time.perf_counter() - start
    return CrossValidation(options.key, table_card, figures, seconds, table, policy, copies, answers, doubting=answers)


def _record(
    card: Card, ties: Ties, rows: Rows, fold: Fold, answers: FoldAnswers, policy: Policy, majority: int
) -> None:
    """Add the fold's answers to the card. Rows that `suggest` chose on purpose are no test of the whole table."""
    tested = fold.tested > 0
    scored = tested & rows.fair
    decisions = answers.decisions.take(rows.fair[tested])
    card.record(policy, decisions, rows.labels[scored], fold.tested[scored], majority, ties.take(scored))
    if isinstance(card, Scorecard):
        card.positive = _positive(rows, policy)
        card.thresholds += [] if answers.threshold is None else [answers.threshold]


def _add_to_budget(
    budget: BudgetCard,
    card: Card,
    rows: Rows,
    fold: Fold,
    answers: FoldAnswers,
    values: Floats | None,
    emphasis: Floats | None,
) -> None:
    """Offer the fold's scored rows to the one list of all folds. `values` has an amount for every row that was read."""
    tested = fold.tested > 0
    scored = tested & rows.fair
    truth = rows.labels[scored]
    positions = np.asarray(rows.positions)[scored]
    budget.add(
        answers.decisions.posterior[rows.fair[tested]],
        positive_rows(card, budget.positive, truth),
        None if values is None else values[positions],
        fold.tested[scored] * (1 if emphasis is None else emphasis[truth]),
        positions,
    )


def _period(table: TrainingTable, fold: Fold) -> Figures:
    """Return the first and last time that a forward fold tests, and its number of training rows."""
    clock = table.schema.clock
    assert clock
    times = np.asarray(table.rows.arrivals)[fold.tested > 0]
    return {
        "from": clock.spelled(float(times.min())),
        "to": clock.spelled(float(times.max())),
        "training_rows": round(float(fold.trained.sum())),
    }


def _narrowed(policy: Policy, present: Ints, positive: int | None) -> Policy:
    """Return the policy for only the classes that are `present` in a fold's training rows."""
    priors = None if policy.priors is None or not policy.priors[present].any() else policy.priors[present]
    costs = None if policy.costs is None else policy.costs[np.ix_(present, present)]
    target = policy.target if positive in (None, *present.tolist()) else Target()
    return replace(policy, priors=None if priors is None else priors / priors.sum(), costs=costs, target=target)


def _widened(decisions: Decisions, present: Ints, width: int) -> Decisions:
    """Return a fold's decisions over all `width` classes, with no probability for those that are not `present`."""
    answers = decisions.answers
    return replace(
        decisions,
        by_cells=None,
        log_posterior=widened(decisions.log_posterior, present, width, -np.inf),
        answers=widened(answers, present, width) if answers.ndim > 1 else present[answers],
        sets=None if decisions.sets is None else widened(decisions.sets, present, width),
    )


def _spread(by_fold: list[Figures]) -> dict[str, dict[str, float]]:
    """Return each figure's standard deviation, minimum and maximum over the folds."""
    spread = {}
    for name in [name for name in by_fold[0] if name not in ("from", "to")]:
        values = [part[name] for part in by_fold if isinstance(part[name], float)]
        if len(values) > 1:
            spread[name] = {"std": float(np.std(values, ddof=1)), "min": min(values), "max": max(values)}
    return spread
