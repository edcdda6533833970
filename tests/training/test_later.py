"""Rows from after the training period get a blend, and held-out scores, of their own."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, recall_score

import kdeclf
from kdeclf import KDEClassifier, OptionError
from kdeclf.scoring.reading import parse_queries, scoring_request
from kdeclf.tables.frames import FrameTable
from tests.support import planned_rows

START = pd.Timestamp("2023-01-01")


def days(rows, first, last, seed, mood=3.0, lasts=2):
    """A steady signal in x, and a mood of each few days that cannot be known beforehand."""
    rng, moods = np.random.default_rng(seed), np.random.default_rng(99).normal(size=600)
    day, x = rng.integers(first, last, rows), rng.normal(size=rows)
    y = rng.logistic(size=rows) < 1.5 * x + mood * moods[day // lasts]
    when = START + pd.to_timedelta(day, "D")
    return pd.DataFrame({"when": when, "x": x, "z": rng.normal(size=rows)}), y.astype(int)


@pytest.fixture(scope="module")
def model():
    return KDEClassifier().fit(*days(2000, 0, 320, 0))


INSIDE, LATER = days(2000, 0, 320, 1), days(4000, 320, 1200, 2)


@pytest.mark.slow
def test_each_kind_of_row_is_scored_as_well_as_it_can_be(model):
    blind = KDEClassifier(ignore="when").fit(*days(2000, 0, 320, 0))
    inside, later = ([log_loss(y, each.predict_proba(X)) for each in (model, blind)] for X, y in (INSIDE, LATER))
    assert inside[0] < inside[1] - 0.15
    assert later[0] < later[1] + 0.02


@pytest.mark.slow
def test_each_estimate_is_what_such_rows_get(model):
    told = model.describe()
    assert told["held_out_later"].keys() == told["held_out"].keys()
    assert told["held_out"]["accuracy"] == pytest.approx(model.score(*INSIDE), abs=0.04)  # 3 standard errors
    assert told["held_out_later"]["accuracy"] == pytest.approx(model.score(*LATER), abs=0.06)
    assert told["held_out_later"]["accuracy"] < told["held_out"]["accuracy"] - 0.1
    assert told["period"] == {"column": "when", "from": "2023-01-01", "to": "2023-11-16"}


def test_recall_and_coverage_hold_for_both(model):
    for X, y in (INSIDE, LATER):
        assert recall_score(y, model.decide(X, positive=1, recall=0.8).prediction) == pytest.approx(0.8, abs=0.07)
        assert model.evaluate(X, y, coverage=0.9)["coverage"] == pytest.approx(0.9, abs=0.04)
    used = [model.evaluate(*rows, positive=1, recall=0.8)["threshold"] for rows in (INSIDE, LATER)]
    assert used == [model.decide(X, positive=1, recall=0.8).attrs["threshold"] for X, _ in (INSIDE, LATER)]
    assert used[0] != used[1]


def test_a_goal_out_of_reach_for_later_rows_stops_only_those(model):
    assert len(model.decide(INSIDE[0], positive=1, precision=0.97)) == 2000
    with pytest.raises(OptionError, match=r"later rows.*out of reach"):
        model.decide(LATER[0], positive=1, precision=0.97)


def test_time_moving_on_is_neither_drift_nor_novelty(model):
    found = model.drift(LATER[0])
    assert (found["drifted_columns"], found["novel_share"] < 0.02) == (0, True)
    assert found["expected_accuracy"] == pytest.approx(model.score(*LATER), abs=0.05)


@pytest.mark.slow
def test_a_rows_answer_depends_on_the_row_alone(model, tmp_path):
    X = pd.concat([INSIDE[0][:6], LATER[0][:6]], ignore_index=True).sample(frac=1, random_state=0)
    asked = {"coverage": 0.8, "reasons": 2, "positive": 1, "recall": 0.8}
    model.save(tmp_path / "model.pkl")
    alone = pd.concat([kdeclf.load(tmp_path / "model.pkl").decide(X[i : i + 1], **asked) for i in (0, 1, 2, 3, 4)])
    pd.testing.assert_frame_equal(model.decide(X, **asked)[:5], alone, atol=1e-6)


@pytest.mark.parametrize(
    ("when", "later"), [("2023-01-01", 0), ("2023-11-16", 0), ("2023-11-17", 1), ("2022-12-31", 1), ("", 1), ("x", 1)]
)
def test_which_rows_lie_outside_the_period(model, when, later):
    X = pd.DataFrame({"when": [when], "x": [0.3], "z": [0.0]})
    batch = FrameTable(X, list(X)).whole(scoring_request(FrameTable(X, list(X)), model._model))
    assert parse_queries(model._model, batch)[1].kinds.tolist() == [[not later, 0, later, 0]]


@pytest.mark.slow
def test_explanations_add_up_under_the_rows_own_blend(model):
    why = model.explain(LATER[0], 0)
    lead = why["posterior"][why["prediction"]] - why["posterior"][why["runner_up"]]
    assert why["usual_lead"] + sum(each["push"] for each in why["features"]) == pytest.approx(lead, abs=1e-4)


@pytest.mark.slow
def test_the_summary_names_the_column_or_says_that_the_period_is_short(run, write):
    X, y = days(600, 0, 200, 0, lasts=7)
    long = run("fit", write(X.assign(y=y)), "--label", "y")
    assert long.err.index("On later rows, expect") < long.err.index("on rows up to 2023-07-19")
    assert "later rows: accuracy" in run("inspect", "model.pkl").out
    X, y = days(300, 0, 3, 0)
    short = run("fit", write(X.assign(y=y)), "--label", "y", "--json")
    assert (short.json["held_out_later"], "too short" in short.err) == (None, True)
    blind, later = KDEClassifier(ignore="when").fit(X, y), days(1000, 3, 7, 1)
    assert kdeclf.load("model.pkl").score(*later) > blind.score(*later) - 0.03


@pytest.mark.slow
def test_a_habit_that_changed_is_followed():
    def table(rows, first, last, seed):
        X = days(rows, first, last, seed)[0]
        return X, (X.x > 0) ^ (X.when > START + pd.Timedelta(days=120))

    assert KDEClassifier().fit(*table(900, 0, 300, 0)).score(*table(500, 300, 400, 1)) > 0.9


@pytest.mark.slow
def test_a_class_that_began_late_is_answered_on_later_rows():
    def table(rows, first, last, seed):
        X, y = days(rows, first, last, seed, mood=0)
        new = (X.index % 4 == 0) & (X.when > START + pd.Timedelta(days=270))
        return X.assign(z=X.z + 4 * new), np.where(new, 2, y)

    X, y = table(600, 300, 400, 1)
    assert recall_score(y, KDEClassifier().fit(*table(1500, 0, 300, 0)).predict(X), labels=[2], average=None) > 0.8


def clocks(time=None, **columns):
    frame = pd.DataFrame(columns).assign(y=np.arange(400) % 2)
    schema = planned_rows(frame, time=time).schema
    return schema.clock and schema.clock.name, {schema.features[j].name for j in schema.clocks}, schema


def test_which_timestamp_is_the_order_of_arrival():
    rng = np.random.default_rng(0)
    ordered, due, joined, born, exported = (
        START + pd.to_timedelta(rng.uniform(low, high, 400), "D")
        for low, high in ((0, 300), (0, 40), (-3000, 0), (-12000, -7000), (400, 400.1))
    )
    every = {"ordered": ordered, "due": ordered + (due - START), "joined": joined, "DOB": born, "exported": exported}
    assert clocks(**every)[:2] == ("ordered", {"ordered", "due"})
    assert clocks(time="joined", **every)[:2] == ("joined", {"joined"})
    assert clocks(date_of_birth=born)[:2] == (None, set())
    assert clocks(d=START - (START - joined) * 9)[:2] == (None, set())
    mistyped = clocks(ordered=ordered.where(np.arange(400) > 0, pd.Timestamp("2203-01-01")))[2].clock
    assert mistyped.spelled(mistyped.arrivals[1]).startswith("2023-10")


def test_the_starts_of_quarters_are_not_the_clock():
    X, y = days(300, 0, 240, 0)
    X["quarter"] = X.when.dt.to_period("Q").dt.to_timestamp()
    assert KDEClassifier().fit(X, y).describe()["period"]["column"] == "when"


def test_a_number_that_is_named_as_the_time_may_move_on():
    def weeks(*span):
        X, y = days(400, *span, 0, mood=0)
        return X.assign(when=(X.when - START).dt.days // 7), y

    model = KDEClassifier().fit(*weeks(350, 600), times="when")
    for X, _ in (weeks(600, 900), weeks(700, 707)):
        assert model.drift(X)["drifted_columns"] == 0
        assert (model.decide(X, novelty=True).status == "novel").mean() < 0.05
    assert model.drift(weeks(0, 300)[0])["drifted_columns"] == 1
