"""Which timestamp is the clock goes by the cells, and a name only breaks a tie."""

import numpy as np
import pandas as pd

from tests.support import planned_rows

ROWS = 300


def scattered(first, last, seed=0):
    return pd.Timestamp("2024") + pd.to_timedelta(np.random.default_rng(seed).uniform(first, last, ROWS), "D")


def clock_of(**columns):
    frame = pd.DataFrame(columns).assign(x=np.sin(np.arange(ROWS)), y=np.arange(ROWS) % 2)
    clock = planned_rows(frame).schema.clock
    return clock and clock.name


def test_the_order_of_the_rows_beats_a_shorter_span():
    assert clock_of(a=scattered(400, 420), b=scattered(0, 300).sort_values()) == "b"


def test_the_time_of_the_export_loses_though_it_is_in_order():
    assert clock_of(a=scattered(400, 400.1).sort_values(), b=scattered(0, 300)) == "b"


def test_birthdays_of_adults_are_no_clock_under_any_name():
    assert clock_of(a=scattered(-24_000, -7000).normalize()) is None


def test_a_name_does_not_overrule_the_cells():
    assert clock_of(birth=scattered(0, 300).sort_values()) == "birth"
    assert clock_of(exported=scattered(0, 300), other=scattered(-900, 900, seed=1)) == "exported"


def test_a_name_breaks_the_tie_between_a_week_of_orders_and_a_week_of_copying():
    assert clock_of(a=scattered(0, 300), b=scattered(400, 407, seed=1)) == "b"
    assert clock_of(a=scattered(0, 300), synced=scattered(400, 407, seed=1)) == "a"
