"""The column that says which rows belong to one customer, patient or thread."""

from collections.abc import Collection
from hashlib import blake2b

import numpy as np

from kdeclf.numerics.hashing import Hashes
from kdeclf.options.text import trimmed
from kdeclf.tables.cells import Cells, as_text
from kdeclf.tables.names import folded, number_of, unescaped
from kdeclf.tables.numerals import NULLS


def group_keys(cells: Cells, blanks: Collection[str] = NULLS) -> Hashes:
    """A hash of each row's group, or zero if it names none. As with levels, 7.0 is 7 and A is a."""

    def key(text: str) -> int:
        text = unescaped(trimmed(text))
        if not text or text in blanks:
            return 0
        if (number := number_of(text)) is not None:
            text = f"{number:f}"
            text = text.rstrip("0").removesuffix(".") if "." in text else text
        return int.from_bytes(blake2b(folded(text).encode(errors="replace"), digest_size=8).digest())

    return as_text(cells).map(key, np.uint64)
