"""This file reads the times in DuckDB's Parquet files that Arrow does not know: intervals, and infinite dates."""

import struct
from typing import Any

from kdeclf.tables.cells import TextColumn


def interval_text(value: Any) -> Any:
    """Return a Parquet interval in words that databases read back. A list of intervals gives a list.

    >>> interval_text(struct.pack("<III", 14, 3, 1500))
    '1 year 2 months 3 days 00:00:01.5'
    """
    if value is None:
        return None
    if isinstance(value, list):
        return [interval_text(item) for item in value]
    months, days, milliseconds = struct.unpack("<III", value)
    years, months = divmod(months, 12)
    amounts = {"year": years, "month": months, "day": days}
    words = [f"{count} {unit}{'s' * (count != 1)}" for unit, count in amounts.items() if count]
    if milliseconds or not words:
        minutes, rest = divmod(milliseconds, 60_000)
        hours, minutes = divmod(minutes, 60)
        seconds = f"{rest / 1000:06.3f}".rstrip("0").removesuffix(".")
        words.append(f"{hours:02}:{minutes:02}:{seconds}")
    return " ".join(words)


def holds_times(column: TextColumn) -> bool:
    """Return whether the column was copied from Arrow's dates or times, not all of which Python's can hold."""
    return str(getattr(column.original, "type", "")).startswith(("date", "time"))


def infinite_rows(array: Any) -> dict[int, str]:
    """Return "infinity" or "-infinity" for each row of dates or timestamps that holds its type's largest number."""
    largest = 2 ** (array.type.bit_width - 1) - 1
    numbers = array.view(f"int{array.type.bit_width}").fill_null(0).to_numpy()
    (rows,) = ((numbers == largest) | (numbers == -largest)).nonzero()
    return {row: "infinity" if numbers[row] > 0 else "-infinity" for row in rows.tolist()}
