import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss

from kdeclf import KDEClassifier
from kdeclf.training import auto
from tests.support import TEST, TRAIN, blobs, frame_of


def test_better_than_a_forest_and_unmoved_by_noise_columns():
    points, labels = load_breast_cancer(return_X_y=True)
    noisy = np.hstack([points, np.random.default_rng(0).normal(size=(len(points), 20))])
    plain, padded = (KDEClassifier().fit(table[::2], labels[::2]) for table in (points, noisy))
    forest = RandomForestClassifier(random_state=0).fit(points[::2], labels[::2])
    ours, theirs = (log_loss(labels[1::2], model.predict_proba(points[1::2])) for model in (plain, forest))
    assert ours < theirs
    assert padded.score(noisy[1::2], labels[1::2]) > plain.score(points[1::2], labels[1::2]) - 0.01


@pytest.mark.parametrize(("rows", "features"), [(60, 5), (400, 10), (80, 200)])
def test_pure_noise_gets_the_priors(rows, features):
    rng = np.random.default_rng(rows)
    points, labels = rng.normal(size=(rows + 1000, features)), rng.random(rows + 1000) < 0.3
    posterior = KDEClassifier().fit(points[:rows], labels[:rows]).predict_proba(points[rows:])
    assert log_loss(labels[rows:], posterior) < log_loss(labels[rows:], np.full(1000, labels[:rows].mean())) + 0.05


def test_wine_pasted_three_times_is_wine():
    train, test = pd.read_csv(TRAIN), pd.read_csv(TEST).drop(columns="y")
    once, thrice = (KDEClassifier().fit(table.drop(columns="y"), table.y) for table in (train, pd.concat([train] * 3)))
    assert thrice.predict_proba(test) == pytest.approx(once.predict_proba(test), abs=0.02)


def test_six_rows():
    points, labels = blobs(6, 2, 2, 10)
    assert KDEClassifier().fit(points, labels).score(points + 0.1, labels) == 1


def test_a_class_of_one_row():
    points, labels = blobs(60, 2, 2, 5)
    points[0], labels[0] = [-12, 15], 2
    assert KDEClassifier().fit(points, labels).score(points + 0.01, labels) == 1


def test_a_hundred_rows_by_two_thousand_columns():
    points, labels = blobs(200, 2000, 2)
    points[:, :20] += 1.5 * labels[:, None]
    assert KDEClassifier().fit(points[:100], labels[:100]).score(points[100:], labels[100:]) > 0.9


def test_one_wild_value_does_no_harm():
    (points, labels), fresh = blobs(200, 2, 2, 3), blobs(1000, 2, 2, 3, seed=1)
    points[0, 0] = 1e6
    assert KDEClassifier().fit(points, labels).score(*fresh) > 0.97


def test_fit_shows_members_and_an_honest_estimate(run, write):
    points = np.random.default_rng(0).normal(size=(500, 4))
    result = run("fit", write(frame_of(points, np.sin(3 * points[:, 0]) * points[:, 1] > 0)), "--label", "y", "--json")
    weights = {member["name"]: member["weight"] for member in result.json["members"]}
    assert sum(weights.values()) == pytest.approx(1)
    assert min(weights.values()) >= 0.05
    assert max(weights, key=weights.get).endswith("learned metric")
    assert all(words in result.err for words in [*weights, "majority baseline", "optimistic"])


def test_a_large_table_is_condensed_with_a_note(monkeypatch, heard):
    monkeypatch.setattr(auto, "CONDENSE_ABOVE", 1000)
    monkeypatch.setattr(auto, "CONDENSE_TO", 90)
    assert KDEClassifier().fit(*blobs(1200, 2)).score(*blobs(2000, 2, seed=1)) > 0.87
    assert "condensed 1,200 distinct rows to 90" in heard.notes[0]
