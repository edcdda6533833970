"""What a fit finds with no flags, and what a row gains from the training rows that it has most in common with."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.infer.near_copies import _families
from kdeclf.rows.split import RowKind
from tests.support import PENGUINS, SAMPLES, TICKETS, blobs, frame_of, planned_rows

WORDS = np.array(["".join(word) for word in np.random.default_rng(0).choice([*"abcdefghijklmnopqrstuvwxyz"], (900, 6))])


def customers(count, seed, rows=6, spread=1.0):
    """The label is the customer's, and x0 tells a little of it. With a `spread` of one, their rows are not close."""
    rng, own = np.random.default_rng(seed), np.random.default_rng(count)
    labels, centres = own.integers(2, size=count), own.normal(size=(count, 3)) * (1 - spread)
    points = centres.repeat(rows, 0) + spread * rng.normal(size=(count * rows, 3))
    points[:, 0] += labels.repeat(rows)
    return frame_of(points, labels.repeat(rows)).assign(customer_id=np.arange(count).repeat(rows) + 1000 * count)


def threads(count, seed, kind):
    """Four messages to a thread, whose label is drawn at random."""
    rng, rows = np.random.default_rng(seed), []
    for label in rng.integers(2, size=count):
        words = list(rng.choice(WORDS, 3 if kind == "subjects" else 18))
        for turn in range(4):
            if kind == "templates":
                words[4], words[13] = f"n{rng.integers(10**6)}", f"n{rng.integers(10**6)}"
            elif turn:
                words = ["RE:", *([] if kind == "subjects" else [*rng.choice(WORDS, 25), ">"]), *words]
            rows.append((" ".join(words), label))
    return pd.DataFrame(rows, columns=["text", "y"])


def fitted(table, **how):
    return KDEClassifier().fit(table.drop(columns="y"), table.y, **how)


@pytest.fixture(scope="module")
def model():
    return fitted(customers(150, 0))


@pytest.mark.slow
def test_a_named_group_leads_with_the_figure_for_new_ones():
    new = customers(400, 1)
    model = fitted(customers(150, 0), groups="customer_id")
    told = model.describe()
    assert (told["validation"]["group"], told["validation"]["found"]) == ("customer_id", [])
    assert told["validation"]["accuracy"] == told["held_out"]["accuracy"]
    # Three standard errors of 150 customers.
    assert told["held_out"]["accuracy"] == pytest.approx(model.score(new, new.y), abs=0.06)
    assert (model.predict_proba(new.drop(columns="customer_id")) == model.predict_proba(new)).all()


def test_a_known_customer_profits_and_a_stranger_is_judged_honestly(model):
    known, new = customers(150, 1), customers(400, 1)
    assert model.score(known, known.y) > 0.99 < model.describe()["held_out_familiar"]["accuracy"]
    best = 1 / (1 + np.exp(0.5 - new.x0))
    assert log_loss(new.y, model.predict_proba(new)) < log_loss(new.y, best) + 0.03
    assert model.describe()["held_out_stranger"]["accuracy"] == pytest.approx(model.score(new, new.y), abs=0.06)


def test_a_customers_history_is_named_as_the_reason(model):
    known = customers(150, 1).query("y == 1 and x0 < 0")
    assert list(model.decide(known, reasons=1).reason_1) == [f"customer_id={each}" for each in known.customer_id]
    why = model.explain(known, 0)
    pushes = sum(each["push"] for each in why["features"])
    assert why["usual_lead"] + pushes == pytest.approx(why["posterior"]["1"] - why["posterior"]["0"], abs=1e-4)


@pytest.mark.slow
def test_later_rows_of_a_known_customer_profit_too():
    def stamped(table, start, seed):
        days = start + np.random.default_rng(seed).integers(200, size=len(table))
        return table.assign(at=pd.Timestamp("2024") + pd.to_timedelta(days, "D"))

    model = fitted(stamped(customers(150, 0), 0, 0))
    known, new = stamped(customers(150, 1), 300, 1), stamped(customers(400, 1), 300, 2)
    assert model.score(known, known.y) > 0.97
    assert model.describe()["held_out_stranger"]["accuracy"] == pytest.approx(model.score(new, new.y), abs=0.07)


@pytest.mark.slow
def test_a_column_that_was_left_out_holds_rows_together_and_moves_no_answer():
    model = KDEClassifier(ignore="customer_id").fit(
        (table := customers(150, 0, spread=0.05)).drop(columns="y"), table.y
    )
    assert model.describe()["validation"]["scheme"] == "groups"
    assert (model.predict_proba(table) == model.predict_proba(table.assign(customer_id=0))).all()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["replies", "templates", "subjects"])
