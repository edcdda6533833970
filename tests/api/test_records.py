import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf import DataError, KDEClassifier, KdeclfWarning
from kdeclf.densities.naive import Frequencies, Naive
from kdeclf.densities.parzen import Parzen
from tests.support import EVERY, PENGUINS, TICKETS, blobs, sample_of

ASKED = {"reasons": 2, "neighbours": 2, "novelty": True, "coverage": 0.9, "top": 2}


@pytest.mark.parametrize(
    ("backend", "table", "label"),
    [*((each, PENGUINS, "species") for each in EVERY), pytest.param("auto", TICKETS, "team", marks=pytest.mark.slow)],
)
def test_records_get_a_tables_answers(fitted, backend, table, label):
    model, frame = kdeclf.load(fitted(backend, table, label)), pd.read_csv(table)[:5]
    records, expected = frame.to_dict("records"), model.decide(frame, **ASKED)
    pd.testing.assert_frame_equal(model.decide(records, **ASKED), expected)
    alone = pd.concat([model.decide(record, **ASKED) for record in records], ignore_index=True)
    pd.testing.assert_frame_equal(alone, expected, rtol=1e-8, atol=1e-12)
    assert model.predict(records[0]).tolist() == [expected.prediction[0]]
    assert model.explain(records[0]) == model.explain(frame, 0)
    assert model.score(records[0], expected.prediction[0]) == 1
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(records[1]), model.predict_proba(records[1])
    )


def test_cells_of_every_type():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"n": rng.integers(9, size=60), "b": rng.random(60) < 0.5, "c": rng.choice(["7", "x"], 60)})
    frame["at"], frame["v"] = pd.date_range("2024", periods=60), rng.normal(size=(60, 3)).tolist()
    model = KDEClassifier("parzen", dates=["at"]).fit(records := frame.to_dict("records"), frame.n % 2)
    odd = [
        {"n": None},
        {"n": np.int32(3)},
        {"n": "3"},
        {"c": 7},
        {"c": np.nan},
        {"b": 1},
        {"v": np.ones(3)},
        {"v": None},
        {"at": None},
    ]
    for record in (records[0] | change for change in odd):
        np.testing.assert_allclose(model.predict_proba(record), model.predict_proba(pd.DataFrame([record])), atol=1e-12)
    with pytest.warns(KdeclfWarning, match="unseen"):
        model.predict(records[0] | {"c": "new"})
    for wrong, message in (
        ({"b": True}, 'no column "n"'),
        (records[0] | {"n": np.inf}, "row 0"),
        ({}, "no keys"),
        (frame.to_dict("list"), "one row"),
        (frame.to_dict(), "one row"),
    ):
        with pytest.raises(DataError, match=message):
            model.predict(wrong)


def test_keys_that_are_numbers_are_names_and_never_places():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)))
    records, y = frame.to_dict("records"), frame[0] + frame[1] / 2 > 0
    placed, named = (kdeclf.KDEClassifier("parzen").fit(X, y) for X in (frame, records))
    np.testing.assert_allclose(named.predict_proba({1: frame[1][0], 0: frame[0][0]}), placed.predict_proba(frame[:1]))
    with pytest.raises(DataError, match="have no names"):
        placed.predict(records)


def test_a_record_may_omit_a_key_that_had_gaps():
    records = [{"a": row % 7} | ({"b": row} if row % 3 else {}) for row in range(40)]
    model = kdeclf.KDEClassifier("parzen").fit(records, np.arange(40) % 2)
    with pytest.warns(KdeclfWarning, match='no key "b"'):
        np.testing.assert_allclose(model.predict_proba(records[0]), model.predict_proba(records)[:1])


@pytest.mark.slow
def test_threads_share_a_model(fitted):
    frame = pd.read_csv(TICKETS)[:24]
    expected, model = (kdeclf.load(fitted("auto", TICKETS, "team")) for _ in range(2))
    with ThreadPoolExecutor(6) as pool:
        found = pd.concat(pool.map(lambda record: model.decide(record, **ASKED), frame.to_dict("records")))
    pd.testing.assert_frame_equal(found.reset_index(drop=True), expected.decide(frame, **ASKED), rtol=1e-8, atol=1e-12)


def test_the_tabulated_product_is_the_product():
    points, labels = blobs(300, apart=1)
    points[:, 2] = labels * (points[:, 2] > 0)
    product = Naive((Parzen(0.1), Parzen(0.4), Frequencies()), np.array([0.5, 1, 2])).fit(
        sample_of(points, labels, levels=[0, 0, 3])
    )
    queries = np.vstack([points[:40] * [1.7, 1.1, 1], [[50, 0, 1], [np.nan, 1, 2], [0, -6, np.nan]]])
    quick = product.for_records()
    assert quick is not product
    np.testing.assert_allclose(
        [quick.log_density(row[None])[0] for row in queries], product.log_density(queries), atol=1e-8
    )
