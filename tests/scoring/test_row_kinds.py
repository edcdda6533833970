"""A batch's shares of each kind of row, and the note that tells of them."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf.model.file import read_model
from kdeclf.rows.split import RowKind
from kdeclf.scoring.row_kinds import kind_shares, note_kinds
from tests.support import TEST, frame_of


def visits(people, seed):
    """Return ten like rows for each person, whose label says nothing of another person's."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(people, 4)).repeat(10, 0) + 0.03 * rng.normal(size=(10 * people, 4))
    table = frame_of(points, rng.integers(2, size=people).repeat(10))
    return table.assign(patient=[f"p{seed}-{row // 10}" for row in range(10 * people)])


KNOWN = visits(60, 0)
BATCH = pd.concat([KNOWN[::10][:36].assign(x0=KNOWN.x0 + 0.01), visits(64, 1)[::10]], ignore_index=True)
SHARES = {"familiar": 0.36, "stranger": 0.64, "later": 0, "next": 0}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    saved = tmp_path_factory.mktemp("kinds") / "model.pkl"
    kdeclf.KDEClassifier().fit(KNOWN.drop(columns="y"), KNOWN.y, groups="patient").save(saved)
    return saved


@pytest.mark.parametrize("command", ["predict", "evaluate", "drift"])
def test_the_note_gives_each_kinds_share_and_accuracy(run, write, path, command):
    described = run("inspect", path, "--json").json
    stranger, familiar = (described[key]["accuracy"] for key in ("held_out", "held_out_familiar"))
    note = (
        f"note: 64% of these rows are strangers, on which held-out accuracy was {stranger:.2f}, "
        f"and 36% are familiar ({familiar:.2f}).\n"
    )
    assert run(command, path, write(BATCH)).err.count(note) == 1
    assert "note" not in run(command, path, write(BATCH), "--quiet").err


@pytest.mark.parametrize("command", ["evaluate", "drift"])
def test_the_json_has_the_shares_and_gates_take_them(run, write, path, command):
    result = run(command, path, write(BATCH), "--json", "--max", "kinds.stranger=0.5", code=3)
    assert result.json["kinds"] == pytest.approx(SHARES)


@pytest.mark.parametrize("command", ["evaluate", "drift"])
def test_a_model_of_one_blend_has_shares_and_no_note(run, fitted, command):
    result = run(command, fitted(), TEST, "--json")
    assert result.json["kinds"] == {"familiar": 1, "stranger": 0, "later": 0, "next": 0}
    assert "of these rows are" not in result.err


def test_python_gives_the_shares_and_no_note(path):
    model = kdeclf.load(path)
    X = BATCH.drop(columns="y")
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(X)
        model.predict_proba(X)
        assert model.decide(X).attrs["kinds"] == pytest.approx(SHARES)
        weighted = model.evaluate(X, BATCH.y, np.where(X.index < 36, 16, 9))
    assert weighted["kinds"] == pytest.approx({"familiar": 0.5, "stranger": 0.5, "later": 0, "next": 0})
    assert [each for each in caught if "of these rows are" in str(each.message)] == []


def test_fractions_count_for_the_blend_that_answered(path):
    shares = kind_shares(read_model(str(path)), np.array([0.5, 1.25, 0.25, 0]))
    assert shares == {"familiar": 0.25, "stranger": 0.75, "later": 0, "next": 0}


def test_the_note_leaves_out_a_rare_kind_and_an_empty_batch(path, heard):
    model = read_model(str(path))
    note_kinds(model, kind_shares(model, np.zeros(4)))
    note_kinds(model, kind_shares(model, np.array([995.0, 5, 0, 0])))
    [note] = heard.notes
    assert "familiar" in note
    assert "strangers" not in note


def test_blends_that_are_as_accurate_earn_no_note(path, heard):
    model = read_model(str(path))
    blend = model.head.blend_for(RowKind.FAMILIAR)
    nearly = replace(blend, holdout=replace(blend.holdout, unscored=0.015))
    head = replace(model.head, blends={RowKind.FAMILIAR: blend, RowKind.STRANGER: nearly})
    note_kinds(replace(model, heads=(head,)), SHARES)
    assert heard.notes == []
