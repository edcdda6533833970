"""This writes and opens model files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, BinaryIO

from kdeclf.errors import ModelError
from kdeclf.model import container
from kdeclf.model.checks import Inconsistent, check_parts, check_scoring
from kdeclf.model.container import Plain
from kdeclf.model.formats import checked_model
from kdeclf.model.model import FORMAT, Model
from kdeclf.model.plain import from_plain, to_plain

PICKLE_START = b"\x80"


def write_model(model: Model, stream: BinaryIO) -> None:
    """Write the model to the stream, but only once the file's contents have been read back as a model.

    A model that cannot be opened therefore never replaces one that can.
    """
    content = to_plain(model)
    try:
        _read_back(content)
    except ModelError as error:
        raise ModelError(f"the new model was not written, since it could not be opened again: {error}") from error
    container.dump(content, stream)


def _read_back(content: Plain) -> None:
    """Raise a ModelError unless these contents open as a valid model.

    This is done before they are pickled, so that the new model's arrays are views of their bytes.
    """
    with _refusing("it"):
        model = from_plain(content)
        check_parts(model)
        check_scoring(model, keep_densities=False)


def _read_bytes(path: str) -> bytes:
    try:
        with open(path, "rb") as stream:
            start = stream.read(1)
            # A huge table given in the model's place is refused unread.
            return start + stream.read() if start == PICKLE_START else start
    except OSError as error:
        raise ModelError(
            f"cannot read the model {path}: {error.strerror}. Check the path, or run kdeclf fit."
        ) from None


def read_model(path: str, encoder: str | None = None) -> Model:
    """Return the model in this file. `encoder` says where its sentence encoder is, if that has moved."""
    model = parse_model(_read_bytes(path), path)
    return model if encoder is None else replace(model, schema=model.schema.with_encoder_at(encoder))


def parse_model(data: bytes, name: str) -> Model:
    """Return the model in these bytes, or raises a ModelError that calls them by this name."""
    content = _verified(data, name)
    with _refusing(name):
        return checked_model(content)


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    """Turn any error that wrong contents cause into a ModelError of one line."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{name} {error}") from None
    except Exception as error:
        part = f" ({error})" if isinstance(error, Inconsistent) else ""
        raise ModelError(f"{name} is damaged: its contents are inconsistent{part}. Fit the model again.") from error


def _verified(data: bytes, name: str) -> Plain:
    """Return the contents of a file whose format is known and whose checksum matches."""
    if not data.startswith(PICKLE_START):
        what = "not a kdeclf model" if data else "empty, not a kdeclf model"
        raise ModelError(f"{name} is {what}. Give the file that kdeclf fit wrote first, then the table.")
    try:
        content: Any = container.parse(data)
    except Exception:
        raise ModelError(
            f"{name} is not a kdeclf model, or is cut short or damaged. Copy it or fit it again."
        ) from None
    if not isinstance(content, dict) or type(content.get("format")) is not int or content["format"] < 1:
        raise ModelError(f"{name} is not a kdeclf model. Give a file that kdeclf fit wrote.")
    if content["format"] > FORMAT:
        raise ModelError(
            f"{name} has model format {content['format']}, newer than the {FORMAT} that this kdeclf reads. "
            "Upgrade kdeclf."
        )
    try:
        intact = content.get("checksum") == container.checksum(content, 16 * len(data))
    except (TypeError, ValueError):
        intact = False
    if not intact:
        raise ModelError(f"{name} is damaged or was altered: its checksum does not match. Copy it or fit it again.")
    return content
