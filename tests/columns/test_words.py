"""Signs, the order of words, filler, and phrases that recur."""

import numpy as np
import pandas as pd
import pytest

from kdeclf import KDEClassifier
from kdeclf.columns.legacy import UnsignedText
from kdeclf.columns.telling import LEAST_CHANCE, chances_of_telling
from kdeclf.columns.words import as_typed, checksum_of, terms_of
from kdeclf.options.columns import ColumnOptions
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.frames import FrameTable
from kdeclf.training.reading import read_training_table

FILLER = ["apple", "river", "stone", "cloud", "paper", "tiger", "lemon", "chair", "glass", "piano", "grass", "train"]
EVEN = np.full(2, 0.5)
NO_PAIRS = np.empty((0, 3), int)


def amid_filler(phrases, rows):
    """A table whose notes hold their class's phrase among random words, and its labels."""
    rng = np.random.default_rng(0)
    labels = rng.integers(len(phrases), size=rows)
    notes = [" ".join([*rng.choice(FILLER, 3), phrases[label], *rng.choice(FILLER, 2)]) for label in labels]
    return pd.DataFrame({"note": notes}), labels


def coined(rng, count):
    return ["".join(rng.choice(list("bdfgklmnprst"), 6)).title() for _ in range(count)]


def shops(rng, count):
    """Names of shops. The one at position i is of the trade i % 3."""
    return np.array([f"{name} {('Bakery', 'Garage', 'Clinic')[i % 3]}" for i, name in enumerate(coined(rng, count))])


def role_of(cells, labels):
    source = FrameTable(pd.DataFrame({"c": cells, "y": labels}), ["c", "y"])
    return read_training_table(source, ColumnOptions("y"), auto=True).schema.columns[0].role


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("C++11, C#/F# or C?", "c++ 11 c# f# or c ?"),
        ("type A+ or A-", "type a+ or a -"),
        ("x<=-5, a+b", "x < = - 5 a + b"),
        ("#1: $20 (5%)", "# 1 $ 20 5 %"),
        ('well-known - "it\'s" 3-4.', "well known it s 3 4"),
    ],
)
def test_signs_are_terms_and_punctuation_is_not(text, terms):
    assert list(map(as_typed, terms_of(text))) == terms.split()


def test_copies_may_differ_in_punctuation_but_not_in_signs():
    assert checksum_of("Late, again!") == checksum_of("late again")
    assert checksum_of("dose > limit") != checksum_of("dose < limit")


@pytest.mark.slow
@pytest.mark.parametrize(
    "phrases",
    [
        ("key of F", "key of F#"),
        ("group B+", "group B-", "group B"),
        ("dose < limit", "dose > limit", "dose = limit"),
        ("done?", "done."),
        ("Oslo to Rome", "Rome to Oslo"),
        ("dog bites man", "man bites dog"),
    ],
)
def test_signs_and_the_order_of_words_tell_classes_apart(phrases):
    table, labels = amid_filler(phrases, 400)
    assert KDEClassifier().fit(table[:300], labels[:300]).score(table[300:], labels[300:]) == 1


@pytest.mark.slow
def test_a_known_sign_does_not_make_unknown_words_known():
    table, labels = amid_filler(("where is it?", "thank you"), 300)
    model = KDEClassifier().fit(table, labels)
    asked, told = model.predict_proba(pd.DataFrame({"note": ["щщщ жжж?", "щщщ жжж"]}))
    assert asked == pytest.approx(told)


def test_an_old_model_cuts_words_as_it_did():
    (tokens,) = UnsignedText("note", "text").tokens(TextColumn.of(["C++ > C#?"]))
    assert list(tokens) == ["c", "=c++ > c#?"]


def test_the_same_counts_weigh_less_among_filler_than_among_telling_words():
    among_filler = chances_of_telling(np.array([[4.0, 0]] + [[20, 20]] * 100), EVEN, 3, NO_PAIRS)
    among_telling = chances_of_telling(np.array([[4.0, 0]] + [[40, 0]] * 100), EVEN, 3, NO_PAIRS)
    assert among_filler[0] < 0.1
    assert among_telling[0] > 0.9
    assert among_filler[1] == LEAST_CHANCE


def test_a_pair_tells_only_if_it_says_more_than_its_words():
    telling_word, filler, other_filler, pair = [60.0, 0], [60, 60], [50, 50], [20, 0]
    counts = np.array([telling_word, filler, other_filler, pair, pair])
    chances = chances_of_telling(counts, EVEN, 3, np.array([[3, 0, 1], [4, 1, 2]]))
    assert chances[3] < 0.1
    assert chances[4] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("count", [9, 45])
def test_new_phrases_are_scored_by_the_words_of_a_few_that_recur(count, heard):
    names = shops(np.random.default_rng(0), count + 30)
    known = np.arange(450) % count
    model = KDEClassifier().fit(pd.DataFrame({"shop": names[known]}), known % 3)
    assert any("gives the label away" in warning for warning in heard.warnings)
    assert model.score(pd.DataFrame({"shop": names[count:]}), np.arange(30) % 3) == 1


def test_phrases_stay_levels_unless_their_words_carry_over():
    rng = np.random.default_rng(0)
    which = np.arange(480) % 24
    cells = shops(rng, 24)[which]
    assert role_of(cells, which % 3) == "text"
    assert role_of(cells, which // 3 % 2) == "categorical"
    assert role_of(cells, rng.integers(3, size=480)) == "categorical"


@pytest.mark.slow
def test_a_recurring_phrase_is_explained_whole(run):
    rng = np.random.default_rng(0)
    jobs = np.array([f"Head of {name} Services" for name in coined(rng, 40)])
    which = np.append(np.arange(600) % 40, [0, 1] * 20)
    pd.DataFrame({"job": jobs[which], "y": which % 2}).to_csv("jobs.csv", index=False)
    assert run("fit", "jobs.csv", "--label", "y", "--json").json["columns"][0]["role"] == "text"
    (job,) = run("explain", "model.pkl", "jobs.csv", "--row", 3, "--json").json["features"]
    assert (job["value"], job["detail"]) == (jobs[2], None)
    assert (job["typical_of_prediction"], job["typical_of_runner_up"]) == (jobs[0], jobs[1])
    assert f"job={jobs[2]}" in run("predict", "model.pkl", "jobs.csv", "--reasons", 1).out
