"""`Finding`: the record of one guess about a table."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from kdeclf.messages import notices
from kdeclf.messages.codes import declared

COPIES = "copies"
"""The code of the finding that the table holds copies. What it found is "exact" or "near"."""
NO_GROUPS = "--group none"


@dataclass(frozen=True)
class Finding:
    """A model keeps its findings, so only `note` and `warning` may quote a cell. Those two are not stored."""

    code: str
    """A stable name for the sort of finding, such as "kind" or "group". One that warns is among the `CODES`."""
    column: str | None
    found: str
    evidence: str
    flag: str | None = None
    """What overrules it, as it is typed on the command line."""
    note: str = ""
    warning: str = ""

    def silent(self) -> Self:
        return replace(self, note="", warning="")


def flag(name: str, value: str) -> str:
    """A flag with its value, ready to paste."""
    return f"--{name} {shlex.quote(value)}"


def announce(findings: Iterable[Finding]) -> None:
    """Tell the user of those findings that have a note or a warning."""
    for finding in findings:
        if finding.warning:
            notices.warn(declared(finding.code), finding.warning)
        elif finding.note:
            notices.note(finding.note)
