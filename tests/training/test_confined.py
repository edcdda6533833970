"""Classes that live in one group or period."""

import numpy as np
import pytest

from kdeclf import KDEClassifier
from tests.training.test_groups import animals


def outage(seed, strays=0):
    """Ten weeks of 60 rows, of which the fourth has all the faults but for some strays."""
    rng = np.random.default_rng(seed)
    week = np.arange(600) // 60
    fault = (week == 3) & (rng.random(600) < 0.8)
    fault[np.arange(strays) * 60 + 300] = True
    return rng.normal(size=(600, 2)) + 1.9 * fault[:, None], np.where(fault, "fault", "fine"), week


@pytest.mark.slow
@pytest.mark.parametrize(("flag", "strays"), [("groups", 0), ("times", 0), ("times", 2)])
@pytest.mark.parametrize("settings", [{}, {"max_points": 150}, {"backend": "parzen", "calibrate": True}], ids=str)
def test_a_class_of_one_week_is_still_answered(heard, settings, flag, strays):
    new, truth, _ = map(np.concatenate, zip(*map(outage, range(1, 9)), strict=True))
    recalls = []
    flattery = []
    for seed in (0, 9):
        X, y, week = outage(seed, strays)
        model = KDEClassifier(**settings).fit(X, y, **{flag: week})
        plain = KDEClassifier(**settings).fit(X, y)
        recalls.append([(each.predict(new)[truth == "fault"] == "fault").mean() for each in (model, plain)])
        flattery.append(model.describe()["held_out"]["accuracy"] - model.score(new, truth))
    found, wanted = np.mean(recalls, axis=0)
    assert found > wanted - 0.08 > 0.45
    assert abs(np.mean(flattery)) < 0.02
    assert sum(text.startswith('"fault" could not be held out whole') for text in heard.warnings) == 2


@pytest.mark.slow
@pytest.mark.parametrize("others", [0, 1, 5])
def test_one_group_with_nearly_every_row(heard, others):
    X, y, _ = outage(0)
    groups = np.where(np.arange(600) % 100 == 0, np.arange(600) // 100 % (others + 1), 0)
    model, plain = (KDEClassifier("knn", calibrate=True).fit(X, y, groups=given) for given in (groups, None))
    assert model.predict_proba(X) == pytest.approx(plain.predict_proba(X))
    assert any("could not be held out whole" in text for text in heard.warnings)


def test_the_other_classes_are_still_held_out_in_groups(heard):
    table = animals(100)
    table.loc[:9, "y"] = 2
    model = KDEClassifier("knn").fit(table.iloc[:, :4], table.y, groups=table.animal)
    assert model.describe()["held_out"]["accuracy"] < 0.68
    assert any(text.startswith('"2" could not') for text in heard.warnings)


def test_groups_that_all_begin_at_once_are_held_out_as_groups(heard):
    table = animals(100)
    model = KDEClassifier("knn").fit(table.iloc[:, :4], table.y, groups=table.animal, times=np.arange(1000) % 10)
    assert model.describe()["held_out"]["accuracy"] < 0.68
    assert not heard.warnings


@pytest.mark.slow
@pytest.mark.parametrize(("flag", "count"), [("groups", 2), ("groups", 3), ("times", 2)])
def test_noise_in_a_few_groups_or_periods_reports_chance(flag, count):
    rng = np.random.default_rng(0)
    X, y, units = rng.normal(size=(600, 3)), rng.integers(0, 2, 600), rng.integers(0, count, 600)
    told = KDEClassifier().fit(X, y, **{flag: units}).describe()["validation"]
    assert told["log_loss"] == pytest.approx(np.log(2), abs=0.02)
