import io
import pickle
import pickletools
import tracemalloc
from dataclasses import replace

import joblib
import numpy as np
import pytest

import kdeclf
from kdeclf import ModelError
from kdeclf.infer.finding import Finding
from kdeclf.model import container, file
from kdeclf.model.plain import to_plain
from kdeclf.rows.rows import READ
from tests.support import EVERY, TEST, TRAIN, blobs, frame_of, sealed


def written(model):
    stream = io.BytesIO()
    file.write_model(model, stream)
    return stream.getvalue()


def members_in(content):
    return content["heads"][0]["blends"]["familiar"]["members"]


def refusal(run, write, data):
    message = run("predict", write(data, "bad.pkl"), TEST, code=1).err
    assert message.count("\n") == 1
    assert "bad.pkl" in message
    return message


@pytest.mark.parametrize("backend", EVERY)
def test_joblib_opens_it_and_it_names_no_code(fitted, backend):
    content = joblib.load(fitted(backend))
    (head,) = content["heads"]
    assert (content["format"], head["classes"]) == (5, ["0", "1", "2"])
    priors = np.frombuffer(head["priors"]["bytes"], head["priors"]["dtype"])
    counts = np.bincount(np.loadtxt(TRAIN, int, delimiter=",", skiprows=1, usecols=-1))
    assert priors == pytest.approx(counts / counts.sum())
    assert not any("GLOBAL" in opcode.name for opcode, _, _ in pickletools.genops(fitted(backend).read_bytes()))


@pytest.mark.slow
@pytest.mark.parametrize("backend", EVERY)
def test_fitting_again_gives_the_same_bytes(run, fitted, tmp_path, backend):
    run("fit", TRAIN, "--label", "y", "--backend", backend, "--jobs", 3, "-o", "again.pkl")
    assert (tmp_path / "again.pkl").read_bytes() == fitted(backend).read_bytes()


@pytest.mark.parametrize("backend", EVERY)
def test_a_model_that_was_opened_is_written_as_the_same_bytes(fitted, backend):
    assert written(file.read_model(str(fitted(backend)))) == fitted(backend).read_bytes()


@pytest.mark.parametrize("backend", EVERY)
def test_opening_fits_nothing(fitted, backend, monkeypatch):
    path = str(fitted(backend))
    for blend in file.read_model(path).head.blends.values():
        for member in blend.members:
            monkeypatch.setattr(type(member.settings), "fit", lambda *_: pytest.fail("a member was fitted"))
    file.read_model(path)


@pytest.mark.parametrize("max_points", [None, 30])
def test_a_tag_has_a_sample_of_its_own_only_if_it_is_condensed(tmp_path, max_points):
    points, labels = blobs(90)
    tags = np.column_stack([labels == 0, points[:, 2] > 0]).astype(int)
    model = kdeclf.KDEClassifier("parzen", max_points=max_points).fit(points, tags)
    model.save(tmp_path / "model.pkl")
    heads = joblib.load(tmp_path / "model.pkl")["heads"]
    assert [head["sample"] is not None for head in heads] == [max_points is not None] * 2
    assert np.array_equal(kdeclf.load(tmp_path / "model.pkl").predict_proba(points), model.predict_proba(points))


