"""Columns that give away a tag, or that hold the label in a list."""

import json

import numpy as np
import pandas as pd
import pytest

TAGS = ["card lost", "card fee", "loan fee", "loan lost"]
ROWS = 240


def leaks(run, write, column, labels, *flags):
    table = write(pd.DataFrame({"hint": column, "y": labels}))
    found = run("fit", table, "--label", "y", "--backend", "histogram", "--json", *flags).json["findings"]
    return [each["found"] for each in found if each["code"] == "leak"]


def tag_lists(rng):
    return [np.compress(has, TAGS).tolist() for has in rng.random((ROWS, 4)) < [0.5, 0.3, 0.2, 0.1]]


@pytest.mark.parametrize("kind", ["--text", "--categorical"])
@pytest.mark.parametrize("spelled", [json.dumps, ";".join])
def test_a_list_that_holds_the_label(run, write, spelled, kind):
    rng = np.random.default_rng(0)
    labels = rng.choice(TAGS, ROWS)
    lists = [spelled(rng.permutation([label, f"desk{rng.integers(30)}"]).tolist()) for label in labels]
    assert leaks(run, write, lists, labels, kind, "hint") == ["gives the label away"]
    assert leaks(run, write, rng.permutation(lists), labels, kind, "hint") == []


def test_a_list_that_holds_the_tags_gets_one_finding(run, write):
    rng = np.random.default_rng(0)
    tags = tag_lists(rng)
    lists = [json.dumps([*own, f"desk{rng.integers(30)}"]) for own in tags]
    (found,) = leaks(run, write, lists, list(map(json.dumps, tags)), "--text", "hint")
    assert all(tag in found for tag in TAGS)


def test_a_word_that_marks_one_tag(run, write):
    rng = np.random.default_rng(0)
    tags = tag_lists(rng)
    texts = [f"note {rng.integers(99)} {'escalated' * (TAGS[3] in own)}" for own in tags]
    found = leaks(run, write, texts, list(map(json.dumps, tags)), "--text", "hint")
    assert found == ['gives the tag "loan lost" away']


def test_equal_rows_with_unlike_tags_give_nothing_away(run, write):
    rng = np.random.default_rng(0)
    assert leaks(run, write, rng.choice([*"ab"], ROWS), list(map(json.dumps, tag_lists(rng)))) == []


def test_one_tag_among_many_may_have_a_word_of_its_own(run, write):
    rng = np.random.default_rng(0)
    tags = [np.flatnonzero(has).astype(str).tolist() for has in rng.random((ROWS, 12)) < 0.2]
    texts = [f"note {rng.integers(99)} {'credit' * ('3' in own)}" for own in tags]
    assert leaks(run, write, texts, list(map(json.dumps, tags)), "--text", "hint") == []
