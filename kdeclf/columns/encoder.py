"""A pretrained sentence encoder: what a model records of it, where its files are, and running it."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from kdeclf.columns.words import LONGEST_TEXT
from kdeclf.errors import DataError, ModelError
from kdeclf.messages import notices
from kdeclf.messages.wording import for_caller, option, quoted
from kdeclf.numerics.arrays import Floats, are_texts, is_number
from kdeclf.numerics.threads import map_ahead, spans
from kdeclf.tables.extras import needed

NETWORKS = ("onnx/model.onnx", "model.onnx")
SETTINGS = ("1_Pooling/config.json", "sentence_bert_config.json", "tokenizer_config.json", "config.json")
TOKENS_AT_ONCE = 512
POOLINGS: dict[str, Callable[[Any], Any]] = {
    "cls": lambda tokens: tokens[:, 0],
    "max": lambda tokens: tokens.max(axis=1),
    "weightedmean": lambda tokens: np.arange(1, tokens.shape[1] + 1) @ tokens,
    "lasttoken": lambda tokens: tokens[:, -1],
    "mean": lambda tokens: tokens.mean(axis=1),
}
"""From texts x tokens x dimensions. The result is scaled to unit length."""


@dataclass(frozen=True)
class Encoder:
    name: str
    """On the hub, or a folder's full path."""
    revision: str | None
    checksum: str
    """Of the network and the tokenizer."""
    pooling: str
    longest: int
    """Tokens read of a text."""
    place: str | None = None
    """Where the caller says that it is now. This is not stored."""

    @classmethod
    def named(cls, name: str) -> Self:
        folder, local = _fetched(name, None), os.path.isdir(name)
        checksum = _checksum(folder, name)
        try:
            files = [folder / file for file in (*SETTINGS, "tokenizer.json")]
            read: list[Any] = [json.loads(file.read_bytes()) if file.exists() else {} for file in files]
            pooled, sentence, tokenizer, network, own = read
            modes = [str(pooled.get("pooling_mode")), *(key for key in pooled if pooled[key] is True)]
            pooling = next((each for each in POOLINGS for mode in modes if each in mode.split("_")), "mean")
            # As sentence-transformers decides it. A tokenizer with no limit gives 1e30.
            limits = [tokenizer.get("model_max_length"), network.get("max_position_embeddings")]
            otherwise = (own.get("truncation") or {}).get("max_length", 512)
            longest = min((each for each in limits if each and each < 1e6), default=otherwise)
            longest = int(sentence.get("max_seq_length") or longest)
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise DataError(f"the encoder {name} has damaged settings: {error}\nCopy it again.") from None
        return cls(str(folder) if local else name, None if local else folder.name, checksum, pooling, longest)

    @property
    def record(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "place"}

    def is_valid(self) -> bool:
        texts = are_texts([self.name, self.revision or "", self.checksum], False) and self.pooling in POOLINGS
        return texts and self.place is None and type(self.longest) is int and is_number(self.longest, 1, 1e6)

    def embed(self, texts: Sequence[str]) -> Floats:
        """Texts x dimensions. Texts of equally many tokens go together, so no padding can touch a vector."""
        run, parts = _network(self), []
        for span in spans(len(texts), 8192):
            tokens = run.tokens(texts[span])
            sizes = np.array(list(map(len, tokens)))
            alike = ((np.flatnonzero(sizes == size), 1 + TOKENS_AT_ONCE // size) for size in np.unique(sizes))
            pieces = [rows[some] for rows, most in alike for some in spans(len(rows), most)]
            found, done = [], span.start
            for vectors in map_ahead(run.vectors, ([tokens[row] for row in rows] for rows in pieces), 64):
                found.append(vectors)
                notices.progress("embedding", done := done + len(vectors), len(texts))
            parts.append(np.vstack(found)[np.concatenate(pieces).argsort()])
        return np.vstack(parts or [self.embed([""])[:0]])


def _library(module: str) -> Any:
    return needed(module, "a sentence encoder", "encoder")


def _fetched(name: str, revision: str | None, download: bool = True) -> Path:
    if os.path.isdir(name):
        return Path(name).resolve()
    if os.path.exists(name) or not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name, re.ASCII):
        raise DataError(f"the encoder {quoted(name, 300)} is neither a folder nor a name such as owner/model.")
    _library("onnxruntime")
    hub, files = _library("huggingface_hub"), [*SETTINGS, "tokenizer.json", *(f"{each}*" for each in NETWORKS)]
    _library("huggingface_hub.utils").disable_progress_bars()
    notices.progress("fetching the encoder", 0, None)
    try:
        return Path(hub.snapshot_download(name, revision=revision, allow_patterns=files, local_files_only=not download))
    except Exception as error:
        answer = getattr(error, "response", None) is not None or hasattr(error.__cause__, "response")
        why = "has no such model, or refuses it" if answer else "cannot be reached, and no copy is cached"
        raise DataError(
            f"cannot fetch the encoder {name}: it is no folder here, and the Hugging Face hub {why}.\n"
            f"Check the {'name' if answer else 'network'}, or give {option('encoder')} a folder."
        ) from None


def _files(folder: Path, name: str) -> list[Path]:
    """The tokenizer, the network, and any weights that lie beside it."""
    found = [folder / each for each in NETWORKS if (folder / each).is_file()] or [*folder.glob("*.onnx")]
    if len(found) != 1 and not (found and found[0].name == "model.onnx"):
        raise DataError(
            f"the encoder {name} has no ONNX file at {' or '.join(NETWORKS)}.\n"
            "Export it to ONNX, or choose one that comes so, such as Xenova/all-MiniLM-L6-v2."
        )
    if not (folder / "tokenizer.json").is_file():
        raise DataError(f"the encoder {name} has no tokenizer.json. Copy the whole of it.")
    return [folder / "tokenizer.json", found[0], *sorted(found[0].parent.glob(f"{found[0].name}?data*"))]


def _checksum(folder: Path, name: str) -> str:
    digest = hashlib.sha256()
    for file in _files(folder, name):
        try:
            with file.open("rb") as stream:
                hashlib.file_digest(stream, lambda: digest)
        except OSError as error:
            raise DataError(f"cannot read {file}: {error.strerror}.") from None
    return digest.hexdigest()


@lru_cache(2)
def _network(encoder: Encoder) -> "_Network":
    """Nothing is downloaded unless the caller named the encoder."""
    _library("onnxruntime")
    name = encoder.place or encoder.name
    given = for_caller("pass --encoder {}", "call kdeclf.load with encoder='{}'").format
    remedy = f"{given(encoder.name)} to download it, or " * bool(encoder.revision) + f"{given('FOLDER')} for a copy"
    try:
        checksum = _checksum(folder := _fetched(name, encoder.revision, bool(encoder.place)), name)
    except DataError:
        if encoder.place:
            raise
        raise ModelError(f"the model's encoder {quoted(name, 300)} is not on this machine: {remedy}.") from None
    if checksum != encoder.checksum:
        raise ModelError(f"{folder} differs from the encoder that the model was fitted with: {remedy}.")
    return _Network(replace(encoder, name=name), *_files(folder, name)[:2])


class _Network:
    def __init__(self, encoder: Encoder, tokenizer: Path, network: Path) -> None:
        self._encoder, runtime, tokenizers = encoder, _library("onnxruntime"), _library("tokenizers")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        cut = {"direction": "Right", "max_length": encoder.longest, "strategy": "LongestFirst", "stride": 0}
        try:
            self._session = runtime.InferenceSession(str(network), options, ["CPUExecutionProvider"])
            made = tokenizers.Tokenizer.from_str(
                json.dumps(json.loads(tokenizer.read_bytes()) | {"truncation": cut, "padding": None})
            )
            # From tokenizers 1.0 on, only a compiled one encodes.
            self._tokenizer = made.compile() if hasattr(made, "compile") else made
        except Exception as error:
            raise self._failure(error) from None

    def _failure(self, error: object) -> DataError:
        reason = quoted(str(error).partition("\n")[0], 300)
        return DataError(
            f"the encoder {self._encoder.name} cannot be run: {reason}.\nCopy it again, or choose another."
        )

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        whole = (text[: max(LONGEST_TEXT, 20 * self._encoder.longest)].encode(errors="replace") for text in texts)
        try:
            return [self._tokenizer.encode(text.decode().strip()).ids or [0] for text in whole]
        except Exception as error:
            raise self._failure(error) from None

    def vectors(self, tokens: list[list[int]]) -> Floats:
        ids, session = np.array(tokens), self._session
        given = {"attention_mask": 1, "token_type_ids": 0, "position_ids": np.arange(ids.shape[1]), "input_ids": ids}
        outputs = [each.name for each in session.get_outputs()]
        try:
            inputs = {
                each.name: np.full(ids.shape, given[each.name], np.int32 if "32" in each.type else np.int64)
                for each in session.get_inputs()
            }
            (found,) = session.run(["sentence_embedding"] if "sentence_embedding" in outputs else outputs[:1], inputs)
        except Exception as error:
            raise self._failure(error) from None
        found = found.astype(float)
        pooled = POOLINGS[self._encoder.pooling](found) if found.ndim == 3 else found
        if pooled.ndim != 2 or not np.isfinite(pooled).all():
            raise self._failure("it gives no vector of finite numbers")
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True).clip(1e-30), np.float32)