def test_the_training_rows_come_back_as_they_were():
    points, labels = blobs(90)
    table = frame_of(points, labels).drop(columns="y").assign(colour=["red", "blue"] * 45)
    beside = {"sample_weight": np.linspace(1, 2, 90), "groups": np.arange(90) // 3, "times": np.arange(90.0)}
    model = kdeclf.KDEClassifier("parzen").fit(table, labels, ids=np.arange(90), **beside)._model
    rows = replace(model.rows, chosen=labels == 1, draws=np.linspace(0, 1, 90))
    opened = file.parse_model(written(replace(model, rows=rows)), "model").rows
    pairs = [(getattr(rows, name), getattr(opened, name)) for name in READ]
    pairs += [(values, opened.columns[name]) for name, values in rows.columns.items()]
    for before, after in pairs:
        if isinstance(before, np.ndarray):
            np.testing.assert_array_equal(after, before, strict=True)
        else:
            assert after.map(str, object).tolist() == before.map(str, object).tolist()


def test_a_finding_is_stored_without_the_words_that_may_quote_a_cell(fitted):
    finding = Finding("kind", "alcohol", "numeric", "its cells are numbers", note="Quenby", warning="Zarathos")
    data = written(replace(file.read_model(str(fitted())), findings=(finding,)))
    assert b"Quenby" not in data and b"Zarathos" not in data
    assert file.parse_model(data, "model").findings == (finding.silent(),)


def test_a_field_that_a_file_lacks_takes_its_default(fitted):
    content = joblib.load(fitted())
    del content["router"]["known_rows"]
    assert written(file.parse_model(sealed(content), "model")) == fitted().read_bytes()


def test_writing_needs_little_more_memory_than_the_file_takes(fitted, tmp_path):
    model = file.read_model(str(fitted()))
    rows = model.rows.take(np.arange(100_000) % len(model.rows))
    noisy = {name: values + np.linspace(0, 1e-3, len(rows)) for name, values in rows.columns.items()}
    model = replace(model, rows=replace(rows, columns=noisy))
    tracemalloc.start()
    with open(tmp_path / "model.pkl", "wb") as stream:
        file.write_model(model, stream)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.7 * (tmp_path / "model.pkl").stat().st_size


def test_opening_never_runs_code(run, write, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    assert "not a kdeclf model" in refusal(run, write, pickle.dumps({"format": 1, "classes": Trap()}))
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    "data", [b"", b"a,b\n1,2\n", pickle.dumps([1]), pickle.dumps({"format": "1"}), pickle.dumps(np.arange(3))]
)
def test_foreign_files(run, write, data):
    assert "not a kdeclf model" in refusal(run, write, data)


def test_cut_altered_and_newer_files(run, write, fitted):
    data = fitted().read_bytes()
    assert "cut short" in refusal(run, write, data[:-1])
    assert "checksum" in refusal(run, write, data.replace(b"alcohol", b"alcohal"))
    assert "Upgrade kdeclf" in refusal(run, write, sealed(joblib.load(fitted()) | {"format": file.FORMAT + 1}))


def test_a_small_file_that_unfolds_without_end(run, write):
    nest = []
    for _ in range(200):
        nest = [nest, nest]
    assert "damaged" in refusal(run, write, pickle.dumps({"format": 1, "classes": nest}, 4))


@pytest.mark.parametrize(
    "change",
    [
        lambda content: content["heads"][0]["classes"].pop(),
        lambda content: members_in(content).clear(),
        lambda content: content["schema"]["columns"].pop(),
        lambda content: content["sample"]["points"]["shape"].reverse(),
        lambda content: content["heads"][0].update(priors=container.pack_array(np.array([0.9, 0.9, -0.8]))),
        lambda content: members_in(content)[0]["calibration"].update(temperature=float("nan")),
        lambda content: members_in(content)[0]["settings"]["settings"].update(factors=None),
        lambda content: members_in(content)[0]["estimates"].update(surplus=1),
        lambda content: content["heads"].clear(),
        lambda content: content["heads"][0]["blends"].clear(),
        lambda content: content["router"].update(period=[0.0, 1.0]),
        lambda content: content["router"].update(surplus=1),
        lambda content: content["rows"]["columns"].popitem(),
        lambda content: content["rows"]["columns"].update(alcohol=content["rows"]["files"]),
        lambda content: content["rows"].update(times=container.pack_array(np.zeros(2))),
        lambda content: content["rows"]["classes"].reverse(),
        lambda content: content["forgotten"].update(salt=b"short"),
    ],
)
def test_a_valid_checksum_over_inconsistent_contents(fitted, change):
    content = joblib.load(fitted())
    file.parse_model(sealed(content), "model")
    change(content)
    with pytest.raises(ModelError, match="inconsistent"):
        file.parse_model(sealed(content), "model")


def test_a_model_that_cannot_be_opened_replaces_nothing(run, write, fitted, monkeypatch):
    good = fitted("histogram").read_bytes()
    source = write(good, "source.pkl")
    target = write(good, "target.pkl")

    def without_class_names(model):
        return to_plain(replace(model, heads=(replace(model.head, classes=["", "", ""]),)))

    monkeypatch.setattr(file, "to_plain", without_class_names)
    for command in (
        ("fit", TRAIN, "--label", "y", "--backend", "histogram"),
        ("update", target, TEST),
        ("share", source),
    ):
        assert "was not written" in run(*command, "-o", target, code=1).err
        assert target.read_bytes() == good
    with pytest.raises(ModelError, match="was not written"):
        kdeclf.load(source).save(target)
    assert target.read_bytes() == good
