import hashlib
import pickle

import pytest

from kdeclf.model import container

PLAIN = {
    "texts": ["é" * 300, "", "a"],
    "numbers": [1, 300, 70_000, 2**70, 0.5, None, True],
    "bytes": [b".", b"R" * 300],
}


def test_plain_values_are_read_whatever_opcodes_their_bytes_resemble():
    assert container.parse(pickle.dumps(PLAIN, container.PROTOCOL)) == PLAIN


@pytest.mark.parametrize("other", [(1, 2), {1}, bytearray(b"a"), print])
def test_any_other_value_is_refused_before_unpickling(other, monkeypatch):
    monkeypatch.setattr(container, "_NoGlobals", lambda _: pytest.fail("it was unpickled"))
    with pytest.raises(pickle.UnpicklingError):
        container.parse(pickle.dumps(PLAIN | {"other": other}, container.PROTOCOL))


def test_a_pickle_that_is_cut_anywhere_is_refused():
    data = pickle.dumps(PLAIN, container.PROTOCOL)
    for end in range(len(data)):
        with pytest.raises(pickle.UnpicklingError):
            container.parse(data[:end])


@pytest.mark.parametrize("count", [3, 100])
def test_the_checksum_of_a_list_of_texts_takes_them_one_by_one(count):
    texts = [f"é{number}" for number in range(count)]
    parts = [("dict", "1"), ("list", str(count)), *(("str", text) for text in reversed(texts)), ("str", "words")]
    digested = "".join(f"{kind}:{len(text.encode())}:{text}" for kind, text in parts)
    assert container.checksum({"words": texts}) == hashlib.sha256(digested.encode()).hexdigest()
    with pytest.raises(ValueError, match="refer to themselves"):
        container.checksum({"words": texts}, most_bytes=2 * count)
