"""This file guesses which rows may be about one person, and which cells could identify someone, for a shared model.

No table proves who is who, so these guesses lean to caution. Each function that ends in `owners` gives a number for
each row. It is equal for the rows that may be one person's, and NOBODY for a row that is tied to no other.
"""

import re
from decimal import Decimal

import numpy as np
import pandas as pd

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Feature
from kdeclf.columns.schema import Schema, identities
from kdeclf.columns.text import Text
from kdeclf.columns.timestamps import Cyclic, Elapsed
from kdeclf.infer.copies import BY_CHANCE, pasted_together
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import Hashes, hash_rows
from kdeclf.numerics.support import NOBODY
from kdeclf.rows.rows import Rows
from kdeclf.tables.cells import Cells, TextColumn, as_text
from kdeclf.tables.vectors import Vectors

FEW_VALUES = 12
"""A column with more values than this could name people.

With no more values, one that has at least 1 / FEW_VALUES of the rows is too common to be a person's.
"""
LARGEST_PERSON = 0.25
"""In any column, a value that has this share of the rows or more is too common to be a person's."""
FEWEST_ROWS = 3
"""A value in fewer distinct rows may well recur by chance."""
FEWEST_DIGITS = 3
"""A number with fewer significant digits is too round to identify anyone."""
NEIGHBOURS = 5
"""So many values on each side of a number show how full the column is there."""
HIDDEN = " \ufffd "
"""This stands in for a name, so that the words on its two sides do not become a pair."""

_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w.-]+|(?:https?://|www\.)\S+")
_WORD_IN_A_CASED_SCRIPT = re.compile(r"[\dA-Za-z\u00c0-\u058f\u1e00-\u1fff]+")


def could_name_people(feature: Feature, values: Cells) -> bool:
    """Return whether the column is a category of many levels, or of addresses."""
    if not isinstance(feature, Categories):
        return False
    levels = set(filter(None, feature.every_level))
    return len(levels) > FEW_VALUES or any(map(_ADDRESS.search, as_text(values).texts))


def without_names(text: str) -> str:
    """Return the text without its addresses, and without the words that have a capital or a digit.

    >>> without_names("ask Maria at m@example.org about order 4417").replace(HIDDEN, "_")
    'ask _ at _ about order _'
    """

    def shown(word: re.Match[str]) -> str:
        return HIDDEN if any(each.isupper() or each.isdigit() for each in word[0]) else word[0]

    return _WORD_IN_A_CASED_SCRIPT.sub(shown, _ADDRESS.sub(HIDDEN, text))


def group_owners(groups: Hashes) -> Ints:
    """Return an owner for each unit that was named or found.

    >>> group_owners(np.array([71, 0, 71, 35], np.uint64)).tolist()
    [0, -1, 0, 2]
    """
    return np.where(groups == 0, NOBODY, pd.factorize(groups)[0])


def copy_owners(rows: Rows, schema: Schema) -> Ints:
    """Return an owner for the rows that differ only in their times, unless chance could have made them equal."""
    timeless = [
        each for each in schema.features if not (isinstance(each, Cyclic | Elapsed) or each.name in schema.time_names)
    ]
    if len(timeless) in (0, len(schema.features)):
        return np.full(len(rows), NOBODY)
    points, levels = identities(timeless, rows)
    copies = pd.factorize(hash_rows(points))[0]
    pasted = np.isinf(pasted_together(points, rows.labels, rows.counts, levels))
    return np.where(pasted & (np.bincount(copies) > 1)[copies], copies, NOBODY)


def value_owners(feature: Feature, values: Cells, parts: Floats) -> Ints:
    """Return an owner for each row whose level, whole text or exact number recurs, but is not common.

    `parts` holds each row's share of a distinct row, so that copies count once in all.

    >>> from kdeclf.columns.column import Role
    >>> from kdeclf.columns.numbers import Numbers
    >>> salaries = np.append([51_234.56] * 3, 1000.0 * np.arange(30, 70))
    >>> value_owners(Numbers("salary", Role.NUMERIC), salaries, np.ones(43))[:5].tolist()
    [22, 22, 22, -1, -1]
    """
    if isinstance(values, TextColumn):
        codes = _text_codes(feature, values)
        return np.where(_may_be_personal(codes, parts), codes, NOBODY)
    numbers = values.values[:, 0] if isinstance(values, Vectors) else np.asarray(values)
    known = np.isfinite(numbers)
    distinct, which = np.unique(numbers[known], return_inverse=True)
    codes = np.full(len(numbers), NOBODY)
    codes[known] = which
    personal = _may_be_personal(codes, parts)
    recurring = np.unique(codes[personal])
    sizes = np.bincount(which, parts[known]).astype(float)[recurring]
    return np.where(np.isin(codes, recurring[_are_exact(distinct, recurring, sizes)]), codes, NOBODY)


def _text_codes(feature: Feature, values: TextColumn) -> Ints:
    """Return a number for each row's level or text, or NOBODY for a missing one."""
    if isinstance(feature, Categories):
        texts = [feature.level_of(text) or "" for text in values.texts]
    else:
        assert isinstance(feature, Text)
        texts = [text and str(checksum) for text, checksum in zip(values.texts, feature.checksums(values), strict=True)]
    column = values.respelled(texts)
    return np.where(column.map(bool, bool), column.codes, NOBODY)


def _may_be_personal(codes: Ints, parts: Floats) -> Mask:
    """Return the rows whose value recurs, but in no more rows than one person could have."""
    sizes = np.bincount(codes - NOBODY, parts)
    largest = 1 / FEW_VALUES if np.count_nonzero(sizes[1:]) <= FEW_VALUES else LARGEST_PERSON
    personal = (sizes.round(6) >= FEWEST_ROWS) & (sizes < largest * parts.sum())
    return np.asarray(personal[codes - NOBODY] & (codes != NOBODY))


def _are_exact(distinct: Floats, places: Ints, sizes: Floats) -> Mask:
    """Return which of the sorted numbers at the indices `places` are too exact for `sizes` rows to share by chance.

    A number is not exact where its neighbours fill most steps of its last digit, as years do.
    A stand-in for a missing cell, such as -999, is not exact either.
    """
    from scipy.special import gammaln

    spelled = [Decimal(f"{number:.12g}").normalize().as_tuple() for number in distinct[places]]
    long = np.array([len(each.digits) >= FEWEST_DIGITS and set(each.digits) != {9} for each in spelled], bool)
    steps = np.array([10.0 ** int(each.exponent) for each in spelled])
    lower = (places - NEIGHBOURS).clip(0)
    upper = (places + NEIGHBOURS).clip(max=len(distinct) - 1)
    filled = (steps * (upper - lower) / (distinct[upper] - distinct[lower]).clip(steps)).clip(1e-300)
    # How many values Poisson's law expects to have so many rows, were the whole column as full as it is here.
    log_expected = np.log(len(distinct)) + (sizes - 1) * np.log(filled) - gammaln(sizes + 1)
    return np.asarray(long & (filled < 0.5) & (log_expected < np.log(BY_CHANCE)))
