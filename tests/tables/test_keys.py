"""One column may be asked for under several keys, and messages call it by its name alone."""

import pytest

from kdeclf.errors import DataError
from kdeclf.options.reading import ReadOptions
from kdeclf.tables.batch import BadRows
from kdeclf.tables.keys import Key, Purpose
from kdeclf.tables.parsers import parse_numbers
from kdeclf.tables.sources import open_tables
from kdeclf.tables.table import Request

FEATURE = Key("x")
WEIGHT = Key("x", Purpose.WEIGHT)
COPY = Key("x", Purpose.COPY, 1)


def whole(paths, request):
    with open_tables([str(path) for path in paths], ReadOptions(), ["x"]) as table:
        return table.whole(request)


def test_each_key_gets_the_column_in_its_own_mode_from_several_files(write):
    paths = [write("y,x\na,1.10\n"), write('{"x": 2.50, "y": "b"}\n', "more.jsonl")]
    batch = whole(paths, Request(inferred={FEATURE: 1, WEIGHT: 1}, copied={COPY: 1}))
    assert batch.cells[FEATURE].tolist() == [1.1, 2.5]
    assert batch.cells[WEIGHT].tolist() == [1.1, 2.5]
    assert batch.text(COPY).map(str, object).tolist() == ["1.10", "2.50"]


def test_a_fault_names_the_column_without_its_purpose(write):
    batch = whole([write("y,x\na,1\nb,oops\n")], Request(inferred={WEIGHT: 1}))
    batch.accept(parse_numbers(batch, WEIGHT), WEIGHT)
    with pytest.raises(DataError, match='line 3, column "x": "oops" is not a number'):
        BadRows(skip=False).settle(batch)
