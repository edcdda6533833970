"""Free text and categories of many levels."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.options.columns import ColumnOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.rows.split import RowKind
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.frames import FrameTable
from kdeclf.tables.names import folded
from kdeclf.training.fit import examine
from kdeclf.training.reading import read_training_table
from tests.support import TICKETS, blobs

SCRIPTS = {"latin": (0x61, 4, " "), "han": (0x4E00, 2, ""), "thai": (0xE01, 3, ""), "devanagari": (0x915, 3, " ")}


def sentences(rng, labels, script="latin"):
    """Filler, and one of five words that belong to the class."""
    first, length, space = SCRIPTS[script]
    words = ["".join(map(chr, first + rng.integers(26, size=length))) for _ in range(110)]
    return [space.join(rng.permutation([*rng.choice(words[10:], 5), words[5 * y + rng.integers(5)]])) for y in labels]


@pytest.mark.slow
@pytest.mark.parametrize("script", SCRIPTS)
def test_text_is_learned_in_any_script(script):
    rng, labels = np.random.default_rng(0), np.arange(500) % 2
    table = pd.DataFrame({"note": sentences(rng, labels, script), "id": [f"u-{i}" for i in range(500)]})
    model = KDEClassifier().fit(table[:300], labels[:300])
    assert [column["role"] for column in model.describe()["columns"]] == ["text", "id"]
    assert model.score(table[300:], labels[300:]) > 0.9


def test_the_coordinates_follow_the_formula_and_a_rows_own_label_never_reaches_them(monkeypatch):
    monkeypatch.setattr("kdeclf.columns.text.chances_of_telling", lambda counts, *_: np.ones(len(counts)))
    cells = ["red fox", "red owl", "red hen", "old fox", "old owl", "big cat"]
    source = FrameTable(pd.DataFrame({"c": cells, "y": list("aabbba")}), ["c", "y"])
    table = read_training_table(source, ColumnOptions("y", text=("c",)), auto=True)
    _, _, encoding = examine(table, FitOptions())
    schema, sample = encoding.schema, encoding.sample

    def by_hand(*counts):
        """Each known token's rows in a and b, for a cell of two words, their pair and itself."""
        return sum(math.log((b + 1.5) / (a + 1.5)) for a, b in counts) / 2 / math.sqrt(4)

    held_out = [((1, 1), (0, 1)), ((1, 1), (0, 1)), ((2, 0),), ((0, 1), (1, 0)), ((0, 1), (1, 0)), ()]
    assert sorted(sample.points[:, 0].repeat(sample.counts.astype(int))) == pytest.approx(
        sorted(by_hand(*each) for each in held_out), abs=1e-8
    )
    scored = schema.encode({"c": TextColumn.of(["Old, red."])}, 1)
    assert scored[0, 0] == pytest.approx(by_hand((0, 2), (2, 1)))


def test_thousands_of_levels_take_a_few_coordinates():
    codes = np.arange(6000) % 2500
    table, labels = pd.DataFrame({"shop": [f"s{code}" for code in codes]}), codes % 7 < 3
    model = KDEClassifier().fit(table, labels)
    assert model.score(table, labels) == 1
    assert len(model._model.head.blend_for(RowKind.FAMILIAR).members[0].coordinates) == 1


def noise(rng, rows):
    return pd.DataFrame(
        {
            "words": sentences(rng, rng.integers(2, size=rows)),
            "code": [f"c{code}" for code in rng.integers(rows // 4, size=rows)],
            "at": pd.Timestamp("2023") + pd.to_timedelta(rng.integers(10**6, size=rows), "m"),
        }
    )


@pytest.mark.slow
def test_noise_columns_cost_little():
    points, labels = blobs(3000, 3, 2, 1.2)
    plain = pd.DataFrame(points).add_prefix("x")
    losses = [
        log_loss(labels[1000:], KDEClassifier().fit(table[:1000], labels[:1000]).predict_proba(table[1000:]))
        for table in (plain, plain.join(noise(np.random.default_rng(0), 3000)))
    ]
    assert losses[1] < losses[0] + 0.005


@pytest.mark.slow
@pytest.mark.parametrize("times", [1, 3])
def test_cv_reports_chance_on_noise_even_when_pasted(times):
    rng = np.random.default_rng(0)
    table = pd.concat([noise(rng, 400).assign(y=rng.integers(2, size=400))] * times)
    figures = kdeclf.cross_validate(KDEClassifier(), table.drop(columns="y"), table.y, folds=2)
    assert figures["accuracy"] == pytest.approx(0.5, abs=0.07)
    assert figures["log_loss"] == pytest.approx(np.log(2), abs=0.02)


@pytest.mark.slow
def test_the_reports_speak_of_words(run, fitted):
    path = fitted("auto", TICKETS, "team")
    assert "courier" in run("inspect", path, "--report", "page.html").out
    row = "opened,channel,order_value,message\n2026-01-09 19:00,chat,$90,the courier lost my parcel\n"
    why = run("explain", path, "-", "--row", 1, "--json", stdin=row).json
    assert why["prediction"] == "delivery"
    assert "courier" in next(each["detail"] for each in why["features"] if each["name"] == "message")


def test_a_named_backend_takes_text_only_when_told(run):
    words = ["fit", TICKETS, "--label", "team", "--backend", "parzen", "--json"]
    plain, told = (run(*words, *flags).json for flags in ([], ["--text", "message"]))
    assert [model["columns"][-1]["role"] == "text" for model in (plain, told)] == [False, True]
    assert plain["columns"][1]["role"] == "date"


@pytest.mark.slow
@pytest.mark.parametrize("signs", [(" :)", " :("), (":-)", ":-("), ("😀🎉😀", "😡💢😡"), ("⭐", "⏰")])
@pytest.mark.parametrize("alone", [False, True])
def test_faces_and_unspaced_emoji_are_tokens(signs, alone):
    rng, labels = np.random.default_rng(0), np.arange(300) % 2
    emoji = ["".join(map(chr, 0x1F400 + rng.integers(60, size=4))) for _ in labels]
    filler = emoji if alone else sentences(rng, rng.integers(2, size=300))
    table = pd.DataFrame({"note": [text + signs[y] for text, y in zip(filler, labels, strict=True)]})
    assert KDEClassifier().fit(table[:200], labels[:200]).score(table[200:], labels[200:]) > 0.97


@pytest.mark.slow
def test_text_with_no_known_word_gets_the_priors_and_is_novel():
    rng, labels = np.random.default_rng(0), np.arange(600) % 20
    model = KDEClassifier().fit(pd.DataFrame({"note": sentences(rng, labels)}), labels)
    strange = pd.DataFrame({"note": ["zzzz", "щщ щщщ", "qqqq 9999"]})
    assert model.predict_proba(strange) == pytest.approx(np.full((3, 20), 0.05))
    assert list(model.decide(strange, novelty=True).status) == ["novel"] * 3


def test_long_text_folds_as_short_text_does():
    assert folded("Cafe\u0301 " * 900) == " ".join(["café"] * 900)
    assert len(folded("a" + "\u0301\u0316" * 100_000)) == 200_000
