import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss

from kdeclf import KDEClassifier, load
from kdeclf.numerics import compiled
from kdeclf.training.members import lineup
from tests.support import TEST, TRAIN, blobs, frame_of


@pytest.mark.slow
def test_better_than_a_forest_and_unmoved_by_noise_columns():
    points, labels = load_breast_cancer(return_X_y=True)
    noisy = np.hstack([points, np.random.default_rng(0).normal(size=(len(points), 20))])
    plain, padded = (KDEClassifier().fit(table[::2], labels[::2]) for table in (points, noisy))
    forest = RandomForestClassifier(random_state=0).fit(points[::2], labels[::2])
    ours, theirs = (log_loss(labels[1::2], model.predict_proba(points[1::2])) for model in (plain, forest))
    assert ours < theirs
    assert padded.score(noisy[1::2], labels[1::2]) > plain.score(points[1::2], labels[1::2]) - 0.01


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "features"), [(60, 5), (400, 10), (80, 200)])
def test_pure_noise_gets_the_priors(rows, features):
    rng = np.random.default_rng(rows)
    points, labels = rng.normal(size=(rows + 1000, features)), rng.random(rows + 1000) < 0.3
    posterior = KDEClassifier().fit(points[:rows], labels[:rows]).predict_proba(points[rows:])
    assert log_loss(labels[rows:], posterior) < log_loss(labels[rows:], np.full(1000, labels[:rows].mean())) + 0.05


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_hundred_rows_by_two_thousand_columns():
    points, labels = blobs(200, 2000, 2)
    points[:, :20] += 1.5 * labels[:, None]
    assert KDEClassifier().fit(points[:100], labels[:100]).score(points[100:], labels[100:]) > 0.9


def test_one_wild_value_does_no_harm():
    (points, labels), fresh = blobs(200, 2, 2, 3), blobs(1000, 2, 2, 3, seed=1)
    points[0, 0] = 1e6
    assert KDEClassifier().fit(points, labels).score(*fresh) > 0.97


def test_inspect_shows_members_and_fit_an_honest_estimate(run, write):
    points = np.random.default_rng(0).normal(size=(500, 4))
    result = run("fit", write(frame_of(points, np.sin(3 * points[:, 0]) * points[:, 1] > 0)), "--label", "y", "--json")
    weights = {member["name"]: member["weight"] for member in result.json["members"]}
    assert sum(weights.values()) == pytest.approx(1)
    assert min(weights.values()) >= 0.05
    assert max(weights, key=weights.get).endswith(("learned metric", "learned cells", "boosted cells"))
    inspected = run("inspect", "model.pkl").out
    assert all(words in inspected for words in [*weights, "majority baseline", "held out at random"])
    assert not any(name in result.err for name in weights)
    fresh = np.random.default_rng(1).normal(size=(4000, 4))
    test = write(frame_of(fresh, np.sin(3 * fresh[:, 0]) * fresh[:, 1] > 0))
    delivered = run("evaluate", "model.pkl", test, "--json").json["accuracy"]
    assert result.json["held_out"]["accuracy_low"] <= delivered


def test_a_large_table_is_condensed_with_a_note(monkeypatch, heard):
    monkeypatch.setattr(lineup, "CONDENSE_ABOVE", 1000)
    monkeypatch.setattr(lineup, "CONDENSE_TO", 90)
    assert KDEClassifier().fit(*blobs(1200, 2)).score(*blobs(2000, 2, seed=1)) > 0.87
    assert "condensed 1,200 distinct rows to 90" in heard.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_blend_in_single_precision_agrees_with_double_whatever_the_batch(gaps, monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1800, 5))
    labels, new = np.sin(2 * points[:, 0]) * points[:, 1] + rng.normal(size=1800) / 5 > 0, 1.5 * points[1500:]
    new[rng.random(new.shape) < gaps] = np.nan
    model = KDEClassifier(jobs=2).fit(points[:1500], labels[:1500])
    single = model.predict_proba(new)
    alone = KDEClassifier(jobs=1).fit(points[1499::-1], labels[1499::-1])
    np.testing.assert_allclose(alone.predict_proba(new[40::-1]), single[40::-1], rtol=0, atol=1e-10)
    model.save(tmp_path / "model.pkl")
    monkeypatch.setattr(compiled, "loops", None)
    np.testing.assert_allclose(load(tmp_path / "model.pkl").predict_proba(new), single, rtol=0, atol=1e-5)