def test_near_copies_do_not_vouch_for_each_other(kind):
    table = threads(100, 0, kind)
    rows = planned_rows(table, text=("text",)).rows
    assert (pd.factorize(rows.groups)[0] == np.arange(400) // 4).all()
    told = KDEClassifier(text="text").fit(table[["text"]], table.y).describe()["validation"]
    assert (told["copies"], told["accuracy"] < 0.65) == ("near", True)


def test_a_signature_ties_no_messages():
    rng = np.random.default_rng(0)
    texts = [" ".join([*rng.choice(WORDS, 6), *WORDS[:30]]) for _ in range(300)]
    assert planned_rows(pd.DataFrame({"text": texts, "y": np.arange(300) % 2})).rows.groups is None


@pytest.mark.parametrize(
    ("path", "label", "scheme"),
    [(PENGUINS, "species", "random"), (SAMPLES / "questions.csv", "topic", "random"), (TICKETS, "team", "forward")],
)
def test_a_table_with_no_groups_or_near_copies_is_given_none(path, label, scheme):
    table = planned_rows(pd.read_csv(path).rename(columns={label: "y"}))
    assert (table.rows.groups, table.schema.key) == (None, None)
    assert table.schema.roles.found == ("time",) * (scheme == "forward")


def test_a_category_that_predicts_well_still_predicts():
    def products(seed):
        table = customers(60, seed).rename(columns={"customer_id": "product"})
        return table.assign(product="p" + table["product"].astype(str))

    assert fitted(products(0)).score(products(1), products(1).y) > 0.97


@pytest.mark.slow
@pytest.mark.parametrize("agreement", [0.5, 0.8, 1.0])
def test_copies_are_trusted_as_far_as_they_agree(agreement):
    def drawn(seed):
        kept = np.random.default_rng(seed).random(len(labels)) < agreement
        return np.where(kept, labels, 1 - labels)

    points, labels = blobs(200, 4, 2, apart=0)
    copies = np.random.default_rng(1).integers(3, 8, 200)
    points, labels = points.repeat(copies, 0), labels.repeat(copies)
    model = KDEClassifier().fit(points, drawn(2))
    # The best answer, by Bayes' rule, for a row whose copies have these labels.
    votes = pd.Series(2 * drawn(2) - 1).groupby(np.arange(200).repeat(copies)).transform("sum")
    best = 1 / (1 + (max(1 - agreement, 1e-3) / agreement) ** votes)
    assert log_loss(drawn(3), model.predict_proba(points)) < log_loss(drawn(3), best) + 0.05
    assert model.describe()["held_out"]["accuracy"] < 0.6
    fresh, truth = blobs(1000, 4, 2, apart=0, seed=5)
    assert log_loss(truth, model.predict_proba(fresh)) < np.log(2) + 0.03


@pytest.mark.slow
def test_fits_estimate_is_not_optimistic():
    gaps, fresh = [], blobs(4000, 8, 3, 0.7, seed=99)
    for seed in range(40):
        model = KDEClassifier().fit(*blobs(150, 8, 3, 0.7, seed))
        held = model._model.head.blend_for(RowKind.FAMILIAR).holdout
        gaps.append(np.mean(held.log_posterior.argmax(axis=1) == held.labels) - model.score(*fresh))
    assert np.mean(gaps) < 2 * np.std(gaps) / 40**0.5


def test_python_takes_random_folds():
    table = customers(60, 0, spread=0.05)
    found = [
        kdeclf.cross_validate(KDEClassifier("knn"), table.drop(columns="y"), table.y, random_folds=r) for r in (0, 1)
    ]
    assert [each["validation"]["scheme"] for each in found] == ["groups", "random"]
    assert found[1]["accuracy"] > found[0]["accuracy"] + 0.15


def test_long_replies_that_quote_one_message_are_one_family():
    rng = np.random.default_rng(0)
    words = ["".join(letters) for letters in rng.choice([*"abcdefgh"], (500, 5))]
    asked = [" ".join(rng.choice(words, 20)) for _ in range(5)]
    replies = [" ".join([*rng.choice(words, 70), text]) for text in asked * 3]
    families = _families(asked + replies).reshape(4, 5)
    assert (families == families[0]).all() and len({*families[0]} - {-1}) == 5
