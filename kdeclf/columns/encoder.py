"""This file finds, checks and runs a pretrained sentence encoder, which turns each text into a vector."""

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
"""These are the places in an encoder's folder where its ONNX network is looked for."""
SETTINGS = (
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "tokenizer_config.json",
    "config.json",
    "modules.json",
)
"""These are an encoder's files of settings. Any of them may be absent."""
OUTPUTS = ("sentence_embedding", "last_hidden_state", "token_embeddings")
"""These are the names of the network outputs that hold embeddings, with the preferred one first."""
TOKENS_AT_ONCE = 512
POOLINGS: dict[str, Callable[[Any], Any]] = {
    "cls": lambda tokens: tokens[:, 0],
    "max": lambda tokens: tokens.max(axis=1),
    "mean": lambda tokens: tokens.mean(axis=1),
    "mean_sqrt_len": lambda tokens: tokens.sum(axis=1) / np.sqrt(tokens.shape[1]),
    "weightedmean": lambda tokens: np.average(tokens, 1, np.arange(1, tokens.shape[1] + 1)),
    "lasttoken": lambda tokens: tokens[:, -1],
}
"""Each of these reduces an array of texts x tokens x dimensions to one of texts x dimensions.

They are in the order in which sentence-transformers joins several.
"""


@dataclass(frozen=True)
class Encoder:
    """This is what a model records of its sentence encoder. The encoder's files are not stored in the model."""

    name: str
    """This is the encoder's name on the Hugging Face hub, or the full path of its folder."""
    revision: str | None
    """This is the hub's commit, or None for a folder."""
    checksum: str
    """This is the SHA-256 of the tokenizer, the network and its weights."""
    pooling: str
    """This names one of POOLINGS, or several joined by +."""
    longest: int
    """Only this many tokens of a text are read."""
    lower_case: bool = False
    output_by_name: bool = False
    """This says whether the token vectors are looked for among OUTPUTS. Model format 3 took the first output."""
    place: str | None = None
    """This is the folder or hub name where the caller says that the encoder is now. It is not stored."""

    @classmethod
    def named(cls, name: str) -> Self:
        """Return the encoder in this folder, or of this name on the hub, from which it is downloaded if need be."""
        folder = _fetched(name, None)
        is_local = os.path.isdir(name)
        checksum = _checksums(folder, name)[-1]
        try:
            files = [folder / file for file in (*SETTINGS, "tokenizer.json")]
            configs: list[Any] = [json.loads(file.read_bytes()) if file.exists() else {} for file in files]
            pooling_config, sentence_config, tokenizer_config, network_config, modules, tokenizer = configs
            pooling = _pooling_in(pooling_config, modules)
            # This is how sentence-transformers decides the length. A tokenizer with no limit gives 1e30.
            limits = [tokenizer_config.get("model_max_length"), network_config.get("max_position_embeddings")]
            truncation = (tokenizer.get("truncation") or {}).get("max_length", 512)
            longest = min((each for each in limits if each and each < 1e6), default=truncation)
            longest = int(sentence_config.get("max_seq_length") or longest)
        except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
            raise DataError(f"the encoder {name} has damaged settings: {error}\nCopy it again.") from None
        return cls(
            name=str(folder) if is_local else name,
            revision=None if is_local else folder.name,
            checksum=checksum,
            pooling=pooling,
            longest=longest,
            lower_case=bool(sentence_config.get("do_lower_case")),
            output_by_name=True,
        )

    @property
    def record(self) -> dict[str, object]:
        """Return the fields that a model stores."""
        return {key: value for key, value in vars(self).items() if key != "place"}

    def is_valid(self) -> bool:
        return (
            are_texts([self.name, self.revision or "", self.checksum, self.pooling], False)
            and {*self.pooling.split("+")} <= {*POOLINGS}
            and type(self.lower_case) is type(self.output_by_name) is bool
            and self.place is None
            and type(self.longest) is int
            and is_number(self.longest, 1, 1e6)
        )

    def embed(self, texts: Sequence[str], cut: set[str] | None = None) -> Floats:
        """Return an array of texts x dimensions, and add to `cut` the texts that reach the limit on tokens.

        Texts with equally many tokens are run together, so that none is padded.
        """
        network = _network(self)
        parts = []
        for span in spans(len(texts), 8192):
            tokens = network.tokens(texts[span])
            lengths = np.array(list(map(len, tokens)))
            if cut is not None:
                cut.update(compress(texts[span], lengths >= self.longest))
            pieces = []
            for length in np.unique(lengths):
                equally_long = np.flatnonzero(lengths == length)
                texts_at_once = 1 + network.tokens_at_once // length
                pieces += [equally_long[piece] for piece in spans(len(equally_long), texts_at_once)]
            vectors_by_piece = []
            done = span.start
            for vectors in map_ahead(network.vectors, ([tokens[row] for row in rows] for rows in pieces), 64):
                vectors_by_piece.append(vectors)
                done += len(vectors)
                notices.progress("embedding", done, len(texts))
            original_order = np.concatenate(pieces).argsort()
            parts.append(np.vstack(vectors_by_piece)[original_order])
        return np.vstack(parts or [self.embed([""])[:0]])


