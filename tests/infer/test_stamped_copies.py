"""Copies that differ only in a column of noise."""

import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf import KDEClassifier
from tests.support import frame_of


def oversampled(columns, seed=0):
    """Noise, with each rare row four times."""
    rng = np.random.default_rng(seed)
    table = frame_of(rng.normal(size=(300, columns)), (np.arange(300) < 60).astype(int))
    return pd.concat([table, *[table[:60]] * 3], ignore_index=True)


def stamps(rows):
    return pd.Timestamp("2023-02-01") + pd.to_timedelta(np.random.default_rng(1).integers(5e6, size=rows), "s")


def unix_times(rows):
    return stamps(rows).astype("M8[s]").astype(int)


def remarks(rows):
    return [" ".join(words) for words in np.random.default_rng(1).choice([*"abcdefghijklmnopqrstuvwxyz"], (rows, 5))]


@pytest.mark.slow
@pytest.mark.parametrize(("noise", "columns"), [(stamps, 3), (remarks, 3), (stamps, 1), (remarks, 1), (unix_times, 3)])
def test_noise_does_not_make_copies_distinct(noise, columns):
    areas = []
    # With 60 rare rows, one table's AUC is 0.5 give or take 0.07.
    for seed in range(3):
        table = oversampled(columns, seed)
        X = table.drop(columns="y").assign(extra=noise(len(table)))
        areas.append(kdeclf.cross_validate(KDEClassifier(), X, table.y, 2)["roc_auc"])
    assert np.mean(areas) < 0.58
    held, without = (KDEClassifier().fit(rows, table.y).describe()["held_out"] for rows in (X, X.drop(columns="extra")))
    assert held["accuracy"] < without["accuracy"] + 0.1


@pytest.mark.slow
def test_a_time_that_tells_the_label_is_still_learned_among_copies():
    X = oversampled(3).drop(columns="y").assign(at=stamps(480))
    mornings = X["at"].dt.hour < 12
    assert kdeclf.cross_validate(KDEClassifier(), X, mornings, 2)["accuracy"] > 0.9
    # The measurements of a training row come again at the opposite hour.
    later = X.assign(at=X["at"] + pd.Timedelta("12h"))
    assert KDEClassifier().fit(X, mornings).score(later, ~mornings) > 0.9


@pytest.mark.slow
def test_orders_from_a_menu_are_not_copies():
    rng = np.random.default_rng(0)
    menu = frame_of(rng.normal(size=(40, 1)), rng.integers(2, size=40))
    orders = menu.sample(600, replace=True, random_state=0).assign(at=stamps(600))
    assert KDEClassifier().fit(orders[["x0", "at"]], orders.y).describe()["held_out"]["accuracy"] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("disguise", ["time", "punctuation"])
def test_copies_of_a_text_do_not_vouch_for_each_other(disguise):
    words = np.random.default_rng(0).integers(300, size=(120, 6))
    texts = [" ".join(f"w{chr(97 + word % 26)}{chr(97 + word // 26)}" for word in row) for row in words]
    X = pd.DataFrame({"text": [text + end * (disguise != "time") for end in " .!" for text in texts]})
    X = X.assign(at=stamps(360)) if disguise == "time" else X
    assert KDEClassifier(text=["text"]).fit(X, np.arange(360) % 2).describe()["held_out"]["accuracy"] < 0.68


@pytest.mark.parametrize("again", ["second", None])
def test_copies_from_another_export_are_held_out_together(again):
    first = oversampled(3)[:300].assign(export=["first", again] * 150)
    second = first.sample(150, random_state=0).assign(export=again)
    if again is None:
        second["x0"] = np.nan
    table = pd.concat([first, second, second], ignore_index=True)
    X = table.drop(columns="y")
    assert KDEClassifier("knn").fit(X, table.y).describe()["validation"]["units"] == "copies"
