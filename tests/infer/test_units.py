"""Units are found by evidence, and each kind of row gets an answer that is right for it."""

import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf import DataError, KDEClassifier
from tests.support import blobs, frame_of, planned_rows

WORDS = np.array(["".join(word) for word in np.random.default_rng(0).choice([*"abcdefghiklmnoprstu"], (2000, 6))])


def visits(people, seed=0, spread=0.1):
    """A row for each entry of `people`. A person has their own label and measurements, and x0 hints at the label."""
    own = np.random.default_rng(7).normal(size=(2000, 5))
    points = own[people, :4] + spread * np.random.default_rng(seed).normal(size=(len(people), 4))
    return frame_of(points, (own[people, 0] + 1.5 * own[people, 4] > 0).astype(int)).assign(kunde=WORDS[people])


KNOWN = np.random.default_rng(1).permutation(np.arange(100).repeat(5))
NEW = np.arange(100, 1100)


def fitted(table, **how):
    return KDEClassifier().fit(table.drop(columns="y"), table.y, **how)


def right_and_said(model, table):
    return model.score(table, table.y), model.predict_proba(table).max(axis=1).mean()


@pytest.fixture(scope="module")
def clinic():
    return fitted(visits(KNOWN))


@pytest.mark.parametrize(
    ("table", "units", "key"),
    [
        (visits(KNOWN), "group", "kunde"),
        (visits(KNOWN).assign(kunde=KNOWN * 7 + 1000), "group", "kunde"),
        (visits(KNOWN, spread=0.02).drop(columns="kunde"), "copies", None),
        (visits(np.sort(KNOWN).repeat(2), spread=0.25).drop(columns="kunde"), "order", None),
    ],
    ids=["names", "numbers", "near copies", "runs"],
)
def test_units_are_found_in_any_form(table, units, key):
    roles = planned_rows(table).schema.roles
    assert (roles.units, roles.key) == (units, key)


@pytest.mark.parametrize("seed", range(3))
def test_a_table_with_no_structure_is_given_none(seed):
    rng = np.random.default_rng(seed)
    table = frame_of(*blobs(600, 4, 2, apart=1, seed=seed))
    table = table.assign(age=(table.x0 * 10).round(), shop=rng.choice(WORDS[:60], 600), count=rng.poisson(0.4, 600))
    for ordered in (table, table.sort_values("x1"), table.sort_values("y")):
        roles = planned_rows(ordered).schema.roles
        assert (roles.units, roles.key) == (None, None)


def test_strangers_and_known_people_are_each_told_the_truth(clinic):
    told = clinic.describe()
    right, said = right_and_said(clinic, visits(NEW))
    # Two standard errors of 100 people.
    assert told["validation"]["accuracy"] == pytest.approx(right, abs=0.1)
    assert said == pytest.approx(right, abs=0.1)
    assert told["held_out_stranger"] == told["held_out"]
    assert min(*right_and_said(clinic, visits(KNOWN, seed=1)), told["held_out_familiar"]["accuracy"]) > 0.97


def test_a_new_key_is_neither_drift_nor_novel(clinic, heard):
    found = clinic.drift(visits(NEW))
    assert not found["columns"]["kunde"]["drifted"] and found["novel_share"] < 0.06
    assert found["kinds"]["stranger"] > 0.9
    clinic.predict(visits(NEW))
    assert not any("kunde" in text for text in heard.warnings)


def test_a_key_that_is_reused_for_someone_else_is_not_believed(clinic):
    others = visits(NEW).assign(kunde=WORDS[NEW % 100])
    assert clinic.score(others, others.y) > clinic.score(visits(NEW), others.y) - 0.05


def test_a_found_key_is_needed_and_a_named_one_is_not(clinic):
    with pytest.raises(DataError, match='no column "kunde"'):
        clinic.predict(visits(NEW).drop(columns="kunde"))
    named = fitted(visits(KNOWN), groups="kunde")
    without = named.predict_proba(visits(NEW).drop(columns="kunde"))
    assert without == pytest.approx(named.predict_proba(visits(NEW)), abs=0.05)


