"""Rare classes."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.numerics import ranking
from tests.support import blobs, frame_of


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    bad = rng.random(rows) < 0.05
    return frame_of(rng.normal(size=(rows, 2)) + 0.55 * bad[:, None], np.where(bad, "bad.debt", "good"))


@pytest.fixture(scope="module")
def files(tmp_path_factory, fitted):
    folder = tmp_path_factory.mktemp("loans")
    for seed, name in enumerate(("train.csv", "new.csv")):
        loans(8000, seed).to_csv(folder / name, index=False)
    return fitted("gaussian-kde", folder / "train.csv"), folder / "new.csv"


def test_a_class_that_is_never_answered_is_said_and_fails_a_gate(run, files):
    result = run("evaluate", *files, "--min", "accuracy=0.9", "--min", "per_class.bad.debt.recall=0.5", code=3)
    assert 'almost never answers "bad.debt"' in result.err
    assert result.err.count("gate failed: per_class.bad.debt.recall") == result.err.count("gate failed") == 1
    summary = run("fit", files[1], "--label", "y", "--backend", "gaussian-kde").err
    assert all(words in summary for words in ("--positive bad.debt with --recall", "It ranks rows better"))
    assert '"worse"' in run("evaluate", *files, "--min", "per_class.worse.recall=0.5", code=2).err


# Three standard errors, for 400 positive rows on each side.
@pytest.mark.slow
@pytest.mark.parametrize(("goal", "value", "slack"), [("recall", 0.8, 0.085), ("precision", 0.1, 0.025)])
def test_a_goal_is_met_on_fresh_rows_by_a_threshold_from_training(run, write, files, goal, value, slack):
    flags = ["--positive", "bad.debt", f"--{goal}", value]
    result = run("evaluate", *files, *flags, "--json")
    figures, threshold = result.json, result.json["threshold"]
    assert figures["per_class"]["bad.debt"][goal] == pytest.approx(value, abs=slack)
    assert f"threshold {threshold}" in result.err
    assert run("evaluate", files[0], write(loans(50, 5)), *flags, "--json").json["threshold"] == threshold
    scored = run("predict", *files, *flags, "--proba").table
    assert (scored.prediction == "bad.debt").equals(scored["p_bad.debt"].astype(float) >= threshold)
    truth = pd.read_csv(files[1]).y == "bad.debt"
    for row in figures["thresholds"]:
        flagged = scored["p_bad.debt"].astype(float) >= row["threshold"]
        expected = [flagged[truth].mean(), truth[flagged].mean(), flagged.mean(), truth[flagged].mean() / truth.mean()]
        assert [row[key] for key in ("recall", "precision", "flagged_share", "lift")] == pytest.approx(expected)
    assert "(in use)" in run("evaluate", *files, *flags).out


def test_a_goal_out_of_reach_gives_the_best_on_offer_which_is_in_reach(run, files):
    words = ["predict", *files, "--positive", "bad.debt", "--precision"]
    run(*words, re.search(r"precision of ([\d.]+),", run(*words, 0.95, code=2).err)[1])


def test_fit_stores_a_default_that_flags_override(run, files):
    run("fit", files[1], "--label", "y", "--backend", "gaussian-kde", "--positive", "bad.debt", "--recall", 0.8)
    table, model = pd.read_csv(files[1]), kdeclf.load("model.pkl")
    assert model.get_params()["recall"] == 0.8
    assert (model.predict(table)[table.y != "good"] != "good").mean() == pytest.approx(0.8, abs=0.06)
    assert run("predict", "model.pkl", files[1]).table.prediction.tolist() == model.predict(table).tolist()
    assert set(model.decide(table, threshold=1).prediction) == {"good"}


def test_under_the_threshold_the_likeliest_other_class_is_answered():
    points, labels = blobs(300, 2, apart=1)
    model = KDEClassifier("gaussian-kde").fit(points, labels)
    posterior = model.predict_proba(points)
    expected = np.where(posterior[:, 1] >= 0.55, 1, 2 * (posterior[:, 2] > posterior[:, 0]))
    assert model.decide(points, positive=1, threshold=0.55).prediction.tolist() == expected.tolist()


def test_cv_picks_a_threshold_in_each_fold(run, files):
    flags = ["--backend", "gaussian-kde", "--positive", "bad.debt", "--recall", 0.8, "--json"]
    figures = run("cv", files[1], "--label", "y", *flags).json
    assert figures["per_class"]["bad.debt"]["recall"] == pytest.approx(0.8, abs=0.04)
    assert figures["spread"]["threshold"]["min"] < figures["threshold"] < figures["spread"]["threshold"]["max"]


def test_coverage_by_class(run, files):
    pooled, each = (
        run("evaluate", *files, "--coverage", 0.9, "--json", *flag).json["per_class"] for flag in ([], ["--by-class"])
    )
    for found in (pooled, each):
        assert [found[label]["coverage"] for label in found] == pytest.approx([0.9, 0.9], abs=0.05)


def test_a_class_of_too_few_rows_is_in_every_set(heard):
    points, labels = blobs(100, 2, 2, 5)
    labels[:4] = 2
    sets = KDEClassifier("parzen").fit(points, labels).decide(points, coverage=0.9, by_class=True).set
    assert all(2 in each for each in sets)
    assert 'too few rows of "2"' in heard.notes[-1]


@pytest.mark.parametrize(("room", "tolerance"), [(10**6, 1e-12), (0, 1e-4)])
def test_areas_are_scikit_learns(monkeypatch, room, tolerance):
    monkeypatch.setattr(ranking, "MOST_EXACT", room)
    rng = np.random.default_rng(0)
    scores, counts = np.append(rng.random(6000) ** 9, [0.0, 1.0] * 50), rng.integers(1, 4, 6100).astype(float)
    positive, gathered = rng.random(6100) < scores / 2 + 0.05, ranking.Rankings(1)
    for rows in np.array_split(np.arange(6100), 7):
        gathered.add(scores[rows, None], positive[rows, None], counts[rows])
    oracles = (metrics.roc_auc_score, metrics.average_precision_score)
    expected = [oracle(positive, scores, sample_weight=counts) for oracle in oracles]
    assert [gathered.sweep(0).roc_auc, gathered.sweep(0).average_precision] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    "flags",
    [
        "--recall 0.8",
        "--positive good",
        "--positive x --recall 0.8",
        "--by-class",
        "--positive good --recall 0.8 --threshold 0.1",
        "--positive good --recall 80",
    ],
)
def test_flags_that_do_not_go_together(run, files, flags):
    run("predict", *files, *flags.split(), code=2)


def test_a_recall_that_few_rows_cannot_promise(run, write):
    table = frame_of(*blobs(400, 2, 2))
    aim = ["--positive", "1", "--recall", 0.99]
    few = write(table.drop(table.index[table.y == 1][12:]))
    # The lowest of 12 scores lies below a new one 12 times in 13, and below a share 0.025 ** (1 / 12) nearly always.
    for result in (run("fit", few, "--label", "y", "--backend", "knn", *aim), run("predict", "model.pkl", few)):
        assert "recall of about 0.92, and on new rows it may be as low as 0.74" in " ".join(result.err.split())
    assert "rests on" not in run("fit", write(table), "--label", "y", "--backend", "knn", *aim).err


def test_a_precision_that_is_barely_reached(heard):
    points, labels = blobs(400, 2, 2, 0.6)
    KDEClassifier("gaussian-kde", positive=1, precision=0.55).fit(points, labels)
    assert not heard.warnings
    KDEClassifier("gaussian-kde", positive=1, precision=0.8).fit(points, labels)
    assert any(text.startswith("precision=0.8 rests on only") for text in heard.warnings)


def test_naming_the_positive_class_again_keeps_the_estimators_goal():
    (points, labels), model = blobs(200, 2, 2, 0.6), KDEClassifier("gaussian-kde", positive=1, recall=0.9)
    again, alone = (kdeclf.cross_validate(model, points, labels, **named) for named in ({"positive": 1}, {}))
    plain = kdeclf.cross_validate(KDEClassifier("gaussian-kde"), points, labels)
    assert again["confusion"] == alone["confusion"] != plain["confusion"]
    assert kdeclf.cross_validate(model, points, labels, positive=0)["confusion"] == plain["confusion"]
