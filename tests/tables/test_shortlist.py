"""A shortlist is the head of a stable sort, however its rows arrive."""

import numpy as np
import pytest

from kdeclf.tables.shortlist import Shortlist


@pytest.mark.parametrize("seed", range(40))
def test_it_is_the_head_of_a_stable_sort_of_the_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(-3, rng.choice([-2, 4, 500]), 200).astype(float)
    counts = rng.integers(1, rng.choice([2, 5]), 200)
    size = int(rng.choice([1, 7, 60, 200, 1000]))
    shortlist = Shortlist(size)
    for rows in np.array_split(rng.permutation(200), rng.choice([1, 9, 250])):
        shortlist.offer(scores[rows], rows, counts[rows] * 1.0, lambda chosen, rows=rows: [rows[chosen] * 2.0])
    listed, tied = shortlist.closed()

    ranked = sorted(np.arange(200).repeat(counts).tolist(), key=lambda row: -scores[row])
    assert listed.positions.repeat(listed.counts.astype(int)).tolist() == ranked[:size]
    assert listed.columns[0].tolist() == (listed.positions * 2).tolist()
    assert tied == sum(scores[row] == scores[ranked[:size][-1]] for row in ranked[size:])


def test_it_holds_few_rows_even_when_each_batch_beats_the_last():
    shortlist = Shortlist(10)
    for rows in np.arange(5000).reshape(100, 50):
        shortlist.offer(rows * 1.0, rows, np.ones(50), lambda chosen: [np.zeros(chosen.sum())])
        assert sum(len(part.scores) for part in shortlist._parts) <= 20
