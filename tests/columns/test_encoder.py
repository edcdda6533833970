import json
import os
import shutil
import socket
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import onnx
import pandas as pd
import pytest

import kdeclf
from kdeclf import KDEClassifier
from kdeclf.columns import encoder as module
from kdeclf.columns.encoder import Encoder
from kdeclf.errors import DataError, ModelError
from tests.encoders import STRANGE, TOPICS, WORDS, quantise, requests, word_vectors, write_encoder
from tests.support import TICKETS, TRAIN, process

FIT = ["--label", "y", "--id", "id", "--text", "message"]
KNOWN, NEW = requests(150, 0), requests(90, 1, seed=1)


@pytest.fixture
def folder(tmp_path, write):
    module._network.cache_clear()
    write(KNOWN, "train.csv"), write(NEW, "test.csv")
    return write_encoder(tmp_path / "tiny")


@pytest.fixture
def embedded(monkeypatch):
    texts, embed = [], Encoder.embed
    monkeypatch.setattr(Encoder, "embed", lambda self, given, *cut: (texts.extend(given), embed(self, given, *cut))[1])
    return texts


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ("mean_tokens", lambda v: v.mean(axis=0)),
        ("cls_token", lambda v: v[0]),
        ("max_tokens", lambda v: v.max(axis=0)),
        ("lasttoken", lambda v: v[-1]),
        ("weightedmean_tokens", lambda v: np.average(v, 0, range(1, len(v) + 1))),
    ],
)
def test_the_encoders_own_pooling_and_length(tmp_path, pooling, pool):
    texts = [" ".join(TOPICS["pay"][:count]) for count in (9, 1, 3, 0, 3)]
    found = Encoder.named(str(write_encoder(tmp_path, pooling=pooling, longest=5))).embed(texts)
    expected = np.array([pool(word_vectors()[[1, *map(WORDS.index, text.split())][:5]]) for text in texts])
    np.testing.assert_allclose(found, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-6)


@pytest.mark.slow
def test_it_knows_words_that_training_lacked(run, folder):
    run("fit", "train.csv", *FIT)
    assert run("evaluate", "model.pkl", "test.csv", "--json").json["accuracy"] < 0.6
    members = run("fit", "train.csv", *FIT, "--encoder", folder, "--json").json["members"]
    assert "sentences" in [member["name"] for member in members]
    assert run("evaluate", "model.pkl", "test.csv", "--json").json["accuracy"] > 0.95
    asked = ["--proba", "--novelty", "--neighbours", 1, "--reasons", 1]
    strange = pd.DataFrame({"id": ["s", "t"], "message": [" ".join(STRANGE), ""]})
    pd.concat([NEW, strange]).to_csv("more.csv", index=False)
    found = run("predict", "model.pkl", "more.csv", *asked).table
    assert (found.neighbour_1_label[:90] == NEW.y).all() and found.reason_1[0].startswith("message=")
    assert found.status[90] == "novel" and (found.status[:90] == "ok").mean() > 0.8
    assert found.p_pay[91:].astype(float).tolist() == pytest.approx([1 / 3])
    python = KDEClassifier(encoder=folder, text=["message"]).fit(KNOWN[["message"]], KNOWN.y)
    alone = np.vstack([python.predict_proba(NEW[row : row + 1]) for row in range(10)])
    np.testing.assert_allclose(alone[:, 0], found.p_pay[:10].astype(float), atol=1e-5)


@pytest.mark.slow
def test_each_distinct_text_is_embedded_once(run, folder, embedded):
    pd.concat([KNOWN, KNOWN.assign(id=KNOWN.id + "b")]).to_csv("twice.csv", index=False)
    assert run("cv", "twice.csv", *FIT, "--encoder", folder, "--folds", 2, "--json").json["accuracy"] > 0.95
    assert sorted(embedded) == sorted(set(KNOWN.message))
    run("fit", "train.csv", *FIT, "--encoder", folder)
    embedded.clear()
    assert run("update", "model.pkl", "test.csv", "-o", "model.pkl", "--json").json["added"] == 90
    assert sorted(embedded) == sorted(set(NEW.message))
    assert run("update", "model.pkl", "test.csv", "-o", "model.pkl", "--json").json["unchanged"] == 90
    vector = Encoder.named(str(folder)).embed(NEW.message[:1].tolist()).tobytes()
    assert vector in (folder.parent / "model.pkl").read_bytes()
    shutil.rmtree(folder)
    module._network.cache_clear()
    run("update", "model.pkl", "--forget", "test.csv", "-o", "model.pkl")
    assert vector not in (folder.parent / "model.pkl").read_bytes()


