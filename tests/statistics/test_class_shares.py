import shlex

import numpy as np
import pytest
from scipy import optimize, special

import kdeclf
from kdeclf.model.blend import Holdout
from kdeclf.statistics.class_shares import likeliest_shares, share_intervals
from tests.compatibility.make import HERE, encoder_of, rows_of
from tests.support import frame_of

ONE_LABEL = [path for path in sorted(HERE.glob("format-*/*.pkl")) if path.stem != "auto-tags"]


def drawn(rng, rows, shares, apart):
    labels = rng.choice(len(shares), rows, p=shares)
    return rng.normal(size=(rows, 2)) + apart * np.array([[0, 0], [1, 0], [0, 1]])[labels], labels


@pytest.mark.parametrize("shares", [(0.7, 0.2, 0.1), (0.5, 0.5, 0.0)])
def test_the_shares_maximise_the_likelihood(shares):
    points, _ = drawn(np.random.default_rng(0), 500, shares, 1.5)
    ratios = special.softmax(np.column_stack([np.zeros(500), 1.5 * points - 1.5**2 / 2]), axis=1)
    best = optimize.minimize(
        lambda p: -np.log(ratios @ p).mean(),
        np.full(3, 1 / 3),
        bounds=[(0, 1)] * 3,
        constraints=optimize.LinearConstraint(np.ones(3), 1, 1),
        tol=1e-13,
    )
    assert likeliest_shares(ratios) == pytest.approx(best.x, abs=1e-4)


@pytest.mark.parametrize("priors", ["empirical", "uniform", {0: 1, 1: 0, 2: 0}])
def test_a_new_mix_is_found_whatever_the_priors(priors):
    rng = np.random.default_rng(0)
    model = kdeclf.KDEClassifier("gaussian-kde", priors=priors).fit(*drawn(rng, 1500, (0.6, 0.3, 0.1), 3))
    points, labels = drawn(rng, 2000, (0.2, 0.6, 0.2), 3)
    found = [each["value"] for each in model.drift(points)["class_shares"].values()]
    assert found == pytest.approx(np.bincount(labels) / 2000, abs=0.03)


def test_the_shown_priors_can_be_pasted_and_the_shares_gated(run, write):
    points, labels = drawn(np.random.default_rng(0), 200, (0.5, 0.3, 0.2), 3)
    table = write(frame_of(points, np.array(["-a,b", 'it\'s "$x"', "c=1.5"])[labels]))
    run("fit", table, "--label", "y", "--backend", "knn")
    *remark, flag = run("drift", "model.pkl", table, "--max", "class_shares.c=1.5.low=0.05", code=3).out.splitlines()
    assert "assume that only the class mix" in remark[-1]
    shares = run("drift", "model.pkl", table, "--json").json["class_shares"]
    run("fit", table, "--label", "y", "--backend", "knn", *shlex.split(flag))
    assert kdeclf.load("model.pkl")._model.head.priors == pytest.approx([s["value"] for s in shares.values()], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("model", ONE_LABEL, ids=lambda path: str(path.relative_to(HERE)))
def test_released_models_give_shares_and_can_be_compared(run, model):
    words = [model, rows_of(model), "--json", *encoder_of(model)]
    shares = run("drift", *words).json["class_shares"].values()
    assert sum(each["value"] for each in shares) == pytest.approx(1, abs=1e-4)
    assert all(each["low"] <= each["value"] <= each["high"] for each in shares)
    assert run("compare", model, *words).json["changed_share"] == 0


@pytest.mark.slow
def test_the_commonest_class_cut_to_a_sixth():
    rng, mix, errors, held = np.random.default_rng(0), np.array([0.1, 0.3, 0.1]) / 0.5, [], []
    for _ in range(10):
        model = kdeclf.KDEClassifier().fit(*drawn(rng, 2000, (0.6, 0.3, 0.1), 4))
        points, labels = drawn(rng, 4000, mix, 4)
        value, low, high = np.array([[*each.values()] for each in model.drift(points)["class_shares"].values()]).T
        errors.append(np.abs(value - np.bincount(labels) / 4000).max())
        held.append((low <= mix) & (mix <= high))
    assert max(errors) < 0.02
    assert np.mean(held) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("sharpness", [1.0, 0.7, 1.4])
def test_intervals_cover_though_the_probabilities_are_off(sharpness):
    rng, trained, mix, held = np.random.default_rng(0), np.array([0.6, 0.3, 0.1]), np.array([0.2, 0.6, 0.2]), []

    def scored(rows, shares):
        points, labels = drawn(rng, rows, shares, 2)
        logits = sharpness * np.column_stack([np.zeros(rows), 2 * points - 2]) + np.log(trained)
        return special.log_softmax(logits, axis=1), labels

    for _ in range(100):
        holdout = Holdout(*scored(1000, trained), np.ones(1000))
        _, low, high = share_intervals(np.exp(scored(2000, mix)[0]) / trained, holdout, trained).T
        held.append((low <= mix) & (mix <= high))
        assert (high - low).max() < 0.3
    assert np.mean(held) >= 0.92
