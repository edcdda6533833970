"""Tables and models that come in other forms than a DataFrame and a path."""

import gzip
import io
from types import SimpleNamespace

import pandas as pd
import polars as pl
import pytest

import kdeclf
from kdeclf.errors import DataError, ModelError, OptionError
from kdeclf.tables.cells import TextColumn
from tests.support import blobs, frame_of

TABLE = frame_of(*blobs(60))
X = TABLE.drop(columns="y")


@pytest.fixture(scope="module")
def model():
    return kdeclf.KDEClassifier("parzen").fit(X, TABLE.y)


@pytest.mark.parametrize("library", ["polars", "duckdb"])
def test_a_lazy_table_is_computed(model, library):
    lazy = pl.LazyFrame if library == "polars" else pytest.importorskip("duckdb").from_df
    with pytest.warns(Warning, match="column-vector"):
        fitted = kdeclf.KDEClassifier("parzen").fit(lazy(X), lazy(TABLE[["y"]]))
    assert fitted.feature_names_in_.tolist() == list(X)
    assert (fitted.predict_proba(lazy(X)) == model.predict_proba(X)).all()


def test_no_records_get_no_answers(model):
    assert model.predict([]).shape == (0,)
    assert model.predict_proba([]).shape == (0, 3)
    assert list(model.decide([])) == list(model.decide(X))


def test_what_is_no_table_is_named(model):
    with pytest.raises(DataError, match="generator, which is not a table"):
        model.predict(row for row in X.to_dict("records"))


def test_a_model_goes_through_bytes_and_open_files(model, tmp_path):
    model.save(tmp_path / "model.pkl")
    data = (tmp_path / "model.pkl").read_bytes()
    pieces = []
    model.save(SimpleNamespace(write=pieces.append))
    assert b"".join(pieces) == data
    with gzip.open(tmp_path / "packed", "wb") as file:
        model.save(file)
    with gzip.open(tmp_path / "packed") as file:
        for source in (data, memoryview(data), io.BytesIO(data), file):
            assert (kdeclf.load(source).predict_proba(X) == model.predict_proba(X)).all()
    with pytest.raises(ModelError, match="cut short"):
        kdeclf.load(data[:-9])


def test_a_text_file_is_refused(model):
    with pytest.raises(OptionError, match="'wb'"):
        model.save(io.StringIO())
    with pytest.raises(OptionError, match="'rb'"):
        kdeclf.load(io.StringIO())


def test_ids_that_differ_after_a_nul_stay_apart():
    ids = [f"k\0{row}" for row in range(len(X))]
    assert TextColumn.of(ids).texts == ids
    fitted = kdeclf.KDEClassifier("parzen").fit(X, TABLE.y, ids=pd.Series(ids, dtype=object))
    assert fitted.decide(X, neighbours=1).neighbour_1.tolist() == ids
