"""Which label cells are tags, which are whole labels, and which stop the fit."""

import pytest

from kdeclf.errors import DataError
from kdeclf.infer.tags import find_tags
from kdeclf.rows.tags import tags_in
from kdeclf.tables.cells import TextColumn


def separator_of(cells):
    return find_tags(TextColumn.of(cells.split() * 20), "y", "the table")[0]


@pytest.mark.parametrize(
    "cells",
    [
        "3+4 4+3 3+3 4+5 5+4 3+5 5+3 benign",
        "EUR/USD USD/EUR EUR/GBP GBP/EUR GBP/USD USD/GBP",
        "1/1 1/2 2/1 1/X X/1 X/2 2/X",
        "N/A yes no",
        "Smith,John Smith,Ann Jones,John Jones,Ann",
        "bill bill/late bill/wrong bill/wrong/sum post post/late",
        "[0,10] [10,20] 20+",
        "[0,10] [10,inf]",
        "spam ham [deleted]",
    ],
)
def test_pairs_paths_and_ranges_are_whole_labels(cells):
    assert separator_of(cells) is None


@pytest.mark.parametrize(
    "cells", ["a b c a;b b;c c;a", "a;b a;c b;c b;d c;d a;b;c b;c;d a;c;d", '["a","b"] ["c"] a a;c']
)
def test_plain_combinations_stop_and_name_both_flags(cells):
    with pytest.raises(DataError, match=r"label.sep.';' for tags, or .*none"):
        separator_of(cells)


@pytest.mark.parametrize(
    "cells", ['["a"] ["a","b"] []', 'a b {"choices":["a","b"]}', "a b {'choices':['a','b']}", 'a b ["a","b"]']
)
def test_lists_are_tags_also_among_bare_labels(cells):
    assert separator_of(cells) == "|"
    assert {tag for cell in cells.split() for tag in tags_in(cell, "|")} == {"a", "b"}


def test_a_bare_label_among_lists_is_not_cut():
    assert separator_of('a x|y ["a","b"]') == ";"