def test_a_key_that_predicts_by_itself_does_not_lead_but_its_new_values_are_doubted():
    def orders(products, seed):
        rng = np.random.default_rng(seed)
        returned = rng.random(len(products)) < np.where(products % 2, 0.9, 0.1)
        return frame_of(rng.normal(size=(len(products), 2)), returned.astype(int)).assign(item=products * 37 % 1009)

    model = fitted(orders(np.random.default_rng(0).integers(50, size=900), 1))
    told = model.describe()
    assert (told["key"], told["validation"]["scheme"]) == ("item", "random")
    assert told["validation"]["accuracy"] == pytest.approx(0.9, abs=0.03)
    assert right_and_said(model, orders(np.arange(50, 450), 2))[1] < 0.58


def test_a_recurring_alert_is_learned():
    rng = np.random.default_rng(0)
    teams = rng.integers(3, size=600)
    alerts = [" ".join(WORDS[4 * team : 4 * team + 4]) for team in teams]
    texts = np.where(rng.random(600) < 0.6, alerts, [" ".join(rng.choice(WORDS[12:], 5)) for _ in teams])
    table = pd.DataFrame({"subject": texts, "x": rng.normal(size=600), "y": teams})
    # The alerts are all answered rightly, and a third of the others.
    assert fitted(table[:400]).score(table[400:], table.y[400:]) > 0.6 + 0.4 / 3 - 0.07


@pytest.mark.parametrize("role", ["group", "time"])
def test_a_finding_can_be_turned_off(run, write, role):
    table = visits(KNOWN).assign(at=pd.Timestamp("2024") + pd.to_timedelta(np.arange(500), "D"))
    fit = ["fit", write(table), "--label", "y", "--backend", "knn", "--json"]
    code = {"group": "group", "time": "clock"}[role]
    assert code in [each["code"] for each in run(*fit).json["findings"]]
    assert code not in [each["code"] for each in run(*fit, f"--{role}", "none").json["findings"]]
    more = write(visits(KNOWN, seed=3).assign(at="2026-01-01"), "more.csv")
    assert code not in [each["code"] for each in run("update", "model.pkl", more, "-o", "m", "--json").json["findings"]]


def test_a_named_group_beats_a_found_clock():
    table = visits(np.sort(KNOWN)).assign(at=pd.Timestamp("2024") + pd.to_timedelta(np.arange(500), "D"))
    X = table.drop(columns="y")
    assert kdeclf.cross_validate(KDEClassifier("knn"), X, table.y)["validation"]["scheme"] == "forward"
    assert kdeclf.cross_validate(KDEClassifier("knn"), X, table.y, groups="kunde")["validation"]["scheme"] == "groups"


def test_cv_without_its_clock_still_keeps_units_whole(run, write):
    table = visits(np.sort(KNOWN)).assign(at=pd.Timestamp("2024") + pd.to_timedelta(np.arange(500), "D"))
    told = run("cv", write(table), "--label", "y", "--backend", "knn", "--time", "none", "--json").json["validation"]
    assert (told["scheme"], told["group"], told["time"]) == ("groups", "kunde", None)


@pytest.mark.slow
def test_the_later_blend_sees_the_clock_where_the_classes_have_moved():
    def days(first, last, seed):
        rng = np.random.default_rng(seed)
        day = np.sort(rng.integers(first, last, 3000))
        x = rng.normal(size=3000)
        y = rng.logistic(size=3000) < x + (np.minimum(day, 1500) - 750) / 250
        return pd.DataFrame({"at": pd.Timestamp("2015") + pd.to_timedelta(day, "D"), "x": x, "y": y.astype(int)})

    model = fitted(days(0, 1500, 0))
    assert ("later-column", "at") in [(each["code"], each["column"]) for each in model.describe()["findings"]]
    later = days(1500, 1800, 1)
    assert model.predict_proba(later)[:, 1].mean() == pytest.approx(later.y.mean(), abs=0.05)


@pytest.mark.parametrize("nobody", ["GUEST", 0])
def test_a_key_is_found_beside_a_value_that_stands_for_nobody(nobody):
    def with_guests(people, guests):
        table = visits(np.append(people, guests))
        keys = [*(WORDS[people] if nobody else people * 7 + 1000), *[nobody] * len(guests)]
        return table.assign(kunde=keys).sample(frac=1, random_state=0)

    model = fitted(with_guests(KNOWN, np.arange(1200, 1350)))
    assert model.describe()["validation"]["group"] == "kunde"
    right, said = right_and_said(model, with_guests(KNOWN[:0], NEW))
    assert said < right + 0.07


