"""This file lists a folder's tables, and makes columns of the Hive partition keys in their paths, as in region=eu/."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from kdeclf.errors import DataError
from kdeclf.options.text import trimmed
from kdeclf.tables.batch import Batch
from kdeclf.tables.cells import TextColumn
from kdeclf.tables.extras import needed
from kdeclf.tables.names import match_names
from kdeclf.tables.table import Request, Table

_NULL = "__HIVE_DEFAULT_PARTITION__"
_NUMBER = re.compile(r"(-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?)?")


def files_in(path: str) -> list[str]:
    """Return the files below a folder, without names that start with . or _. A path that is no folder gives itself."""
    files = _files_below(path) if path != "-" and os.path.isdir(path) else [path]
    folders = {Path(os.path.realpath(file)).parent for file in files if file.endswith(".parquet")}
    for folder in sorted({Path(path), *folders, *(above for each in folders for above in each.parents)}):
        if os.path.isdir(folder / "_delta_log"):
            raise DataError(
                f"{folder} is a Delta table, whose files may hold deleted rows. Export it as plain Parquet."
            )
    if not files:
        raise DataError(f"cannot read {path}: the folder has no table in it. Check the path.")
    return files


def _files_below(path: str) -> list[str]:
    arrow, dataset, fs = (needed(f"pyarrow{part}", f"{path} is a folder, which") for part in ("", ".dataset", ".fs"))
    try:
        # Given a schema, Arrow opens no file, so they may be of any format.
        files = dataset.dataset(os.path.abspath(path), arrow.schema([]), filesystem=fs.LocalFileSystem()).files
    except (OSError, ValueError) as error:
        raise DataError(f"cannot read {path}: {error}") from None
    return sorted(os.path.join(path, os.path.relpath(file, path)) for file in files)


def partition_keys(files: Sequence[tuple[str, str]], expected: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return each file's partition keys and their values, given pairs of a path that the user named and a file in it.

    Any folder may have = in its name. So a key that is not below a named folder counts only if it varies between the
    files, or is among the `expected` columns.
    """
    keys_by_file = {file: _keys(os.path.abspath(file)) if file != "-" else {} for _, file in files}
    inside = {key for path, file in files if path != file for key in _keys(os.path.relpath(file, path))}
    names = [
        name
        for name in dict.fromkeys(key for keys in keys_by_file.values() for key in keys)
        if name in inside
        or match_names([name], expected)
        or len({keys.get(name) for keys in keys_by_file.values()}) > 1
    ]
    return {file: {name: keys.get(name, "") for name in names} for file, keys in keys_by_file.items()}


def _keys(path: str) -> dict[str, str]:
    """Return the key and the value of each folder in the path that is named like key=value."""
    pairs = (part.split("=", 1) for part in Path(path).parent.parts if "=" in part[1:])
    return {trimmed(unquote(key)): "" if value == _NULL else unquote(value) for key, value in pairs}


class Partition(Table):
    """This is one file with its partition keys as last columns.

    A key is dropped if the file has a column of its name.
    """

    def __init__(self, file: Table, keys: dict[str, str]) -> None:
        in_file = match_names(list(keys), file.names)
        added = {name: value for name, value in keys.items() if name not in in_file}
        self._file = file
        self._values = dict(enumerate(added.values(), len(file.names)))
        self.name = file.name
        self.names = [*file.names, *added]
        self.options = file.options
        self.categorical = file.categorical
        self.weighted = file.weighted

    def order_of(self, name: str) -> tuple[str, ...]:
        return self._file.order_of(name)

    def expect(self, gappy: Sequence[str]) -> None:
        present = match_names(gappy, self.names)
        self._file.expect([name for name in gappy if name not in present])
        self.names += self._file.names[len(self.names) - len(self._values) :]

    def batches(self, request: Request) -> Iterator[Batch]:
        return (self._with_keys(batch, request) for batch in self._file.batches(self._without_keys(request)))

    def whole(self, request: Request) -> Batch:
        def spill(batch: Batch) -> bool:
            return request.spill(self._with_keys(batch.copy(), request))

        return self._with_keys(self._file.whole(replace(self._without_keys(request), spill=spill)), request)

    def _without_keys(self, request: Request) -> Request:
        file_columns = (at for at in range(len(self.names)) if at not in self._values)
        return request.moved({at: place for place, at in enumerate(file_columns)})

    def _with_keys(self, batch: Batch, request: Request) -> Batch:
        for key, at in (request.as_spelled | dict(request.inferred)).items():
            if (value := self._values.get(at)) is None:
                continue
            if key in request.inferred and _NUMBER.fullmatch(value):
                numbers = np.full(len(batch), float(value or "nan"))
                batch.cells[key] = batch.origin.numerals.without_declared_missing(numbers)
            else:
                batch.cells[key] = TextColumn(np.zeros(len(batch), int), [value])
        return batch

    def hint(self, missing: Sequence[str]) -> str:
        return self._file.hint(missing)
