"""Support counts people, and aggregated values rest on enough of them."""

import numpy as np
import pytest

from kdeclf.numerics.support import NOBODY, Support, aggregated


def test_the_way_that_finds_the_fewest_people_decides():
    by_name = np.array([0, 0, 0, 1, 2, 3, NOBODY, NOBODY])
    by_salary = np.array([0, 1, 2, 3, 4, 4, 4, 4])
    support = Support.of(np.ones(8), 2, [by_name, by_salary])
    assert support.of_cells(np.array([0, 0, 0, 0, 1, 1, 1, 2])).tolist() == [1, 0.5, 0.5]


def test_a_person_weighs_as_one_row_in_a_cell():
    support = Support.of(np.ones(6), 1, [np.array([0, 0, 0, 0, 1, 0])])
    assert support.evened(np.array([0, 0, 0, 0, 0, 1])).tolist() == [0.25, 0.25, 0.25, 0.25, 1, 1]


@pytest.mark.parametrize("seed", range(5))
def test_each_aggregated_value_rests_on_five_people(seed):
    rng = np.random.default_rng(seed)
    who = rng.zipf(1.3, 500) % 60
    values = who + rng.normal(size=500).round(seed)
    means = aggregated(values, Support.of(np.ones(500), 5, [who]))
    people = [len(set(who[means == mean])) for mean in set(means)]
    assert min(people) >= 5
    assert len(people) >= 5
