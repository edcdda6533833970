"""This file writes one output for each input file into a folder.

The old outputs stay until every new one is complete.
"""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO, Self

from kdeclf.cli.console import GateFailure
from kdeclf.errors import DataError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.codes import Code
from kdeclf.tables.access import access_of
from kdeclf.tables.atomic import refuse_overwriting, replacing, scratch_folder
from kdeclf.tables.folders import files_in
from kdeclf.tables.suffixes import TABLES, refuse_other_formats
from kdeclf.tables.writers import OutputFormat

_FORMAT_SUFFIXES = re.compile(r"(\.[a-z][a-z0-9]*)??(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)


def is_folder(output: str) -> bool:
    """Return whether `-o` names a folder, which it does by a last slash."""
    return output.endswith(("/", os.sep))


def _output_name(name: str, text_format: str | None) -> str:
    """Return the input's name, with another suffix if a format was asked for or its own is never written."""
    if text_format is None:
        with suppress(OptionError):
            refuse_other_formats(name, "a table", TABLES)
            return name
    return f"{_FORMAT_SUFFIXES.sub('', name, count=1)}.{text_format or 'csv'}"


def _targets(folder: str, paths: Sequence[str], text_format: str | None) -> dict[str, str]:
    """Return a map from each output's path to its input file.

    A file within a named folder keeps its path below that folder.
    """
    sources: dict[str, str] = {}
    for path in paths:
        if path == "-":
            raise OptionError(f"standard input has no name to give its output in {folder}. Name a file with -o.")
        if os.path.isdir(path) and _lies_in(folder, path):
            raise OptionError(f"{folder} lies in the input {path}, whose next run would read it. Name another folder.")
        for file in files_in(path):
            name = os.path.basename(file) if file == path else os.path.relpath(file, path)
            target = os.path.join(folder, _output_name(name, text_format))
            if target in sources:
                raise OptionError(
                    f"{sources[target]} and {file} would both be written to {target}. Rename one, or score them apart."
                )
            sources[target] = file
    return sources


def _lies_in(path: str, folder: str) -> bool:
    return os.path.join(os.path.realpath(path), "").startswith(os.path.join(os.path.realpath(folder), ""))


class _Abandoned(Exception):
    """This is raised to leave a block of `replacing` without replacing anything."""


class OutputFolder:
    """This is the folder that `-o` names, with the outputs that are to go into it."""

    def __init__(
        self,
        folder: str,
        paths: Sequence[str],
        text_format: str | None,
        other_inputs: Sequence[str | None],
        quoted_model: str | None,
    ) -> None:
        """Plan the outputs, and refuse any that would overwrite an input.

        No output is readable by more people than its input is. `quoted_model` is the path of a model whose training
        rows the outputs quote, and it limits their readers in the same way.
        """
        self._folder = folder
        self._quoted_model = quoted_model
        self._sources = _targets(folder, paths, text_format)
        self._formats = {target: OutputFormat.of(target) for target in self._sources}
        self._scratch = ""
        by_real_path = {os.path.realpath(file): file for file in self._sources.values()}
        for target, file in self._sources.items():
            refuse_overwriting(target, [file, by_real_path.get(os.path.realpath(target)), *other_inputs])

    @contextmanager
    def writing(self) -> Iterator[Self]:
        """Yield this folder, and put the outputs in their places if the block ends without an error.

        An output that cannot be written raises an error on entry, before any work is done.
        """
        try:
            for target in self._sources:
                os.makedirs(os.path.dirname(target), exist_ok=True)
                if os.path.isdir(target):
                    raise DataError(f"cannot write {target}: it is a folder.")
                # This tests that the target can be replaced, and leaves it as it is.
                with suppress(_Abandoned), replacing(target):
                    raise _Abandoned
            with scratch_folder(self._folder) as self._scratch:
                yield self
                for position, (target, file) in enumerate(self._sources.items()):
                    access = access_of([self._quoted_model, file])
                    with open(self._draft(position), "rb") as draft, replacing(target, access) as stream:
                        shutil.copyfileobj(draft, stream)
                    os.remove(self._draft(position))
        except OSError as error:
            raise DataError(f"cannot write in {self._folder}: {error.strerror}.") from error

    def outputs(self) -> Iterator[tuple[str, OutputFormat, BinaryIO]]:
        """Yield each input file, with the format of its output and the stream that takes it."""
        for position, (target, file) in enumerate(self._sources.items()):
            with open(self._draft(position), "wb") as stream:
                yield file, self._formats[target], stream

    def _draft(self, position: int) -> str:
        """Return the temporary path at which an output waits until all are complete."""
        return os.path.join(self._scratch, str(position))


def _about(file: str, text: str) -> str:
    """Return the message with the file's name before it, unless it names the file already."""
    return text if file in text else f"{file}: {text}"


class _Naming(notices.Record):
    """This listener puts a file's name before the notes and warnings that lack it."""

    def __init__(self, file: str) -> None:
        super().__init__()
        self._file = file

    def note(self, text: str) -> None:
        super().note(_about(self._file, text))

    def warn(self, code: Code, text: str) -> None:
        super().warn(code, _about(self._file, text))


@contextmanager
def naming(file: str) -> Iterator[None]:
    """Make the notes, warnings and failed gates within this block name the file that they are about."""
    try:
        with notices.listening(_Naming(file)):
            yield
    except GateFailure as failure:
        raise GateFailure(*(f"{file}: {reason}" for reason in failure.args)) from None
