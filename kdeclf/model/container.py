"""A checksummed pickle of plain values: None, booleans, numbers, text, bytes, lists and dicts."""

import hashlib
import io
import math
import pickle
import pickletools
import struct
from functools import partial
from types import SimpleNamespace
from typing import Any, BinaryIO, NoReturn

import numpy as np

from kdeclf.tables.atomic import write_all

Plain = dict[str, Any]
PROTOCOL = 4
DTYPES = ("<f8", "<i8", "<f4", "<i4", "<i2", "<i1", "<u8")
BOOLEAN = "<b1"

# No opcode that names, calls or builds an object. PUT is left out too: its index sizes a table.
_STRUCTURE = "PROTO FRAME STOP MARK MEMOIZE BINGET LONG_BINGET EMPTY_LIST APPEND APPENDS EMPTY_DICT SETITEM SETITEMS"
_NUMBERS = "NONE NEWTRUE NEWFALSE BININT BININT1 BININT2 LONG1 BINFLOAT"
_STRINGS = "SHORT_BINUNICODE BINUNICODE BINUNICODE8 SHORT_BINBYTES BINBYTES BINBYTES8"
OPCODES = frozenset(f"{_STRUCTURE} {_NUMBERS} {_STRINGS}".split())
_STOP = pickle.STOP[0]
_ARGUMENT_SIZES = {ord(op.code): op.arg.n if op.arg else 0 for op in pickletools.opcodes if op.name in OPCODES}
"""In bytes. A negative size is pickletools' sign that the argument starts with its own length."""
_LENGTH_SIZES = {
    pickletools.TAKEN_FROM_ARGUMENT1: 1,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}


class _NoGlobals(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError("a model names no class or function")


def is_plain_scalar(value: object) -> bool:
    """Whether this is a single value that pickle writes with one of the OPCODES."""
    if type(value) is int:
        return value.bit_length() < 8 * 255
    return value is None or type(value) in (bool, float, str, bytes)


def pack_array(array: np.ndarray) -> Plain:
    """Returns an array as its type, its shape and its bytes."""
    if array.dtype == bool:
        return pack_array(array.astype(np.int8)) | {"dtype": BOOLEAN, "stored": "<i1"}
    dtype = f"<{array.dtype.kind}{array.dtype.itemsize}"
    if dtype not in DTYPES:
        dtype = f"<{array.dtype.kind}8"
    packed = {"dtype": dtype, "shape": list(array.shape)}
    if narrow := _narrower_type(array):
        return packed | {"stored": narrow, "bytes": array.astype(narrow).tobytes()}
    return packed | {"bytes": array.astype(dtype, copy=False).tobytes()}


def _narrower_type(array: np.ndarray) -> str | None:
    """Returns a type of fewer bytes that holds a large array exactly. Counts and vectors often have one."""
    if array.size <= 10_000:
        return None
    with np.errstate(all="ignore"):
        for narrow in ("<i2", "<f4"):
            # The array's start mostly settles it, and spares a copy of the whole.
            exact = (np.array_equal(part.astype(narrow), part) for part in (array.flat[:10_000], array))
            if np.dtype(narrow).itemsize < array.itemsize and all(exact):
                return narrow
    return None


def is_packed_array(plain: Plain) -> bool:
    """Whether this dict has the form that `pack_array` gives."""
    return plain.keys() - {"stored"} == {"dtype", "shape", "bytes"} and isinstance(plain["bytes"], bytes)


def unpack_array(packed: Plain) -> np.ndarray:
    """Returns the array that was packed. Unless it was stored in another type, it is a read-only view of the bytes."""
    dtype = packed["dtype"]
    stored = packed.get("stored", dtype)
    if dtype not in (*DTYPES, BOOLEAN) or stored not in DTYPES:
        raise ValueError("an array has an unknown type")
    if np.dtype(stored).itemsize * math.prod(packed["shape"]) != len(packed["bytes"]):
        raise ValueError("an array does not match its shape")
    return np.frombuffer(packed["bytes"], stored).reshape(packed["shape"]).astype(dtype, copy=False)


def checksum(content: Plain, most_bytes: float = math.inf) -> str:
    """Returns the SHA-256 of everything but the checksum itself, in an encoding that owes nothing to pickle."""
    digest = hashlib.sha256()
    stack: list[Any] = [{key: value for key, value in content.items() if key != "checksum"}]
    while stack:
        value = stack.pop()
        if type(value) is str:
            data = value.encode("utf-8", "surrogatepass")
            cost = len(data)
        elif isinstance(value, dict):
            for key in sorted(value):
                stack += key, value[key]
            data = b"%d" % len(value)
            cost = len(value)
        elif isinstance(value, list):
            if len(value) > 20 and set(map(type, value)) == {str}:
                most_bytes -= len(value) + sum(map(len, value))
                if most_bytes >= 0:
                    digest.update(_list_of_texts(value))
                    continue
            stack += value
            data = b"%d" % len(value)
            cost = len(value)
        else:
            data = value if isinstance(value, bytes) else _scalar(value)
            cost = len(data)
        # Pickles can share and nest their parts, so a small one may unfold without end.
        most_bytes -= cost
        if most_bytes < 0:
            raise ValueError("the contents refer to themselves")
        digest.update(b"%b:%d:" % (type(value).__name__.encode(), len(data)))
        digest.update(data)
    return digest.hexdigest()


def _list_of_texts(texts: list[str]) -> bytes:
    """Returns what `checksum` would digest of these texts one by one. A vocabulary has many thousands."""
    size = b"%d" % len(texts)
    encoded = [text.encode("utf-8", "surrogatepass") for text in reversed(texts)]
    return b"list:%d:%b" % (len(size), size) + b"".join([b"str:%d:%b" % (len(data), data) for data in encoded])


def _scalar(value: object) -> bytes:
    return struct.pack("<d", value) if isinstance(value, float) else str(value).encode(errors="surrogatepass")


def dump(content: Plain, stream: BinaryIO) -> None:
    """Writes the contents and their checksum to the stream."""
    import joblib

    # Given a name that ends in .gz, joblib would compress; given a stream, it never does.
    whole = SimpleNamespace(write=partial(write_all, stream))
    joblib.dump(content | {"checksum": checksum(content)}, whole, protocol=PROTOCOL)


def parse(data: bytes) -> Any:
    """Returns the pickle's value, not yet verified. Bad bytes raise any of a dozen exception types."""
    if _end_of_plain_values(data) != len(data):
        raise pickle.UnpicklingError("bytes follow the end")
    return _NoGlobals(io.BytesIO(data)).load()


def _end_of_plain_values(data: bytes) -> int:
    """Returns where the pickle ends, or raises at an opcode that is not among the OPCODES.

    It steps over each argument unread, and so is much quicker than `pickletools.genops`.
    """
    position = 0
    while position < len(data):
        code = data[position]
        position += 1
        if code == _STOP:
            return position
        if code not in _ARGUMENT_SIZES:
            raise pickle.UnpicklingError(f"opcode {code} is not that of a plain value")
        size = _ARGUMENT_SIZES[code]
        if size >= 0:
            position += size
        elif size == pickletools.TAKEN_FROM_ARGUMENT1 and position < len(data):
            position += 1 + data[position]
        else:
            start = position + _LENGTH_SIZES[size]
            position = start + int.from_bytes(data[position:start], "little")
    raise pickle.UnpicklingError("the end is missing")
