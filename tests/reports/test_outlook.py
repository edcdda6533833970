"""The sentences that end a fit say what its JSON says."""

import numpy as np
import pytest

from tests.infer.test_units import KNOWN, visits
from tests.support import blobs, frame_of


def fit(run, write, table, *flags):
    result = run("fit", write(table), "--label", "y", "--json", *flags)
    sentences = result.err.partition("wrote model.pkl\n\n")[2].splitlines()
    assert 2 <= len(sentences) <= 3
    return result.json, sentences


def test_accuracy_is_told_beside_the_baseline(run, write):
    figures, (expected, baseline) = fit(run, write, frame_of(*blobs(600, apart=1.0)), "--backend", "knn")
    held = figures["held_out"]
    assert expected == f"On new rows like these, expect it to be right about {held['accuracy']:.0%} of the time."
    assert baseline.endswith(f"would be right {held['baseline_accuracy']:.0%} of the time.")


def test_strangers_come_first_and_known_keys_after(run, write):
    figures, (first, second) = fit(run, write, visits(KNOWN))
    stranger = figures["held_out_stranger"]["accuracy"]
    assert first.startswith(f'On rows with a new "kunde", expect it to be right about {stranger:.0%} of the time (')
    assert second.endswith('on rows with a known "kunde".')


def test_a_threshold_is_told_by_what_it_catches_and_flags(run, write):
    table = frame_of(*blobs(600, apart=1.0))
    figures, sentences = fit(run, write, table, "--backend", "knn", "--positive", "1", "--recall", "0.8")
    expected = figures["expected"]
    assert f"flag about {expected['flagged_share']:.0%}" in sentences[0]
    assert f"catch {expected['recall']:.0%}" in sentences[0]
    assert sentences[1].startswith(f"About {expected['precision']:.0%} of the flagged rows")
    assert "right" not in " ".join(sentences)


@pytest.mark.parametrize(
    ("leaks", "words"), [(True, 'Check that "x0" will be known'), (False, "no better than guessing")]
)
def test_the_last_sentence_says_what_to_check(run, write, leaks, words):
    labels = np.arange(400) % 3 == 0
    points = np.random.default_rng(0).normal(size=(400, 2)) + np.outer(labels, [20 * leaks, 0])
    assert words in fit(run, write, frame_of(points, labels))[1][-1]
