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
from kdeclf.numerics.probability import bayes
from kdeclf.scoring.batches import scoring_batches
from kdeclf.training.blending import blend
from kdeclf.training.members.lineup import AUTO
from kdeclf.training.search import Search

MOST_SCORED = 5000


def _rises(train: Rows, test: Rows) -> dict[str, float]:
    """Of the blend for familiar rows."""
    tried = []

    def recorded(search: Search) -> object:
        tried.append((search.candidates(), search.rows))
        return blend(tried[-1][0], search.rows.validation)

    with mock.patch.object(Search, "blend", recorded):
        fitted = KDEClassifier().fit(train.features, train.labels)
    (candidates, rows), model = tried[0], fitted._model
    test = test.take(np.flatnonzero(test.labels.isin(model.classes))[:MOST_SCORED])
    matrix = np.vstack([model.schema.encode(each) for each in scoring_batches(fitted._table(test.features), model)])
    sample, truth = rows.sample.in_single_precision(), test.labels.map(model.classes.index).to_numpy()
    members = [each.member for each in candidates]
    scores = {m.name: KnownCells(m.settings.fit(m.view_of(sample))).at(m.view(matrix))[1] for m in members}

    def loss(without: str | None) -> float:
        found = blend([each for each in candidates if each.member.name != without], rows.validation)
        return -bayes(found.log_ratio(scores, sample.priors), sample.priors)[np.arange(len(truth)), truth].mean()

    whole = loss(None)
    return {name: loss(name) - whole for name in scores}


def members(folder: Path) -> None:
    """the rise in mean log loss, in thousandths, without each member, on each table's first split"""
    means = {}
    for suite in (each for each in catalogue.SUITES if each.name not in ("ahead", "backends")):
        found, name = [], suite.name
        for table in suite.tables:
            try:
                found.append(_rises(*split(table)))
            except MissingTable as error:
                print(error)
        if found:
            means[f"{name} ({len(found)})"] = [np.mean([each.get(m.name, 0) for each in found]) for m in AUTO]
    header("member", *means)
    for member, rises in zip(AUTO, np.transpose(list(means.values())), strict=True):
        if rises.any():
            row(member.name, *(f"{1000 * rise:.1f}" for rise in rises))