@pytest.mark.slow
def test_an_encoder_that_moved_or_changed(run, folder, tmp_path):
    run("fit", "train.csv", *FIT, "--encoder", "tiny")
    answers = run("predict", "model.pkl", "test.csv", "--proba").out
    assert word_vectors().tobytes() not in (tmp_path / "model.pkl").read_bytes()
    folder.rename("moved")
    module._network.cache_clear()
    assert run("inspect", "model.pkl", "--json").json["columns"][1]["encoder"]["name"] == str(folder)
    missing = run("predict", "model.pkl", "test.csv", code=1).err
    assert missing.count("\n") == 1 and "--encoder FOLDER" in missing
    write_encoder(folder, seed=1)
    assert "differs" in run("predict", "model.pkl", "test.csv", code=1).err
    assert run("predict", "model.pkl", "test.csv", "--proba", "--encoder", "moved").out == answers
    assert kdeclf.load("model.pkl", encoder="moved").score(NEW, NEW.y) > 0.95
    for words in (["evaluate"], ["drift"], ["explain", "--row", 1], ["compare", "model.pkl"], ["update", "-o", "new"]):
        run(*words, "model.pkl", "test.csv", "--encoder", "moved")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("onnx/model.onnx", None, "no ONNX file"),
        ("tokenizer.json", None, "no tokenizer.json"),
        ("onnx/model.onnx", "version https://git-lfs", "cannot be run"),
        ("tokenizer.json", "{}", "cannot be run"),
        ("sentence_bert_config.json", "[", "damaged settings"),
    ],
)
def test_a_broken_folder(run, folder, file, content, message):
    (folder / file).unlink() if content is None else (folder / file).write_text(content)
    assert message in run("fit", "train.csv", *FIT, "--encoder", folder, code=1).err


def test_an_encoder_that_tells_no_texts_apart(tmp_path):
    model = KDEClassifier(encoder=write_encoder(tmp_path, pooling="cls_token"), text="message")
    assert model.fit(KNOWN[["message"]], KNOWN.y).score(KNOWN, KNOWN.y) > 0.95


@pytest.mark.slow
def test_wrong_uses(run, folder, monkeypatch):
    assert "no text" in run("fit", TRAIN, "--label", "y", "--encoder", folder, code=1).err
    assert "knn" in run("fit", "train.csv", *FIT, "--encoder", folder, "--backend", "knn", code=2).err
    assert "neither a folder" in run("fit", "train.csv", *FIT, "--encoder", "./absent", code=1).err
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert '".[encoder]"' in run("fit", "train.csv", *FIT, "--encoder", "owner/model", code=1).err
    run("fit", "train.csv", *FIT)


@pytest.mark.slow
def test_no_network(folder, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HOME": str(tmp_path), "no_proxy": "*"}
        result = process("fit", "train.csv", *FIT, "--encoder", "owner/model", cwd=tmp_path, env=os.environ | hub)
    assert result.returncode == 1 and result.stderr.count("\n") == 2 and "cannot be reached" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("status", "advice"), [(429, "Try again later"), (503, "Try again later"), (404, "the name")])
def test_a_busy_hub_is_not_taken_for_a_wrong_name(folder, tmp_path, status, advice):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path), "no_proxy": "*"}
        result = process("fit", "train.csv", *FIT, "--encoder", "owner/model", cwd=tmp_path, env=os.environ | hub)
        server.shutdown()
    assert result.returncode == 1 and advice in result.stderr


@pytest.mark.slow
def test_a_real_encoder_by_name(tmp_path):
    name, fresh = "Xenova/all-MiniLM-L6-v2", os.environ | {"HF_HOME": str(tmp_path / "empty")}
    process("fit", TICKETS, "--label", "team", "--features", "message", "--encoder", name, cwd=tmp_path, check=True)
    (tmp_path / "new.csv").write_text("message\nMy wallet got debited double\n")
    assert process("predict", "model.pkl", "new.csv", cwd=tmp_path).stdout.split() == ["prediction", "billing"]
    assert f"--encoder {name} to download" in process("predict", "model.pkl", "new.csv", cwd=tmp_path, env=fresh).stderr
    assert not list(tmp_path.rglob("*.onnx"))
    # From sentence-transformers, with the PyTorch weights.
    expected = [[0.025046, 0.046394, 0.034405], [0.035426, 0.017216, 0.028936]]
    found = Encoder.named(name).embed(["The parcel never came.", "Où est ma carte ? " * 9])
    np.testing.assert_allclose(found[:, :3], expected, atol=1e-5)


def unit(vector):
    return vector / np.linalg.norm(vector)


