"""Writing and opening model files."""

import io
from dataclasses import replace
from typing import Any, BinaryIO

from kdeclf.errors import ModelError
from kdeclf.model import container
from kdeclf.model.checks import Inconsistent, check_model
from kdeclf.model.container import Plain
from kdeclf.model.formats import migrated
from kdeclf.model.model import FORMAT, Model
from kdeclf.model.plain import to_plain
from kdeclf.tables.atomic import write_all

PICKLE_START = b"\x80"


def write_model(model: Model, stream: BinaryIO) -> None:
    """Writes the model to the stream, but only once its bytes have been read back as a model.

    A model that cannot be opened therefore never replaces one that can.
    """
    with io.BytesIO() as buffer:
        container.dump({"format": FORMAT} | to_plain(model), buffer)
        data = buffer.getvalue()
    try:
        parse_model(data, "it")
    except ModelError as error:
        raise ModelError(f"the new model was not written, since it could not be opened again: {error}") from error
    write_all(stream, data)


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
    model = parse_model(_read_bytes(path), path)
    return model if encoder is None else replace(model, schema=model.schema.with_encoder_at(encoder))


def parse_model(data: bytes, name: str) -> Model:
    content = _verified(data, name)
    try:
        model = migrated(content)
        check_model(model)
    except ModelError as error:
        raise ModelError(f"{name} {error}") from None
    except Exception as error:
        part = f" ({error})" if isinstance(error, Inconsistent) else ""
        raise ModelError(f"{name} is damaged: its contents are inconsistent{part}. Fit the model again.") from error
    return model


def _verified(data: bytes, name: str) -> Plain:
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
