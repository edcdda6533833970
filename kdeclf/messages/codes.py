"""Every warning has one of these codes. Programs rely on them, so a code is never renamed.

The table in docs/batch-jobs.md says what each one means.
"""

from typing import Literal, get_args

Code = Literal[
    # Reading a table
    "skipped-rows",
    "extra-columns",
    "absent-keys",
    "late-keys",
    "long-header",
    "stray-quote",
    "totals-row",
    "empty-formulas",
    "unreadable-cells",
    "no-unit",
    "doubtful-time",
    "unused-date-format",
    "cut-text",
    "empty-labels",
    "column-vector",
    # Fitting
    "kind",
    "leak",
    "wild-cell",
    "no-log",
    "blank-class",
    "twin-classes",
    "merged-spellings",
    "confined-class",
    "heavy-row",
    # Deciding
    "rare-answer",
    "goal-out-of-reach",
    "doubtful-goal",
    "too-few-for-novelty",
    "small-segments",
    # Scoring
    "gross-drift",
    "unseen-levels",
    "reused-keys",
    "unknown-words",
    "missing-cells",
    "blank-rows",
    "no-support",
    "novel-rows",
    "training-rows",
    "unknown-labels",
    "unknown-tags",
    "respelled-labels",
    # Updating
    "no-rows",
    "unknown-ids",
    "unused-columns",
    "added-columns",
    "dropped-columns",
    # Sharing
    "withheld",
]
CODES: tuple[Code, ...] = get_args(Code)


def declared(text: str) -> Code:
    """Return the code with this text, where a type checker cannot vouch for it. Any other text is a bug in kdeclf."""
    for code in CODES:
        if code == text:
            return code
    raise LookupError(f"{text!r} is not among the codes in kdeclf/messages/codes.py.")
