"""The format of stdout, a folder of outputs, and the gates of `predict`."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

from tests.support import TEST

SKIP = ["--on-bad-rows", "skip"]


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


@pytest.fixture
def inputs(run):
    table = pd.read_csv(TEST)
    os.makedirs("in/old")
    table[:10].to_csv("in/a.csv", index=False)
    table[10:20].iloc[:, ::-1].to_json("in/b.jsonl", orient="records", lines=True)
    table[20:].to_csv("in/old/c.tsv.gz", sep="\t", index=False)
    return ["in/a.csv", "in/b.jsonl", "in/old/c.tsv.gz"]


@pytest.mark.parametrize("name", ["csv", "tsv", "jsonl"])
def test_stdout_takes_the_format_of_a_file(run, fitted, name):
    run("predict", fitted(), TEST, "--proba", "-o", f"named.{name}")
    run("predict", fitted(), TEST, "--proba", "-o", "other.out", "--format", name)
    printed = run("predict", fitted(), TEST, "--proba", "--format", name).out
    assert printed == Path(f"named.{name}").read_text() == Path("other.out").read_text()


def test_a_format_may_not_contradict_the_name(run, fitted):
    assert "another format" in run("predict", fitted(), TEST, "-o", "x.csv", "--format", "jsonl", code=2).err


def test_each_output_is_what_its_own_run_writes(run, fitted, inputs):
    os.mkdir("alone")
    for path in inputs:
        run("predict", fitted(), path, "--proba", "--keep-all", "-o", f"alone/{Path(path).name}")
    run("predict", fitted(), *inputs, "--proba", "--keep-all", "-o", "out/")
    assert contents("out") == contents("alone")
    assert sorted(os.listdir("out")) == ["a.csv", "b.jsonl", "c.tsv.gz"]


def test_a_folder_keeps_its_layout_and_a_format_its_suffix(run, fitted, inputs):
    run("predict", fitted(), "in", "-o", "out/", "--format", "jsonl")
    found = {name: len(list(map(json.loads, data.splitlines()))) for name, data in contents("out").items()}
    assert found == {"a.jsonl": 10, "b.jsonl": 10, "old/c.jsonl": 25}


def test_each_output_is_as_private_as_its_input(run, fitted, inputs):
    os.chmod("in/a.csv", 0o600)
    run("predict", fitted(), *inputs, "-o", "out/")
    assert os.stat("out/a.csv").st_mode & 0o777 == 0o600
    assert os.stat("out/b.jsonl").st_mode == os.stat("in/b.jsonl").st_mode


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("in/a.csv -o in/", "also an input"),
        ("in -o in/scored/", "lies in the input"),
        ("- -o out/", "has no name"),
        ("in/a.csv in/old/../a.csv -o out/", "would both be written"),
    ],
)
def test_what_a_folder_refuses(run, fitted, inputs, words, reason):
    before = contents(".")
    assert reason in run("predict", fitted(), *words.split(), code=2).err
    assert contents(".") == before


@pytest.mark.parametrize(("flags", "code"), [([], 1), ([*SKIP, "--max", "skipped_share=0.05"], 3)])
def test_one_failed_file_leaves_every_old_output(run, fitted, inputs, flags, code):
    run("predict", fitted(), *inputs, "-o", "out/")
    before = contents("out")
    with open("in/b.jsonl", "a") as file:
        file.write("broken\n")
    lines = run("predict", fitted(), *inputs, "--proba", "-o", "out/", *flags, code=code).err.splitlines()
    assert all("in/b.jsonl" in line for line in lines if line.startswith(("error", "gate")))
    assert contents("out") == before
    assert len(os.listdir("out")) == 3


@pytest.mark.parametrize("metric", ["skipped_share", "novel_share", "uncertain_share"])
def test_a_gate_bounds_the_share_that_the_output_shows(run, fitted, write, metric):
    table = pd.read_csv(TEST).astype({"proline": object})
    table.loc[:2, "proline"] = "much"
    table.loc[3:6, "proline"] = 9000
    words = ["predict", fitted("parzen"), write(table), *SKIP, "--proba", "--novelty", "--min-confidence", 0.999]
    run(*words, "-o", "out.csv")
    output = pd.read_csv("out.csv")
    good = output[output.status != "bad-row"]
    share = {
        "skipped_share": 3 / len(table),
        "novel_share": (good.status == "novel").mean(),
        "uncertain_share": good.prediction.isna().mean(),
    }[metric]
    assert 0 < share < 1
    Path("out.csv").write_text("old")
    failed = run(*words, "-o", "out.csv", "--max", f"{metric}={share - 1e-6}", code=3)
    assert f"gate failed: {metric} is {share:.12g}" in failed.err
    assert Path("out.csv").read_text() == "old"
    run(*words, "-o", "out.csv", "--max", f"{metric}={share + 1e-6}")
    assert pd.read_csv("out.csv").equals(output)


@pytest.mark.parametrize(
    ("bound", "reason"),
    [("novel_share=0.1", "--novelty"), ("uncertain_share=0", "--min-confidence"), ("x=1", "Choose")],
)
def test_a_gate_is_checked_before_any_file_is_read(run, bound, reason):
    assert reason in run("predict", "absent.pkl", "absent.csv", "--max", bound, code=2).err
