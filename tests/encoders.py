"""A tiny ONNX encoder that knows synonyms: each word's vector is that of its topic, plus a little of its own."""

import json
from itertools import product

import numpy as np
import pandas as pd

_INVENTED = np.random.default_rng(0).permutation(list(map("".join, product("bcdfghklmnprstvz", "aeiou", "bdgklmprst"))))
TOPICS = dict(zip(("pay", "repair", "ship"), _INVENTED[:120].reshape(3, -1).tolist(), strict=True))
FILLERS, STRANGE = ["please", "the", "my", "help", "now"], [f"x{a}x" for a in "aeiou"]
WORDS = ["[UNK]", "[CLS]", *FILLERS, *STRANGE, *(word for words in TOPICS.values() for word in words)]


def word_vectors(seed=0):
    rng = np.random.default_rng(seed)
    vectors = 0.3 * rng.normal(size=(len(WORDS), 12))
    for axis, words in enumerate([*TOPICS.values(), STRANGE]):
        vectors[[WORDS.index(word) for word in words], axis] += 3
    return vectors.astype(np.float32)


def write_encoder(folder, seed=0, pooling="mean_tokens", longest=16):
    import onnx
    from onnx import TensorProto, helper

    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["b", "t"]) for name in ("input_ids", "attention_mask")
    ]
    output = helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, ["b", "t", 12])
    table = onnx.numpy_helper.from_array(word_vectors(seed), "table")
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], [output.name])], "g", inputs, [output], [table]
    )
    for part in ("onnx", "1_Pooling"):
        (folder / part).mkdir(parents=True)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), folder / "onnx/model.onnx"
    )
    first, text = {"SpecialToken": {"id": "[CLS]", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [first, text],
            "pair": [first, text, {"Sequence": {"id": "B", "type_id": 1}}],
            "special_tokens": {"[CLS]": {"id": "[CLS]", "ids": [1], "tokens": ["[CLS]"]}},
        },
        "model": {"type": "WordLevel", "vocab": {word: n for n, word in enumerate(WORDS)}, "unk_token": "[UNK]"},
    }
    for name, content in {
        "tokenizer.json": tokenizer,
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": False, f"pooling_mode_{pooling}": True},
        "sentence_bert_config.json": {"max_seq_length": longest},
    }.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def requests(rows, half, seed=0):
    """The two halves share no word but the fillers."""
    rng, labels = np.random.default_rng(seed), np.resize(list(TOPICS), rows)
    texts = [" ".join([*rng.choice(FILLERS, 2), *rng.choice(TOPICS[y][half::2], 2)]) for y in labels]
    return pd.DataFrame({"id": [f"r{seed}-{n}" for n in range(rows)], "message": texts, "y": labels})


def quantise(folder):
    """Round the token vectors on a scale that the whole batch sets."""
    import onnx
    from onnx.helper import make_node

    model = onnx.load(folder / "onnx/model.onnx")
    model.graph.node[0].output[0] = "exact"
    model.graph.node.append(make_node("DynamicQuantizeLinear", ["exact"], ["q", "scale", "zero"]))
    model.graph.node.append(make_node("DequantizeLinear", ["q", "scale", "zero"], ["last_hidden_state"]))
    onnx.save(model, folder / "onnx/model.onnx")
    return folder
