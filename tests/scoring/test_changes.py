"""`explain` under the decision in use. Its changes are checked by scoring changed tables."""

import numpy as np
import pandas as pd
import pytest

import kdeclf
from tests.training.test_histories import months

COSTS = {"no": {"no": 0, "yes": 1}, "yes": {"no": 5, "yes": 0}}


def loans(rows=400):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "debt": rng.normal(5000, 1500, rows).round(),
            "ratio": rng.uniform(0, 2, rows).round(2),
            "term": rng.choice([36, 60], rows),
            "town": rng.choice(["Ayr", "Ely", "Rye"], rows),
        }
    )
    risk = (table.debt - 6000) / 1000 + 3 * (table.ratio - 1) ** 2 + (table.term > 40) + 2 * (table.town == "Ely") - 2
    return table, np.where(risk + rng.logistic(size=rows) / 2 > 0, "yes", "no")


X, Y = loans()


@pytest.fixture(scope="module")
def model():
    return kdeclf.KDEClassifier("parzen", calibrate=True).fit(X, Y)


def checked_changes(model, table, row, **deciding):
    """Return the row's changes, once `decide` has confirmed the explanation's answer and each of them."""
    why = model.explain(table, row, **deciding)
    own = table.iloc[[row]]
    assert why["prediction"] == model.decide(own, **deciding).prediction.iloc[0]
    for change in why["changes"]:
        decided = model.decide(own.assign(**{change["column"]: change["to"]}), **deciding).iloc[0]
        assert decided.prediction == change["prediction"] != why["prediction"]
        assert decided.p_yes == pytest.approx(change["posterior"]["yes"], abs=1e-5)
        if change["threshold"] is not None:
            assert (decided.p_yes >= change["threshold"]) == (decided.prediction == "yes")
    return why["changes"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "deciding",
    [
        {},
        {"positive": "yes", "threshold": 0.17},
        {"positive": "yes", "recall": 0.9, "priors": "uniform"},
        {"costs": COSTS},
        {"min_confidence": 0.8},
    ],
)
def test_each_change_is_the_smallest_of_all_that_the_column_could_take(model, deciding):
    every_value = {
        "debt": np.arange(X.debt.min(), X.debt.max() + 1),
        "ratio": np.arange(round(X.ratio.min() * 100), round(X.ratio.max() * 100) + 1) / 100,
        "term": np.array([36, 60]),
        "town": X.town.value_counts().index.to_numpy(),
    }
    changed_columns = set()
    for row in range(8):
        found = {change["column"]: change for change in checked_changes(model, X, row, **deciding)}
        changed_columns |= found.keys()
        (answer,) = model.decide(X.iloc[[row]], **deciding).prediction.fillna("")
        for name, values in every_value.items():
            copies = X.iloc[[row] * len(values)].assign(**{name: values})
            flipping = values[model.decide(copies, **deciding).prediction.fillna("") != answer]
            assert (name in found) == bool(len(flipping))
            if name in found and name == "town":
                assert found[name]["to"] == flipping[0]
            elif name in found:
                least = np.abs(flipping - X[name][row]).min()
                assert abs(found[name]["to"] - X[name][row]) == pytest.approx(least)
                assert found[name]["distance"] == pytest.approx(least / X[name].std(ddof=0))
        distances = [change["distance"] or np.inf for change in found.values()]
        assert distances == sorted(distances)
    assert changed_columns >= {"debt", "ratio", "town"}


def test_the_threshold_is_stated_on_the_screen_and_in_json(run, write, model):
    model.save("model")
    chances = model.predict_proba(X)[:, 1]
    row = int(np.abs(chances - 0.3).argmin())
    words = ["explain", "model", write(X), "--row", row + 1, "--positive", "yes", "--threshold", 0.17]
    why = run(*words, "--json").json
    assert (why["prediction"], why["decided_by"], why["threshold"]) == ("yes", "threshold", 0.17)
    assert why["changes"] == model.explain(X, row, positive="yes", threshold=0.17)["changes"] != []
    screen = run(*words).out
    assert f'"yes", {chances[row]:.4f}, reaches the threshold 0.1700' in screen
    assert f"{why['changes'][0]['to']:g}" in screen.partition("would change the answer")[2]
    assert "(uncertain)" in run(*words, "--min-confidence", 0.9).out.splitlines()[0]
    assert "needs --positive" in run(*words[:5], "--threshold", 0.2, code=2).err


