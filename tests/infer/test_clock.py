"""Which timestamp is the clock goes by the cells, and a name only breaks a tie."""

import numpy as np
import pandas as pd
import pytest

from kdeclf import KDEClassifier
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


def orders(first_day, seed, spells=2.5):
    """Shuffled orders of 500 days. Each five days have their own luck, and every last login is recent."""
    rng = np.random.default_rng(seed)
    day = first_day + rng.integers(0, 500, 2000)
    x = rng.normal(size=2000)
    luck = np.random.default_rng(0).normal(0, spells, 200)[day // 5]
    days = {"a": day, "b": first_day + 500 - rng.integers(0, 90, 2000)}
    dates = {name: pd.Timestamp("2022") + pd.to_timedelta(each, "D") for name, each in days.items()}
    return pd.DataFrame(dates).assign(x=x, y=x + luck + rng.logistic(size=2000) > 0)


def test_spells_of_the_label_beat_a_shorter_span():
    assert planned_rows(orders(0, 1)).schema.clock.name == "a"
    assert planned_rows(orders(0, 1, spells=0)).schema.clock.name == "b"


def test_spells_are_not_promised_for_later_rows():
    past, later = orders(0, 1), orders(500, 2)
    model = KDEClassifier().fit(past.drop(columns="y"), past.y)
    # About two standard errors of 100 spells.
    assert model.describe()["validation"]["accuracy"] == pytest.approx(model.score(later, later.y), abs=0.07)


def test_a_trend_or_a_customers_own_date_is_no_spell():
    rng = np.random.default_rng(0)
    joined = rng.integers(-3000, 0, 400)
    loyal = rng.logistic(size=400) > (joined + 1500) / 400
    customer = rng.integers(0, 400, 2000)
    days = {"a": joined[customer], "b": rng.integers(0, 300, 2000)}
    dates = {name: pd.Timestamp("2022") + pd.to_timedelta(each, "D") for name, each in days.items()}
    assert planned_rows(pd.DataFrame(dates).assign(y=loyal[customer])).schema.clock.name == "b"


@pytest.mark.parametrize(("spell", "tested_forward"), [(30, True), (1, False)])
def test_a_few_hours_are_tested_forward_if_the_labels_come_in_spells(spell, tested_forward):
    rng = np.random.default_rng(0)
    moments = pd.Timestamp("2024") + pd.to_timedelta(5 * np.arange(1500), "s")
    readings = pd.DataFrame(rng.normal(size=(1500, 3)).cumsum(axis=0)).add_prefix("x").assign(at=moments)
    labels = rng.integers(0, 2, 1500 // spell).repeat(spell)
    told = KDEClassifier().fit(readings, labels).describe()
    assert (told["held_out_later"] is not None) == tested_forward
    # The readings say nothing of a later label.
    assert told["validation"]["accuracy"] < 0.65
