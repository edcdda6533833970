"""Updates as nightly jobs make them: chosen batches, the same table again, and rows that must stay forgotten."""

import copy

import numpy as np
import pandas as pd
import pytest

from kdeclf import KDEClassifier
from tests.operations.test_update import fit, learn, shop

pytestmark = pytest.mark.filterwarnings("ignore::kdeclf.KdeclfWarning")


def ticks(rows, seed):
    """So few distinct rows that every one recurs."""
    return shop(rows, seed).assign(x=lambda table: np.where(table.x > 0.6, "hi", "lo"))[["kind", "x", "y"]]


@pytest.mark.parametrize("by", ["error", "confidence", "class", "time"])
def test_any_batch_gives_the_model_of_a_fit(by):
    old, pool, test = shop(300), shop(600, 1, 300), shop(300, 2)
    model = fit(old, positive="b", recall=0.9)
    chosen = {
        "error": model.predict(pool) != pool.y,
        "confidence": model.predict_proba(pool).max(axis=1) > 0.85,
        "class": pool.y == "a",
        "time": pool.index < 100,
    }[by]
    ours, fresh = learn(model, pool[chosen]), fit(pd.concat([old, pool[chosen]]), positive="b", recall=0.9)
    np.testing.assert_allclose(ours.predict_proba(test), fresh.predict_proba(test), atol=1e-9)
    assert (ours.predict(test) == fresh.predict(test)).all()


@pytest.mark.parametrize("make", [ticks, lambda rows, seed: shop(rows, seed).drop(columns="id")])
def test_a_table_is_learned_once(run, write, make):
    first, more, other = make(200, 0), make(50, 1), make(120, 2)
    run("fit", write(first), "--label", "y", "--backend", "histogram")

    def added(*tables):
        return run("update", "model.pkl", write(pd.concat(tables)), "-o", "model.pkl", "--json").json["added"]

    assert [added(first), added(first.sample(frac=1, random_state=0))] == [0, 0]
    assert [added(first, more), added(first, more), added(other), added(other)] == [50, 0, 120, 0]
    assert added(make(30, 3), other) == 30
    assert added(other[60:], make(40, 4)) == 40
    assert added(first.sample(40, random_state=1)) == 40


def test_forgotten_rows_leave_no_trace_and_stay_out(tmp_path):
    table, test = shop(300), shop(100, 1)
    model = copy.copy(fit(table)).forget([*table.id[:40], "c99999"])
    np.testing.assert_allclose(model.predict_proba(test), fit(table[40:]).predict_proba(test), atol=1e-9)
    model = learn(model, pd.concat([table, shop(2, 2, 99998)]))
    assert [model.update_[key] for key in ("added", "kept_out", "unchanged")] == [1, 41, 260]
    model.save(tmp_path / "model")
    assert not any(each.encode() in (tmp_path / "model").read_bytes() for each in [*table.id[:40], "c99999"])


def test_a_model_holds_no_folder_and_no_cell_of_a_column_that_told_nothing(run, tmp_path):
    rng, table = np.random.default_rng(0), shop(300).drop(columns="id")
    table["note"] = [
        " ".join(rng.choice([f"secret{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"], 5)) for _ in range(300)
    ]
    (tmp_path / "payroll").mkdir()
    table.to_csv(tmp_path / "payroll" / "rows.csv", index=False)
    columns = run("fit", "payroll/rows.csv", "--label", "y", "--json").json["columns"]
    assert [each["name"] for each in columns if each.get("informative") is False] == ["note"]
    held = (tmp_path / "model.pkl").read_bytes()
    assert b"rows.csv" in held and b"payroll" not in held and b"secret" not in held


def test_sets_cover_a_rare_class_and_are_never_empty():
    rng = np.random.default_rng(0)
    labels = (rng.random(12000) < 0.05).astype(int)
    points = rng.normal(size=(12000, 2)) + labels[:, None] * 0.7
    model = KDEClassifier().fit(points[:4000], labels[:4000])
    sets = model.decide(points[4000:], coverage=0.9)["set"]
    assert all(map(len, sets))
    for label in (0, 1):
        assert np.mean([label in each for each in sets[labels[4000:] == label]]) > 0.85