def test_costs_are_stated(model):
    why = model.explain(X, 0, costs=COSTS)
    assert why["decided_by"] == "costs"
    assert why["expected_costs"] == pytest.approx({"no": 5 * why["posterior"]["yes"], "yes": why["posterior"]["no"]})


@pytest.mark.parametrize("debt", [np.nan, 12000.0])
def test_a_missing_or_far_cell_is_changed_to_one_within_the_range(model, debt):
    changes = checked_changes(model, X.assign(debt=debt, ratio=1.0, term=60, town="Ely"), 0)
    (change,) = (each for each in changes if each["column"] == "debt")
    assert X.debt.min() <= change["to"] <= X.debt.max()
    assert (change["distance"] is None) == np.isnan(debt)


@pytest.mark.slow
def test_amounts_dates_and_durations_are_changed_to_cells_that_can_be_read():
    table = pd.DataFrame(
        {
            "debt": X.debt.map("${:,.2f}".format),
            "born": (pd.Timestamp("1960-01-01") + pd.to_timedelta(X.ratio * 5000, "D")).dt.strftime("%d/%m/%Y"),
            "wait": [f"{30 + row % 20 + 20 * (town == 'Ely')}:{row % 60:02}:00" for row, town in enumerate(X.town)],
        }
    )
    model = kdeclf.KDEClassifier("gaussian-kde", dates=["born"]).fit(table, Y)
    changed = {change["column"] for row in range(10) for change in checked_changes(model, table, row)}
    assert changed == {"debt", "born", "wait"}


@pytest.mark.slow
def test_changes_go_through_the_histories():
    tables = months(count=9, keys=200)
    past = pd.concat(tables[:8], ignore_index=True)
    model = kdeclf.KDEClassifier(positive="yes", recall=0.8).fit(past[["who", "day", "x"]], past.y)
    assert model.describe()["histories"]
    now = tables[8][["who", "day", "x"]]
    closest = np.abs(model.decide(now).p_yes - model.explain(now)["threshold"]).argsort()[:10]
    assert sum(len(checked_changes(model, now, int(row))) for row in closest) >= 5
    assert model.explain(now)["not_tried"] == ["who", "day"]


@pytest.mark.slow
def test_a_change_that_makes_a_familiar_row_a_stranger_meets_the_strangers_threshold():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(60, 4))
    labels = np.where(centres[:, 0] + rng.normal(size=60) > 0, "yes", "no").repeat(8)
    table = pd.DataFrame(centres.repeat(8, axis=0) + rng.normal(0, 0.05, (480, 4)), columns=[*"abcd"]).round(3)
    model = kdeclf.KDEClassifier(positive="yes", recall=0.8).fit(table, labels, groups=np.arange(60).repeat(8))
    shifts = [
        abs(change["threshold"] - model.explain(table, row)["threshold"])
        for row in range(0, 48, 8)
        for change in checked_changes(model, table, row)
    ]
    assert max(shifts) > 0.01


def test_the_positive_tag_is_explained():
    tags = [[label, town] for label, town in zip(Y, X.town, strict=True)]
    model = kdeclf.KDEClassifier("parzen").fit(X, tags)
    deciding = {"positive": "yes", "threshold": 0.3}
    why = model.explain(X, 1, **deciding)
    assert (why["positive"], why["threshold"]) == ("yes", 0.3)
    assert why["changes"]
    for change in why["changes"]:
        changed = X.iloc[[1]].assign(**{change["column"]: change["to"]})
        assert ("yes" in model.decide(changed, **deciding).prediction.iloc[0]) != ("yes" in why["tags"])
