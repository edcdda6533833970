"""Every warning has a code, and every result in JSON lists its warnings."""

import ast
import pickle
import re
import time
import warnings

import pytest

import kdeclf
from kdeclf import KDEClassifier, KdeclfWarning
from kdeclf.infer.finding import Finding, announce
from kdeclf.messages import notices
from kdeclf.messages.codes import CODES
from kdeclf.messages.wording import option, spelling_flags
from kdeclf.numerics.threads import map_ahead, map_pieces, threads
from tests.support import ROOT, blobs, frame_of

CLEAN = frame_of(*blobs(150, apart=1.5))
FLAWED = CLEAN.assign(y=CLEAN.y.astype(str).mask(CLEAN.index == 3))
"""One of its rows has no label."""


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def test_the_manual_lists_the_declared_codes():
    section = (ROOT / "docs/batch-jobs.md").read_text("utf-8").split("\n## Warnings\n")[1].split("\n## ")[0]
    assert re.findall(r"^\| `(.+?)` \|", section, re.MULTILINE) == list(CODES)
    assert len(set(CODES)) == len(CODES)
    assert all(re.fullmatch(r"[a-z]+(-[a-z]+)*", code) for code in CODES)


def test_every_declared_code_is_used():
    sources = [path for path in (ROOT / "kdeclf").rglob("*.py") if path.name != "codes.py"]
    nodes = (node for path in sources for node in ast.walk(ast.parse(path.read_text("utf-8"))))
    assert set(CODES) - {node.value for node in nodes if isinstance(node, ast.Constant)} == set()


def test_a_finding_cannot_warn_under_an_undeclared_code():
    with pytest.raises(LookupError, match="laek"):
        announce([Finding("laek", "x", "gives the label away", "a rule", warning="Beware.")])


@pytest.mark.parametrize(
    "command",
    [
        "fit table.csv --label y --backend knn",
        "cv table.csv --label y --backend knn --min accuracy=0.1",
        "evaluate model.pkl table.csv --min accuracy=0.1",
        "drift model.pkl table.csv --min rows=1",
        "compare model.pkl model.pkl table.csv --min rows=1",
        "update model.pkl table.csv -o new.pkl",
        "suggest table.csv --label y -o sheet.csv",
    ],
)
def test_a_command_lists_what_it_warned_of(run, write, command):
    run("fit", write(CLEAN), "--label", "y", "--backend", "knn")
    words = [*command.split(), "--json", "--on-bad-rows", "skip"]
    assert run(*words).json["warnings"] == []
    write(CLEAN.to_csv(index=False) + "1,2,3,0,5,6\n")
    loud = run(*words)
    [warning] = loud.json["warnings"]
    assert warning["code"] == "skipped-rows"
    assert f"warning: {warning['message']}\n" in loud.err
    assert run(*words, "--quiet").json["warnings"] == [warning]


@pytest.mark.parametrize("command", ["inspect", "explain", "share"])
def test_the_other_commands_have_the_list_too(run, write, command):
    run("fit", write(CLEAN), "--label", "y", "--backend", "parzen")
    rest = {"inspect": [], "explain": ["table.csv", "--row", 1], "share": ["-o", "shared.pkl"]}[command]
    assert run(command, "model.pkl", *rest, "--json").json["warnings"] == []


def test_python_lists_the_warnings_of_each_call_whatever_the_filters():
    model = KDEClassifier("knn").fit(CLEAN[["x0", "x1"]], CLEAN.y, ids=CLEAN.index)
    X = FLAWED[["x0", "x1"]]
    with warnings.catch_warnings(action="ignore"):
        results = [
            model.evaluate(X, FLAWED.y),
            kdeclf.compare(model, model, X, FLAWED.y),
            kdeclf.cross_validate(model, X, FLAWED.y),
            kdeclf.out_of_fold(model, X, FLAWED.y).attrs,
            model.partial_fit(X, FLAWED.y, ids=CLEAN.index).update_,
        ]
        assert [codes(result) for result in results] == [["empty-labels"]] * len(results)
        assert codes(model.forget([CLEAN.index[0], "nobody"]).update_) == ["unknown-ids"]
        assert codes(model.explain(X.assign(x0=None))) == ["missing-cells"]
        assert codes(kdeclf.suggest(CLEAN.sort_values("y").assign(x2=range(150)), "y", 5).attrs) == ["kind"]
        assert codes(model.drift(X)) == codes(model.describe()) == []


def test_a_python_warning_has_its_code():
    with pytest.warns(KdeclfWarning) as caught:
        notices.warn("leak", "Beware.")
        notices.note("So you know.")
    copies = [pickle.loads(pickle.dumps(each.message)) for each in caught]
    assert [(each.code, str(each)) for each in copies] == [("leak", "Beware."), ("note", "So you know.")]


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("mapper", [map_pieces, map_ahead])
def test_workers_warn_in_the_order_of_their_work(heard, jobs, mapper):
    def inner(number):
        time.sleep(0.005 * (6 - number))
        notices.warn("leak", option("top", number))

    def outer(start):
        map_pieces(inner, [start, start + 1])

    with spelling_flags(), notices.recording() as record, threads(jobs):
        list(mapper(outer, [0, 2, 4]))
    assert [each["message"] for each in record.warnings] == heard.warnings == [f"--top {n}" for n in range(6)]
