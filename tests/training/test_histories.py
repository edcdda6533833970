"""Later rows of known keys are scored with their histories."""

import re
import shutil
import subprocess
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf import KDEClassifier
from tests.support import ROOT
from tests.test_databases import PATH

pytestmark = pytest.mark.slow
NAMES = np.array(["".join(word) for word in np.random.default_rng(0).choice([*"abcdefghiklmnoprstu"], (400, 6))])


def months(seed=0, count=18, keys=300, stay=0.85):
    """A table for each month. A customer keeps last month's answer with the chance `stay`, or else draws again."""
    rng = np.random.default_rng(seed)
    buys = rng.random(keys) < 0.3
    tables = []
    for month, day in enumerate(pd.date_range("2022-01-01", periods=count, freq="MS")):
        buys = np.where(rng.random(keys) < stay, buys, rng.random(keys) < 0.3)
        cells = {"id": [f"{month}/{name}" for name in NAMES[:keys]], "who": NAMES[:keys], "day": f"{day:%Y-%m-%d}"}
        x = (rng.normal(size=keys) + 0.7 * buys).round(3)
        tables.append(pd.DataFrame(cells | {"x": x, "y": np.where(buys, "yes", "no")}))
    return tables


MONTHS = months()
PAST = pd.concat(MONTHS[:12], ignore_index=True)


def fitted(table, **parameters):
    return KDEClassifier(**parameters).fit(
        table.drop(columns=["y", "id"], errors="ignore"), table.y, ids=table.get("id")
    )


def history_in(model, table, row=0):
    features = model.explain(table.iloc[[row]])["features"]
    return next((each["value"] for each in features if each["name"] == "history of who"), None)


def keys_of(model):
    return [each["key"] for each in model.describe()["histories"]]


@pytest.fixture(scope="module")
def model():
    return fitted(PAST)


def test_the_next_month_is_answered_as_well_as_the_true_chain_would(model):
    before, now = MONTHS[11], MONTHS[12]
    prior = np.where(before.y == "yes", 0.85, 0) + 0.15 * 0.3
    odds = prior / (1 - prior) * np.exp(0.7 * now.x - 0.7**2 / 2)
    assert model.score(now, now.y) > np.mean((odds > 1) == (now.y == "yes")) - 0.02


def test_probabilities_and_thresholds_hold_after_one_period_and_after_five():
    found = []
    for seed in range(3):
        tables = months(seed)
        model = fitted(pd.concat(tables[:12]))
        for table in tables[12], tables[16]:
            caught = model.decide(table, positive="yes", recall=0.7).prediction[table.y == "yes"] == "yes"
            found.append([model.score(table, table.y), model.predict_proba(table).max(axis=1).mean(), caught.mean()])
    fresh, stale = np.reshape(found, (3, 2, 3)).mean(axis=0)
    for right, said, recall in fresh, stale:
        assert said == pytest.approx(right, abs=0.04)
        assert recall == pytest.approx(0.7, abs=0.1)
    assert stale[1] < fresh[1] - 0.08


def test_the_history_is_named_in_plain_words(model):
    last = MONTHS[11].y
    assert history_in(model, MONTHS[12]) == f"last time: {last[0]}, 31 days ago"
    assert history_in(model, MONTHS[12].assign(who="nobody")) == "no earlier row"
    assert history_in(model, MONTHS[5]) is None
    reasons = model.decide(MONTHS[12], reasons=1).reason_1
    assert (reasons == "history of who=last time: " + last + ", 31 days ago").mean() > 0.5


def test_an_answer_owes_nothing_to_the_other_rows_that_are_scored(model, tmp_path):
    model.save(tmp_path / "model.pkl")
    together = kdeclf.load(tmp_path / "model.pkl").predict_proba(pd.concat(MONTHS[12:15]))
    assert together[-300:] == pytest.approx(model.predict_proba(MONTHS[14]), abs=1e-5)


def test_a_gap_holds_the_history_back_and_is_remembered(tmp_path):
    fitted(PAST, gap=timedelta(days=31)).save(tmp_path / "model.pkl")
    model = kdeclf.load(tmp_path / "model.pkl")
    assert history_in(model, MONTHS[12]) == f"last time: {MONTHS[10].y[0]}, 61 days ago"
    model.partial_fit(MONTHS[12].drop(columns=["y", "id"]), MONTHS[12].y, ids=MONTHS[12].id)
    assert history_in(model, MONTHS[13]) == f"last time: {MONTHS[11].y[0]}, 62 days ago"


def test_an_update_extends_a_history_and_forgetting_erases_it():
    model = fitted(PAST).partial_fit(MONTHS[12].drop(columns=["y", "id"]), MONTHS[12].y, ids=MONTHS[12].id)
    assert history_in(model, MONTHS[13]) == f"last time: {MONTHS[12].y[0]}, 31 days ago"
    model.forget([table.id[0] for table in MONTHS[:13]])
    assert history_in(model, MONTHS[13]) == "no earlier row"
    assert history_in(model, MONTHS[13], 1) == f"last time: {MONTHS[12].y[1]}, 31 days ago"


def test_a_shared_model_has_no_history_and_says_what_that_costs(model, run):
    model.save("model.pkl")
    assert "history" in run("share", "model.pkl", "-o", "shared.pkl").err
    assert keys_of(kdeclf.load("shared.pkl")) == []


