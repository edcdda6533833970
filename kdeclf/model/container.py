"""This file writes and reads the model file's container, which is a checksummed pickle of plain values.

The plain values are None, booleans, numbers, text, bytes, lists and dicts.
"""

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
FEWEST_TO_SHRINK = 256
"""An array with fewer entries than this is stored as it is."""
FIRST_LOOK = 10_000
"""A narrower type is first tried on this many entries of an array."""
MOST_TO_CODE = 5_000_000
"""An array with more entries than this is not coded, since finding its distinct values would slow a fit down."""

# No opcode that names, calls or builds an object is allowed. Nor is PUT, whose index sets the size of a table.
_STRUCTURE = "PROTO FRAME STOP MARK MEMOIZE BINGET LONG_BINGET EMPTY_LIST APPEND APPENDS EMPTY_DICT SETITEM SETITEMS"
_NUMBERS = "NONE NEWTRUE NEWFALSE BININT BININT1 BININT2 LONG1 BINFLOAT"
_STRINGS = "SHORT_BINUNICODE BINUNICODE BINUNICODE8 SHORT_BINBYTES BINBYTES BINBYTES8"
OPCODES = frozenset(f"{_STRUCTURE} {_NUMBERS} {_STRINGS}".split())
_STOP = pickle.STOP[0]
_ARGUMENT_SIZES = {ord(op.code): op.arg.n if op.arg else 0 for op in pickletools.opcodes if op.name in OPCODES}
"""This maps each allowed opcode to the bytes of its argument. A negative size means that a length comes first."""
_LENGTH_SIZES = {
    pickletools.TAKEN_FROM_ARGUMENT1: 1,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}


class _NoGlobals(pickle.Unpickler):
    """This unpickler refuses to import anything, so that loading a file cannot run code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError("a model names no class or function")


def is_plain_scalar(value: object) -> bool:
    """Return whether this is a single value that pickle writes with one of the OPCODES."""
    if type(value) is int:
        return value.bit_length() < 8 * 255
    return value is None or type(value) in (bool, float, str, bytes)


def pack_array(array: np.ndarray) -> Plain:
    """Return an array as a dict of its type, its shape and its bytes, which are shrunk where that loses nothing."""
    if array.dtype == bool:
        return pack_array(array.astype(np.int8)) | {"dtype": BOOLEAN, "stored": "<i1"}
    dtype = f"<{array.dtype.kind}{array.dtype.itemsize}"
    if dtype not in DTYPES:
        dtype = f"<{array.dtype.kind}8"
    packed = {"dtype": dtype, "shape": list(array.shape)}
    array = np.ascontiguousarray(array, dtype)
    if array.size < FEWEST_TO_SHRINK:
        return packed | {"bytes": array.tobytes()}
    narrow = _narrowest_type(array)
    if coded := _coded(array, np.dtype(narrow).itemsize):
        values, codes = coded
        return packed | {
            "stored": codes.dtype.str.replace("|", "<"),
            "bytes": codes.tobytes(),
            "values": values.tobytes(),
        }
    if narrow != dtype:
        packed["stored"] = narrow
    return packed | {"bytes": array.astype(narrow, copy=False).tobytes()}


def _narrowest_type(array: np.ndarray) -> str:
    """Return the type of fewest bytes that holds the array bit for bit. Counts and levels have a narrow one."""
    bits = f"<u{array.itemsize}"
    # The array's start mostly settles it, and spares a copy of the whole.
    parts = (array.ravel()[:FIRST_LOOK], array)
    with np.errstate(all="ignore"):
        for narrow in ("<i1", "<i2", "<i4", "<f4"):
            exact = (
                np.array_equal(part.astype(narrow).astype(array.dtype).view(bits), part.view(bits)) for part in parts
            )
            if np.dtype(narrow).itemsize < array.itemsize and all(exact):
                return narrow
    return f"<{array.dtype.kind}{array.itemsize}"


def _coded(array: np.ndarray, plain_size: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the distinct values and each entry's index among them, or None if that saves under a third.

    `plain_size` is the bytes that an entry takes otherwise.
    """
    if plain_size < 4 or array.size > MOST_TO_CODE:
        return None
    # Compared by their bits, NaNs are equal and the two zeros differ.
    bits = array.ravel().view(f"<u{array.itemsize}")
    ordered = np.sort(bits)
    values = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    code_type = np.dtype("<i1" if len(values) <= 2**7 else "<i2" if len(values) <= 2**15 else "<i4")
    if values.nbytes + code_type.itemsize * array.size > 2 / 3 * plain_size * array.size:
        return None
    return values, values.searchsorted(bits).astype(code_type)


def is_packed_array(plain: Plain) -> bool:
    """Return whether this dict has the form that `pack_array` gives."""
    return plain.keys() - {"stored", "values"} == {"dtype", "shape", "bytes"} and isinstance(plain["bytes"], bytes)


def unpack_array(packed: Plain) -> np.ndarray:
    """Return the array that was packed. Unless it was stored in another type, it is a read-only view of the bytes."""
    dtype = packed["dtype"]
    stored = packed.get("stored", dtype)
    if dtype not in (*DTYPES, BOOLEAN) or stored not in DTYPES:
        raise ValueError("an array has an unknown type")
    if np.dtype(stored).itemsize * math.prod(packed["shape"]) != len(packed["bytes"]):
        raise ValueError("an array does not match its shape")
    entries = np.frombuffer(packed["bytes"], stored).reshape(packed["shape"])
    if "values" not in packed:
        return entries.astype(dtype, copy=False)
    values = np.frombuffer(packed["values"], dtype)
    if entries.dtype.kind != "i" or entries.min(initial=0) < 0 or entries.max(initial=0) >= len(values):
        raise ValueError("an array names a value that it does not have")
    return np.asarray(values.take(entries.astype(np.intp)))


def checksum(content: Plain, most_bytes: float = math.inf) -> str:
    """Return the SHA-256 of everything but the checksum itself, in an encoding that does not depend on pickle.

    It raises ValueError if the contents unfold to more than `most_bytes`.
    """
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
    """Return the bytes that `checksum` would digest for these texts one by one. It is quicker for a long vocabulary."""
    size = b"%d" % len(texts)
    encoded = [text.encode("utf-8", "surrogatepass") for text in reversed(texts)]
    return b"list:%d:%b" % (len(size), size) + b"".join([b"str:%d:%b" % (len(data), data) for data in encoded])


def _scalar(value: object) -> bytes:
    return struct.pack("<d", value) if isinstance(value, float) else str(value).encode(errors="surrogatepass")


def dump(content: Plain, stream: BinaryIO) -> None:
    """Write the contents and their checksum to the stream."""
    import joblib

    # Given a name that ends in .gz, joblib would compress; given a stream, it never does.
    writer = SimpleNamespace(write=partial(write_all, stream))
    joblib.dump(content | {"checksum": checksum(content)}, writer, protocol=PROTOCOL)


def parse(data: bytes) -> Any:
    """Return the pickle's value, whose checksum is not yet verified. Bad bytes raise any of a dozen exception types."""
    if _end_of_plain_values(data) != len(data):
        raise pickle.UnpicklingError("bytes follow the end")
    return _NoGlobals(io.BytesIO(data)).load()


def _end_of_plain_values(data: bytes) -> int:
    """Return where the pickle ends, or raise at an opcode that is not among the OPCODES.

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
