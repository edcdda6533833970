"""What a released model becomes, beyond its answers. Cases that no fixture has are made by editing one."""

import joblib
import numpy as np
import pandas as pd
import pytest

import kdeclf
from kdeclf.columns.schema import Roles
from kdeclf.infer.finding import COPIES
from kdeclf.model import container
from kdeclf.model.file import parse_model, read_model
from kdeclf.rows.split import RowKind
from tests.compatibility.make import HERE, half_of, rows_of
from tests.support import sealed


def released(name):
    return read_model(str(HERE / f"{name}.pkl"))


def test_the_plan_becomes_roles_a_router_and_a_finding():
    model = released("format-4/auto-groups")
    assert model.schema.roles == Roles(group="Sample Number", time="Date Egg", found=("time",))
    assert model.head.blends.keys() == {RowKind.FAMILIAR, RowKind.LATER}
    assert model.router.known_groups.holds(model.rows.groups).all()
    findings = released("format-4/auto-unlabelled").findings
    assert [(finding.code, finding.found) for finding in findings] == [(COPIES, "near")]


def test_the_blend_for_unfamiliar_rows_is_for_strangers_where_there_is_no_time():
    content = joblib.load(HERE / "format-4/histogram-learned-groups.pkl")
    content["plan"].update(time=None, found=[], period=[])
    content["schema"]["clock"] = None
    assert parse_model(sealed(content), "model").head.blends.keys() == {RowKind.FAMILIAR, RowKind.STRANGER}


@pytest.mark.parametrize("number", [3, 4])
def test_stored_cells_become_values_and_a_found_clock_gets_its_times(number):
    rows = released(f"format-{number}/auto-tickets").rows
    opened = pd.to_datetime([line.split(",")[1] for line in half_of("tickets.csv").splitlines()[1:]])
    days = (opened - pd.Timestamp(0)) / pd.Timedelta("1D")
    assert rows.columns["opened"] == pytest.approx(days.to_numpy(), abs=1e-9)
    assert np.array_equal(rows.times, rows.columns["opened"])


def test_a_clock_that_is_no_feature_left_no_times():
    content = joblib.load(HERE / "format-4/parzen.pkl")
    content["schema"]["clock"]["name"] = content["plan"]["time"] = "Comments"
    assert parse_model(sealed(content), "model").rows.times is None


def test_each_stored_text_keeps_its_embedding():
    path = HERE / "format-4/auto-encoder.pkl"
    cells = dict(joblib.load(path)["cases"]["cells"])["message"]
    stored = container.unpack_array(cells["embeddings"])[container.unpack_array(cells["codes"])]
    values = read_model(str(path)).rows.columns["message"]
    assert np.array_equal(values.embeddings[values.codes], stored)


def test_the_unlabelled_rows_are_kept():
    rows = released("format-4/auto-few-labels").rows
    assert len(rows) + len(rows.pool) == len(half_of("penguins-raw.csv").splitlines()) - 1


def test_a_tag_that_every_row_had_needs_no_head():
    content = joblib.load(HERE / "format-4/auto-tags.pkl")
    tags = content["tags"]
    tags["heads"][-1][0]["members"][0]["name"] = "always"
    model = parse_model(sealed(content), "model")
    assert model.labels == tags["names"]
    assert model.always == (tags["names"][-1],)
    assert model.rows.classes == tags["sets"]
    assert all(head.blends.keys() == {RowKind.LATER} for head in model.heads)


def test_typed_labels_keep_their_types(write):
    content = joblib.load(HERE / "format-4/knn.pkl") | {"typed_classes": [10, 20, 30]}
    assert kdeclf.load(write(sealed(content), "model.pkl")).classes_.tolist() == [10, 20, 30]


def test_a_split_date_with_a_part_that_is_no_feature_makes_every_row_a_later_one(run, write):
    path = HERE / "format-4/auto-split-date.pkl"
    content = joblib.load(path)
    content["schema"]["clock"]["smaller"][-1] = "ticket"
    rows = pd.read_csv(rows_of(path))
    rows["ticket"] = rows.day
    found = run("predict", write(sealed(content), "model.pkl"), write(rows), "--proba").out
    assert found != run("predict", path, "table.csv", "--proba").out
    content["schema"]["clock"] = None
    assert found == run("predict", write(sealed(content), "model.pkl"), "table.csv", "--proba").out


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "format-3/auto-tickets",
        "format-3/parzen-tickets",
        "format-3/knn-vectors",
        "format-4/auto-groups",
        "format-4/auto-split-date",
        "format-4/auto-tags",
        "format-4/auto-unlabelled",
        "format-4/parzen",
    ],
)
def test_a_released_model_can_be_updated_and_shared(run, write, name):
    path = HERE / f"{name}.pkl"
    model = read_model(str(path))
    new = pd.read_csv(rows_of(path), dtype=str).dropna(subset=model.schema.used_names)[:3]
    new[model.schema.label] = model.labels[0]
    for role in filter(None, (model.schema.roles.id, model.schema.roles.group)):
        new[role] = ["9001", "9002", "9003"]
    run("update", path, write(new), "-o", "updated.pkl")
    assert len(read_model("updated.pkl").rows) == len(model.rows) + 3
    run("share", path, "--min-rows", 3, "-o", "shared.pkl")
    assert read_model("shared.pkl").rows is None
    for made in ("updated.pkl", "shared.pkl"):
        run("predict", made, rows_of(path))
