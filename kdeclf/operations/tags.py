"""Evaluating, comparing and cross-validating where a row may have several tags."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kdeclf.columns.dataset import Dataset
from kdeclf.columns.labels import ClassFinder
from kdeclf.columns.tags import incidence_of, tag_sets
from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import listed
from kdeclf.model.decisions import Decisions
from kdeclf.model.model import Model
from kdeclf.model.tag_decisions import TagDecider, refuse_for_tags
from kdeclf.numerics.arrays import Ints
from kdeclf.numerics.hashing import Hashes
from kdeclf.scoring.decision_options import DecisionOptions
from kdeclf.scoring.truths import KnownColumns
from kdeclf.statistics.metrics import Figures
from kdeclf.statistics.tag_scores import Tagged
from kdeclf.tables.batch import Batch
from kdeclf.training.choose import fit_model
from kdeclf.training.members.lineup import lineup_for
from kdeclf.training.plan.cv_folds import cv_folds
from kdeclf.training.plan.deciding import plan_of
from kdeclf.training.recipe import Recipe
from kdeclf.training.tags import planned_tags


def _units(groups: Hashes | None, rows: int) -> Ints:
    own = np.arange(rows)
    return own if groups is None else np.where(groups == 0, own, rows + np.unique(groups, return_inverse=True)[1])


def _widened(decisions: Decisions, own: Sequence[str], names: Sequence[str]) -> tuple[Any, Any]:
    """Answers and probabilities over `names`. A tag that the model lacks is never answered."""
    answers, chances = np.zeros((2, len(decisions.answers), len(names)))
    places = np.array(list(map(ClassFinder(names).find, own)))
    answers[:, places], chances[:, places] = decisions.answers, decisions.posterior
    return answers > 0, chances


class TagTally:
    """Gathers a table's true tags, and one or two models' decisions."""

    def __init__(self, known: KnownColumns, *models: Model) -> None:
        if not all(each.tags for each in models):
            raise DataError("one model gives several tags a row and the other one label, so they cannot be compared.")
        self._known, self._tags = known, [each.tags for each in models if each.tags]
        self._names = list(self._tags[-1].names)
        self._names += [name for name in self._tags[0].names if ClassFinder(self._names).find(name) is None]
        self._parts: list[tuple[Any, ...]] = []

    def add(self, batch: Batch, *decided: Decisions) -> None:
        known, separator = self._known, self._tags[-1].separator
        labelled, groups = known.label_key in batch.cells, known.structure(batch).groups
        sets = (
            tag_sets(batch, known.label_key, separator, self._names).map(str, object)
            if labelled
            else np.empty(0, object)
        )
        self._parts.append(
            (sets, known.counts(batch), np.zeros(len(batch), np.uint64) if groups is None else groups, decided)
        )

    def _tagged(self, source: str) -> Iterator[Tagged]:
        sets, counts, groups = (np.concatenate([part[at] for part in self._parts] or [[]]) for at in range(3))
        if not (rows := counts > 0).any():
            raise DataError(f"{source} has no data row to score. Check the export that made it.")
        distinct, which = np.unique(sets, return_inverse=True)
        names, has = incidence_of(distinct.tolist(), self._tags[-1].separator, self._names)
        if unknown := names[len(self._names) :]:
            notices.warn(f"{source} has tags that the model never saw: {listed(unknown)}. They count as misses.")
        self._known.warn()
        truths = has[which][rows] if len(sets) else np.zeros((0, len(names)), bool)
        for at, tags in enumerate(self._tags):
            decisions = Decisions.joined([part[3][at] for part in self._parts]).take(rows)
            yield Tagged(
                names, truths, *_widened(decisions, tags.names, names), counts[rows], _units(groups[rows], rows.sum())
            )

    def figures(self, source: str) -> Figures:
        figures, decided = next(self._tagged(source)).figures(), Decisions.joined([part[3][0] for part in self._parts])
        return figures | ({} if decided.typicality is None else {"novel_share": float(decided.novel.mean())})

    def comparison(self, source: str) -> Figures:
        old, new = self._tagged(source)
        changed = np.average((old.answers != new.answers).any(axis=1), weights=new.counts)
        figures: Figures = {"rows": len(new.counts), "changed_share": float(changed), "changes": []}
        if not len(new.truths):
            return figures
        before, after = old.drawn(), new.drawn()
        sides = {
            side: {name: float(draws[0]) for name, draws in own.items()}
            for side, own in (("old", before), ("new", after))
        }
        gaps = {name: after[name] - before[name] for name in after}
        difference = {name: {"value": float(gap[0]), **new.ends(gap)} for name, gap in gaps.items()}
        per_tag = {"old": dict(old.per_tag()), "new": dict(new.per_tag())}
        return figures | sides | {"labelled_rows": len(new.counts), "difference": difference, "per_class": per_tag}


def cross_validate_tags(
    data: Dataset, recipes: Sequence[Recipe], asked: DecisionOptions, count: int, at_random: bool
) -> Figures:
    refuse_for_tags(priors=asked.priors, costs=asked.costs, top=asked.policy.top, output=bool(data.copied))
    if len(recipes) > 1:
        raise OptionError("backends are not ranked where a row may have several tags. Name one.")
    data = data.embedded(recipes[0].encoder)
    rows, _, names, has = planned_tags(data, not lineup_for(recipes[0]).textbook)
    scheme, folds = cv_folds(rows, count, recipes[0].seed, at_random)
    data, parts = replace(rows, classes=data.classes, labels=data.labels), []
    for number, fold in enumerate(folds):
        notices.progress("cross-validating", number, len(folds))
        with notices.listening(notices.Listener()):
            model, tested = fit_model(data.reweighted(fold.trained), recipes[0], warn=False), fold.tested > 0
        decisions = TagDecider(model, asked.policy).decide(model.queries(data.batch.take(tested)))
        parts.append((np.flatnonzero(tested), fold.tested[tested], *_widened(decisions, list(model.by_tag), names)))
    at, counts, answers, chances = map(np.concatenate, zip(*parts, strict=True))
    figures = Tagged(names, has[at], answers, chances, counts, _units(data.structure.groups, len(has))[at]).figures()
    return figures | {"folds": len(folds), "validation": plan_of(rows).describe(scheme)}
