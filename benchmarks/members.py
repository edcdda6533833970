"""What each member of `auto` is worth: the rise in test log loss when the blend is made without it."""

from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.accuracy import catalogue
from benchmarks.accuracy.tables import MissingTable, Rows
from benchmarks.measure import header, row
from benchmarks.promises import split
from kdeclf import KDEClassifier
from kdeclf.densities.known_cells import KnownCells
from kdeclf.model.blend import Blend
from kdeclf.numerics.probability import bayes
from kdeclf.rows.split import RowKind
from kdeclf.scoring.reading import parse_queries, scoring_batches
from kdeclf.training.blending import blend
from kdeclf.training.joining import join_members
from kdeclf.training.members.lineup import AUTO
from kdeclf.training.out_of_fold import OutOfFold
from kdeclf.training.questions import Question

MOST_SCORED = 5000


def _rises(train: Rows, test: Rows) -> dict[str, float]:
    """Return the rise in test log loss without each member of the blend for familiar rows."""
    tried: dict[RowKind, OutOfFold] = {}

    def recorded(question: Question, scored: OutOfFold) -> Blend:
        tried[scored.split.kind] = scored
        return join_members(question, scored)

    with mock.patch("kdeclf.training.fit.join_members", recorded):
        fitted = KDEClassifier().fit(train.features, train.labels)
    model = fitted._model
    scored = tried[model.head.kind_for(RowKind.FAMILIAR)]
    candidates = scored.candidates
    test = test.take(np.flatnonzero(test.labels.isin(model.labels))[:MOST_SCORED])
    batches = scoring_batches(fitted._table(test.features), model)
    matrix = np.vstack([parse_queries(model, batch)[1].matrix for batch in batches])
    sample = scored.sample.in_single_precision()
    truth = test.labels.map(model.labels.index).to_numpy()
    members = [each.member for each in candidates]
    scores = {m.name: KnownCells(m.settings.fit(m.view_of(sample))).at(m.view(matrix))[1] for m in members}

    def loss(without: str | None) -> float:
        left = [each for each in candidates if without is None or without not in (each.member.name, each.replaces)]
        found = blend(left, scored.validation)
        return -bayes(found.log_ratio(scores, sample.priors), sample.priors)[np.arange(len(truth)), truth].mean()

    whole = loss(None)
    return {name: loss(name) - whole for name in scores}


def members(folder: Path) -> None:
    """the rise in mean log loss, in thousandths, without each member, on each table's first split"""
    means = {}
    for suite in (each for each in catalogue.SUITES if each.name not in ("ahead", "backends")):
        found = []
        for table in suite.tables:
            try:
                found.append(_rises(*split(table)))
            except MissingTable as error:
                print(error)
        if found:
            means[f"{suite.name} ({len(found)})"] = [np.mean([each.get(m.name, 0) for each in found]) for m in AUTO]
    header("member", *means)
    for member, rises in zip(AUTO, np.transpose(list(means.values())), strict=True):
        if rises.any():
            row(member.name, *(f"{1000 * rise:.1f}" for rise in rises))
