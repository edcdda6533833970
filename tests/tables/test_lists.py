"""Cells that hold a list in JSON or Python."""

import json

import pandas as pd
import pytest

from kdeclf.tables.lists import as_json, items_in


@pytest.mark.parametrize(
    ("text", "items"),
    [
        (r'["go \ud83d\ude80"]', ["go 🚀"]),
        (r'["tcp\/ip"]', ["tcp/ip"]),
        (r'["na\u00efve", null, "a\tb"]', ["naïve", "a\tb"]),
        ("[true, NaN, 2]", ["true", "NaN", 2]),
        (r"['it\'s', None, '\xe9', True]", ["it's", "é", True]),
        (r"['\ud83d\ude80']", ["🚀"]),
        (r'["cut \ud83d"]', [r"cut \ud83d"]),
        (r"['\ude80']", [r"\ude80"]),
        (r'[["\ud83d"], {"\ud83d": "\ude80"}]', [[r"\ud83d"], {r"\ud83d": r"\ude80"}]),
    ],
)
def test_escapes_are_read_as_their_writer_meant_them(text, items):
    assert items_in(text) == items
    assert json.loads(as_json(text).encode()) == items


def test_escaped_tags_go_through_a_model(run, write):
    tags = [["go 🚀"], ["cut \ud83d"], ["go 🚀", "cut \ud83d"]] * 20
    cells = list(map(json.dumps, tags))
    table = write(pd.DataFrame({"x": [0, 5, 10] * 20, "seen": cells, "y": cells}))
    run("fit", table, "--label", "y", "--backend", "histogram")
    assert run("inspect", "model.pkl", "--json").json["classes"] == [r"cut \ud83d", "go 🚀"]


def test_half_a_pair_in_a_copied_list_is_spelled_out(run, write, tmp_path):
    run("fit", write(pd.DataFrame({"x": range(30), "y": ["a", "b"] * 15})), "--label", "y", "--backend", "histogram")
    records = [{"x": 1, "notes": ["cut \ud83d"]}]
    table = write("\n".join(map(json.dumps, records)), "in.jsonl")
    run("predict", "model.pkl", table, "--keep", "notes", "-o", "out.jsonl")
    first = (tmp_path / "out.jsonl").read_text("utf-8").splitlines()[0]
    assert json.loads(first)["notes"] == [r"cut \ud83d"]
