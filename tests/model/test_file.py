import pickle
import pickletools

import joblib
import numpy as np
import pytest

import kdeclf
from kdeclf import ModelError
from kdeclf.model import container, file
from tests.support import EVERY, TEST, TRAIN, sealed


def refusal(run, write, data):
    message = run("predict", write(data, "bad.pkl"), TEST, code=1).err
    assert message.count("\n") == 1
    assert "bad.pkl" in message
    return message


@pytest.mark.parametrize("backend", EVERY)
def test_joblib_opens_it_and_it_names_no_code(fitted, backend):
    content = joblib.load(fitted(backend))
    assert (content["format"], content["classes"]) == (4, ["0", "1", "2"])
    priors = np.frombuffer(content["priors"]["bytes"], content["priors"]["dtype"])
    counts = np.bincount(np.loadtxt(TRAIN, int, delimiter=",", skiprows=1, usecols=-1))
    assert priors == pytest.approx(counts / counts.sum())
    assert not any("GLOBAL" in opcode.name for opcode, _, _ in pickletools.genops(fitted(backend).read_bytes()))


@pytest.mark.slow
@pytest.mark.parametrize("backend", EVERY)
def test_fitting_again_gives_the_same_bytes(run, fitted, tmp_path, backend):
    run("fit", TRAIN, "--label", "y", "--backend", backend, "--jobs", 3, "-o", "model.pkl.gz")
    assert (tmp_path / "model.pkl.gz").read_bytes() == fitted(backend).read_bytes()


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
        lambda content: content["classes"].pop(),
        lambda content: content["blend"]["members"].clear(),
        lambda content: content["schema"]["columns"].pop(),
        lambda content: content["sample"]["points"]["shape"].reverse(),
        lambda content: content.update(priors=container.pack_array(np.array([0.9, 0.9, -0.8]))),
        lambda content: content["blend"]["members"][0]["calibration"].update(temperature=float("nan")),
        lambda content: content["blend"]["members"][0]["density"]["settings"].update(factors=None),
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
    to_plain = file.to_plain
    monkeypatch.setattr(file, "to_plain", lambda model: to_plain(model) | {"classes": ["", "", ""]})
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