def _pooling_in(config: Any, modules: Any) -> str:
    """Return the pooling that an encoder's settings ask for, as `Encoder.pooling` holds it. The default is the mean."""
    if not config and any(each["type"].endswith("Pooling") for each in modules):
        raise ValueError(f"modules.json lists a pooling, but there is no {SETTINGS[0]}.")
    flags = [key.removeprefix("pooling_mode_") for key in config if config[key] is True]
    switched_on = [each for each in POOLINGS if {each, f"{each}_token", f"{each}_tokens"} & {*flags}]
    modes = np.atleast_1d(config.get("pooling_mode") or switched_on or "mean").tolist()
    if unknown := {mode.removesuffix("_tokens") for mode in modes} - {*POOLINGS}:
        raise ValueError(f"the pooling {min(unknown)} is unknown.")
    return "+".join(mode.removesuffix("_tokens") for mode in modes)


def _library(module: str) -> Any:
    return needed(module, "a sentence encoder", "encoder")


def _fetched(name: str, revision: str | None, download: bool = True) -> Path:
    """Return the folder that holds the encoder's files. Without `download`, a hub's encoder must be in the cache."""
    if os.path.isdir(name):
        return Path(name).resolve()
    if os.path.exists(name) or not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name, re.ASCII):
        raise DataError(f"the encoder {quoted(name, 300)} is neither a folder nor a name such as owner/model.")
    _library("onnxruntime")
    hub = _library("huggingface_hub")
    files = [*SETTINGS, "tokenizer.json", *(f"{each}*" for each in NETWORKS)]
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
    """Return what the hub did and what to do about it, in words, given the HTTP status of its answer."""
    if status is None:
        return "cannot be reached, and no whole copy is cached", "Check the network"
    if (
        status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
        or status >= HTTPStatus.INTERNAL_SERVER_ERROR
    ):
        return f"is busy or down (HTTP {status})", "Try again later"
    return "has no such model, or refuses it", "Check the name"


def _status(error: Exception) -> int | None:
    """Return the HTTP status of the hub's answer behind this error, or None if the hub did not answer."""
    responses = (getattr(each, "response", None) for each in (error, error.__cause__))
    return next((int(each.status_code) for each in responses if each is not None), None)


def _fetch_setting(hub: Any, name: str, folder: Path, file: str) -> None:
    """Make sure that a file of settings is either cached or known not to exist.

    Offline, a snapshot is whatever the cache holds. Only the hub can say that a file does not exist.
    """
    try:
        if hub.try_to_load_from_cache(name, file, revision=folder.name) is None:
            hub.hf_hub_download(name, file, revision=folder.name)
    except Exception as error:
        if _status(error) != 404:
            raise
        # The cache marks an absent file in this way, but the library leaves the mark out when a mirror answers.
        with suppress(OSError):
            mark = folder.parents[1] / ".no_exist" / folder.name / file
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()


def _files(folder: Path, name: str) -> list[Path]:
    """Return the paths of the tokenizer, the network, and any weights that lie beside it, in that order."""
    networks = [folder / each for each in NETWORKS if (folder / each).is_file()] or [*folder.glob("*.onnx")]
    if len(networks) != 1 and not (networks and networks[0].name == "model.onnx"):
        raise DataError(
            f"the encoder {name} has no ONNX file at {' or '.join(NETWORKS)}.\n"
            "Export it to ONNX, or choose one that comes so, such as Xenova/all-MiniLM-L6-v2."
        )
    if not (folder / "tokenizer.json").is_file():
        raise DataError(f"the encoder {name} has no tokenizer.json. Copy the whole of it.")
    network = networks[0]
    weights = sorted(network.parent.glob(f"{network.name}?data*"))
    return [folder / "tokenizer.json", network, *weights]


def _external_files(network: Path) -> list[Path]:
    """Return the paths of the files of weights that an ONNX graph names.

    In the graph's protobuf, a tensor's field 13 (the byte j) holds the key "location" and a path.
    """
    paths = set()
    # An empty file cannot be mapped. The runtime will say what is wrong with it.
    with (
        network.open("rb") as stream,
        suppress(ValueError),
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as graph,
    ):
        for key in re.finditer(rb"\n\x08location\x12([\x80-\xff]?[\x00-\x7f])", graph):
            # The length of the path is a varint, with seven bits to a byte.
            size = sum((byte & 127) << 7 * place for place, byte in enumerate(key[1]))
            if b"j" in graph[key.start() - 3 : key.start() - 1]:
                paths.add(Path(os.fsdecode(graph[key.end() : key.end() + size])))
    if any(path.is_absolute() or ".." in path.parts for path in paths):
        raise DataError(f"{network} names weights outside its folder. Export it again.")
    return [network.parent / path for path in sorted(paths)]


