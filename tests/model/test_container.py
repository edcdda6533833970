"""Arrays are stored in as few bytes as hold them exactly."""

import numpy as np
import pytest

from kdeclf.model.container import is_packed_array, pack_array, unpack_array

RNG = np.random.default_rng(0)
SIZE = 12_000
CASES = {
    "levels": (RNG.integers(5, size=(SIZE // 4, 4)).astype(float).T, 1),
    "one late large number": (np.append(np.arange(SIZE - 1) % 1000, 40_000), 4),
    "line numbers": (np.arange(SIZE) * 7, 4),
    "prices and gaps": (RNG.choice([0.1, 19.99, np.nan, np.inf], SIZE), 1.1),
    "both zeros": (RNG.choice([0.0, -0.0], SIZE), 1.1),
    "hashes": (RNG.choice(np.array([2**64 - 1, 2**63, 5], np.uint64), SIZE), 1.1),
    "single precision": (RNG.normal(size=SIZE).astype(np.float32).astype(float), 4),
    "double precision": (RNG.normal(size=SIZE), 8),
    "flags": (RNG.random(SIZE) < 0.5, 1),
}


@pytest.mark.parametrize("case", CASES)
def test_an_array_comes_back_bit_for_bit_from_few_bytes(case):
    array, bytes_an_entry = CASES[case]
    packed = pack_array(array)
    found = unpack_array(packed)
    assert is_packed_array(packed)
    assert (found.dtype, found.shape, found.tobytes()) == (array.dtype, array.shape, array.tobytes())
    assert len(packed["bytes"]) + len(packed.get("values", b"")) <= bytes_an_entry * SIZE


@pytest.mark.parametrize("code", [b"\xff", b"\x04"])
def test_a_code_without_a_value_is_refused(code):
    packed = pack_array(CASES["prices and gaps"][0])
    with pytest.raises(ValueError, match="names a value"):
        unpack_array(packed | {"bytes": code + packed["bytes"][1:]})
