"""A pausing pipe gets the answers that a file of the same bytes gets, and gets each before it sends the next row."""

import gzip
import json
import select
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from kdeclf import KDEClassifier
from kdeclf.tables import content, pipes
from tests.support import COMMAND, PENGUINS, TEST

ROWS = ['1.5,2,Ayr,"a, b"', '0.25,NA,Ély,"two\nlines"', '3,-1e2,Rye,"say ""hi"""', "-2.125,7,Oban,", "4.5,0,Ely,007"]
CSV = "\n".join(["a,b,town,note", *ROWS, ""])
RECORDS = [
    {"a": 1.5, "b": 2, "town": "Ayr", "note": "x"},
    {"a": 0.25, "b": None, "town": "Ély", "note": 7},
    {"town": "Rye", "a": "3", "b": -100.0, "note": True},
]
SKIP = ["--on-bad-rows", "skip"]


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


FORMS = {
    "plain": (CSV, []),
    "crlf": ("\ufeff" + CSV.replace("\n", "\r\n"), []),
    "cr": (CSV.replace("\n", "\r"), []),
    "no last line end": (CSV.rstrip(), []),
    "title": ("Export of towns\nMade on,Monday\n\n" + CSV, []),
    "skipped lines": ("a,b\n1,2\n" + CSV, ["--skip-rows", 2]),
    "two header rows": ("a,b,town,note\nm,kg,,\n" + "\n".join(ROWS), ["--header-rows", 2]),
    "repeated header": (CSV + "\n" + CSV, []),
    "semicolons": ("sep=;\na;b;town;note\n1;2;Ayr;x\n1,5;2;Ely;y\n2,125;3;Rye;z\n", []),
    "spaces": ("a, b, town, note\n1.5, 2, Ayr, x\n2.5, 3, Ely, y\n", []),
    "whitespace": ("a  b town note\n 1.5  2 Ayr x\n2.5\t3 Ely y\n", ["--sep", "whitespace"]),
    "R": ('"a","b","town","note"\n"1",1.5,2,"Ayr","x"\n"2",2.5,3,"Ely","y"\n"3",2,1,"Rye","z"\n', []),
    "odd numbers": ("a,b,town,note\n+1.5,.5,Ayr,x\n1.,00012,Ely,y\n 2 ,12345678901234567890,Rye,z\n-9,nan,Rye,\n", []),
    "declared missing": ("a,b,town,note\n-9,2,Ayr,x\n1.5,-9.0,Ely,y\n1,none,none,z\n", ["--na-values", "-9,none"]),
    "bad rows": ("a,b,town,note\n1,2,Ayr,x,y\n1\n1.5,2,Ayr,x\nten,2,Ely,y\n1e200,2,Ely,y\n2,2,Rye,z\n", SKIP),
    "totals": ("a,b,town,note\n1,2,Ayr,x\n2,3,Ely,y\n4,1,Rye,z\n7,6,Total,\n\n", SKIP),
    "records": (json_lines(RECORDS), []),
    "bad records": ('{"a": 1,\n' + json_lines(RECORDS) + '[1]\n{"a": {"x": 1}}\n', SKIP),
    "late keys": (json_lines([{"a": 1}, {"a": 2, "TOWN": "Rye", "other": 1}, {"b": 9, "note": "x"}]), []),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 3
    towns = np.array(["Ayr", "Ely", "Rye", "Ély"])[labels + rng.integers(2, size=90)]
    table = pd.DataFrame({"a": rng.normal(labels), "b": rng.normal(2 * labels, 3), "town": towns})
    path = tmp_path_factory.mktemp("model") / "model.pkl"
    KDEClassifier("parzen").fit(table, labels).save(path)
    return path


@pytest.fixture
def piped(run, monkeypatch):
    """Runs a command on a pipe that pauses after each piece. `seen` is the output so far at each of the pauses."""

    def run_piped(pieces, *words, ends_at_once=True, code=0):
        waiting = list(pieces)
        seen = []

        def read(_):
            while waiting:
                yield waiting.pop(0)
                seen.append(sys.stdout.buffer.getvalue().decode())

        with monkeypatch.context() as patch:
            patch.setattr(content.Content, "_read", read)
            patch.setattr(content, "may_pause", lambda _: True)
            patch.setattr(pipes.Pipe, "is_ready", lambda _, seconds: ends_at_once and seconds >= 1)
            outcome = run(*words, code=code)
        outcome.seen = seen
        return outcome

    return run_piped


def lines_of(text):
    return text.encode().splitlines(keepends=True)


def cuts_of(data):
    """The data byte by byte, line by line, and in pieces of random sizes."""
    yield [data[at : at + 1] for at in range(len(data))]
    yield data.splitlines(keepends=True)
    ends = np.unique(np.random.default_rng(0).integers(1, len(data), 4)).tolist()
    yield [data[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]


def assert_same_answers(found, expected):
    numbers = list(expected.filter(like="p_"))
    assert found.drop(columns=numbers).to_dict("list") == expected.drop(columns=numbers).to_dict("list")
    np.testing.assert_allclose(*(each[numbers].replace("", "nan").astype(float) for each in (found, expected)), 1e-9)


@pytest.mark.parametrize("form", FORMS)
def test_the_answers_are_those_of_a_file(run, piped, write, model, form):
    text, flags = FORMS[form]
    flags = [*flags, "--proba", "--keep", "note,a"]
    expected = run("predict", model, write(text), *flags).table
    assert len(expected) > 1
    for pieces in cuts_of(text.encode()):
        assert_same_answers(piped(pieces, "predict", model, *flags).table, expected)


@pytest.mark.parametrize(
    ("data", "flags"),
    [
        (gzip.compress(CSV.encode()), []),
        (CSV.encode("utf-16"), ["--encoding", "utf-16"]),
        (b"% c\n@relation r\n@attribute a real\n@attribute b real\n@attribute town {Ayr}\n@data\n1,2,Ayr\n", []),
        (b"1.5,2,A;yr\n2,3,Ely\n", ["--no-header"]),
    ],
    ids=["gzip", "utf-16", "arff", "no header"],
)
def test_other_kinds_of_input(run, piped, write, model, data, flags):
    expected = run("predict", model, write(data), "--proba", *flags).table
    for pieces in cuts_of(data):
        assert_same_answers(piped(pieces, "predict", model, "--proba", *flags).table, expected)


@pytest.mark.parametrize("form", ["bad rows", "semicolons", "whitespace", "records", "bad records", "late keys"])
def test_each_row_is_answered_before_the_next_is_read(piped, model, form):
    text, flags = FORMS[form]
    seen = piped(lines_of(text), "predict", model, "--format", "jsonl", *flags).seen
    above = {"semicolons": 2, "bad rows": 1, "whitespace": 1}.get(form, 0)
    assert [output.count("\n") for output in seen[above:]] == list(range(1, len(lines_of(text)) - above + 1))


def test_a_pause_within_a_quoted_cell_holds_back_only_that_row(piped, model):
    pieces = [b'a,b,town,note\n1,2,Ayr,x\n1,2,Ely,"two\n', b"lines", b'"\n']
    assert [output.count("\n") for output in piped(pieces, "predict", model).seen] == [2, 2, 3]


def test_a_totals_row_that_was_answered_is_still_reported(piped, model):
    pieces = lines_of(FORMS["totals"][0])
    assert "line 5: this looks like a totals row" in piped(pieces, "predict", model, ends_at_once=False, code=1).err
    assert "line 5 looks like a totals row" in piped(pieces, "predict", model, *SKIP, ends_at_once=False).err
    assert len(piped([*pieces, b"1,2,Ayr,x\n"], "predict", model).table) == 5


@pytest.mark.parametrize(
    "text",
    ["x,y,z\nu,v,w\n", "a,b,twon\n1,2,Ayr\n", '{"a": 1, "b": 2, "twon": "Ayr"}\n', '{"x": 1, "z": 2}\n'],
)
def test_wrong_columns_are_refused_without_waiting(piped, model, text):
    outcome = piped(lines_of(text), "predict", model, code=1)
    assert "has no column" in outcome.err
    assert (outcome.out, len(outcome.seen)) == ("", text.count("\n") - 1)


def test_a_key_that_never_comes_is_an_error_as_in_a_file(run, piped, write, model):
    text = json_lines([{"a": 1, "b": 2}] * 2)
    assert 'no column "town"' in run("predict", model, write(text), code=1).err
    assert 'no column "town"' in piped(lines_of(text), "predict", model, code=1).err


def test_a_key_that_cannot_be_kept_is_named(piped, model):
    pieces = lines_of(json_lines([RECORDS[0], RECORDS[0] | {"late": 1}]))
    assert '"late" came too late' in piped(pieces, "predict", model, "--keep-all").err
    assert "late" not in piped(pieces, "predict", model).err


def test_rows_that_come_one_by_one_earn_the_warnings_of_a_file(run, piped, write, fitted):
    model = fitted("parzen", PENGUINS, "species")
    table = pd.read_csv(PENGUINS)[::5]
    path = write(table.assign(body_mass_g=table.body_mass_g / 1000))
    expected = run("predict", model, path).err
    assert "unlike the training rows" in expected
    assert piped(lines_of(path.read_text()), "predict", model).err == expected


@pytest.mark.slow
@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_real_child_process(run, fitted, form):
    expected = run("predict", fitted(), TEST).table.prediction.tolist()
    text = TEST.read_text() if form == "csv" else pd.read_csv(TEST).to_json(orient="records", lines=True)
    lines = lines_of(text)
    words = [*COMMAND, "predict", fitted(), "--format", "jsonl"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:
        if form == "csv":
            child.stdin.write(lines.pop(0))
        for line, label in zip(lines, expected, strict=True):
            child.stdin.write(line)
            assert select.select([child.stdout], [], [], 60)[0]
            assert json.loads(child.stdout.readline()) == {"prediction": label}
    assert child.returncode == 0