def test_the_interval_for_strangers_counts_people_and_not_their_rows(clinic):
    held = clinic.describe()["held_out"]
    by_people = 2 * 1.96 * np.sqrt(held["accuracy"] * (1 - held["accuracy"]) / 100)
    assert held["accuracy_high"] - held["accuracy_low"] == pytest.approx(by_people, rel=0.2)


def test_rising_numbers_in_a_file_that_is_sorted_by_class_are_left_out():
    table = frame_of(*blobs(200)).sort_values("y")
    numbers = np.sort(np.random.default_rng(0).choice(900, len(table), replace=False))
    assert "lfd" not in planned_rows(table.assign(lfd=numbers)).schema.used_names


def utterances(speakers, seed=0):
    """A row for each entry of `speakers`. Everyone says all four vowels, each in a voice of their own."""
    rng = np.random.default_rng(seed)
    vowels = rng.integers(0, 4, len(speakers))
    voices = np.random.default_rng(7).normal(size=(500, 4, 6))
    points = voices[speakers, vowels] + 1.2 * np.eye(4, 6)[vowels] + rng.normal(0, 0.3, (len(speakers), 6))
    return frame_of(points, vowels).assign(kunde=WORDS[speakers])


SPEAKERS = np.random.default_rng(1).permutation(np.arange(30).repeat(30))
UNEVEN_SPEAKERS = np.random.default_rng(1).permutation(np.arange(15).repeat(np.geomspace(20, 160, 15).astype(int)))


@pytest.mark.parametrize(
    "table",
    [utterances(SPEAKERS), utterances(SPEAKERS).assign(kunde=SPEAKERS + 1), utterances(UNEVEN_SPEAKERS)],
    ids=["names", "numbers", "uneven"],
)
def test_units_that_have_rows_of_every_class_are_found(table):
    assert planned_rows(table).schema.roles.group == "kunde"


def test_speakers_are_found_by_their_categories_and_by_their_words():
    rng = np.random.default_rng(0)
    vowels = rng.integers(0, 3, len(SPEAKERS))
    habits = rng.integers(0, 6, (30, 3, 10))[SPEAKERS, vowels]
    habits = np.where(rng.random(habits.shape) < 0.3, rng.integers(0, 6, habits.shape), habits)
    words = 100 + 12 * (3 * SPEAKERS + vowels)[:, None] + rng.integers(0, 12, (len(vowels), 3))
    texts = [" ".join(WORDS[[*own, *rng.integers(0, 100, 6)]]) for own in words]
    for features in (pd.DataFrame(WORDS[habits]).add_prefix("x"), pd.DataFrame({"text": texts})):
        table = features.assign(kunde=WORDS[SPEAKERS], y=vowels)
        assert planned_rows(table).schema.roles.group == "kunde"


def test_speakers_without_a_name_are_found_by_the_order_of_the_file():
    table = utterances(np.sort(SPEAKERS)).drop(columns="kunde")
    turn = table.groupby([np.sort(SPEAKERS), "y"]).cumcount()
    vowels_in_turn = table.iloc[np.lexsort([table.y, turn, np.sort(SPEAKERS)])]
    assert planned_rows(table).schema.roles.units == "order"
    assert planned_rows(vowels_in_turn).schema.roles.units == "order"


def test_new_speakers_are_told_the_truth():
    model = fitted(utterances(SPEAKERS))
    right, said = right_and_said(model, utterances(np.arange(100, 500).repeat(3), seed=1))
    # Two standard errors of 120 voices.
    assert model.describe()["validation"]["accuracy"] == pytest.approx(right, abs=0.09)
    assert said == pytest.approx(right, abs=0.09)
    assert model.describe()["held_out_familiar"]["accuracy"] > 0.9


def test_a_column_that_only_moves_the_measurements_makes_no_units():
    table = frame_of(*blobs(900, 4, 2, apart=1, seed=0)).assign(shop=WORDS[SPEAKERS])
    table[["u", "v"]] = np.random.default_rng(2).normal(size=(30, 2))[SPEAKERS]
    assert planned_rows(table).schema.roles.units is None