def _checksums(folder: Path, name: str) -> list[str]:
    """Return two checksums of the encoder's files: as model format 3 recorded it, and as it is recorded now.

    Only the second covers the further files that the graph names.
    """
    digest = hashlib.sha256()
    files = _files(folder, name)
    checksums = []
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
    """Return the encoder loaded and ready to run, after checking that its files are those of the fit.

    Nothing is downloaded unless the caller named the encoder and the cache lacks it.
    """
    _library("onnxruntime")
    name = encoder.place or encoder.name
    how_to_name = for_caller("pass --encoder {}", "call kdeclf.load with encoder='{}'").format
    remedy = f"{how_to_name('FOLDER')} for a copy"
    if encoder.revision:
        remedy = f"{how_to_name(encoder.name)} to download it, or {remedy}"
    try:
        folder = _fetched(name, encoder.revision, download=False)
        checksums = _checksums(folder, name)
    except DataError:
        if not encoder.place:
            raise ModelError(f"the model's encoder {quoted(name, 300)} is not on this machine: {remedy}.") from None
        folder = _fetched(name, encoder.revision)
        checksums = _checksums(folder, name)
    if encoder.checksum not in checksums:
        raise ModelError(f"{folder} differs from the encoder that the model was fitted with: {remedy}.")
    return _Network(replace(encoder, name=name), *_files(folder, name)[:2])


class _Network:
    """This is a loaded encoder, which is its tokenizer and an ONNX session."""

    def __init__(self, encoder: Encoder, tokenizer: Path, network: Path) -> None:
        self._encoder = encoder
        runtime = _library("onnxruntime")
        tokenizers = _library("tokenizers")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        truncation = {"direction": "Right", "max_length": encoder.longest, "strategy": "LongestFirst", "stride": 0}
        try:
            self._session = runtime.InferenceSession(str(network), options, ["CPUExecutionProvider"])
            settings = json.loads(tokenizer.read_bytes()) | {"truncation": truncation, "padding": None}
            loaded = tokenizers.Tokenizer.from_str(json.dumps(settings))
            # From tokenizers 1.0 on, only a compiled one encodes.
            self._tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded
            vocabulary_size = len(settings["model"]["vocab"])
            probe = np.random.default_rng(0).integers(vocabulary_size, size=(6, min(6, encoder.longest)))
        except Exception as error:
            raise self._failure(error) from None
        outputs = [each.name for each in self._session.get_outputs()]
        preferred = OUTPUTS if encoder.output_by_name else OUTPUTS[:1]
        self._output = next((each for each in preferred if each in outputs), outputs[0])
        if encoder.output_by_name and "logits" in self._output:
            raise self._failure("it gives logits, not embeddings: export it for feature extraction")
        # A dynamically quantised network scales by the whole batch, so it gets one text at a time.
        alone = np.vstack([self.vectors([row]) for row in probe.tolist()])
        together = self.vectors(probe.tolist())
        self.tokens_at_once = TOKENS_AT_ONCE if np.abs(together - alone).max() < 2e-6 else 0

    def _failure(self, error: object) -> DataError:
        reason = quoted(str(error).partition("\n")[0], 300)
        return DataError(
            f"the encoder {self._encoder.name} cannot be run: {reason}.\nCopy it again, or choose another."
        )

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the token ids of each text. Every text gets at least one."""
        texts = [text.lower() for text in texts] if self._encoder.lower_case else texts
        most_characters = max(LONGEST_TEXT, 20 * self._encoder.longest)
        in_utf8 = (text[:most_characters].encode(errors="replace") for text in texts)
        try:
            return [self._tokenizer.encode(text.decode().strip()).ids or [0] for text in in_utf8]
        except Exception as error:
            raise self._failure(error) from None

    def vectors(self, tokens: list[list[int]]) -> Floats:
        """Return an array of texts x dimensions whose rows have length one, given equally long lists of token ids."""
        ids = np.array(tokens)
        session = self._session
        given = {"attention_mask": 1, "token_type_ids": 0, "position_ids": np.arange(ids.shape[1]), "input_ids": ids}
        try:
            inputs = {
                each.name: np.full(ids.shape, given[each.name], np.int32 if "32" in each.type else np.int64)
                for each in session.get_inputs()
            }
            (output,) = session.run([self._output], inputs)
        except Exception as error:
            raise self._failure(error) from None
        output = output.astype(float)
        modes = self._encoder.pooling.split("+")
        pooled = np.hstack([POOLINGS[mode](output) for mode in modes]) if output.ndim == 3 else output
        if pooled.ndim != 2 or not np.isfinite(pooled).all():
            raise self._failure("it gives no vector of finite numbers")
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True).clip(1e-30), np.float32)
