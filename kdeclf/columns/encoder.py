"""A pretrained sentence encoder: what a model records of it, where its files are, and running it."""

import hashlib
import json
import mmap
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from http import HTTPStatus
from itertools import compress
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
SETTINGS = (
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "tokenizer_config.json",
    "config.json",
    "modules.json",
)
OUTPUTS = ("sentence_embedding", "last_hidden_state", "token_embeddings")
TOKENS_AT_ONCE = 512
POOLINGS: dict[str, Callable[[Any], Any]] = {
    "cls": lambda tokens: tokens[:, 0],
    "max": lambda tokens: tokens.max(axis=1),
    "mean": lambda tokens: tokens.mean(axis=1),
    "mean_sqrt_len": lambda tokens: tokens.sum(axis=1) / np.sqrt(tokens.shape[1]),
    "weightedmean": lambda tokens: np.average(tokens, 1, np.arange(1, tokens.shape[1] + 1)),
    "lasttoken": lambda tokens: tokens[:, -1],
}
"""From texts x tokens x dimensions, in the order in which sentence-transformers joins several."""


@dataclass(frozen=True)
class Encoder:
    name: str
    """On the hub, or a folder's full path."""
    revision: str | None
    checksum: str
    """Of the network and the tokenizer."""
    pooling: str
    """One of POOLINGS, or several joined by +."""
    longest: int
    """Tokens read of a text."""
    lower_case: bool = False
    output_by_name: bool = False
    """Whether the token vectors are looked for among OUTPUTS. Format 3 took the first output."""
    place: str | None = None
    """Where the caller says that it is now. This is not stored."""

    @classmethod
    def named(cls, name: str) -> Self:
        folder, local = _fetched(name, None), os.path.isdir(name)
        checksum = _checksums(folder, name)[-1]
        try:
            files = [folder / file for file in (*SETTINGS, "tokenizer.json")]
            read: list[Any] = [json.loads(file.read_bytes()) if file.exists() else {} for file in files]
            pooled, sentence, tokenizer, network, modules, own = read
            if not pooled and any(each["type"].endswith("Pooling") for each in modules):
                raise ValueError(f"modules.json lists a pooling, but there is no {SETTINGS[0]}.")
            flags = [key.removeprefix("pooling_mode_") for key in pooled if pooled[key] is True]
            flagged = [each for each in POOLINGS if {each, f"{each}_token", f"{each}_tokens"} & {*flags}]
            modes = np.atleast_1d(pooled.get("pooling_mode") or flagged or "mean").tolist()
            if unknown := {mode.removesuffix("_tokens") for mode in modes} - {*POOLINGS}:
                raise ValueError(f"the pooling {min(unknown)} is unknown.")
            pooling = "+".join(mode.removesuffix("_tokens") for mode in modes)
            # As sentence-transformers decides it. A tokenizer with no limit gives 1e30.
            limits = [tokenizer.get("model_max_length"), network.get("max_position_embeddings")]
            otherwise = (own.get("truncation") or {}).get("max_length", 512)
            longest = min((each for each in limits if each and each < 1e6), default=otherwise)
            longest = int(sentence.get("max_seq_length") or longest)
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise DataError(f"the encoder {name} has damaged settings: {error}\nCopy it again.") from None
        name, revision = (str(folder), None) if local else (name, folder.name)
        return cls(name, revision, checksum, pooling, longest, bool(sentence.get("do_lower_case")), True)

    @property
    def record(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "place"}

    def is_valid(self) -> bool:
        texts = are_texts([self.name, self.revision or "", self.checksum, self.pooling], False)
        texts = texts and {*self.pooling.split("+")} <= {*POOLINGS}
        texts = texts and type(self.lower_case) is type(self.output_by_name) is bool
        return texts and self.place is None and type(self.longest) is int and is_number(self.longest, 1, 1e6)

    def embed(self, texts: Sequence[str], cut: set[str] | None = None) -> Floats:
        """Texts x dimensions, with those too long added to `cut`. Equally long ones go together, so none is padded."""
        run, parts, cut = _network(self), [], set() if cut is None else cut
        for span in spans(len(texts), 8192):
            tokens = run.tokens(texts[span])
            sizes = np.array(list(map(len, tokens)))
            cut.update(compress(texts[span], sizes >= self.longest))
            alike = ((np.flatnonzero(sizes == size), 1 + run.tokens_at_once // size) for size in np.unique(sizes))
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
    if not download:
        # Asking for one cached file never touches the network. The checksum then shows whether the rest is there.
        if isinstance(cached := hub.try_to_load_from_cache(name, "tokenizer.json", revision=revision), str):
            return Path(cached).parent
        raise DataError(f"the encoder {name} is not cached.")
    _library("huggingface_hub.utils").disable_progress_bars()
    notices.progress("fetching the encoder", 0, None)
    try:
        folder = Path(hub.snapshot_download(name, revision=revision, allow_patterns=files))
        for file in SETTINGS[:2]:
            _fetch_setting(hub, name, folder, file)
        for network in (folder / each for each in NETWORKS if (folder / each).is_file()):
            for weights in _external_files(network):
                hub.hf_hub_download(name, weights.relative_to(folder).as_posix(), revision=folder.name)
        return folder
    except Exception as error:
        why, remedy = _hub_failure(_status(error))
        raise DataError(
            f"cannot fetch the encoder {name}: it is no folder here, and the Hugging Face hub {why}.\n"
            f"{remedy}, or give {option('encoder')} a folder."
        ) from None


def _hub_failure(status: int | None) -> tuple[str, str]:
    """Returns what the hub did and what to do about it, from the HTTP status of its answer."""
    if status is None:
        return "cannot be reached, and no whole copy is cached", "Check the network"
    if (
        status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
        or status >= HTTPStatus.INTERNAL_SERVER_ERROR
    ):
        return f"is busy or down (HTTP {status})", "Try again later"
    return "has no such model, or refuses it", "Check the name"


def _status(error: Exception) -> int | None:
    """Of the hub's answer, if it gave one."""
    responses = (getattr(each, "response", None) for each in (error, error.__cause__))
    return next((int(each.status_code) for each in responses if each is not None), None)


def _fetch_setting(hub: Any, name: str, folder: Path, file: str) -> None:
    """Offline, a snapshot is whatever the cache holds. Only the hub can say that a file does not exist."""
    try:
        if hub.try_to_load_from_cache(name, file, revision=folder.name) is None:
            hub.hf_hub_download(name, file, revision=folder.name)
    except Exception as error:
        if _status(error) != 404:
            raise
        # The cache's own mark of absence, which the library leaves out when a mirror answers.
        with suppress(OSError):
            (mark := folder.parents[1] / ".no_exist" / folder.name / file).parent.mkdir(parents=True, exist_ok=True)
            mark.touch()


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


def _external_files(network: Path) -> list[Path]:
    """The files that the graph names. A tensor's field 13 (the byte j) holds the key "location" and a path."""
    found = set()
    # An empty file cannot be mapped. The runtime will say what is wrong with it.
    with (
        network.open("rb") as stream,
        suppress(ValueError),
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as graph,
    ):
        for key in re.finditer(rb"\n\x08location\x12([\x80-\xff]?[\x00-\x7f])", graph):
            size = sum((byte & 127) << 7 * place for place, byte in enumerate(key[1]))
            if b"j" in graph[key.start() - 3 : key.start() - 1]:
                found.add(Path(os.fsdecode(graph[key.end() : key.end() + size])))
    if any(path.is_absolute() or ".." in path.parts for path in found):
        raise DataError(f"{network} names weights outside its folder. Export it again.")
    return [network.parent / path for path in sorted(found)]


def _checksums(folder: Path, name: str) -> list[str]:
    """Without the further files that the graph names, as format 3 recorded it, and with them."""
    digest, files, checksums = hashlib.sha256(), _files(folder, name), []
    try:
        for group in (files, [file for file in _external_files(files[1]) if file not in files]):
            for file in group:
                with file.open("rb") as stream:
                    hashlib.file_digest(stream, lambda: digest)
            checksums.append(digest.hexdigest())
    except OSError as error:
        raise DataError(f"cannot read {error.filename}: {error.strerror}.") from None
    return checksums


@lru_cache(2)
def _network(encoder: Encoder) -> "_Network":
    """Nothing is downloaded unless the caller named the encoder and the cache lacks it."""
    _library("onnxruntime")
    name = encoder.place or encoder.name
    given = for_caller("pass --encoder {}", "call kdeclf.load with encoder='{}'").format
    remedy = f"{given(encoder.name)} to download it, or " * bool(encoder.revision) + f"{given('FOLDER')} for a copy"
    try:
        checksums = _checksums(folder := _fetched(name, encoder.revision, download=False), name)
    except DataError:
        if not encoder.place:
            raise ModelError(f"the model's encoder {quoted(name, 300)} is not on this machine: {remedy}.") from None
        checksums = _checksums(folder := _fetched(name, encoder.revision), name)
    if encoder.checksum not in checksums:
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
            settings = json.loads(tokenizer.read_bytes()) | {"truncation": cut, "padding": None}
            made = tokenizers.Tokenizer.from_str(json.dumps(settings))
            # From tokenizers 1.0 on, only a compiled one encodes.
            self._tokenizer = made.compile() if hasattr(made, "compile") else made
            probe = np.random.default_rng(0).integers(
                len(settings["model"]["vocab"]), size=(6, min(6, encoder.longest))
            )
        except Exception as error:
            raise self._failure(error) from None
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = next(
            (each for each in OUTPUTS[: 3 if encoder.output_by_name else 1] if each in outputs), outputs[0]
        )
        if encoder.output_by_name and "logits" in self._output:
            raise self._failure("it gives logits, not embeddings: export it for feature extraction")
        # A dynamically quantised network scales by the whole batch, so it gets one text at a time.
        alone = np.vstack([self.vectors([row]) for row in probe.tolist()])
        self.tokens_at_once = TOKENS_AT_ONCE if np.abs(self.vectors(probe.tolist()) - alone).max() < 2e-6 else 0

    def _failure(self, error: object) -> DataError:
        reason = quoted(str(error).partition("\n")[0], 300)
        return DataError(
            f"the encoder {self._encoder.name} cannot be run: {reason}.\nCopy it again, or choose another."
        )

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        texts = [text.lower() for text in texts] if self._encoder.lower_case else texts
        whole = (text[: max(LONGEST_TEXT, 20 * self._encoder.longest)].encode(errors="replace") for text in texts)
        try:
            return [self._tokenizer.encode(text.decode().strip()).ids or [0] for text in whole]
        except Exception as error:
            raise self._failure(error) from None

    def vectors(self, tokens: list[list[int]]) -> Floats:
        ids, session = np.array(tokens), self._session
        given = {"attention_mask": 1, "token_type_ids": 0, "position_ids": np.arange(ids.shape[1]), "input_ids": ids}
        try:
            inputs = {
                each.name: np.full(ids.shape, given[each.name], np.int32 if "32" in each.type else np.int64)
                for each in session.get_inputs()
            }
            (found,) = session.run([self._output], inputs)
        except Exception as error:
            raise self._failure(error) from None
        found = found.astype(float)
        modes = self._encoder.pooling.split("+")
        pooled = np.hstack([POOLINGS[mode](found) for mode in modes]) if found.ndim == 3 else found
        if pooled.ndim != 2 or not np.isfinite(pooled).all():
            raise self._failure("it gives no vector of finite numbers")
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True).clip(1e-30), np.float32)
