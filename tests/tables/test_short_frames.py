"""A short frame is read without pandas, and must give the cells that pandas gives."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from kdeclf.tables.cells import as_text
from kdeclf.tables.frames import FrameTable, cells_of
from kdeclf.tables.keys import Key
from kdeclf.tables.table import Request

VECTOR = str(np.linspace(0.1, 0.9, 100).tolist())
COLUMNS = {
    "floats": pd.Series([0.1, np.nan, -3.0]),
    "singles": pd.Series([0.1, 2, 3], dtype="float32"),
    "huge": pd.Series([1e200, np.inf, 1.0]),
    "whole": pd.Series([7, -1, 7], dtype="int8"),
    "long ids": pd.Series([2**60 + 1, 2**60 + 2, 3]),
    "truths": pd.Series([True, False, True]),
    "gappy whole": pd.Series([1, None, 3], dtype="Int64"),
    "texts": pd.Series(["b", "a", "b"]),
    "gappy texts": pd.Series(["007", None, " a"], dtype="string"),
    "objects": pd.Series(["b", "a\0b", "a"], dtype=object),
    "mixed": pd.Series([7, "7", Decimal("1.50")], dtype=object),
    "boxed numbers": pd.Series([1.5, 2, 3], dtype=object),
    "categories": pd.Series(["x", None, "y"], dtype="category"),
    "dates": pd.Series(pd.to_datetime(["2024-01-02", None, "2024-03-04"])),
    "vectors": pd.Series([VECTOR] * 3),
}


@pytest.mark.parametrize("mode", ["inferred", "verbatim"])
@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize("name", COLUMNS)
def test_cells_are_those_of_the_series(name, rows, mode):
    frame = pd.DataFrame(COLUMNS).head(rows)
    request = Request(**{mode: {Key(name): frame.columns.get_loc(name)}})
    found = FrameTable(frame, list(frame)).whole(request).cells[Key(name)]
    expected = cells_of(frame[name].infer_objects(), mode == "verbatim")
    assert type(found) is type(expected)
    assert as_text(found).map(repr, object).tolist() == as_text(expected).map(repr, object).tolist()


def test_cells_do_not_change_with_the_frame():
    frame = pd.DataFrame({"x": [1.0, 2.0]})
    cells = FrameTable(frame, ["x"]).whole(Request({Key("x"): 0})).cells[Key("x")]
    frame.iloc[0, 0] = 9.0
    assert cells.tolist() == [1, 2]
