"""A timeline against a plain loop over the rows."""

import numpy as np
import pytest

from kdeclf.rows.timeline import MEMORY, NOTHING, Timeline


def panel(seed):
    rng = np.random.default_rng(seed)
    keys, times = rng.integers(8, size=(2, 70)).astype(float)
    keys[:3] = times[3:6] = np.nan
    return keys, times, rng.integers(3, size=70), rng.integers(1, 4, size=70).astype(float), rng.normal(size=(70, 1))


def seen_by_each_row(keys, times, labels, counts, numbers):
    timeline = Timeline.of(keys, times, labels, counts, 3, numbers)
    parts = (timeline.times, timeline.rows, timeline.last, timeline.overall, timeline.recent, timeline.numbers)
    entries = timeline.before(keys, times)
    return np.where((entries == NOTHING)[:, None], np.nan, np.column_stack(parts)[entries])


@pytest.mark.parametrize("seed", range(5))
def test_each_row_sees_the_strictly_earlier_rows_of_its_key(seed):
    keys, times, labels, counts, numbers = panel(seed)
    for key, time, seen in zip(keys, times, seen_by_each_row(*panel(seed)), strict=True):
        earlier = (keys == key) & (times < time)
        if not earlier.any():
            assert np.isnan(seen).all()
            continue
        visits = [earlier & (times == each) for each in np.unique(times[earlier])[::-1]]
        shares = np.array([np.bincount(labels[rows], counts[rows], 3) / counts[rows].sum() for rows in visits])
        recent = MEMORY ** np.arange(len(shares)) @ shares
        number = np.average(numbers[visits[0], 0], weights=counts[visits[0]])
        last = [times[earlier].max(), counts[earlier].sum(), shares[0].argmax()]
        assert seen == pytest.approx([*last, *shares.sum(axis=0), *recent, number], abs=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_changing_later_labels_never_changes_an_earlier_history(seed):
    keys, times, labels, counts, numbers = panel(seed)
    start = seed % 7
    changed = np.where(times < start, labels, (labels + 1) % 3)
    before, after = (seen_by_each_row(keys, times, each, counts, numbers) for each in (labels, changed))
    np.testing.assert_array_equal(before[times <= start], after[times <= start])
    assert not np.array_equal(before, after, equal_nan=True)


def test_a_trimmed_timeline_answers_later_cuts_as_the_whole_one_does():
    keys, times, labels, counts, numbers = panel(0)
    whole = Timeline.of(keys, times, labels, counts, 3, numbers)
    trimmed = whole.for_cuts_from(5)
    asked = np.arange(8.0)
    assert len(trimmed.keys) < len(whole.keys)
    for cut in (5, 5.5, 7, 99):
        found, wanted = (each.rows[each.before(asked, np.full(8, cut))] for each in (trimmed, whole))
        np.testing.assert_array_equal(found, wanted)
