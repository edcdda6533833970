"""Ids are told from quantities by their cells, and a name only breaks a tie."""

import numpy as np
import pandas as pd
import pytest

from tests.support import planned_rows

ROWS = 600
RNG = np.random.default_rng(0)
COIN = RNG.integers(2, size=ROWS)
SKEWED = np.exp(RNG.normal(12, 2, ROWS)).round()
RISING = RNG.integers(1, 900, ROWS).cumsum()


def role_of(name, cells, labels=COIN, auto=True, copies=1):
    frame = pd.DataFrame({name: cells, "x": np.linspace(0, 1, len(cells)), "y": labels})
    return planned_rows(pd.concat([frame] * copies), auto).schema.columns[0].role


@pytest.mark.parametrize("auto", [True, False])
@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize(
    "cells",
    [
        RISING,
        RNG.permutation(2 * ROWS)[:ROWS],
        RNG.integers(10**7, 10**8, ROWS),
        [f"K{number:x}" for number in RNG.integers(10**9, size=ROWS)],
    ],
    ids=["rising", "no collisions", "one width", "text"],
)
def test_an_id_is_found_under_any_name(cells, auto, copies):
    assert role_of("c0", cells, auto=auto, copies=copies) == "id"


@pytest.mark.parametrize("name", ["c0", "reynolds_number"])
def test_a_quantity_that_predicts_stays(name):
    assert role_of(name, SKEWED, np.median(SKEWED) < SKEWED) == "numeric"


def test_the_name_of_an_id_breaks_the_tie_with_a_quantity():
    assert role_of("order_id", SKEWED, np.median(SKEWED) < SKEWED) == "id"


def test_a_bend_is_a_relation_to_the_label():
    cells = RNG.integers(10**6, 10**7, ROWS)
    assert role_of("c0", cells, abs(cells - 5.5e6) < 2e6) == "numeric"


@pytest.mark.parametrize(
    ("cells", "labels"),
    [(SKEWED, COIN), (RISING[:40], COIN[:40])],
    ids=["no pattern", "few rows"],
)
def test_a_name_breaks_a_tie(cells, labels):
    assert role_of("c0", cells, labels) == "numeric"
    assert role_of("order_id", cells, labels) == "id"


def test_a_recurring_key_is_no_id_though_it_has_as_many_values_as_the_rest_has_rows():
    keys = np.arange(300).repeat(2)
    frame = pd.DataFrame({"c0": keys, "x": RNG.permutation(keys) / 7})
    frame["y"] = frame.x > 20
    assert planned_rows(frame).schema.columns[0].role != "id"
