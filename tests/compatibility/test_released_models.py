"""Every model that a release wrote must open and answer the same."""

import io

import joblib
import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf.densities.registry import BUILT_IN, PARTS
from kdeclf.model.column_kinds import CURRENT_KINDS
from kdeclf.model.file import read_model
from kdeclf.training.members.lineup import AUTO, LATER
from tests.compatibility.make import HERE, ROWS, asked_of, rows_of
from tests.support import EVERY, sealed

RELEASED = (1, 2, 3, 4, 5)
SINGLE_PRECISION = ("auto-cheaper-forms", "auto-history", "auto-one-way")
"""These have rows enough for their kernels to be summed in float32, whose last digits depend on the processor."""
MODELS = [
    pytest.param(path, marks=[pytest.mark.slow] * (path.stem not in EVERY)) for path in sorted(HERE.glob("*/*.pkl"))
]


@pytest.mark.parametrize("model", MODELS, ids=lambda path: str(path.relative_to(HERE)))
def test_the_same_answers(run, model):
    found = pd.read_csv(io.StringIO(run("predict", model, rows_of(model), *asked_of(model)).out))
    kept = pd.read_csv(model.with_suffix(".csv"))
    if model.parent.name < "format-4":
        # Sets are made at scoring, and those releases did not cover each class.
        assert found.pop("set").notna().tolist() == found.prediction.notna().tolist()
        del kept["set"]
    tolerance = 1e-5 if model.stem in SINGLE_PRECISION else 1e-7
    pd.testing.assert_frame_equal(found, kept, rtol=tolerance, atol=1e-10)
    described = run("inspect", model, "--json").json
    assert described["classes"] == kdeclf.load(model).classes_.tolist()
    assert f"format-{described['format']}" == model.parent.name
    kdeclf.load(model).save("again.pkl")
    assert run("predict", "again.pkl", rows_of(model), *asked_of(model)) == run(
        "predict", model, rows_of(model), *asked_of(model)
    )


@pytest.mark.parametrize("number", RELEASED)
def test_every_released_format_has_a_model_of_every_backend(number):
    assert {path.stem for path in HERE.glob(f"format-{number}/*.pkl")} >= set(EVERY)


@pytest.mark.slow
def test_the_fixtures_hold_every_kind_of_member_and_column():
    models = [read_model(str(path)) for path in HERE.glob("format-*/*.pkl")]
    blends = [blend for model in models for head in model.heads for blend in head.blends.values()]
    members = [member for blend in blends for member in blend.members]
    assert {each.settings.name for each in members} >= {*BUILT_IN, *PARTS} - {"frequencies"}
    assert {each.name for each in members} >= {each.name for each in (*AUTO, *LATER)}
    columns = [each for model in models for each in (*model.schema.columns, model.schema.clock) if each]
    # A legacy kind stands for the current one that it derives from.
    kinds = {next(kind for kind in type(column).mro() if kind in CURRENT_KINDS) for column in columns}
    assert kinds == set(CURRENT_KINDS)
    assert any(model.row_counts is not None for model in models)


def test_a_text_with_no_known_word_gets_the_answer_that_format_2_gave():
    row = {"opened": "2025-01-21 09:37", "channel": "phone", "order_value": "$88.41", "message": "zzqx wvvk"}
    found = kdeclf.load(HERE / "format-2/auto-tickets.pkl").predict_proba(row)
    assert found[0] == pytest.approx([0.930066442148, 0.0312806880386, 0.0386528698137], rel=1e-5)


@pytest.mark.filterwarnings("ignore::kdeclf.KdeclfWarning")
@pytest.mark.parametrize(
    ("levels", "typed"),
    [
        (["3600", "7200"], pd.to_timedelta([1, 2], "h")),
        (["0.10000000149011612", "0.20000000298023224"], [0.1, 0.2]),
        (["b'ab'", "b'cd'"], [b"ab", b"cd"]),
    ],
)
def test_typed_levels_are_known_as_format_2_spelled_them(write, levels, typed):
    path = HERE / "format-2/histogram.pkl"
    content = joblib.load(path)
    island = next(column for column in content["schema"]["columns"] if column["name"] == "Island")
    blank = pd.DataFrame(np.nan, range(2), pd.read_csv(ROWS).columns)
    released = kdeclf.load(path)
    rows = blank.assign(Island=island["spellings"][:2])
    assert len(set(released.predict(rows))) == 2
    island["levels"][:2] = levels
    island["spellings"][:2] = levels
    respelled = kdeclf.load(write(sealed(content), "model.pkl"))
    assert respelled.predict_proba(blank.assign(Island=typed)).tolist() == released.predict_proba(rows).tolist()
