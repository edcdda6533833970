"""The intervals of tags, against those of one label and against their own promise."""

import numpy as np
import pytest

from kdeclf.rows.ties import Ties
from kdeclf.statistics.metrics import Scorecard
from kdeclf.statistics.tag_intervals import difference, interval
from kdeclf.statistics.tag_scores import TAG_HEADLINE, Tagged

SHARES = np.array([0.5, 0.3, 0.2])


def tagged(truths, answers, counts=None, ties=None):
    counts = np.ones(len(truths)) if counts is None else counts
    names = list(map(str, range(truths.shape[1])))
    return Tagged(names, truths, answers, np.where(answers, 0.9, 0.1), counts, ties or Ties())


def drawn(rng, rows):
    truths = rng.random((rows, 3)) < SHARES
    return truths, truths ^ (rng.random((rows, 3)) < 0.1)


def intervals(rows):
    return {name: interval(figure) for name, figure in rows.estimates.items()}


def test_five_right_rows_prove_little():
    truths = np.array([[1, 0], [0, 1], [1, 1], [1, 0], [0, 1]], bool)
    found = intervals(tagged(truths, truths))
    for name in ("micro_f1", "macro_f1", "exact_match"):
        assert 0.3 < found[name]["low"] < 0.7
        assert found[name]["high"] == 1


def test_whole_weights_are_copies():
    truths, answers = drawn(np.random.default_rng(0), 20)
    weighted = intervals(tagged(truths, answers, np.full(20, 50.0)))
    copied = intervals(tagged(truths.repeat(50, axis=0), answers.repeat(50, axis=0)))
    for name in TAG_HEADLINE:
        assert weighted[name] == pytest.approx(copied[name])


@pytest.mark.parametrize("weights", ["whole", "fractional"])
@pytest.mark.parametrize("tied", [None, "groups", "times"])
def test_one_tag_has_the_intervals_of_two_classes(weights, tied):
    rng = np.random.default_rng(0)
    truth = rng.random(120) < 0.5
    blocks = np.arange(120) // 10 + 1
    answers = truth ^ (rng.random(120) < np.where(blocks < 4, 0.8, 0.05))
    counts = rng.integers(1, 4, 120) * (1.0 if weights == "whole" else 0.3)
    ties = Ties(**{tied: blocks.astype(np.uint64 if tied == "groups" else float)} if tied else {})
    card = Scorecard(["no", "yes"])
    chances = np.where(answers, 0.9, 0.1)
    card.add(truth.astype(int), answers.astype(int), np.column_stack([1 - chances, chances]), counts, ties)
    expected = card.figures()["intervals"]
    found = intervals(tagged(truth[:, None], answers[:, None], counts, ties))
    assert found["exact_match"] == pytest.approx(expected["accuracy"])
    assert found["log_loss"] == pytest.approx(expected["log_loss"])


@pytest.mark.parametrize("rows", [10, 200])
def test_the_intervals_cover_the_true_figures(rows):
    rng = np.random.default_rng(0)
    truth = tagged(*drawn(rng, 100_000)).headline()
    trials = [intervals(tagged(*drawn(rng, rows))) for _ in range(300)]
    for name in TAG_HEADLINE:
        covered = np.mean([each[name]["low"] <= truth[name] <= each[name]["high"] for each in trials])
        assert 0.92 < covered <= (0.985 if rows > 100 else 1)


def test_a_few_rows_show_neither_a_win_nor_a_tie():
    truths, answers = drawn(np.random.default_rng(0), 8)
    figure = tagged(truths, answers).estimates["micro_f1"]
    gap = difference(figure, figure)
    assert gap["value"] == 0
    assert gap["low"] < -0.2
    few = tagged(truths[:4], answers[:4]).estimates["micro_f1"]
    assert difference(few, few)["low"] is None
