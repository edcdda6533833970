"""This chooses, for each column of format 4, the kind that reads cells as that column did."""

from kdeclf.columns import legacy
from kdeclf.columns.column import Column
from kdeclf.columns.words import WHOLE
from kdeclf.model.container import Plain
from kdeclf.model.migration.early import without


def column_from_format_4(column: Plain) -> Plain:
    """Return the column with a kind in place of the fields that said which release's rules it follows."""
    kind = column["kind"]
    if kind == "categories" and column.get("merges_numbers"):
        return _as(legacy.MergedNumbers, column, "merges_numbers")
    if kind == "categories":
        return _as(legacy.OldCategories, column, "merges_numbers")
    if kind == "codes":
        return _as(legacy.OldCodes, column, "merges_numbers")
    if kind == "elapsed" and column.get("offsets") is None:
        return _as(legacy.UtcElapsed, column, "offsets")
    if kind == "timestamp" and column.get("offsets") is None:
        return _as(legacy.UtcTimestamp, column, "offsets")
    if kind == "text":
        return _text(without(column, "tag"))
    return column


def clock_from_format_4(clock: Plain, columns: list[Plain]) -> Plain:
    """Return the clock of a schema that has these columns."""
    features = {column["name"] for column in columns if column["kind"] != Column.kind}
    if clock["kind"] == "split date" and not features.issuperset(clock["smaller"]):
        return _as(legacy.UnreadSplitDate, clock)
    return column_from_format_4(clock)


def _text(column: Plain) -> Plain:
    if not column.get("plain"):
        return _as(legacy.MarkupText, column, "plain") | {"faces": column.get("faces", False)}
    if any(token.startswith((WHOLE + "[", WHOLE + "{")) for token in column["vocabulary"]):
        return _as(legacy.TypedListsText, column, "plain", "faces")
    return _as(legacy.UnsignedText, column, "plain", "faces")


def _as(kind: type[Column], column: Plain, *dropped: str) -> Plain:
    return without(column, *dropped) | {"kind": kind.kind}
