"""Decisions by segment, against fairlearn and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import precision_score

import kdeclf
from kdeclf.rows.ties import Ties
from kdeclf.scoring import reading
from kdeclf.statistics.decision_rates import BoundedMean

DECISION = {"positive": "yes", "threshold": 0.3}
FLAGS = ["--positive", "yes", "--threshold", 0.3]


def loans(seed, rows=600):
    rng = np.random.default_rng(seed)
    town = rng.choice(["Ayr", "Ely", "Rye"], rows)
    debt = rng.normal(size=rows) + (town == "Ely")
    risk = debt + rng.normal(size=rows)
    return pd.DataFrame({"debt": debt, "town": town, "y": np.select([risk > 1, risk > -1], ["yes", "no"], "never")})


TRAIN = loans(0)
TEST = loans(1)


@pytest.fixture
def model(tmp_path):
    fitted = kdeclf.KDEClassifier("gaussian-kde").fit(TRAIN[["debt"]], TRAIN.y)
    fitted.save(tmp_path / "model")
    return fitted


@pytest.mark.slow
@pytest.mark.parametrize("weights", [np.ones(600), np.arange(600) % 3 + 1, np.linspace(0.5, 2, 600)])
def test_the_rates_and_their_parity_are_fairlearns(run, write, model, monkeypatch, weights):
    fair = pytest.importorskip("fairlearn.metrics")
    monkeypatch.setattr(reading, "MOST_ROWS", 70)
    table = write(TEST.assign(w=weights))
    found = run("evaluate", "model", table, "--by", "town", "--weight", "w", *FLAGS, "--json").json
    decided = model.decide(TEST, **DECISION)
    truth = (TEST.y == "yes").astype(int)
    flagged = (decided.prediction == "yes").astype(int)
    for name, metric, answers in [
        ("flagged_share", fair.selection_rate, flagged),
        ("recall", fair.true_positive_rate, flagged),
        ("false_positive_rate", fair.false_positive_rate, flagged),
        ("precision", precision_score, flagged),
        ("mean_probability", fair.mean_prediction, decided.p_yes),
        ("rate", fair.selection_rate, truth),
    ]:
        frame = fair.MetricFrame(
            metrics=metric,
            y_true=truth,
            y_pred=answers,
            sensitive_features=TEST.town,
            sample_params={"sample_weight": weights},
        )
        assert {town: each[name] for town, each in found["by"].items()} == pytest.approx(frame.by_group.to_dict())
    for name, metric in [
        ("flagged_ratio", fair.demographic_parity_ratio),
        ("recall_gap", fair.true_positive_rate_difference),
        ("false_positive_gap", fair.false_positive_rate_difference),
    ]:
        expected = metric(truth, flagged, sensitive_features=TEST.town, sample_weight=weights)
        assert found["parity"][name] == pytest.approx(expected)
    in_python = model.evaluate(TEST, TEST.y, weights, by="town", **DECISION)
    assert in_python["parity"]["recall_gap"] == pytest.approx(found["parity"]["recall_gap"])


def test_a_shares_interval_is_wilsons(model):
    found = model.evaluate(TEST, TEST.y, by="town", **DECISION)["by"]["Ely"]["intervals"]["recall"]
    answers = model.decide(TEST[(TEST.town == "Ely") & (TEST.y == "yes")], **DECISION).prediction
    expected = stats.binomtest(int((answers == "yes").sum()), len(answers)).proportion_ci(method="wilson")
    assert (found["low"], found["high"]) == pytest.approx(tuple(expected))


def interval_of(values, weights, groups=None):
    mean = BoundedMean(weights_are_counts=not (weights % 1).any())
    mean.add(values, weights, Ties(groups))
    return tuple(mean.interval().values())


@pytest.mark.parametrize("copies", [1, 10])
def test_the_interval_of_a_mean_probability_holds_the_truth_even_if_groups_repeat_rows(copies):
    rng = np.random.default_rng(0)
    groups = rng.integers(1, 2**63, 60, np.uint64).repeat(copies) if copies > 1 else None
    samples = rng.beta(1, 4, (400, 60)).repeat(copies, axis=1)
    low, high = np.transpose([interval_of(values, np.ones(len(values)), groups) for values in samples])
    assert 0.92 <= np.mean((low <= 0.2) & (high >= 0.2)) <= 0.99


def test_whole_weights_are_copies_and_the_scale_of_others_has_no_effect():
    values = np.array([0, 1, 1, 0, 1.0])
    counts = np.array([2, 1, 3, 1, 5])
    assert interval_of(values, counts * 1.0) == pytest.approx(interval_of(values.repeat(counts), np.ones(12)))
    assert interval_of(values, counts * 1e-200) == pytest.approx(interval_of(values, counts * 100.3))


def test_small_segments_are_named_and_left_out(model):
    tiny = pd.DataFrame({"debt": 3.0, "town": "tiny", "y": ["yes"] * 29})
    safe = pd.DataFrame({"debt": -2.0, "town": "safe", "y": ["yes"] * 9 + ["no"] * 21})
    rows = pd.concat([TEST, tiny, safe], ignore_index=True)
    found = model.evaluate(rows, rows.y, by="town", **DECISION)
    parity = found["parity"]
    assert parity["too_small"] == {
        "flagged_ratio": ["tiny"],
        "recall_gap": ["safe", "tiny"],
        "false_positive_gap": ["tiny"],
    }
    assert parity["recall_gap"] == model.evaluate(TEST, TEST.y, by="town", **DECISION)["parity"]["recall_gap"]
    assert parity["extremes"]["flagged_ratio"] == {"lowest": "safe", "highest": "Ely"}
    assert (found["by"]["tiny"]["recall"], found["by"]["tiny"]["false_positive_rate"]) == (1, None)
    (message,) = (each["message"] for each in found["warnings"] if each["code"] == "small-segments")
    assert '"tiny"' in message and '"safe"' in message


def test_parity_and_rates_can_be_gated(run, write, model):
    words = ["evaluate", "model", write(TEST), "--by", "town"]
    run(*words, *FLAGS, "--max", "parity.recall_gap=0.9", "--min", "by.Ely.intervals.recall.low=0.5")
    assert "parity.flagged_ratio is 0." in run(*words, *FLAGS, "--min", "parity.flagged_ratio=0.8", code=3).err
    run(*words, *FLAGS, "--max", "by.Ely.false_positive_rate=0.01", code=3)
    assert "only with --positive" in run(*words, "--max", "by.Ely.recall=0.5", code=2).err
    assert "only with --by" in run(*words[:3], *FLAGS, "--max", "parity.recall_gap=0.1", code=2).err
    assert "parity" not in run(*words, "--json").json


def test_one_segment_passes_no_gate(run, write, model):
    table = write(TEST.assign(town="Ayr"))
    failed = run("evaluate", "model", table, "--by", "town", *FLAGS, "--max", "parity.recall_gap=1", code=3)
    assert "undefined" in failed.err


@pytest.mark.slow
def test_the_screen_and_the_page_show_the_shares_and_keep_names_as_text(run, write, model, tmp_path):
    table = write(TEST.replace({"Ely": "<b>[/x]"}))
    screen = run("evaluate", "model", table, "--by", "town", *FLAGS, "--report", "page.html").out
    share = (model.decide(TEST[TEST.town == "Ely"], **DECISION).prediction == "yes").mean()
    assert f"<b>[/x]: {share:.3f}" in screen
    assert f"&lt;b&gt;[/x]: {share:.3f}" in (tmp_path / "page.html").read_text("utf-8")


def test_a_positive_tag_has_rates():
    def tags(rows):
        return [[label, "high"] if debt > 0.5 else [label] for label, debt in zip(rows.y, rows.debt, strict=True)]

    model = kdeclf.KDEClassifier("gaussian-kde").fit(TRAIN[["debt"]], tags(TRAIN))
    found = model.evaluate(TEST, tags(TEST), by="town", positive="yes")["by"]["Ely"]
    rows = TEST[TEST.town == "Ely"]
    flagged = np.array(["yes" in answer for answer in model.predict(rows)])
    assert (found["flagged_share"], found["recall"]) == pytest.approx((flagged.mean(), flagged[rows.y == "yes"].mean()))
