"""A model's id, its provenance, and the outputs that name it."""

import io
import pickle
import platform

import joblib
import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
import scipy

import kdeclf
from kdeclf import KDEClassifier
from tests.support import ROOT, SAMPLES, TEST, TRAIN

OLD = ROOT / "tests/compatibility"


def saved(model):
    buffer = io.BytesIO()
    model.save(buffer)
    return buffer.getvalue()


def id_in(data):
    return joblib.load(io.BytesIO(data))["checksum"][:12]


@pytest.mark.parametrize(
    ("table", "label", "parameters", "roles"),
    [
        ("train.csv", "y", {"backend": "knn"}, {}),
        pytest.param("tickets.csv", "team", {}, {}, marks=pytest.mark.slow),
        pytest.param("films.csv", "genres", {"label_sep": "|"}, {}, marks=pytest.mark.slow),
        pytest.param("workers.csv", "union", {}, {"times": "year"}, marks=pytest.mark.slow),
    ],
)
def test_the_id_starts_the_checksum_in_memory_and_in_every_copy(table, label, parameters, roles):
    model = KDEClassifier(**parameters).fit(SAMPLES / table, label, **roles)
    in_memory = model.model_id_
    data = saved(model)
    loaded = kdeclf.load(data)
    copies = [loaded, kdeclf.load(saved(loaded)), pickle.loads(pickle.dumps(loaded)), kdeclf.load(data, encoder="x")]
    assert {in_memory, *(each.model_id_ for each in copies)} == {id_in(data)}
    assert saved(KDEClassifier(**parameters).fit(SAMPLES / table, label, **roles)) == data


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_an_old_file_keeps_the_id_of_its_checksum(number):
    data = (OLD / f"format-{number}/knn.pkl").read_bytes()
    model = kdeclf.load(data)
    migrated = kdeclf.load(saved(model))
    assert {model.model_id_, migrated.model_id_, kdeclf.load(saved(migrated)).model_id_} == {id_in(data)}
    assert list(model.describe()["versions"]) == ["kdeclf"]
    assert (model.describe()["training_files"] is None) == (number < 3)


def test_a_changed_model_has_a_new_id_and_an_unchanged_one_keeps_it(run, write):
    table = pd.read_csv(TRAIN).rename_axis("row").reset_index()
    fitting = ["fit", write(table[::2], "march.csv"), "--label", "y", "--id", "row", "--backend", "knn", "--json"]
    first = run(*fitting).json["model_id"]
    assert run(*fitting, "--seed", 1, "-o", "other.pkl").json["model_id"] != first
    assert run("update", "model.pkl", "march.csv", "-o", "model.pkl", "--json").json["model_id"] == first
    second = run("update", "model.pkl", write(table[1::2], "april.csv"), "-o", "model.pkl", "--json").json["model_id"]
    shown = run("inspect", "model.pkl", "--json").json
    assert first != second == shown["model_id"]
    assert shown["training_files"] == ["march.csv", "april.csv"]
    run("update", "model.pkl", "--forget", write("\n".join(map(str, table.row[::2])), "ids.txt"), "-o", "model.pkl")
    assert run("inspect", "model.pkl", "--json").json["training_files"] == ["april.csv"]


def test_the_options_on_screen_fit_the_same_model_again(run):
    flags = ["--label", "y", "--backend", "parzen", "--bandwidth", 0.7, "--calibrate", "--ignore", "ash,hue"]
    run("fit", TRAIN, *flags, "--priors", "0=0.2,1=0.3,2=0.5", "--time", "none", "--na-values", "?", "--seed", 4)
    facts = dict(line.split(": ", 1) for line in run("inspect", "model.pkl").out.splitlines()[1:6])
    options = [word.strip("'") for word in facts["options"].split()]
    assert run("fit", TRAIN, *options, "--seed", facts["seed"], "--json").json["model_id"] == facts["model id"]
    assert "--naive" not in options
    assert facts["training files"] == "train.csv"
    assert run("inspect", "model.pkl", "--json").json["versions"] == {
        "kdeclf": kdeclf.__version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        "pandas": pd.__version__,
    }


def test_every_report_names_its_model(run, fitted):
    path = fitted()
    expected = id_in(path.read_bytes())
    for command, *rest in (["inspect"], ["evaluate", TEST], ["drift", TEST], ["explain", TEST, "--row", 1]):
        assert run(command, path, *rest, "--json").json["model_id"] == expected
    compared = run("compare", path, fitted("knn"), TEST, "--json").json
    assert (compared["old_model_id"], compared["new_model_id"]) == (expected, id_in(fitted("knn").read_bytes()))
    run("predict", path, TEST, "-o", "scored.parquet")
    assert pyarrow.parquet.read_schema("scored.parquet").metadata[b"model_id"].decode() == expected
    assert kdeclf.load(path).decide(TEST).attrs["model_id"] == expected


@pytest.mark.slow
def test_a_shared_model_and_its_card_name_no_file(run, write, tmp_path):
    table = write(pd.read_csv(TRAIN), "patients_of_dr_roux.csv")
    full = run("fit", table, "--label", "y", "--backend", "parzen", "--json").json
    shared = run("share", "model.pkl", "-o", "shared.pkl", "--json").json
    shown = run("inspect", "shared.pkl", "--json", "--report", "card.html").json
    assert full["model_id"] != shared["model_id"] == shown["model_id"]
    assert shown["training_files"] is None
    assert b"roux" in (tmp_path / "model.pkl").read_bytes()
    assert all(b"roux" not in (tmp_path / name).read_bytes() for name in ("shared.pkl", "card.html"))
