"""Columns whose meaning a first look would miss."""

import numpy as np
import pandas as pd
import pytest

from kdeclf import KDEClassifier
from kdeclf.columns.words import plain_tokens
from kdeclf.options.columns import ColumnOptions
from kdeclf.options.fitting import FitOptions
from kdeclf.tables.frames import FrameTable
from kdeclf.training.fit import examine
from kdeclf.training.reading import read_training_table
from tests.columns.test_tokens import sentences

LABELS = np.arange(300) % 2


def table_of(cells):
    source = FrameTable(pd.DataFrame({"c": cells, "y": LABELS}), ["c", "y"])
    return read_training_table(source, ColumnOptions("y"), auto=True)


@pytest.mark.parametrize(
    ("cell", "role"),
    [
        (lambda rng, y: f"https://example.org/{['shoes', 'books'][y]}/{rng.integers(10**9)}", "text"),
        (lambda rng, y: f"{['UBER', 'LIDL'][y]}{rng.integers(10**9)}", "text"),
        (lambda rng, y: f"/srv/{rng.choice(['north', 'south'])}/{rng.integers(10**9)}", "id"),
        (lambda rng, y: rng.bytes(16).hex(), "id"),
        (lambda rng, y: "".join(map(str, rng.integers(1, 10, 24))), "id"),
        (lambda rng, y: str(rng.choice(30, 3, replace=False).tolist()), "text"),
        (lambda rng, y: str(rng.integers(30, size=3).tolist()), "vector"),
        (lambda rng, y: f"{rng.integers(3, 15)}:{rng.integers(60):02}", "duration"),
        (lambda rng, y: f"{rng.integers(8, 19)}:{rng.integers(60):02}", "time of day"),
        (lambda rng, y: f"{rng.integers(24)}:{rng.integers(60):02}", "time of day"),
    ],
)
def test_roles(cell, role):
    rng = np.random.default_rng(0)
    assert table_of([cell(rng, y) for y in LABELS]).schema.columns[0].role == role


@pytest.mark.parametrize(
    ("one", "other"), [("çağr\u0131 için", "ÇAĞRI İÇİN"), ("đăng nhập", "dang nhap"), ("łódź", "LODZ")]
)
def test_words_are_found_without_their_accents(one, other):
    assert len({*plain_tokens(one)} & {*plain_tokens(other)}) > len(one.split())


def test_markup_is_not_words_and_a_cut_is_counted(heard):
    page = "<html><style>" + "td {color: red} " * 900 + "</style><p class='x'>caf&eacute; {}</p></html>"
    assert plain_tokens(page.replace("{}", "open")) == plain_tokens("café open")
    texts = [page.replace("{}", text) for text in sentences(np.random.default_rng(0), LABELS)]
    assert table_of(["long words " * 1000] * 3 + texts[3:]).schema.columns[0].role == "text"
    assert ["cut 3 cells" in text for text in heard.warnings] == [True]


@pytest.mark.slow
def test_cut_texts_are_counted_once_over_all_batches(run, write, monkeypatch):
    monkeypatch.setattr("kdeclf.scoring.reading.MOST_ROWS", 10)
    table = pd.DataFrame({"c": sentences(np.random.default_rng(0), LABELS[:40]), "y": LABELS[:40]})
    table.loc[[1, 15, 16, 39], "c"] += " words" * 2000
    fitted = run("fit", path := write(table), "--label", "y", "--text", "c", "--backend", "gaussian-kde")
    scored = [run(command, "model.pkl", path) for command in ("predict", "evaluate", "drift")]
    for result in (fitted, *scored, run("compare", "model.pkl", "model.pkl", path)):
        assert result.err.count("which cut") == result.err.count("which cut 4 cells") == 1


@pytest.mark.parametrize("ending", [("", ""), (" sent to billing", " sent to sales"), ("", " refunded")])
def test_only_text_that_spells_out_the_label_is_a_leak(heard, ending):
    texts = sentences(np.random.default_rng(0), LABELS)
    examine(table_of([text + ending[y] for text, y in zip(texts, LABELS, strict=True)]), FitOptions())
    assert any("label away" in text for text in heard.warnings) == any(ending)


@pytest.mark.slow
def test_a_word_whose_meaning_turns_on_another_column():
    rng = np.random.default_rng(0)
    word, size = rng.integers(2, size=400), rng.choice([-1, 1], 400) * rng.uniform(1, 2, 400)
    texts = [text + " urgent" * w for text, w in zip(sentences(rng, rng.integers(2, size=400)), word, strict=True)]
    table, labels = pd.DataFrame({"note": texts, "size": size}), word ^ (size > 0)
    assert KDEClassifier().fit(table[:300], labels[:300]).score(table[300:], labels[300:]) > 0.97


@pytest.mark.slow
def test_a_new_topic_and_a_vector_of_zeros_are_novel():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"note": sentences(rng, LABELS), "e": list(rng.normal(size=(300, 16)) + LABELS[:, None])})
    model, new = KDEClassifier().fit(table[:250], LABELS[:250]), table[250:]
    changed = [new, new.assign(note=new.note + " salary career hiring interview"), new.assign(e=[np.zeros(16)] * 50)]
    shares = [np.mean(model.decide(each, novelty=True).status == "novel") for each in changed]
    assert shares == pytest.approx([0, 1, 1], abs=0.1)
