"""This file gives Python `read_table`, which reads files into a DataFrame as the commands read them."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kdeclf.errors import OptionError
from kdeclf.options.reading import ReadOptions, skips_bad_rows
from kdeclf.tables.batch import BadRows, Batch
from kdeclf.tables.cells import Seconds, TextColumn, Timestamps
from kdeclf.tables.keys import Key
from kdeclf.tables.numerals import Numeral, has_leading_zero
from kdeclf.tables.parsers import parse_vectors
from kdeclf.tables.sources import open_tables
from kdeclf.tables.spellings import version_twins
from kdeclf.tables.table import Request, Table
from kdeclf.tables.vectors import Vectors

Paths = str | os.PathLike[str]


def read_table(
    *paths: Paths,
    sep: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str = "utf-8",
    skip_rows: int = 0,
    header: bool = True,
    header_rows: int = 1,
    na_values: Sequence[str] = (),
    sheet: str | int | None = None,
    text: Sequence[str] = (),
    on_bad_rows: str = "stop",
) -> pd.DataFrame:
    """Return files or folders as a DataFrame, read as the commands read them. The keywords are their reading flags.

    A column of plain numbers is numeric, unless it is named in `text`, as labels such as 1.10 should be. Any other
    column keeps its spelling, so that `fit` treats it as `kdeclf fit` would.

    With `on_bad_rows="skip"`, rows that do not fit the table, such as ragged ones, are left out with a warning.
    """
    if not paths:
        raise OptionError("read_table needs the path of a file.")
    options = ReadOptions.from_python(locals(), skip_bad_rows=skips_bad_rows(on_bad_rows))
    with open_tables([os.fspath(path) for path in paths], options, text) as table:
        return whole_frame(table, text)


def whole_frame(table: Table, text: Sequence[str]) -> pd.DataFrame:
    """Return every named column of the table as a DataFrame. The columns named in `text` keep their spelling."""
    positions = {Key(name): position for position, name in enumerate(table.names) if name}
    verbatim = {Key(table.names[position]): position for position in table.locate(text, "for text").values()}
    inferred = {key: position for key, position in positions.items() if key not in verbatim}
    batch = table.whole(Request(inferred, verbatim, find_codes=True))
    batch = _good_rows(batch, table.options.skip_bad_rows)
    frame = pd.DataFrame({key.name: _series(batch, key, key in verbatim) for key in positions})
    orders = {name: next(table.parts()).order_of(name) for name in set(table.categorical) & set(frame.columns)}
    # A later file may hold a level that the first one's order lacks.
    usable_orders = {
        name: list(dict.fromkeys(order)) for name, order in orders.items() if {*frame[name].dropna()} <= {*order}
    }
    return frame.astype({name: pd.CategoricalDtype(usable_orders.get(name), name in usable_orders) for name in orders})


def _good_rows(batch: Batch, skip: bool) -> Batch:
    """Return the batch with its vectors parsed. A bad row is an error or, under `skip`, is left out."""
    for key, cells in batch.cells.items():
        if isinstance(cells, Vectors):
            batch.cells[key] = batch.accept(parse_vectors(batch, key, cells.values.shape[1]), key)
    bad_rows = BadRows(skip)
    bad_rows.settle(batch)
    bad_rows.require_good_rows()
    if skip:
        bad_rows.warn()
    return batch.take(~batch.bad)


def _series(batch: Batch, key: Key, verbatim: bool) -> Any:
    """Return one column's cells in the type that a DataFrame should hold them in.

    Numbers that are really codes, such as 007, stay text, and so do those that are too large for a float to hold
    exactly.
    """
    cells = batch.cells[key]
    numerals = batch.origin.numerals
    if isinstance(cells, Timestamps):
        return pd.to_datetime((cells.seconds * 1e6).round(), unit="us")
    if isinstance(cells, Vectors):
        rows = zip(cells.values, cells.lengths, strict=True)
        return pd.Series([values if length else None for values, length in rows], dtype=object)
    if isinstance(cells, Seconds):
        return pd.to_timedelta((cells * 1e6).round(), unit="us")
    if isinstance(cells, TextColumn):
        numbers = cells.map(numerals.value, float)
        counts = Counter(dict(zip(cells.texts, np.bincount(cells.codes).tolist(), strict=False)))
        are_codes = any(map(has_leading_zero, cells.texts)) or version_twins(counts)
        if verbatim or are_codes or not (np.abs(np.nan_to_num(numbers)) < 2**53).all():
            texts = cells.map(lambda cell: None if cell.strip() in ("", *numerals.declared_missing) else cell, object)
            return np.where(cells.map(lambda cell: isinstance(cell, Numeral) and not verbatim, bool), numbers, texts)
        cells = numbers
    are_integers = (cells == cells.round()).all() and np.abs(cells).max() < 2**53
    return cells.astype(int) if are_integers else cells
