"""Which copies of a row are held out together. Were pasted ones left in, tuning would reward memorising."""

import numpy as np
import pytest

from kdeclf.densities.parzen import Parzen
from kdeclf.infer.copies import distinct_sample, pasted_together
from kdeclf.training.validation import Validation
from tests.support import blobs


def held_of(points, labels, counts=None, levels=None):
    counts = np.ones(len(labels)) if counts is None else np.asarray(counts, float)
    levels = np.zeros(points.shape[1], int) if levels is None else np.array(levels)
    rows = points.astype(float), labels, counts, levels
    sample, place = distinct_sample(*rows, pasted_together(*rows))
    assert (sample.points[place] == points).all()
    assert sample.counts.sum() == pytest.approx(counts.sum())
    return sample


def cells(rows, seed=0):
    """Three yes/no columns, so that every row recurs by chance."""
    rng = np.random.default_rng(seed)
    return rng.integers(2, size=(rows, 3)), rng.integers(2, size=rows)


@pytest.mark.parametrize("times", [1, 2, 5])
def test_pasted_measurements_go_out_together(times):
    points, labels = blobs(50)
    sample = held_of(np.tile(points, (times, 1)), np.tile(labels, times))
    assert (len(sample), set(sample.held), sample.independent_rows) == (50, {times}, 50)


def test_uneven_copies_and_weights_are_the_same_thing():
    (points, labels), counts = blobs(50), np.random.default_rng(0).integers(1, 9, 50)
    weighted, copied = held_of(points, labels, counts), held_of(points.repeat(counts, 0), labels.repeat(counts))
    assert weighted.held.tolist() == copied.held.tolist() == copied.counts.tolist()


@pytest.mark.parametrize("levels", [[2, 2, 2], [0, 0, 0]])
def test_natural_repeats_go_out_one_at_a_time(levels):
    sample = held_of(*cells(400), levels=levels)
    assert (len(sample), set(sample.held), sample.independent_rows) == (16, {1}, 400)


def test_natural_repeats_in_a_pasted_table_go_out_in_threes():
    points, labels = cells(900)
    assert set(held_of(np.tile(points, (3, 1)), np.tile(labels, 3), levels=[2, 2, 2]).held) == {3}


def test_the_equal_cells_of_a_designed_experiment_are_not_pasted():
    points = np.indices((2, 2, 2)).reshape(3, -1).T
    assert set(held_of(points, points.sum(axis=1) % 2, np.full(8, 20), [2, 2, 2]).held) == {1}


def test_one_heavy_row_among_rounded_measurements_goes_out_whole():
    points, labels = blobs(1000, 3, 2, apart=0)
    points[0] = 1.5
    sample = held_of(points.round(1), labels, [50] + [1] * 999)
    assert sample.held[sample.counts.argmax()] >= 50


def test_a_weight_that_is_no_count_is_one_observation():
    points, labels = blobs(40)
    sample = held_of(points, labels, np.linspace(0.2, 7.7, 40))
    assert sample.held.tolist() == sample.counts.tolist()


def test_a_held_out_row_is_not_scored_against_its_own_copies():
    points, labels = blobs(60, 3, 2, apart=0)
    once, thrice = (Validation.of(held_of(np.tile(points, (n, 1)), np.tile(labels, n))) for n in (1, 3))
    assert thrice.leave_one_out(Parzen(0.05).fit) == pytest.approx(once.leave_one_out(Parzen(0.05).fit))
