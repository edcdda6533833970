"""Tables with a row for each customer and period, in the shapes that exports really have."""

import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf import KDEClassifier
from tests.support import planned_rows


def panel(seed=0, customers=200, months=9):
    """Each customer has an age, a height and a region, which never change, and a mood that wanders."""
    rng = np.random.default_rng(seed)
    traits = {
        "customer": [f"c{number}" for number in range(customers)],
        "age": rng.integers(20, 70, customers),
        "height": rng.normal(170, 9, customers).round(1),
        "region": rng.choice([*"NSEW"], customers),
    }
    mood = rng.normal(size=customers)
    parts = []
    for month in pd.date_range("2023-01-01", periods=months, freq="MS"):
        mood = 0.9 * mood + 0.44 * rng.normal(size=customers)
        x = rng.normal(size=customers)
        parts.append(pd.DataFrame(traits).assign(month=month, x=x, y=5 * mood + x + rng.logistic(size=customers) > 0))
    return pd.concat(parts, ignore_index=True)


def fitted(table):
    return KDEClassifier().fit(table.drop(columns="y"), table.y)


def shares_of_kinds(model, rows):
    return model.evaluate(rows, rows.y)["kinds"]


def codes(model, rows):
    return [each["code"] for each in model.evaluate(rows, rows.y)["warnings"]]


PAST, NEXT = panel()[:1600], panel()[1600:]


@pytest.fixture(scope="module")
def model():
    return fitted(PAST)


def test_the_rest_of_a_month_that_has_begun_is_the_next_period(model):
    begun = fitted(pd.concat([PAST, NEXT[:8]]))
    rest = NEXT[8:]
    assert shares_of_kinds(begun, rest)["next"] == 1
    assert np.abs(begun.predict_proba(rest) - model.predict_proba(rest)).mean() < 0.06


def test_a_row_that_training_had_stays_familiar(model):
    assert shares_of_kinds(model, PAST[-200:])["familiar"] == 1


def test_three_snapshots_are_enough_for_a_history():
    table = panel(customers=400, months=4)
    past, following = table[:1200], table[1200:]
    same_as_last = np.mean(past.y[-400:].to_numpy() == following.y.to_numpy())
    assert fitted(past).score(following, following.y) > same_as_last - 0.02


def test_a_year_is_the_clock_of_a_panel_and_of_no_other_table():
    years = PAST.assign(month=2010 + PAST.month.dt.month)
    assert planned_rows(years).schema.roles.time == "month"
    assert planned_rows(years.sample(frac=1, random_state=0)).schema.roles.time == "month"
    at_random = years.assign(month=np.random.default_rng(0).permutation(years.month))
    assert planned_rows(at_random).schema.roles.time is None


def test_a_model_of_years_is_saved_and_updated(tmp_path):
    past, following = (rows.assign(month=2010 + rows.month.dt.month) for rows in (PAST, NEXT))
    fitted(past).save(tmp_path / "model.pkl")
    model = kdeclf.load(tmp_path / "model.pkl")
    assert shares_of_kinds(model, following)["next"] == 1
    model.partial_fit(following.drop(columns="y"), following.y)
    assert model.describe()["period"] == {"column": "month", "from": "2011", "to": "2019"}


def test_a_known_key_with_other_traits_is_a_stranger(model):
    others = panel(seed=1)[1600:]
    assert shares_of_kinds(model, others)["stranger"] > 0.75
    assert "reused-keys" in codes(model, others)


def test_a_birthday_or_a_move_makes_no_stranger(model):
    changed = NEXT.assign(age=NEXT.age + 1, region=np.where(np.arange(200) < 20, "N", NEXT.region))
    for rows in (changed, NEXT.assign(height=np.nan)):
        assert shares_of_kinds(model, rows)["next"] == 1
        assert "reused-keys" not in codes(model, rows)


def test_a_trait_is_not_taken_for_a_name():
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.arange(100).repeat(8))
    cells = {"patient": [f"p{each}" for each in patient], "age": rng.integers(30, 80, 100)[patient]}
    table = pd.DataFrame(cells).assign(x=rng.normal(size=100)[patient], y=rng.integers(2, size=100)[patient])
    assert [each.column for each in planned_rows(table).findings if each.code == "numbers-as-names"] == []


def test_three_snapshots_are_reported_and_cross_validated_forward(run, write):
    path = write(panel(customers=400, months=3).drop(columns=["age", "height"]))
    assert "On the next period's rows" in run("fit", path, "--label", "y", "--positive", "True", "--recall", 0.8).err
    assert run("cv", path, "--label", "y", "--json").json["validation"]["scheme"] == "forward"


def test_a_year_that_was_found_counts_in_years(run, write):
    path = write(PAST.assign(month=2010 + PAST.month.dt.month))
    following = write(NEXT.assign(month=2019), "next.csv")
    run("fit", path, "--label", "y")
    assert "1 year ago" in run("explain", "model.pkl", following, "--row", 1).out
    run("fit", path, "--label", "y", "--gap", 1)
    assert "2 years ago" in run("explain", "model.pkl", following, "--row", 1).out
    run("update", "model.pkl", following, "-o", "model.pkl")
    assert run("inspect", "model.pkl", "--json").json["histories"][0]["gap"] == 366


def test_waves_that_lie_years_apart_have_a_clock():
    assert planned_rows(PAST.assign(month=1990 + 3 * PAST.month.dt.month)).schema.roles.time == "month"


def test_traits_that_all_move_a_little_make_no_stranger(model):
    moved = NEXT.assign(age=NEXT.age + 3, height=NEXT.height + 2)
    assert shares_of_kinds(model, moved)["next"] == 1
    assert "reused-keys" not in codes(model, moved)


def test_the_figure_for_known_customers_is_what_their_other_rows_get():
    table = panel(customers=300, months=14).drop(columns="month")
    held_back = np.random.default_rng(0).random(len(table)) < 0.5
    model = fitted(table[~held_back])
    rest = table[held_back]
    # Three standard errors of the difference between two sets of 2,100 rows.
    assert model.describe()["held_out_familiar"]["accuracy"] == pytest.approx(model.score(rest, rest.y), abs=0.04)
