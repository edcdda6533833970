"""An update makes its findings afresh, though the model holds no cell of a column that it left out."""

import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf import DataError, KDEClassifier
from tests.operations.test_update import learn, shop

pytestmark = pytest.mark.filterwarnings("ignore::kdeclf.KdeclfWarning")


def fit(table, **options):
    return KDEClassifier(**options).fit(table.drop(columns="y"), table.y)


def roles(model):
    return {column["name"]: column["role"] for column in model.describe()["columns"]}


def codes(model):
    return [warning["code"] for warning in model.update_["warnings"]]


def readings(visits, seed, spell):
    """Each machine has its own signature, and a label that only its own rows can tell."""
    machines = np.random.default_rng(0)
    signatures = machines.normal(size=(120, 3))
    labels = machines.choice(["worn", "sound"], 120)
    machine = np.tile(np.arange(120), visits)
    noise = np.random.default_rng(seed).normal(0, 0.1, (len(machine), 3))
    table = pd.DataFrame(signatures[machine] + noise, columns=[*"uvw"])
    return table.assign(machine_no=[spell(500 + each) for each in machine], y=labels[machine])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spell", "options"),
    [(int, {}), ("M{}".format, {}), (int, {"ignore": ["machine_no"]}), (int, {"backend": "knn"})],
    ids=["numbers", "names", "ignored", "knn"],
)
def test_a_group_is_found_once_its_key_recurs(spell, options):
    first = readings(1, 1, spell)
    model = fit(first, **options)
    for seed in (2, 3):
        model = learn(model, readings(3, seed, spell))
        assert model.update_["validation"]["group"] == "machine_no"
        assert model.update_["held_out"]["accuracy"] < 0.63
    assert learn(model, first).update_["added"] == 0


@pytest.mark.slow
def test_an_ignored_key_of_numbers_ties_new_rows_to_old_ones():
    model = learn(fit(readings(4, 1, int), ignore=["machine_no"]), readings(2, 2, int))
    assert model.update_["held_out"]["accuracy"] < 0.63


def parcels(rows, seed):
    rng = np.random.default_rng(seed)
    depot = rng.integers(150, size=rows)
    late = (depot % 2 == 0) ^ (rng.random(rows) < 0.05)
    return pd.DataFrame({"depot": [f"D{each}" for each in depot], "kg": rng.random(rows), "y": late})


@pytest.mark.slow
def test_a_column_that_looked_like_an_id_is_taken_up(tmp_path):
    first = parcels(25, 0)
    model = fit(first)
    model.save(tmp_path / "model")
    assert roles(model)["depot"] == "id"
    assert not any(f'"{depot}"'.encode() in (tmp_path / "model").read_bytes() for depot in first.depot)

    learn(model, parcels(1200, 1)).save(tmp_path / "model")
    test = parcels(500, 2)
    assert kdeclf.load(tmp_path / "model").score(test.drop(columns="y"), test.y) > 0.9


@pytest.mark.slow
def test_a_table_that_grew_fills_the_column_in_the_earlier_rows_too():
    table = parcels(700, 0)
    model = learn(fit(table[:25]), table)
    assert "added-columns" in codes(model)
    test = parcels(100, 1).drop(columns="y")
    np.testing.assert_allclose(model.predict_proba(test), fit(table).predict_proba(test), atol=1e-9)


def test_a_column_that_only_one_class_fills_is_not_taken_up():
    model = fit(shop(200).drop(columns="id").assign(score=None), backend="knn")
    new = shop(300, 1).drop(columns="id").assign(score=lambda rows: rows.z * 2)
    skewed = learn(model, new[new.y == "a"])
    assert (roles(skewed)["score"], codes(skewed)) == ("empty", ["unused-columns"])
    assert roles(learn(model, new))["score"] == "numeric"


def test_an_id_stays_out_however_small_the_batch():
    def numbered(rows, seed, start):
        return shop(rows, seed).drop(columns="id").assign(ticket=start + np.arange(rows) * 3)

    model = learn(fit(numbered(150, 0, 0), backend="knn"), numbered(30, 1, 450))
    assert (roles(model)["ticket"], codes(model)) == ("id", [])


