"""This file defines `Finding`, the record of one guess about a table."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from kdeclf.messages import notices
from kdeclf.messages.codes import declared

COPIES = "copies"
"""This is the code of the finding that the table holds copies. What it found is "exact" or "near"."""
NO_GROUPS = "--group none"


@dataclass(frozen=True)
class Finding:
    """A finding is one guess about a table, with its evidence and the flag that overrules it.

    A model keeps its findings, so only `note` and `warning` may quote a cell. Those two are not stored.
    """

    code: str
    """This names the sort of finding, as "kind" or "group" do. A code that warns must be among the `CODES`."""
    column: str | None
    """This is the column that the guess is about, or None if it is about the whole table."""
    found: str
    """This says what was guessed, in a few words."""
    evidence: str
    flag: str | None = None
    """This is the flag that overrules the guess, as it is typed on the command line."""
    note: str = ""
    warning: str = ""

    def silent(self) -> Self:
        """Return the finding without its note and its warning."""
        return replace(self, note="", warning="")


def flag(name: str, value: str) -> str:
    """Return a flag with its value, ready to paste.

    >>> flag("ignore", "paid on")
    "--ignore 'paid on'"
    """
    return f"--{name} {shlex.quote(value)}"


def announce(findings: Iterable[Finding]) -> None:
    """Tell the user of those findings that have a note or a warning."""
    for finding in findings:
        if finding.warning:
            notices.warn(declared(finding.code), finding.warning)
        elif finding.note:
            notices.note(finding.note)