def with_weights_in(folder, file):
    network = folder / "onnx/model.onnx"
    onnx.save(onnx.load(network), network, save_as_external_data=True, location=file, size_threshold=0)
    return folder / "onnx" / file


@pytest.fixture
def cached(folder, tmp_path, monkeypatch):
    """The hub's cache of owner/tiny, as links to blobs, with the hub switched off."""
    from huggingface_hub import constants

    with_weights_in(folder, "weights.bin")
    root = tmp_path / "hub/models--owner--tiny"
    snapshot = root / "snapshots" / ("a" * 40)
    for part in ("blobs", "refs"):
        (root / part).mkdir(parents=True)
    (root / "refs/main").write_text(snapshot.name)
    for number, file in enumerate(each for each in folder.rglob("*") if each.is_file()):
        (link := snapshot / file.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(shutil.copy(file, root / f"blobs/{number}"), link.parent))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(root.parent))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return snapshot


def test_a_full_cache_scores_without_the_hub(cached, monkeypatch):
    encoder = Encoder.named("owner/tiny")
    for call in ("snapshot_download", "hf_hub_download"):
        monkeypatch.setattr(f"huggingface_hub.{call}", lambda *_, **__: pytest.fail("asked the hub"))
    found = replace(encoder, place="owner/tiny").embed(["help"])[0]
    assert found == pytest.approx(unit(word_vectors()[[1, WORDS.index("help")]].sum(axis=0)), abs=1e-6)


@pytest.mark.parametrize("file", ["1_Pooling/config.json", "sentence_bert_config.json", "onnx/weights.bin"])
def test_a_cache_that_lost_a_file(cached, file):
    (cached / file).unlink()
    with pytest.raises(DataError, match="no whole copy"):
        Encoder.named("owner/tiny")


@pytest.mark.parametrize("file", ["weights.bin", "w" * 150])
def test_every_file_of_weights_is_checked(folder, file):
    weights = with_weights_in(folder, file)
    encoder = Encoder.named(str(folder))
    assert replace(encoder, checksum=module._checksums(folder, "")[0]).embed(["help"]).shape == (1, 12)
    module._network.cache_clear()
    weights.write_bytes(word_vectors(1).tobytes())
    with pytest.raises(ModelError, match="differs"):
        encoder.embed(["help"])


def test_a_quantised_encoder_gives_the_same_in_any_batch(folder):
    encoder, texts = Encoder.named(str(quantise(folder))), KNOWN.message[:20].tolist()
    assert (encoder.embed(texts) == np.vstack([encoder.embed([text]) for text in texts])).all()


@pytest.mark.parametrize(
    "pooling", [{"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}, {"pooling_mode": ["cls", "mean"]}]
)
def test_several_poolings_and_lower_case(folder, pooling):
    tokenizer = json.loads((folder / "tokenizer.json").read_text()) | {"normalizer": None}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "1_Pooling/config.json").write_text(json.dumps(pooling))
    (folder / "sentence_bert_config.json").write_text('{"do_lower_case": true, "max_seq_length": 2}')
    (folder / "tokenizer_config.json").write_text('{"model_max_length": 512}')
    tokens = word_vectors()[[1, WORDS.index("help")]]
    expected = unit(np.hstack([tokens[0], tokens.mean(axis=0)]))
    assert Encoder.named(str(folder)).embed(["HELP now"])[0] == pytest.approx(expected, abs=1e-6)


def test_logits_are_no_embeddings(folder):
    expected, model = Encoder.named(str(folder)).embed(["help"]), onnx.load(path := folder / "onnx/model.onnx")
    model.graph.node.append(onnx.helper.make_node("Neg", ["last_hidden_state"], ["logits"]))
    model.graph.output.insert(0, onnx.helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["b", "t", 12]))
    onnx.save(model, path)
    assert (Encoder.named(str(folder)).embed(["help"]) == expected).all()
    del model.graph.output[1]
    onnx.save(model, path)
    with pytest.raises(DataError, match="logits"):
        Encoder.named(str(folder)).embed(["help"])


@pytest.mark.slow
def test_texts_beyond_the_encoders_length_are_counted(run, write, tmp_path):
    table = requests(30, 0)
    table.loc[:2, "message"] += [" help" * times for times in (20, 21, 22)]
    flags = ("--label", "y", "--text", "message", "--encoder", write_encoder(tmp_path / "tiny"))
    assert run("fit", write(table), *flags).err.count("first 16 tokens, which cut 3 cells") == 1
    warnings = run("predict", "model.pkl", write(table, "a.csv"), write(table.iloc[[0, 0, 5]], "b.csv")).err
    assert warnings.count("which cut") == warnings.count("first 16 tokens, which cut 5 cells") == 1