def test_numbers_that_prove_to_be_an_id_are_left_out():
    table = shop(300).drop(columns="id").assign(ticket=np.cumsum(np.random.default_rng(0).integers(1, 9, 300)))
    model = fit(table[:40], backend="knn")
    assert roles(model)["ticket"] == "numeric"
    model = learn(model, table[40:])
    assert roles(model)["ticket"] == "id"
    assert "dropped-columns" in codes(model)


@pytest.mark.slow
def test_levels_that_prove_to_be_text_are_read_as_words():
    def remarks(rows, seed, others):
        rng = np.random.default_rng(seed)
        y = rng.choice(["refund", "delivery"], rows)
        return pd.DataFrame({"remark": [f"{each} {' '.join(rng.choice(others, 3))}" for each in y], "y": y})

    words = [first + second for first in ("ba", "ko", "mi", "su", "te") for second in ("lar", "nim", "pod", "rex")]
    model = fit(remarks(60, 0, words[:1]).assign(remark=lambda rows: rows.y))
    assert roles(model)["remark"] == "categorical"
    model = learn(model, remarks(200, 1, words))
    test = remarks(100, 2, words)
    assert (roles(model)["remark"], model.score(test[["remark"]], test.y)) == ("text", 1)


def test_new_rows_that_equal_old_ones_by_chance_are_added():
    def orders(rows, seed):
        rng = np.random.default_rng(seed)
        return pd.DataFrame({"size": rng.integers(30, size=rows), "y": rng.choice([*"abcd"], rows)})

    assert learn(fit(orders(60, 0), backend="histogram"), orders(600, 1)).update_["added"] == 600


WEEKS = shop(300).drop(columns="id")


@pytest.mark.parametrize(
    "table",
    [
        WEEKS[80:].sample(frac=1, random_state=0),
        WEEKS[:200].assign(y=lambda rows: rows.y.where(rows.index % 20 > 0, "a")),
        WEEKS[:20].assign(y="c"),
        WEEKS.drop(index=[50, 90]),
    ],
    ids=["moved", "corrected", "only corrections", "grown with rows deleted"],
)
def test_another_large_overlap_asks_for_ids(table):
    with pytest.raises(DataError, match=r"rows have the features of rows that the model has learned(.|\n)*with id"):
        learn(fit(WEEKS[:200], backend="histogram"), table)


def test_a_corrected_table_asks_for_ids_though_its_rows_recur_by_nature():
    table = WEEKS[["kind", "y"]]
    with pytest.raises(DataError, match="300 rows have the features"):
        learn(fit(table, backend="histogram"), table.assign(y=table.y.where(table.index % 20 > 0, "a")))


def test_a_table_that_grew_is_known_in_any_order():
    model = fit(WEEKS[:200], backend="histogram")
    for rows, added in [(203, 3), (300, 97), (300, 0)]:
        model = learn(model, WEEKS[:rows].sample(frac=1, random_state=added))
        assert model.update_["added"] == added


def test_a_table_that_a_spreadsheet_saved_again_is_known():
    table = WEEKS.assign(x=WEEKS.x / 7)
    resaved = table.assign(kind=table.kind.str.upper(), x=[float(f"{each:.15g}") for each in table.x])
    assert learn(fit(table[:200], backend="histogram"), resaved).update_["added"] == 100


def test_dates_that_come_as_serial_numbers_stay_left_out():
    days = pd.date_range("2024-01-01", periods=100).strftime("%Y-%m-%d")
    model = fit(WEEKS[:100].assign(day=days), backend="histogram")
    assert roles(learn(model, WEEKS[100:].assign(day=45400 + np.arange(200) // 2)))["day"] == "date"


@pytest.mark.slow
def test_dates_that_were_in_doubt_become_the_clock():
    table = WEEKS.assign(at=pd.date_range("2024-01-01", periods=300).strftime("%d/%m/%Y"))
    model = fit(table[:12])
    assert roles(model)["at"] == "date"
    assert learn(model, table[12:]).update_["validation"]["time"] == "at"