def test_cv_tests_known_keys_on_their_past_alone():
    figures = kdeclf.cross_validate(KDEClassifier(), PAST[["who", "day", "x"]], PAST.y, 5)
    # By the chain, a month or two ahead is right about 0.91 of the time, and x alone 0.72.
    assert figures["validation"]["scheme"] == "forward"
    assert 0.85 < figures["accuracy"] < 0.94


def test_a_key_whose_past_says_nothing_gets_no_history():
    assert keys_of(fitted(pd.concat(months(stay=0)[:12]))) == []


def test_a_change_in_a_number_is_learned_where_labels_alone_say_nothing():
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(13, 300))
    use = 10 * rng.normal(size=300) + steps.cumsum(axis=0)
    table = pd.concat(MONTHS[:13]).assign(x=use.ravel().round(2), y=np.where(steps.ravel() < -0.5, "yes", "no"))
    model = fitted(table[:-300])
    assert model.describe()["histories"] == [{"name": "history of who", "key": "who", "gap": 0, "changes": ["x"]}]
    assert model.score(table[-300:], table.y[-300:]) > 0.9


def test_a_customer_and_a_product_each_get_one():
    rng = np.random.default_rng(0)
    moods, fashions = (rng.normal(size=(14, count)).cumsum(axis=0) for count in (100, 60))
    month, who, what = np.arange(14).repeat(500), rng.integers(100, size=7000), rng.integers(60, size=7000)
    days = pd.date_range("2022-01-01", periods=14, freq="MS")
    buys = moods[month, who] + fashions[month, what] + rng.normal(size=7000) > 0
    table = pd.DataFrame({"who": NAMES[who], "what": NAMES[100 + what], "day": days[month], "y": buys})
    assert sorted(keys_of(fitted(table))) == ["what", "who"]


def test_a_mood_that_everyone_shares_is_nobodys_history():
    rng = np.random.default_rng(0)
    hours = np.arange(4000)
    busy = np.cumsum(rng.random(4000) < 0.005) % 2
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h")
    table = pd.DataFrame({"desk": NAMES[rng.integers(40, size=4000)], "at": at, "x": rng.normal(busy), "y": busy})
    assert keys_of(fitted(table)) == []


def test_the_recipe_joins_only_earlier_orders(tmp_path):
    if not (duckdb := shutil.which("duckdb", path=PATH)):
        pytest.skip("DuckDB is not installed")
    (recipe,) = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/history.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "customers.csv").write_text(
        "customer,month,left\n007,2024-02-01,no\n007,2024-03-01,yes\n8,2024-02-01,no\n"
    )
    orders = ["007,2024-01-10,5", "007,2024-01-10,2", "007,2024-02-01,100", "8,2024-02-02,9"]
    (tmp_path / "orders.csv").write_text("\n".join(["customer,day,amount", *orders]))
    subprocess.run([duckdb], input=recipe, text=True, cwd=tmp_path, check=True)
    assert sorted((tmp_path / "joined.csv").read_text().split()[1:]) == [
        "007,2024-02-01,no,2,7,22",
        "007,2024-03-01,yes,3,107,29",
        "8,2024-02-01,no,0,0,",
    ]


def test_the_lines_of_one_order_are_no_history():
    rng = np.random.default_rng(0)
    placed = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.uniform(0, 200, 700)), "D").round("s")
    orders = pd.DataFrame({"who": NAMES[rng.integers(60, size=700)], "at": placed, "y": rng.random(700) < 0.3})
    lines = pd.concat([orders.assign(at=placed + pd.Timedelta(seconds=20 * line)) for line in range(4)])
    assert keys_of(fitted(lines.assign(x=rng.normal(lines.y)).sort_values("at"))) == []


def test_a_small_fleet_of_numbered_machines_has_histories():
    table = pd.concat(months(count=200, keys=8)).drop(columns="id")
    assert keys_of(fitted(table.assign(who=np.tile(np.arange(8), 200)))) == ["who"]


def test_a_panel_of_four_months_keeps_a_sensible_threshold():
    tables = months(count=7, keys=400)
    answers = fitted(pd.concat(tables[:4])).decide(tables[6], positive="yes", recall=0.7).prediction
    assert (answers[tables[6].y == "yes"] == "yes").mean() == pytest.approx(0.7, abs=0.2)
    assert (answers == "yes").mean() < 0.6


@pytest.mark.parametrize("spelling", ["%Y%m", "%G-W%V", "quarters"])
def test_periods_are_read_as_dates(spelling):
    starts = pd.date_range("2022-01-03", periods=13, freq={"%Y%m": "MS", "%G-W%V": "W-MON", "quarters": "QS"}[spelling])
    periods = [f"{day.year}-Q{day.quarter}" if spelling == "quarters" else day.strftime(spelling) for day in starts]
    tables = [table.assign(day=int(day) if day.isdigit() else day) for table, day in zip(MONTHS, periods, strict=False)]
    days = (starts[12] - starts[11]).days
    assert history_in(fitted(pd.concat(tables[:12])), tables[12]) == f"last time: {MONTHS[11].y[0]}, {days} days ago"
